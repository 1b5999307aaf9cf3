import numpy as np
import pytest
from PIL import Image

from dail_core.data import decode as decoding
from dail_core.data.decode import decode, decode_all
from dail_core.data.listing import Entry, Listing
from dail_core.errors import BadInput
from tests.core.data.helpers import encoded, noise


def flat(mode, colour):
    return Image.new(mode, (8, 8), colour)


def palette(**options):
    image = flat("P", 1)
    image.putpalette([0, 0, 0, 10, 200, 30])
    return encoded(image, **options)


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        pytest.param(encoded(flat("L", 77)), (77, 77, 77), id="grey"),
        pytest.param(encoded(flat("1", 1)), (255, 255, 255), id="one bit"),
        pytest.param(encoded(flat("RGBA", (10, 20, 30, 255))), (10, 20, 30), id="opaque"),
        pytest.param(encoded(flat("RGBA", (0, 0, 0, 0))), (255, 255, 255), id="transparent"),
        pytest.param(encoded(flat("RGBA", (255, 0, 0, 128))), (255, 127, 127), id="half transparent"),
        pytest.param(encoded(flat("LA", (0, 0))), (255, 255, 255), id="transparent grey"),
        pytest.param(palette(), (10, 200, 30), id="palette"),
        pytest.param(palette(transparency=1), (255, 255, 255), id="transparent palette"),
        pytest.param(palette(form="GIF"), (10, 200, 30), id="GIF"),
        pytest.param(encoded(flat("CMYK", (0, 255, 255, 0)), "JPEG"), (255, 0, 0), id="CMYK"),
        pytest.param(encoded(flat("I;16", 100 * 257)), (100, 100, 100), id="16-bit PNG"),
        pytest.param(encoded(flat("I;16B", 100 * 257), "TIFF"), (100, 100, 100), id="16-bit TIFF"),
        pytest.param(encoded(flat("I;16", 100 * 257), "PPM"), (100, 100, 100), id="16-bit PGM"),
        pytest.param(encoded(flat("F", 0.2), "TIFF"), (51, 51, 51), id="float TIFF"),
        pytest.param(encoded(flat("RGB", (1, 2, 3)), "WEBP", lossless=True), (1, 2, 3), id="WebP"),
    ],
)
def test_each_kind_of_image_is_read_as_a_viewer_shows_it(file, shown):
    pixels = decode(file, 12, "x")
    assert (pixels.shape, pixels.dtype) == ((12, 12, 3), np.uint8)
    assert (pixels == shown).all()


def test_a_large_phone_photo_is_turned_upright():
    upright = np.zeros((800, 600, 3), np.uint8)
    upright[:400, :300] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = decode(encoded(np.rot90(upright).copy(), "JPEG", exif=exif), 16, "x")
    assert pixels[:7, :7].min() > 240
    assert max(pixels[9:].max(), pixels[:, 9:].max()) < 15


@pytest.mark.parametrize("file", [b"", b"<html>", encoded(noise(0, 64), "JPEG")[:1500], encoded(noise(0, 64))[:500]])
def test_a_damaged_image_is_named(file):
    with pytest.raises(BadInput, match=r"cat/1\.jpg is not a readable image"):
        decode(file, 8, "cat/1.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_500, 100_000])
def test_an_image_past_the_limit_is_refused_from_its_header(side):
    with pytest.raises(BadInput, match="limit of 150,000,000 pixels"):
        decode(f"P6 {side} {side} 255 ".encode(), 8, "huge.ppm")


def test_a_wide_image_is_stretched_or_cropped():
    wide = np.zeros((40, 200, 3), np.uint8)
    wide[:, 60:140] = 255
    assert decode(encoded(wide), 10, "x", "crop").min() == 255
    assert decode(encoded(wide), 10, "x")[5, [0, 5, 9], 0].tolist() == [0, 255, 0]


def test_threads_keep_the_order(monkeypatch):
    monkeypatch.setattr(decoding, "IMAGES_IN_A_TASK", 2)
    files = [encoded(noise(number, 8 if number // 6 % 2 else 64)) for number in range(25)]
    decoded = decode_all(Listing([Entry("x", "cat")] * len(files), files), 8, "stretch")
    assert np.array_equal(list(decoded), [decode(file, 8, "x") for file in files])

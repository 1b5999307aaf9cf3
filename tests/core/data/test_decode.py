import numpy as np
import pytest
from PIL import Image

from dail_core.data import decode as decoding
from dail_core.data.decode import decode, decode_all
from dail_core.data.listing import Entry, Listing
from dail_core.errors import BadInput
from tests.core.data.helpers import encoded, noise, stream_of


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


@pytest.mark.parametrize(
    ("height", "column"), [(40, [128] * 4 + [255] * 2 + [128] * 4), (1, [128] * 4 + [255] + [128] * 5)]
)
def test_a_wide_image_is_padded_with_grey(height, column):
    pixels = decode(encoded(np.full((height, 200, 3), 255, np.uint8)), 10, "x", "pad")
    assert (pixels == np.array(column)[:, None, None]).all()


def test_threads_keep_the_order(monkeypatch):
    monkeypatch.setattr(decoding, "IMAGES_IN_A_TASK", 2)
    files = [encoded(noise(number, 8 if number // 6 % 2 else 64)) for number in range(25)]
    decoded = decode_all(Listing([Entry("x", "cat")] * len(files), files), 8, "stretch")
    assert np.array_equal([picture.pixels for picture in decoded], [decode(file, 8, "x") for file in files])


def test_a_phones_heic_photo_is_read():
    pixels = decode(encoded(Image.new("RGB", (64, 48), (200, 100, 50)), "HEIF"), 8, "x")
    assert np.abs(pixels.astype(int) - (200, 100, 50)).max() < 8


def write_ramps(folder, kind, top, bottom=0):
    """The class `bright` goes up to `top`, and `dim` half as far."""
    for name, share in (("bright", 1), ("dim", 0.5)):
        (folder / name).mkdir()
        for turns in range(4):
            ramp = np.linspace(bottom, bottom + share * (top - bottom), 64).reshape(8, 8).astype(kind)
            Image.fromarray(np.rot90(ramp, turns).copy()).save(folder / name / f"{turns}.tif")


@pytest.mark.parametrize(
    ("kind", "black", "white"),
    [
        *(("uint16", 0, top) for top in (1023, 4095, 65535)),
        *(("int32", 0, 255), ("int32", -1000, 4095), ("int32", 0, 100_000)),
        *(("float32", 0, 1), ("float32", 0, 4095)),
    ],
)
def test_deep_images_share_one_stated_range(tmp_path, kind, black, white):
    write_ramps(tmp_path, kind, white, black)
    stream = stream_of(tmp_path)
    assert stream.images.pixel_range == (black, white)
    assert stream.images.pixels.min() == 0
    assert np.abs(stream.images.pixels.max(axis=(1, 2, 3)) - np.repeat([255, 127.5], 4)).max() < 1
    assert f"from {black:,} to {white:,} are taken as black to white" in " ".join(stream.notes)


def test_a_given_range_is_used_and_moves_no_test_image(tmp_path):
    write_ramps(tmp_path, "uint16", 4095)
    images = stream_of(tmp_path, pixel_range=(0.0, 8190.0)).images
    assert (images.pixel_range, images.pixels.max()) == ((0, 8190), 128)
    assert np.array_equal(images.is_test, stream_of(tmp_path).images.is_test)

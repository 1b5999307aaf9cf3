"""Whatever is done to a file, it is read or refused with a message."""

import contextlib
import gzip
import io
import os
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dail_core.data.benchmarks.mnist import read_idx
from dail_core.data.names import PARTS
from dail_core.data.parts import Parts
from dail_core.errors import BadInput
from tests.core.data.helpers import check_of, encoded, make_folders, noise, save

EXAMPLES = int(os.environ.get("DAIL_FUZZ_EXAMPLES", "40"))

TOKENS = st.sampled_from(
    [
        *(bytes([byte]) for byte in b"\0\r\n\t ,;\"'\\/.-019{}[]:\xff"),
        *(
            word.encode()
            for word in ["..", "-1", "test", "val", "²", "٣", "\u2028", "\ufeff", "C:/", "\\ud800", "null"]
        ),
        *(b"9" * 5000, b"a" * 300, b"[" * 3000, b"\xff" * 4, b""),
    ]
)
EDITS = st.lists(
    st.tuples(st.integers(0, 2000), st.integers(0, 12), TOKENS | st.binary(max_size=4)), min_size=1, max_size=4
)


def edited(content, edits):
    for place, length, new in edits:
        start = place % (len(content) + 1)
        content = content[:start] + new + content[start + length :]
    return content


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """For each format: the file, its content and the settings that read it."""
    root = tmp_path_factory.mktemp("fuzz")
    rows = make_folders(root / "set", "{domain}/{name}", parts={"train": 2, "test": 1})
    for number, name in enumerate(["cat", "dog"] * 2):
        save(root / f"tiny/train/{name}/{number}.png", number)
        save(root / f"tiny/val/{number}.png", -1 - number)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(4):
            archive.writestr(f"{number % 2}/{number}.png", encoded(noise(number, 2)))
    texts = {
        "a.csv": "path,label,domain,split,session\n" + "".join(f"set/{','.join(row)},1\n" for row in rows),
        "a.jsonl": "".join(f'{{"file_name": "set/{row[0]}", "label": "{row[1]}"}}\n' for row in rows),
        "a.txt": "".join(f"set/{row[0]} {int(row[1] == 'dog')}\n" for row in rows),
        "split.csv": "session,class,domain\n1,cat,art\n1,dog,art\n2,cat,photo\n2,dog,photo\n",
        "tiny/val/classes.txt": "0.png\tcat\n1.png\tdog\n2.png\tcat\n3.png\tdog\n",
    }
    files = {name: text.encode() for name, text in texts.items()} | {"a.zip": packed.getvalue()}
    readers = {
        "split.csv": {"source": root / "set", "split": str(root / "split.csv")},
        "tiny/val/classes.txt": {"source": root / "tiny"},
    }
    found = {name: (root / name, data, readers.get(name, {"source": root / name})) for name, data in files.items()}
    for path, content, reader in found.values():
        path.write_bytes(content)
        assert check_of(**reader).can_train
    return found


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.txt", "a.zip", "split.csv", "tiny/val/classes.txt"])
@settings(max_examples=EXAMPLES)
@given(edits=EDITS)
def test_an_edited_file_is_read_or_refused(samples, name, edits):
    path, content, reader = samples[name]
    path.write_bytes(edited(content, edits))
    with contextlib.suppress(BadInput):
        check = check_of(**reader)
        assert not check.can_train or min(session.holdout for session in check.sessions) > 0


@settings(max_examples=EXAMPLES)
@given(edits=EDITS, form=st.sampled_from(["plain", "zipped after", "zipped before"]))
def test_an_edited_idx_file_is_read_or_refused(samples, edits, form):
    folder = samples["a.csv"][0].parent
    content, images = struct.pack(">4i", 2051, 3, 2, 2) + bytes(12), folder / ("idx" if form == "plain" else "idx.gz")
    content = edited(gzip.compress(content, mtime=0) if form == "zipped before" else content, edits)
    images.write_bytes(gzip.compress(content) if form == "zipped after" else content)
    (folder / "labels").write_bytes(struct.pack(">2i", 2049, 3) + bytes(3))
    with contextlib.suppress(BadInput):
        pixels, labels = read_idx(images, folder / "labels")
        assert (len(pixels), len(labels), pixels.ndim, pixels.dtype) == (3, 3, 3, np.uint8)


NAMES = st.sampled_from(
    ["train", "test", "val", "test_set", "seg_test", "seg_train", "Eval2", "art", "photo", "images"]
)


@settings(max_examples=5 * EXAMPLES)
@given(st.sets(st.lists(NAMES, min_size=1, max_size=3).map(tuple), min_size=2, max_size=6))
def test_a_folder_named_as_a_held_out_part_is_never_trained_on(tmp_path_factory, folders):
    with contextlib.suppress(BadInput):
        places = Parts().of_folders({(*levels, "cat") for levels in folders}, tmp_path_factory.getbasetemp())
        for levels, (part, _) in places.items():
            if any(
                PARTS.get(name.removesuffix("_set").removesuffix("2").lower()) in ("test", "val") for name in levels
            ):
                assert part in ("test", "val")

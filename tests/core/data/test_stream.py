import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dail_core import progress
from dail_core.data import cache, sources
from dail_core.data.sources import looking_once
from dail_core.errors import BadInput
from tests.core.data.helpers import (
    check_of,
    content,
    encoded,
    expected,
    make_folders,
    noise,
    pairs_of,
    save,
    stream_of,
    write_parquet,
)


def test_no_built_in_digit_is_in_both_train_and_test():
    images = stream_of("digits").images
    assert images.domain_names == ("fabric", "neon", "pen", "static")
    # Each style draws scikit-learn's digits in the same order.
    parts, labels = images.is_test.reshape(4, 1797), images.labels.reshape(4, 1797)
    assert (parts == parts[0]).all()
    assert (labels == labels[0]).all()
    assert 0.3 < parts.mean() < 0.36
    assert not np.intersect1d(images.ids[images.is_test], images.ids[~images.is_test]).size


def test_the_built_in_styles_differ_more_than_the_digits():
    images = stream_of("digits").images
    pixels = images.pixels.reshape(len(images.ids), -1).astype(float)
    centres = np.stack([pixels[images.domains == domain].mean(0) for domain in range(4)])
    assert (((pixels[:, None] - centres) ** 2).sum(2).argmin(1) == images.domains).mean() > 0.99


@pytest.mark.parametrize("split", ["NC", "ND", "NCD"])
def test_sessions_bring_each_image_once_and_test_on_the_pairs_seen(split):
    stream = stream_of("digits", split=split)
    seen = set()
    for session in stream.sessions:
        seen |= set(session.pairs)
        assert pairs_of(stream, session.train) == set(session.pairs)
        assert pairs_of(stream, session.holdout) == seen
    trained = np.sort(np.concatenate([session.train for session in stream.sessions]))
    assert np.array_equal(trained, np.flatnonzero(~stream.images.is_test))
    assert np.array_equal(stream.sessions[-1].holdout, np.flatnonzero(stream.images.is_test))


def test_validation_is_a_fixed_tenth_of_each_pairs_training_images():
    stream = stream_of("digits", "validation", max_per_pair=50)
    held, images = stream.sessions[-1].holdout, stream.images
    trained = np.concatenate([session.train for session in stream.sessions])
    pairs = images.labels * 4 + images.domains
    assert np.bincount(pairs[held]).tolist() == (np.bincount(pairs[~images.is_test]) // 10).tolist()
    assert (len(trained), len(np.intersect1d(trained, held)), images.is_test[held].sum()) == (50 * 40, 0, 0)
    other = stream_of("digits", "validation", split="NCD", order_seed=7)
    assert np.array_equal(other.sessions[-1].holdout, held)


def test_a_missing_test_part_is_held_out_stratified_and_seeded(tmp_path):
    make_folders(tmp_path, "{domain}/{name}", parts={"train": 10})
    first = stream_of(tmp_path)
    assert [len(rows) for rows in first.images.rows_by_pair(first.images.is_test).values()] == [2] * 4
    assert stream_of(tmp_path, test_share=0.5).images.is_test.sum() == 20
    assert content(stream_of(tmp_path, test_seed=1)) != content(first)
    (tmp_path / "art/cat/train0.png").rename(tmp_path / "art/cat/z.png")
    assert content(stream_of(tmp_path, order_seed=1)) == content(first)


def test_only_domains_without_a_test_part_get_one(tmp_path):
    make_folders(tmp_path, "{domain}/{part}/{name}", domains=["art"])
    make_folders(tmp_path, "{domain}/{name}", domains=["photo"])
    images = stream_of(tmp_path).images
    assert np.bincount(images.domains[images.is_test]).tolist() == [4, 2]


def test_an_image_that_changes_under_its_path_is_never_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("DAIL_CACHE", str(tmp_path / "cache"))
    make_folders(tmp_path / "set", "{domain}/{part}/{name}")
    path = tmp_path / "set/art/train/cat/edited.bmp"
    path.write_bytes(encoded(noise(1), "BMP"))
    before, stat = stream_of(tmp_path / "set", domain_order=("photo", "art")), path.stat()
    path.write_bytes(encoded(noise(2), "BMP"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = stream_of(tmp_path / "set", domain_order=("photo", "art"))
    assert after.sessions[0].train_digest == before.sessions[0].train_digest
    assert after.sessions[1].train_digest != before.sessions[1].train_digest
    assert np.array_equal([before.images.pixels[4], after.images.pixels[4]], [noise(1), noise(2)])
    assert len(list((tmp_path / "cache").rglob("pixels"))) == 1


@pytest.mark.parametrize("name", ["pixels", "index.npz", "facts.json", "files.json", "checksums.json"])
@pytest.mark.parametrize("fault", ["flip", "cut", "delete"])
def test_a_damaged_cache_is_decoded_again(tmp_path, monkeypatch, name, fault):
    monkeypatch.setenv("DAIL_CACHE", str(tmp_path / "cache"))
    rows = make_folders(tmp_path / "set", "{domain}/{part}/{name}")
    stream_of(tmp_path / "set")
    [file] = (tmp_path / "cache").rglob(name)
    whole = bytearray(file.read_bytes())
    whole[-2] ^= 1
    file.unlink() if fault == "delete" else file.write_bytes(whole if fault == "flip" else whole[:10])
    assert content(stream_of(tmp_path / "set")) == expected(rows)
    assert len(check_of(tmp_path / "set").test_files) == 8


@pytest.fixture
def count_calls(monkeypatch):
    def watch(module, name):
        calls, original = [], getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or original(*arguments))
        return calls

    return watch


def test_images_are_decoded_once_however_many_ask(tmp_path, count_calls):
    make_folders(tmp_path, "{domain}/{name}")
    decodings = count_calls(cache, "write_decoded")
    with ThreadPoolExecutor(3) as pool:
        streams = list(pool.map(lambda split: stream_of(tmp_path, split=split), ["NC", "ND", "NCD"]))
    assert len(decodings) == 1
    assert all(isinstance(stream.images.pixels, np.memmap) for stream in streams)


def test_planning_many_runs_scans_the_source_once(tmp_path, count_calls):
    make_folders(tmp_path, "{domain}/{name}")
    scans = count_calls(sources, "find_source")
    with looking_once():
        assert len({id(stream_of(tmp_path)) for _ in range(20)}) == 1
    assert len(scans) == 1
    save(tmp_path / "art/cat/new.png", "new")
    assert len(stream_of(tmp_path).images.ids) == 21


def test_long_decoding_shows_the_time_left(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LOG_LINES", 0)
    make_folders(tmp_path, "{domain}/{name}")
    stream_of(tmp_path)
    printed = capsys.readouterr()
    assert not printed.out
    assert "decoding" in printed.err
    assert "0:00:00 left" in printed.err


def test_images_that_do_not_fit_on_the_disk_are_refused(tmp_path, monkeypatch):
    make_folders(tmp_path, "{domain}/{name}")
    usage = cache.shutil.disk_usage(tmp_path)
    monkeypatch.setattr(cache.shutil, "disk_usage", lambda path: usage._replace(free=1000))
    with pytest.raises(BadInput, match="DAIL_CACHE"):
        stream_of(tmp_path)


def test_own_data_needs_no_torch(tmp_path):
    make_folders(tmp_path / "folders", "{domain}/{name}")
    write_parquet(tmp_path / "table.parquet", range(6), label=[0, 1] * 3)
    script = (
        "import sys; from tests.core.data.helpers import stream_of\n"
        "print([len(stream_of(source).images.ids) for source in sys.argv[1:]], 'torch' in sys.modules)"
    )
    words = [sys.executable, "-c", script, tmp_path / "folders", tmp_path / "table.parquet"]
    assert subprocess.check_output(words, text=True) == "[20, 6] False\n"

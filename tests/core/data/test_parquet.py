import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

from dail_core.config import PRESETS, resolve
from dail_core.data.check import check_data
from dail_core.data.stream import open_stream
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings
from tests.core.data.helpers import content, noise, stream_of, write_parquet


@pytest.mark.parametrize("layout", ["{domain}/{part}-00000-of-00001", "{domain}/data/x_{part}", "{part}/{domain}/0"])
def test_a_folder_for_each_domain(tmp_path, layout):
    wanted = []
    for domain in ("art", "photo"):
        for part, written in (("train", "train"), ("test", "validation")):
            keys = [(domain, part, number) for number in range(2)]
            write_parquet(tmp_path / f"{layout.format(domain=domain, part=written)}.parquet", keys, label=[10, 2])
            wanted += [(name, domain, part, noise(key).tobytes()) for name, key in zip(("10", "2"), keys, strict=True)]
    stream = stream_of(tmp_path)
    assert content(stream) == sorted(wanted)
    assert stream.images.class_names == ("2", "10")


def test_one_file_with_columns_for_everything(tmp_path):
    columns = {"Kind": list("aabb") * 2, "site": list("xxxxyyyy"), "split": ["train", "test"] * 4}
    write_parquet(tmp_path / "all.parquet", range(8), **columns)
    stream = stream_of(tmp_path / "all.parquet", class_column="kind", domain_column="site")
    assert [row[:3] for row in content(stream)] == sorted(zip(*columns.values(), strict=True))


def test_hugging_face_label_names_make_one_map(tmp_path):
    for domain, names in (("art", ["cat", "dog"]), ("photo", ["dog"])):
        metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": names}}}})}
        write_parquet(tmp_path / domain / "train.parquet", [(domain, n) for n in range(4)], metadata, label=[0] * 4)
    assert {row[:2] for row in content(stream_of(tmp_path))} == {("cat", "art"), ("dog", "photo")}


def test_a_copy_under_another_name_is_the_same_data(tmp_path):
    for name in ("first", "second"):
        write_parquet(tmp_path / name / "train.parquet", range(6), label=[0, 1] * 3)
    assert stream_of(tmp_path / "first").images.digest == stream_of(tmp_path / "second").images.digest


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"kind": [0, 1]}, "no column 'coarse_label' or 'label'"),
        ({"label": [0, None]}, r"1\.png .*row 2\) has no class"),
        ({"label": [0, 1], "image": ["a.png", "b.png"]}, "does not hold the bytes"),
        ({"label": [0, 1], "image": [b"x", None]}, r"row 2\) is not a readable image"),
    ],
)
def test_a_bad_table_gets_its_cause_named(tmp_path, columns, cause):
    write_parquet(tmp_path / "train.parquet", range(2), **columns)
    with pytest.raises(BadInput, match=cause):
        stream_of(tmp_path)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "train.parquet").write_text("version https://git-lfs")
    with pytest.raises(BadInput, match=r"train\.parquet is not a readable Parquet file"):
        stream_of(tmp_path)


@pytest.fixture(scope="module")
def cifar(real_data, tmp_path_factory):
    """Six training and two test images of each of the 100 classes."""
    folder = tmp_path_factory.mktemp("cifar")
    for part, count in (("train", 600), ("test", 200)):
        rows = next(pq.ParquetFile(min((real_data / "cifar100").glob(f"{part}-*"))).iter_batches(count))
        with pq.ParquetWriter(folder / f"{part}.parquet", rows.schema) as writer:
            writer.write(rows)
    return folder


def test_icifar20_has_the_papers_splits(cifar):
    nc, nd, ncd = (stream_of(cifar, split=split).sessions for split in ("NC", "ND", "NCD"))
    assert [sorted(Counter(name for name, _ in s.pairs).values()) for s in nc] == [[5] * 4] * 5
    assert [sorted(Counter(name for name, _ in s.pairs).values()) for s in nd] == [[1] * 20] * 5
    assert [len(session.pairs) for session in ncd] == [10] * 10
    fish = {domain for session in nd for name, domain in session.pairs if name == "fish"}
    assert fish == {"aquarium_fish", "flatfish", "ray", "shark", "trout"}


@pytest.mark.parametrize(("preset", "sizes"), [("cifar100_b0", [10] * 10), ("cifar100_b50", [50] + [10] * 5)])
def test_class_incremental_cifar(cifar, preset, sizes):
    stream = open_stream(resolve(PRESETS[preset], {"data.source": str(cifar)}).data, "test")
    assert [len(session.pairs) for session in stream.sessions] == sizes
    assert (len(stream.images.class_names), stream.images.domain_names) == (100, ("all",))


@pytest.mark.stress
def test_the_whole_of_cifar(real_data):
    check = check_data(DataSettings(source=str(real_data / "cifar100")))
    assert (sum(session.train for session in check.sessions), check.sessions[-1].holdout) == (49_990, 10_000)
    assert len(check.duplicates) == 10

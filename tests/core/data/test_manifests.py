import zipfile

import pytest

from dail_core.config import load_layer, resolve
from dail_core.errors import BadInput
from tests.core.data.helpers import content, expected, make_folders, stream_of


@pytest.fixture
def rows(tmp_path):
    return make_folders(tmp_path, "{domain}/{name}", classes=["café au lait", "dog"])


def manifest(tmp_path, rows, header="path,label,domain,split", change=lambda text: text, encoding="utf-8"):
    path = tmp_path / "images.csv"
    path.write_bytes(change("\n".join([header, *map(",".join, rows), ""])).encode(encoding))
    return path


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda text: text, id="clean"),
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n").replace(",", ";"), id="Excel"),
        pytest.param(lambda text: text.replace(",", "\t"), id="tabs"),
        pytest.param(lambda text: text.replace("path,label,domain,split", "File Name, Class ,DOMAIN,Split"), id="case"),
        pytest.param(lambda text: text.replace("\n", ",\n,,,\n\n"), id="blank rows and cells"),
        pytest.param(lambda text: text.replace("/", "\\"), id="Windows paths"),
        pytest.param(lambda text: f"My images,,,\n\n{text}".replace(",test", ",Val"), id="title"),
        pytest.param(lambda text: text.replace("é", "e\u0301"), id="macOS accents"),
    ],
)
def test_a_manifest_from_a_spreadsheet_equals_a_clean_one(tmp_path, rows, change):
    assert content(stream_of(manifest(tmp_path, rows, change=change))) == expected(rows)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("path,label,domain,split\n", "", "has no header"),
        ("label", "kind", "no column 'coarse_label' or 'label'.*data.class_column"),
        ("domain", "Label", "2 columns called 'label'"),
        ("train0.png,dog,art", "train0.png,,art", r"line 7\) has no class"),
        ("train0.png,dog,art", "train0.png,dog,", r"line 7\) has no domain"),
        ("train0.png,dog,art", "train0.png,dog,big,art", "line 7 has more cells"),
        ("train0.png,dog,art", 'train0.png,"dog,art', "quote that is never closed"),
        ("train0.png,dog,art,train", "train0.png,dog,art,trian", "'trian'. Write train, test or val"),
        ("train0.png,dog,art", "train0.png,dog\u200b,art", "which look like one"),
        ("art/dog/train0", "art/dog/gone", r"gone\.png.*line 7\) does not exist"),
        ("art/dog/train0", "C:\\Users\\me\\train0", "line 7.*no path on this computer"),
    ],
)
def test_an_ambiguous_manifest_gets_its_cause_named(tmp_path, rows, old, new, cause):
    with pytest.raises(BadInput, match=cause):
        stream_of(manifest(tmp_path, rows, change=lambda text: text.replace(old, new)))


def test_another_encoding_is_named(tmp_path, rows):
    with pytest.raises(BadInput, match="not UTF-8"):
        stream_of(manifest(tmp_path, rows, encoding="cp1252"))


def test_a_session_column_is_enough(tmp_path, rows):
    when = {"art": "10", "photo": "9"}
    dated = [(path, name, when[domain]) for path, name, domain, _ in rows]
    stream = stream_of(manifest(tmp_path, dated, "path,label,batch"))
    assert [(s.pairs[0][1], len(s.train), len(s.holdout)) for s in stream.sessions] == [("9", 8, 2), ("10", 8, 4)]


def test_a_pair_arrives_in_the_sessions_that_its_rows_name(tmp_path, rows):
    dated = [(*row, "" if row[3] == "test" else "2" if "train0" in row[0] else "1") for row in rows]
    stream = stream_of(manifest(tmp_path, dated, "path,label,domain,split,session"))
    assert [session.train.tolist() for session in stream.sessions] == [
        [row for row, cells in enumerate(dated) if cells[4] == number] for number in "12"
    ]


@pytest.mark.parametrize("names", [("Jan", "Feb"), ("01/02/2024", "02/01/2024")])
def test_sessions_without_a_clear_order_are_refused(tmp_path, rows, names):
    path = manifest(tmp_path, [(*row[:2], names[row[2] == "art"]) for row in rows], "path,label,session")
    with pytest.raises(BadInput, match=r"order of the sessions .* is unclear"):
        stream_of(path)
    assert len(stream_of(path, session_column="", domain_column="session", domain_order=names).sessions) == 2


def write_lists(folder, rows, label=lambda name, domain: int(name == "dog")):
    folder.mkdir(parents=True, exist_ok=True)
    for path, name, domain, part in rows:
        with (folder / f"{domain}_{part}.txt").open("a", encoding="utf-8-sig", newline="\r\n") as file:
            file.write(f"{path} {label(name, domain)}\n")


@pytest.mark.parametrize("folder", [".", "txt"])
def test_lists_give_one_label_map_however_they_number_classes(tmp_path, rows, folder):
    write_lists(tmp_path / folder, rows, lambda name, domain: int((name == "dog") == (domain == "art")))
    assert content(stream_of(tmp_path)) == expected(rows)


def test_lists_read_images_from_zip_files(tmp_path, rows):
    write_lists(tmp_path / "a/b/packed", rows)
    for path, _, domain, _ in rows:
        with zipfile.ZipFile(tmp_path / f"a/b/packed/{domain}.zip", "a") as archive:
            archive.write(tmp_path / path, path)
    assert content(stream_of(tmp_path / "a/b/packed")) == expected(rows)


def test_a_list_whose_folders_are_no_classes_gives_its_numbers(tmp_path):
    rows = make_folders(tmp_path, "{domain}/{name}")
    write_lists(tmp_path, [(path, path[-5], domain, part) for path, _, domain, part in rows], lambda name, _: name)
    assert stream_of(tmp_path).images.class_names == ("0", "1", "2")


def test_a_bad_line_of_a_list_is_named(tmp_path):
    (tmp_path / "art_train.txt").write_text("art/cat/1.png 0\nart/cat/2.png\n")
    with pytest.raises(BadInput, match=r"art_train\.txt, line 2"):
        stream_of(tmp_path)


def test_a_run_file_saved_on_windows_finds_its_images(tmp_path, rows):
    manifest(tmp_path, rows)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/base.toml").write_text("base = 'digits'\n[data]\nsource = '..\\images.csv'\n", "utf-8-sig")
    (tmp_path / "run.toml").write_text("base = 'runs\\base.toml'\nseed = 3\n", "utf-8-sig", newline="\r\n")
    settings = resolve(load_layer(tmp_path / "run.toml"))
    assert (settings.seed, settings.model.backbone) == (3, "small")
    assert content(stream_of(settings.data.source)) == expected(rows)


def test_backslashes_that_toml_took_for_escapes_are_explained(tmp_path):
    (tmp_path / "run.toml").write_text('[data]\nsource = "data\\new\\train"\n')
    with pytest.raises(BadInput, match="single quotes"):
        stream_of(resolve(load_layer(tmp_path / "run.toml")).data.source)

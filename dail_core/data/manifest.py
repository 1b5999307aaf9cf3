"""Manifests: tables with a row for each image file."""

from pathlib import Path

from dail_core.data.columns import (
    CLASS_COLUMNS,
    check_sessions,
    choose_columns,
    find_column,
    make_listing,
    parts_among,
    require_column,
)
from dail_core.data.folders import folder_places, parts_by_folder
from dail_core.data.listing import Listing
from dail_core.data.locate import locate
from dail_core.data.names import Part
from dail_core.data.parts import Parts
from dail_core.data.spreadsheet import Sheet, read_sheet
from dail_core.data.table_places import table_places
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

SUFFIXES = (".csv", ".tsv", ".jsonl")
PATH_COLUMNS = (
    *("path", "image_path", "file_path", "filepath", "image", "file", "file_name", "filename"),
    *("img_filename", "image_name", "image_id", "img", "id"),
)


def read_table(path: Path) -> Sheet:
    return read_sheet(path, PATH_COLUMNS)


def has_classes(path: Path, sheet: Sheet, settings: DataSettings) -> bool:
    return bool(find_column(sheet.header, [settings.class_column] if settings.class_column else CLASS_COLUMNS, path))


def read_manifests(root: Path, sheets: dict[Path, Sheet], settings: DataSettings, parts: Parts) -> Listing:
    """`root` is the folder that holds the tables, or the one table."""
    listings = [
        _read_one(root.parent if root == path else root, path, sheets[path], domain, part, settings, parts)
        for path, (domain, part) in table_places(root, list(sheets), parts).items()
    ]
    entries = [entry for listing in listings for entry in listing.entries]
    check_sessions(entries)
    return Listing(entries, [file for listing in listings for file in listing.contents])


def _read_one(
    top: Path, path: Path, sheet: Sheet, domain: str, part: Part | None, settings: DataSettings, parts: Parts
) -> Listing:
    def cells(column: str) -> list[str]:
        place = sheet.header.index(column)
        return [row[place] for row in sheet.rows.values()]

    texts = cells(require_column(sheet.header, PATH_COLUMNS, path, "Give each image file's path under one of them."))
    written = [(text, f"{path}, line {line}") for line, text in zip(sheet.rows, texts, strict=True)]
    if blank := [where for text, where in written if not text]:
        raise BadInput(f"{blank[0]} names no image. Fill in its path, or remove the row.")
    columns = choose_columns(sheet.header, settings, path)
    values = {role: cells(column) for role, column in columns.items()}
    if part is None and "part" not in values:
        values |= parts_among((column, cells(column)) for column in sheet.header if column not in columns.values())
    files = locate(written, path.parent, part, top)
    if part is None and "part" not in values:
        folders = [file.parent.parts[len(top.parts) if file.is_relative_to(top) else 1 :] for file in files]
        values["part"] = list(parts_by_folder(folders, folder_places(set(folders), top, parts), parts))
    values["file"] = list(map(str, files))
    return make_listing([f"{text} ({where})" for text, where in written], files, values, parts, domain, part)

"""A CSV manifest: a row for each image file."""

from pathlib import Path

from dail_core.data.columns import check_sessions, choose_columns, make_entries, require_column
from dail_core.data.listing import Listing
from dail_core.data.paths import listed_path
from dail_core.data.spreadsheet import read_sheet
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

PATH_COLUMNS = ("path", "image_path", "file_path", "filepath", "image", "file", "file_name", "filename")


def read_manifest(path: Path, settings: DataSettings) -> Listing:
    sheet = read_sheet(path, PATH_COLUMNS)

    def cells(column: str) -> list[str]:
        place = sheet.header.index(column)
        return [row[place] for row in sheet.rows.values()]

    written = dict(zip(sheet.rows, cells(require_column(sheet.header, PATH_COLUMNS, path, "")), strict=True))
    if blank := [line for line, text in written.items() if not text]:
        raise BadInput(f"{path}, line {blank[0]} names no image. Fill in its path, or remove the row.")
    files = [listed_path(text, path.parent, f"{path}, line {line}") for line, text in written.items()]
    entries = make_entries(
        [f"{text} ({path}, line {line})" for line, text in written.items()],
        {role: cells(column) for role, column in choose_columns(sheet.header, settings, path).items()},
    )
    check_sessions(entries)
    return Listing(entries, files)

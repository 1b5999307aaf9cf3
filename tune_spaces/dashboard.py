"""A store's searches as a SQLite file that optuna-dashboard opens."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import optuna
from sqlalchemy.exc import SQLAlchemyError

from dail_core.errors import BadInput
from dail_core.outputs import output_path, whole_file
from dail_core.store.reader import Results
from dail_core.store.stages import Row
from tune_spaces.study import ENDS, Study, study_name
from tune_spaces.sweep_record import read_trials


def export_studies(results: Results, path: Path) -> str:
    """Adds each search to the file, in place of its earlier export. Returns the file's storage URL."""
    searches = [sweep for sweep in results.sweeps.to_pylist() if sweep["kind"] == "search"]
    if not searches:
        raise BadInput(f"The store at {results.files} holds no search, so there is no study to write.")
    path = output_path(path)
    with whole_file(path) as draft:
        try:
            if path.exists():
                with closing(sqlite3.connect(path)) as earlier, closing(sqlite3.connect(draft)) as copy:
                    earlier.backup(copy)
            _add_studies(results, searches, optuna.storages.RDBStorage(_url(draft)))
        except (sqlite3.Error, SQLAlchemyError, optuna.exceptions.StorageInternalError, RuntimeError) as error:
            raise BadInput(f"{path} cannot hold the studies: {str(error).splitlines()[0]}. Name a new file.") from None
    return _url(path)


def _add_studies(results: Results, searches: list[Row], storage: optuna.storages.RDBStorage) -> None:
    try:
        for sweep in searches:
            if study_name(sweep) in optuna.get_all_study_names(storage):
                optuna.delete_study(study_name=study_name(sweep), storage=storage)
            trials = read_trials(results.files, sweep["sweep_id"])
            Study(sweep, [row for row in trials if row["role"] == "trial" and row["status"] in ENDS], storage=storage)
    finally:
        storage.engine.dispose()


def _url(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"

"""A store's searches as a SQLite file that optuna-dashboard opens."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import optuna

from dail_core.errors import BadInput
from dail_core.store.reader import Results
from tune_spaces.study import ENDS, Study, study_name
from tune_spaces.sweep_record import read_trials


def export_studies(results: Results, path: Path) -> str:
    """Adds each search to the file, in place of its earlier export. Returns the file's storage URL."""
    searches = [sweep for sweep in results.sweeps.to_pylist() if sweep["kind"] == "search"]
    if not searches:
        raise BadInput(f"The store at {results.files} holds no search, so there is no study to write.")
    url = f"sqlite:///{quote(str(path.absolute()))}"
    try:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        raise BadInput(f"{path} cannot hold the studies: {error}. Name a new file in a folder that exists.") from None
    storage = optuna.storages.RDBStorage(url)
    for sweep in searches:
        if study_name(sweep) in optuna.get_all_study_names(storage):
            optuna.delete_study(study_name=study_name(sweep), storage=storage)
        trials = read_trials(results.files, sweep["sweep_id"])
        Study(sweep, [row for row in trials if row["role"] == "trial" and row["status"] in ENDS], storage=storage)
    return url

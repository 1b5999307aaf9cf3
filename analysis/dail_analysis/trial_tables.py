"""The tables of a search or a Sobol' design."""

from collections.abc import Sequence

from dail_analysis.interactions import LEAST_INTERACTION, Indices
from dail_analysis.metrics import AVERAGE
from dail_analysis.names import short_name
from dail_analysis.runs import group
from dail_analysis.search import Search
from dail_analysis.sheet import Cell
from dail_analysis.sweeps import Sweep, Trial
from dail_analysis.tables import (
    Column,
    Row,
    Table,
    conditions_of,
    metric_column,
    setting_cell,
    setting_column,
    warnings_of,
)

_TRIALS_THAT_TELL_MORE = 60
"""Up to its 30th trial a search closes in on its best corner, which says little about the rest."""


def trial_table(search: Search, trials: Sequence[Trial] | None = None) -> Table:
    """The finished trials, the best first."""
    trials = search.ranked if trials is None else trials
    front = set(search.pareto_front) if len(search.objectives) > 1 else None
    columns = [Column("Trial"), *map(setting_column, search.sweep.swept), metric_column(AVERAGE)]
    rows = [
        _row(
            search,
            trial,
            [*map(setting_cell, trial.params.values()), trial.values[0]]
            + ([] if front is None else ["on the front" if trial in front else ""]),
            best=[len(columns) - 1] if trial is search.ranked[0] else [],
        )
        for trial in trials
    ]
    columns += [] if front is None else [Column("Pareto")]
    note = f"{len(trials)} of {len(search.finished)} finished trials, each with one seed."
    return Table(f"{search.sweep.title}: finished trials", columns, rows, [note], warnings=_warnings(search))


def every_trial_table(search: Search) -> Table:
    """In their order, with how far each came and why it stopped."""
    is_cut = search.common_sessions < search.sessions
    early = [Column(f"Avg to session {search.common_sessions}", 2, unit="%")] * is_cut
    columns = [Column("Trial"), Column("Status"), Column("Sessions"), *map(setting_column, search.sweep.swept)]
    ended, rows = set(search.ended), []
    for trial in search.trials:
        cells: list[Cell] = [trial.status, len(trial.curve), *map(setting_cell, trial.params.values())]
        cells += [search.common_score(trial) if trial in ended else None] * is_cut
        cells += trial.values[0] if trial.values else None, trial.why_it_stopped
        rows.append(_row(search, trial, cells))
    columns += *early, metric_column(AVERAGE), Column("Why it stopped")
    return Table(f"{search.sweep.title}: every trial", columns, rows, warnings=_warnings(search))


def importance_records(search: Search) -> list[dict[str, object]]:
    found = search.importance
    records: list[dict[str, object]] = [
        {"setting": it.setting, "effect": it.points, "low": it.low, "high": it.high, "matters": it.matters}
        | {"verdict": found.verdict(it), "trials": it.trials, "sessions": it.sessions}
        for it in found.effects
    ]
    # Of a setting that too few trials have varied, nothing is known.
    unknown = {"effect": 0.0, "low": 0.0, "high": 100.0, "matters": False, "verdict": "cannot tell"}
    unknown |= {"trials": len(search.ended), "sessions": search.common_sessions}
    known = {effect.setting for effect in found.effects}
    records += ({"setting": name} | unknown for name in search.sweep.swept if name not in known)
    return [record | {"seed_noise": search.seed_noise} for record in records]


def importance_table(search: Search) -> Table:
    found = search.importance
    columns = [Column("Setting"), *(Column(name, 2, unit="points") for name in ("Effect", "Low", "High"))]
    columns += map(Column, ("Verdict", "Trials", "Sessions"))
    conditions = {"evaluate": search.evaluate}
    rows = [
        Row([it.setting, it.points, it.low, it.high, found.verdict(it), it.trials, it.sessions], conditions=conditions)
        for it in found.effects
    ]
    note = "Effect: how far average accuracy moves over the setting's range, with its 95% interval."
    notes = [f"{note} {noise_note(search)}"]
    if "cannot tell" in map(found.verdict, found.effects):
        notes.append(f"Cannot tell: no effect is shown, but these trials cannot rule one out. {advice(search)}")
    return Table(f"{search.sweep.title}: what matters", columns, rows, notes)


def advice(search: Search) -> str:
    """For a setting of which the trials cannot tell."""
    more = max(_TRIALS_THAT_TELL_MORE, 2 * len(search.sample.values))
    return f"To find out, run --trials {more}, or sweep the setting alone, with several seeds."


def noise_note(search: Search) -> str:
    """A search repeats only its retraining, whose test images can be far more than a trial's validation images."""
    scatter = f"Trials scatter by {search.importance.scatter or 0:.2f} points around the curves"
    if search.seed_noise is None:
        return f"{scatter}; no run was repeated with another seed."
    where = ", on test images" * (search.sweep.kind == "search")
    return f"{scatter}. The standard deviation between seeds is {search.seed_noise:.2f} points{where}."


def sobol_table(search: Search, indices: Indices) -> Table:
    columns = [Column("Setting"), *(Column(name, 1, unit="%") for name in ("Share", "Low", "High", "Total"))]
    rows = [
        Row(
            [
                " × ".join(map(short_name, names)),
                *(100 * part for part in share),
                100 * indices.totals[names[0]] if len(names) == 1 else None,
            ],
            conditions={"evaluate": search.evaluate},
        )
        for names, share in indices.shares.items()
        if len(names) == 1 or share.mean >= LEAST_INTERACTION
    ]
    note = (
        "Share: of the variance of average accuracy, with its 95% interval. Total: with the setting's interactions. "
        f"Interactions under {LEAST_INTERACTION:.0%} are left out."
    )
    check = surrogate_note(search, indices)
    notes, warnings = ([f"{note} {check}"], []) if indices.is_trusted else ([note], [check])
    return Table(f"{search.sweep.title}: Sobol' indices", columns, rows, notes, warnings=warnings)


def surrogate_note(search: Search, indices: Indices) -> str:
    note = (
        f"The surrogate explains {max(0, indices.explained):.0%} of the variance on {indices.held_out} held-out points"
    )
    more = f"--trials {2 * len(search.sample.values)}"
    return f"{note}." if indices.is_trusted else f"{note}, too little to rely on the shares. Run {more}, or more seeds."


def winners_table(sweep: Sweep, searches: Sequence[Sweep]) -> Table:
    """What each row of a tuned comparison was given, and what its search chose."""
    by_id = {it.id: Search(it) for it in searches}
    chosen = group((trial for trial in sweep.trials if trial.chosen_by in by_id), lambda trial: trial.chosen_by or "")
    settings = list(dict.fromkeys(name for search in chosen for name in by_id[search].sweep.swept))
    rows = []
    for search in (by_id[search_id] for search_id in chosen if by_id[search_id].ranked):
        winner = search.ranked[0]
        cells: list[Cell] = [search.sweep.name.removeprefix(f"{sweep.name}: "), len(search.trials), winner.values[0]]
        cells += (setting_cell(winner.params.get(name)) for name in settings)
        rows.append(Row(cells, {0: winner.run.id} if winner.run else {}, conditions={"evaluate": "validation"}))
    columns = [Column("Method"), Column("Trials"), metric_column(AVERAGE), *map(setting_column, settings)]
    return Table(f"{sweep.title}: what the searches chose", columns, rows)


def _row(search: Search, trial: Trial, cells: Sequence[Cell], best: Sequence[int] = ()) -> Row:
    runs = [trial.run] if trial.run else []
    conditions = conditions_of(runs) | {"evaluate": search.evaluate}
    return Row([trial.number, *cells], {0: trial.run.id} if trial.run else {}, frozenset(best), conditions=conditions)


def _warnings(search: Search) -> list[str]:
    return warnings_of(trial.run for trial in search.trials if trial.run)

"""A sweep in a few sentences, each computed from its results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dail_analysis.comparison import row_names, task_names
from dail_analysis.metrics import AVERAGE, FINAL
from dail_analysis.names import count, describe, short_name, value_text
from dail_analysis.runs import MOST_LISTED, Point, all_telling_settings, evaluated_on, group, listed, what_was_trained
from dail_analysis.search import Search
from dail_analysis.sensitivity import Sensitivity
from dail_analysis.statistics import paired_difference
from dail_analysis.sweeps import Sweep, Trial
from dail_analysis.tables import cell_text

_TRIALS_FOR_CONFIDENCE = 20
_KINDS = {
    "grid": "A grid over",
    "vary": "Around the base, a sweep over",
    "search": "A search over",
    "single": "Runs that differ in",
}


@dataclass(frozen=True)
class Statement:
    topic: str
    text: str
    run_id: str | None = None


def summarise(sweep: Sweep, studies: Sequence[Sensitivity], search: Search | None) -> list[Statement]:
    return [
        Statement("What was run", _what_was_run(sweep)),
        *(_found_by_search(search) if search else _best_points(sweep)),
        *_effects(studies),
        *_unfinished(sweep),
    ]


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    """Under [vary] the base run is a member several times."""
    return list({trial.run if trial.run and trial.role == "point" else trial: trial for trial in trials}.values())


def _what_was_run(sweep: Sweep) -> str:
    sentences = []
    if sweep.kind == "rows":
        sentences.append(f"{count(len({trial.label for trial in sweep.trials}), 'named row')}.")
    elif swept := all_telling_settings(sweep.runs) if sweep.kind == "single" else sweep.swept:
        sentences.append(f"{_KINDS[sweep.kind]} {listed(map(short_name, swept))}.")
    trials, runs, noun = _distinct(sweep.trials), sweep.runs, "run"
    total = len(trials) + max(0, sweep.planned - len(sweep.trials))
    if sweep.kind == "search":
        trials, noun = [trial for trial in trials if trial.role == "trial"], "trial"
        runs, total = [trial.run for trial in trials if trial.run], max(len(trials), sweep.planned)
    if runs:
        sentences.append(f"{what_was_trained(runs)}, with {count(len({run.row['seed'] for run in runs}), 'seed')}.")
        sentences.append(f"Accuracy is on {evaluated_on(runs)} images.")
    sentences.append(f"{sum(trial.status == 'finished' for trial in trials):,} of {count(total, noun)} finished.")
    if sweep.status == "interrupted":
        sentences.append("The sweep was interrupted; its command resumes it.")
    elif sweep.status not in ("finished", ""):
        sentences.append(f"The sweep's last recorded status is {sweep.status}.")
    return " ".join(sentences)


def _best_points(sweep: Sweep) -> Iterator[Statement]:
    tasks = list(group(sweep.points, lambda point: point.first.task).values())
    several = len({run.task for run in sweep.runs}) > 1
    topic = "Best so far" if any(trial.status in ("queued", "running") for trial in sweep.trials) else "Best"
    for points in tasks[:MOST_LISTED]:
        best = max(points, key=lambda point: point.score(AVERAGE))
        run = best.first
        name = row_names(sweep, points)[points.index(best)]
        split = task_names([point for point in sweep.points if point.first.source == run.source])[run.task]
        where = f"On {run.source} {split}: " if several else ""
        yield Statement(topic if len(points) > 1 else "Result", f"{where}{name}. {_scores(best)}", run.id)


def _scores(point: Point) -> str:
    average, final = (cell_text(point.estimate(metric)) for metric in (AVERAGE, FINAL))
    return f"Average {point.first.evaluate} accuracy {average}%, final {final}% ({count(len(point.runs), 'seed')})."


def _found_by_search(search: Search) -> Iterator[Statement]:
    if search.ranked:
        best = search.ranked[0]
        text = f"Trial {best.number}: {describe(best.params)}. Average validation accuracy {best.values[0]:.2f}%."
        yield Statement("Best", text, best.run.id if best.run else None)
        if len(search.objectives) > 1:
            front = search.pareto_front
            yield Statement("Best", f"On the Pareto front: {listed(f'trial {trial.number}' for trial in front)}.")
    retrained = {point.label: point for point in search.sweep.points}
    for point in search.sweep.points:
        yield Statement("Retrained", f"The {point.label}. {_scores(point)}", point.first.id)
    if {"winner", "base"} <= retrained.keys():
        gap = paired_difference(retrained["winner"].by_seed(AVERAGE), retrained["base"].by_seed(AVERAGE))
        if gap:
            doubt = ", which may be noise" if not gap.differs_from_zero else ""
            yield Statement("Retrained", f"The winner minus the base: {cell_text(gap, signed=True)} points{doubt}.")
    if shares := search.importance:
        parts = ", ".join(f"{short_name(name)} {share:.0%}" for name, share in shares.items())
        text = f"Each setting's share in reaching the best of {len(search.finished)} finished trials: {parts}."
        rough = " So few trials give only a rough guide." if len(search.finished) < _TRIALS_FOR_CONFIDENCE else ""
        yield Statement("What matters", text + rough)


def _effects(studies: Sequence[Sensitivity]) -> Iterator[Statement]:
    """The largest first, each along the line through the base, or else the best line."""
    effects, unjudged = [], False
    for study in studies:
        line = study.leading[0]
        if not (best := line.best(AVERAGE)):
            continue
        worst = min(line.points, key=lambda point: point.score(AVERAGE))
        spread = best.score(AVERAGE) - worst.score(AVERAGE)
        values = {point: value_text(point.params[study.setting]) for point in line.points}
        text = f"Changing {short_name(study.setting)} "
        if spread:
            text += f"from {values[worst]} to {values[best]} adds {spread:.2f} points of average accuracy"
        else:
            text += "leaves average accuracy unchanged"
        text += f" (with {line.details})." if line.details else "."
        alike = [values[point] for point in line.like_best(AVERAGE) if point is not best]
        seeds = best.by_seed(AVERAGE).keys()
        judged = all(len(seeds & point.by_seed(AVERAGE).keys()) > 1 for point in line.points)
        unjudged |= not judged
        if spread and len(alike) == len(line.points) - 1:
            text += " That may be noise: no value can be told from the best."
        elif spread and alike:
            text += f" Cannot be told from the best: {listed(alike)}."
        elif spread and judged:
            text += " The best beats every other value by more than its 95% interval."
        effects.append((spread, Statement("What matters", text)))
    yield from (statement for _, statement in sorted(effects, key=lambda effect: -effect[0]))
    if unjudged:
        yield Statement("What matters", "Where a value has only one seed, its effect cannot be told from noise.")


def _unfinished(sweep: Sweep) -> Iterator[Statement]:
    trials = _distinct(sweep.trials)
    failures = group((trial for trial in trials if trial.status == "failed"), _cause)
    for cause, failed in list(failures.items())[:MOST_LISTED]:
        first = failed[0]
        which = (
            f" ({'first: ' if len(failed) > 1 else ''}{name})"
            if (name := first.label or describe(first.params))
            else ""
        )
        yield Statement("Failed", f"{count(len(failed), 'run')}{which}: {cause}", first.run.id if first.run else None)
    if rest := sum(map(len, list(failures.values())[MOST_LISTED:])):
        yield Statement("Failed", f"{count(rest, 'more run')}, for other causes.")
    if others := Counter(trial.status for trial in trials if trial.status not in ("finished", "failed")):
        parts = ", ".join(f"{number:,} {status}" for status, number in others.most_common())
        yield Statement("Unfinished", f"{parts}. These stay out of every figure and table of finished runs.")


def _cause(trial: Trial) -> str:
    return (trial.error or "no cause was recorded").strip().rpartition("\n")[2]

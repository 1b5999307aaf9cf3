"""A sweep in a few sentences, each computed from its results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dail_analysis.metrics import AVERAGE, FINAL
from dail_analysis.names import count, describe, file_name, short_name, value_text, varying
from dail_analysis.runs import Point, evaluated_on, group
from dail_analysis.search import Search
from dail_analysis.sensitivity import Sensitivity
from dail_analysis.sweeps import Sweep, Trial
from dail_analysis.tables import Column

MOST_LISTED = 9
_PERCENT = Column("", 2)
_KINDS = {"grid": "A grid over", "vary": "One at a time:", "search": "A search over", "single": "Runs that differ in"}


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
    elif sweep.swept:
        sentences.append(f"{_KINDS[sweep.kind]} {_listed(map(short_name, sweep.swept))}.")
    if runs := sweep.runs:
        data = _listed(f"{run.source} {file_name(run.settings['data.split'])}" for run in runs)
        seeds = count(len({run.row["seed"] for run in runs}), "seed")
        sentences.append(f"{_listed(run.method for run in runs)} on {data}, with {seeds}.")
        sentences.append(f"Accuracy is on {evaluated_on(runs)} images.")
    trials = _distinct(sweep.trials)
    total = len(trials) + max(0, sweep.planned - len(sweep.trials))
    sentences.append(f"{sum(trial.status == 'finished' for trial in trials):,} of {count(total, 'run')} finished.")
    if sweep.status not in ("finished", ""):
        sentences.append(f"The sweep's last recorded status is {sweep.status}.")
    return " ".join(sentences)


def _best_points(sweep: Sweep) -> Iterator[Statement]:
    tasks = list(group(sweep.points, lambda point: point.first.task).values())
    several = len({run.task for run in sweep.runs}) > 1
    topic = "Best so far" if any(trial.status in ("queued", "running") for trial in sweep.trials) else "Best"
    for points in tasks[:MOST_LISTED]:
        best = max(points, key=lambda point: point.score(AVERAGE))
        run = best.first
        differing = [name for name in varying([p.params for p in points]) if name in run.settings]
        own = {name: best.params[name] for name in differing if name not in ("method.name", "mixture.enabled")}
        name = best.label or ", ".join(filter(None, [run.method, describe(own)]))
        where = f"On {run.source} {file_name(run.settings['data.split'])}: " if several else ""
        yield Statement(topic if len(points) > 1 else "Result", f"{where}{name}. {_scores(best)}", run.id)


def _scores(point: Point) -> str:
    average, final = (_PERCENT.text(point.estimate(metric)) for metric in (AVERAGE, FINAL))
    return f"Average {point.first.evaluate} accuracy {average}%, final {final}% ({count(len(point.runs), 'seed')})."


def _found_by_search(search: Search) -> Iterator[Statement]:
    if search.ranked:
        best = search.ranked[0]
        text = f"Trial {best.number}: {describe(best.params)}. Average validation accuracy {best.values[0]:.2f}%."
        yield Statement("Best", text, best.run.id if best.run else None)
    for point in search.sweep.points:
        yield Statement("Retrained", f"The {point.label}: {_scores(point)}", point.first.id)
    if shares := search.importance:
        listed = ", ".join(f"{short_name(name)} {share:.0%}" for name, share in shares.items())
        yield Statement("What matters", f"Share in reaching the best of {len(search.finished)} trials: {listed}.")


def _effects(studies: Sequence[Sensitivity]) -> Iterator[Statement]:
    effects = []
    for study in studies:
        line = study.leading[0]
        if not (best := line.best(AVERAGE)):
            continue
        worst = min(line.points, key=lambda point: point.score(AVERAGE))
        spread = best.score(AVERAGE) - worst.score(AVERAGE)
        low, high = (value_text(point.params[study.setting]) for point in (worst, best))
        text = f"Changing {short_name(study.setting)} "
        if spread:
            text += f"moves average accuracy by {spread:.2f} points, from its worst at {low} to its best at {high}"
        else:
            text += "leaves average accuracy unchanged"
        text += f" (with {line.name})." if line.others else "."
        alike = [value_text(point.params[study.setting]) for point in line.like_best(AVERAGE) if point is not best]
        seeds = best.by_seed(AVERAGE).keys()
        if alike:
            text += f" Cannot be told from the best: {_listed(alike)}."
        elif all(len(seeds & point.by_seed(AVERAGE).keys()) > 1 for point in line.points):
            text += " Every other value is clearly worse."
        else:
            text += " Too few seeds for an interval."
        effects.append((spread, Statement("What matters", text)))
    yield from (statement for _, statement in sorted(effects, key=lambda effect: -effect[0]))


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
        listed = ", ".join(f"{number:,} {status}" for status, number in others.most_common())
        yield Statement("Unfinished", f"{listed}. These stay out of every figure and table of finished runs.")


def _cause(trial: Trial) -> str:
    return (trial.error or "no cause was recorded").strip().rpartition("\n")[2]


def _listed(words: Iterable[str]) -> str:
    *first, last = dict.fromkeys(words)
    if len(first) >= MOST_LISTED:
        first, last = first[: MOST_LISTED - 1], f"{len(first) - MOST_LISTED + 2} more"
    return f"{', '.join(first)} and {last}" if first else last

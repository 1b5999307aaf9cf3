"""A sweep in a few sentences, each computed from its results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dail_analysis.comparison import row_names, task_names
from dail_analysis.importance import FEWEST_RESULTS, NEGLIGIBLE_POINTS, Effect
from dail_analysis.metrics import AVERAGE, FINAL
from dail_analysis.names import MOST_LISTED, count, describe, listed, short_name, value_text
from dail_analysis.runs import Point, all_telling_settings, best_of, evaluated_on, group, what_was_trained
from dail_analysis.search import Search
from dail_analysis.sensitivity import Line, Sensitivity
from dail_analysis.sheet import cell_text
from dail_analysis.sweeps import Sweep, Trial
from dail_analysis.tables import warnings_of
from dail_analysis.trial_tables import advice, noise_note, surrogate_note
from dail_core.statistics import Estimate, paired_difference

_KINDS = {
    "grid": "A grid over",
    "vary": "Around the base, a sweep over",
    "search": "A search over",
    "sobol": "A Sobol' design over",
    "single": "Runs that differ in",
}
_MATTERS = "What matters"


@dataclass(frozen=True)
class Statement:
    topic: str
    text: str
    run_id: str | None = None


def summarise(sweep: Sweep, studies: Sequence[Sensitivity], search: Search | None) -> list[Statement]:
    return [
        Statement("What was run", _what_was_run(sweep)),
        *(Statement("Note", warning) for warning in warnings_of(sweep.runs)),
        *(_found_by_search(search) if search and sweep.kind == "search" else _best_points(sweep)),
        *(Statement(_MATTERS, text) for text in (_importance(search) if search else _effects(studies))),
        *_unfinished(sweep),
    ]


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    """Under [vary] the base run is a member several times."""
    return list({trial.run if trial.run and trial.role == "point" else trial: trial for trial in trials}.values())


def _what_was_run(sweep: Sweep) -> str:
    sentences = []
    if sweep.kind in ("rows", "tuned"):
        tuned = ", each with the winner of its own search" if sweep.kind == "tuned" else ""
        sentences.append(f"{count(len({trial.label for trial in sweep.trials}), 'named row')}{tuned}.")
    elif swept := all_telling_settings(sweep.runs) if sweep.kind == "single" else sweep.swept:
        sentences.append(f"{_KINDS[sweep.kind]} {listed(map(short_name, swept))}.")
    trials, runs, noun = _distinct(sweep.trials), sweep.runs, "run"
    total = len(trials) + max(0, sweep.planned - len(sweep.trials))
    if sweep.kind == "search":
        trials, noun = [trial for trial in trials if trial.role == "trial"], "trial"
        runs, total = [trial.run for trial in trials if trial.run], max(len(trials), sweep.planned)
    if runs:
        orders, seeds = (len({run.repeat[part] for run in runs} - {None}) for part in (0, 1))
        repeats = count(seeds, "seed") + (f" on {orders} orders" if orders > 1 else "")
        sentences.append(f"{what_was_trained(runs)}, with {repeats}. Accuracy is on {evaluated_on(runs)} images.")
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
        if not (best := points[0] if len(points) == 1 and points[0].runs else best_of(points, AVERAGE)):
            continue
        run = best.first
        name = row_names(sweep, points)[points.index(best)]
        split = task_names([point for point in sweep.points if point.first.source == run.source])[run.task]
        where = f"On {run.source} {split}: " if several else ""
        yield Statement(topic if len(points) > 1 else "Result", f"{where}{name}. {_scores(best)}", run.id)


def _scores(point: Point) -> str:
    if not point.runs:
        return "Every run of it failed."
    average, final = (cell_text(point.estimate(metric)) for metric in (AVERAGE, FINAL))
    repeats = count(len(point.runs), "seed" if point.first.repeat[0] is None else "run")
    failures = f" It failed on {len(point.failed)} more, so do not rely on it." if point.failed else ""
    return f"Average {point.first.evaluate} accuracy {average}%, final {final}% ({repeats}).{failures}"


def _found_by_search(search: Search) -> Iterator[Statement]:
    if not search.ranked:
        return
    best, retrained = search.ranked[0], {point.label: point for point in search.sweep.points}
    is_base = best.params.items() <= search.sweep.base.items()
    text = f"Trial {best.number}: {describe(best.params)}. Average validation accuracy {best.values[0]:.2f}%."
    yield Statement("Best", ("No trial beat the base. " if is_base else "") + text, best.run.id if best.run else None)
    if len(search.objectives) > 1:
        yield Statement("Best", f"On the Pareto front: {listed(f'trial {it.number}' for it in search.pareto_front)}.")
    for label, point in retrained.items():
        if label == "base" or not is_base:
            yield Statement("Retrained", f"The {label}. {_scores(point)}", point.first.id)
    if {"winner", "base"} <= retrained.keys() and not is_base and (gap := _gap(retrained["winner"], retrained["base"])):
        yield Statement("Retrained", f"The winner minus the base: {_gap_text(gap)}.")


def _gap(point: Point, reference: Point) -> Estimate | None:
    return paired_difference(point.by_repeat(AVERAGE), reference.by_repeat(AVERAGE))


def _gap_text(gap: Estimate) -> str:
    return f"{cell_text(gap, signed=True)} points{'' if gap.differs_from_zero else ', which may be noise'}"


def _importance(search: Search) -> Iterator[str]:
    found, trials = search.importance, len(search.sample.values)
    if not found.effects:
        if search.ended:
            more = max(30, 2 * trials)
            yield f"That takes at least {FEWEST_RESULTS} trials. Run --trials {more}, or list the values under [vary]."
        return
    verdicts = group(found.effects, found.verdict)
    for effect in (effect for effect in found.effects if effect.matters):
        how = "costs, by making runs fail, up to" if effect.causes_failures else "moves average accuracy by"
        late = f" This shows only in the {effect.trials} finished trials." * (effect.sessions > search.common_sessions)
        size = f"{effect.points:.1f} points (95% interval {effect.low:.1f} to {effect.high:.1f})"
        yield f"{short_name(effect.setting)} {how} {size}.{late}"
    if without := verdicts.get("no effect"):
        yield f"No effect, meaning under a point or a tenth of the largest: {_at_most(without)}."
    if unclear := verdicts.get("cannot tell"):
        yield f"No effect is shown, but these trials cannot rule one out: {_at_most(unclear)}. {advice(search)}"
    if indices := search.indices:
        pairs = [(names, share) for names, share in indices.shares.items() if len(names) > 1 and share.low > 0]
        named = [f"{' × '.join(map(short_name, names))} ({share.mean:.0%} of the variance)" for names, share in pairs]
        shown = f"Interactions: {listed(named)}. " if named else "No interaction is shown. "
        yield shown * indices.is_trusted + surrogate_note(search, indices)
    span = f"the first {search.common_sessions} of {search.sessions} sessions, which all of them reached"
    yield f"From {trials} trials{f', over {span}' * (search.common_sessions < search.sessions)}. {noise_note(search)}"


def _at_most(effects: Sequence[Effect]) -> str:
    return listed(f"{short_name(it.setting)} (about {it.points:.1f} points, at most {it.high:.1f})" for it in effects)


def _effects(studies: Sequence[Sensitivity]) -> Iterator[str]:
    """The largest first. On each split, along the line through the base or else the best line."""
    effects, unjudged = [], False
    for study in studies:
        ranked = (line for line in study.leading if line.best(AVERAGE))
        splits = group(ranked, lambda line: line.points[0].first.task).values()
        for line, *others in list(splits)[:MOST_LISTED]:
            if (best := line.best(AVERAGE)) and (span := line.span) is not None:
                spans = [it for other in (line, *others) if (it := other.span) is not None]
                text = _effect(study, line, best)
                if max(spans) - min(spans) >= 0.01:
                    text += f" With the other settings changed, it spans {min(spans):.2f} to {max(spans):.2f} points."
                effects.append((span, text))
                unjudged |= any(not point.failed and line.is_worse(point, AVERAGE) is None for point in line.rivals)
    yield from (text for _, text in sorted(effects, key=lambda effect: -effect[0]))
    if unjudged:
        yield "Where a value has only one seed, its effect cannot be told from noise. Run more --seeds."


def _effect(study: Sensitivity, line: Line, best: Point) -> str:
    def values(points: Iterable[Point]) -> str:
        return listed(value_text(point.params[study.setting]) for point in points)

    rivals = line.rivals
    judged = group((point for point in rivals if not point.failed), lambda point: line.is_worse(point, AVERAGE))
    name = f"{short_name(study.setting)}{f' (with {line.details})' if line.details else ''}"
    base = next((point for point in rivals if study.is_base(point.params[study.setting])), None)
    most = line.greatest_gap
    if most and True not in judged and most < NEGLIGIBLE_POINTS:
        sentences = [f"{name} has no effect: no two of its values differ by more than {most:.2f} points"]
    elif line.span or most or not judged:
        text = f"{name}: {values([best])} is best"
        if base and (gap := _gap(best, base)):
            text += f", and against the base's {values([base])} it gives {_gap_text(gap)}"
        elif study.is_base(best.params[study.setting]):
            text += ", as in the base"
        sentences = [text]
        if worse := judged.get(True):
            loss = max(best.score(AVERAGE) - point.score(AVERAGE) for point in worse)
            sentences.append(f"Shown to be worse: {values(worse)}, by {'up to ' * (len(worse) > 1)}{loss:.2f} points")
        sentences += [f"Cannot be told from the best: {values(judged[False])}"] if False in judged else []
        sentences += [f"Its values span {line.span:.2f} points"] if None in judged else []
    else:
        sentences = [f"{name} leaves average accuracy unchanged"]
    sentences += [f"Runs failed with {values(failing)}"] if (failing := [it for it in rivals if it.failed]) else []
    return ". ".join(sentences) + "."


def _unfinished(sweep: Sweep) -> Iterator[Statement]:
    trials = _distinct(sweep.trials)
    failures = group((trial for trial in trials if trial.status == "failed"), lambda trial: trial.why_it_stopped)
    for cause, failed in list(failures.items())[:MOST_LISTED]:
        first = failed[0]
        name = first.label or describe(first.params)
        which = f" ({'first: ' if len(failed) > 1 else ''}{name})" if name else ""
        yield Statement("Failed", f"{count(len(failed), 'run')}{which}: {cause}", first.run.id if first.run else None)
    if rest := sum(map(len, list(failures.values())[MOST_LISTED:])):
        yield Statement("Failed", f"{count(rest, 'more run')}, for other causes.")
    if others := Counter(trial.status for trial in trials if trial.status not in ("finished", "failed")):
        parts = ", ".join(f"{number:,} {status}" for status, number in others.most_common())
        yield Statement("Unfinished", f"{parts}.")

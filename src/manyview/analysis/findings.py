"""An evaluation's answers, in plain sentences. A difference counts from an adjusted p of 0.05."""

from collections.abc import Iterable, Iterator
from itertools import islice

import pandas as pd

from manyview.analysis.observed import observed_in
from manyview.analysis.result import Evaluation
from manyview.analysis.statistics import SIGNIFICANT, p_equals
from manyview.analysis.tasks.base import MODEL
from manyview.analysis.trial import alone
from manyview.analysis.verdicts import (
    above_chance,
    beats_best_guess,
    beats_chance,
    calibration_verdicts,
    reference_gain,
)
from manyview.engine.survival import OTHER_UNIT_TOPIC
from manyview.fitting.grouping import FEWEST_TO_CERTIFY
from manyview.messages import Message, Option, counted, listing
from manyview.outcomes.leaks import Leak

MAX_LEAKS = 8  # that a finding names
VERDICTS = {"held": "held", "short": "fell short, as far as chance allows", "broken": "was broken"}


def validation_findings(result: Evaluation) -> list[str]:
    """Return the findings of `validate`."""
    record = result.run.record
    if record.scores_training_rows:
        return [
            "This is no validation: the model was fitted or calibrated on all of these samples. "
            "These are training scores, which flatter it. Validate it on other samples.",
            _headline(result),
        ]
    findings = [_headline(result)]
    if not beats_chance(result):
        findings.append(f"That is not clearly better than chance, by {_against_chance(result)}.")
    else:
        findings += [
            *_of_weak_signal(result),
            *_of_calibration(result),
            *_of_reference_alone(result),
        ]
    if record.n_in_training:
        findings.append(
            f"The scores leave out {counted(record.n_in_training, 'sample')} that the model had "
            "learnt from."
        )
    findings += [*_of_promises(result.promises), *_of_cure(result)]
    if "decision" in result.predictions:
        n_accepted = (result.predictions["decision"] == "accept").sum()
        findings.append(
            f"It accepts {n_accepted:,} of the {counted(len(result.predictions), 'sample')}."
        )
    return [*findings, *_of_shift(result), *_of_metadata(result), *_of_subgroups(result.subgroups)]


def _of_promises(promises: pd.DataFrame) -> Iterator[str]:
    for row in promises.itertuples():
        figures = f"{row.observed:.1%}, for a promised {row.promised:.1%}"
        if not row.column:
            yield f"The promise of {row.promise!r} {VERDICTS[row.verdict]}: {figures}."
        elif row.verdict == "broken":
            yield f"Where {row.column} is {row.subgroup}, {row.promise!r} is {figures}."


def _of_cure(result: Evaluation) -> Iterator[str]:
    overall = result.promises[result.promises["column"] == ""]
    if any(note.topic == OTHER_UNIT_TOPIC for note in result.run.record.notes):
        yield (
            "The times may be in another unit than in training. If so, the risks were judged at "
            "the wrong time: convert the times, and validate again."
        )
    elif (overall["verdict"] == "broken").any():
        how = Message((Option("calibrate"),))
        yield f"Calibrating on these samples ({how}) should restore the promises."


def _of_shift(result: Evaluation) -> Iterator[str]:
    unlike = result.shift["view"][result.shift["unlike"]]
    if unlike.empty:
        return
    finding = f"The cohort is unlike the training data in {listing(unlike)}"
    if len(result.shifted_features):
        finding += f": {counted(len(result.shifted_features), 'feature')} shifted"
    yield f"{finding}."


def _headline(result: Evaluation) -> str:
    task = result.run.task
    score = task.primary
    value = result.scores.loc[MODEL, score.name]
    error = result.errors.loc[MODEL, score.name]
    low, high = result.run.interval(value, error)
    likely = f"likely range {score.show(low)} to {score.show(high)}"
    headline = task.headline(
        result.scores, result.run.held_out[MODEL], result.run.record.scored_samples, likely
    )
    return f"{result.settings['method']} {headline}"


def _against_chance(result: Evaluation) -> str:
    """Name the metrics that `beats_chance` tests."""
    task = result.run.task
    tested = result.scores.loc[MODEL, list(task.chance(result.run.held_out[MODEL]))].dropna()
    return " or ".join(task.metrics[name].heading for name in tested.index) or task.primary.noun


def _of_weak_signal(result: Evaluation) -> Iterator[str]:
    """Say which metric beats chance, if the one that models are compared by does not."""
    score = result.run.compared_by
    if not beats_best_guess(result, score.name):
        name = above_chance(result)[0]
        metric = result.run.task.metrics[name]
        yield (
            f"Its {score.noun} is not clearly better than that of one answer for all samples. It "
            f"beats chance by another measure: {metric.heading}, "
            f"{metric.show(*result.intervals.loc[(MODEL, name)])}."
        )


def evaluation_findings(result: Evaluation, leaks: Iterable[Leak]) -> list[str]:
    """Return the findings of `evaluate`."""
    opening = [_headline(result), *_of_leaks(leaks), *_of_groups(result), *_of_time(result)]
    opening += _of_follow_up(result)
    if not beats_chance(result):
        return [
            *opening,
            f"That is no better than chance, by {_against_chance(result)}: on this many samples, "
            "the model shows no sign of predicting the labels. Do not use it, and do not read its "
            "features as findings.",
            *_of_metadata(result),
        ]
    return [
        *opening,
        *_of_weak_signal(result),
        *_of_calibration(result),
        _of_simple_model(result),
        *(_of_reference(result) if len(result.added) else _of_views_alone(result)),
        *_of_views(result),
        *result.run.task.promise_findings(result.scores.loc[MODEL], result.predictions),
        *_of_doubts(result.doubts),
        *_of_metadata(result),
        *_of_subgroups(result.subgroups),
    ]


def _of_leaks(leaks: Iterable[Leak]) -> Iterator[str]:
    """Name the columns that give the answer by themselves."""
    first = list(islice(leaks, MAX_LEAKS + 1))
    if not first:
        return
    names = [f"{leak.view}:{leak.feature}" for leak in first]
    finding = f"{names[0]!r} alone gives the answer: it {first[0].evidence}."
    if len(first) > 1:
        more = ", among others" if len(first) > MAX_LEAKS else ""
        finding += f" So does {listing(names[1:MAX_LEAKS], MAX_LEAKS)}{more}."
    yield (
        f"{finding} Unless that is an honest marker which new samples will have, these scores are "
        "too good: leave it out."
    )


def _of_groups(result: Evaluation) -> Iterator[str]:
    record = result.run.record
    if record.found_groups:
        yield (
            f"By {record.found_groups}, the rows come from {record.n_groups:,} subjects. Each was "
            "held out whole, so the scores are those for new subjects."
        )
    if record.n_groups and record.n_groups < FEWEST_TO_CERTIFY:
        yield f"There are too few subjects to certify anything: {record.n_groups}."


def _of_time(result: Evaluation) -> Iterator[str]:
    folds = result.run.record.folds
    check = result.run.time_check
    score = result.run.task.primary
    is_ordered = folds is not None and folds.kind == "ordered"
    if is_ordered:
        yield "Each fold was tested on later samples than it was trained on."
    if check is None or not check.is_harder:
        return
    by = f", by {check.column!r}" if check.column else ""
    if is_ordered:
        advice = "The data changes with time, so fit the model anew as samples come in."
    else:
        how = Message((Option("order", check.column),))
        advice = f"So the other scores are too good for samples to come: evaluate with {how}."
    yield (
        f"The future is harder{by}: {score.noun} is {score.show(check.later)} on later samples "
        f"than those of training, and {score.show(check.at_random)} on samples drawn at random. "
        f"{advice}"
    )


def _of_follow_up(result: Evaluation) -> Iterator[str]:
    task = result.run.task
    if task.risk_of and not observed_in(result.run.held_out[MODEL]).is_known:
        yield (
            f"No held-out sample was followed for long enough to judge the risk of {task.risk_of}. "
            f"Give an earlier {Message((Option('horizon'),))}."
        )


def _of_simple_model(result: Evaluation) -> str:
    name = result.run.task.simple
    score = result.run.compared_by
    gain, p = result.gains.loc[name, ["gain", "p_adjusted"]]
    value = score.show(result.scores.loc[name, score.name])
    simple = f"simple {name} on all views ({score.noun} {value})"
    by = score.show_gap(gain)
    if p >= SIGNIFICANT:
        return f"A {simple} is as good, as far as this many samples can tell ({p_equals(p)})."
    if gain > 0:
        return f"It is better than a {simple}, by {by} ({p_equals(p)})."
    return f"A {simple} is better, by {by} ({p_equals(p)}). Prefer it if {score.noun} is all."


def _of_calibration(result: Evaluation) -> Iterator[str]:
    task = result.run.task
    verdicts = calibration_verdicts(result)
    if not verdicts:
        return
    intervals = result.intervals.loc[MODEL]
    figures = ", ".join(
        f"{task.metrics[name].heading} {task.metrics[name].show(*intervals.loc[name])}"
        for name in verdicts
    )
    faults = " and ".join(fault for fault in verdicts.values() if fault)
    what = f"risks of {task.risk_of}" if task.risk_of else "predictions"
    yield f"Its {what} are {faults or 'not clearly miscalibrated'}: {figures}."


def _of_reference_alone(result: Evaluation) -> Iterator[str]:
    """Compare the model with the rival that sees only the reference view."""
    gain = reference_gain(result)
    if gain is None:
        return
    score = result.run.compared_by
    source = f"a {result.run.task.simple} on" if result.settings["folds"] else "its own answer from"
    rival = f"{source} {result.settings['reference']!r} alone"
    verdict = "not clearly different from"
    if gain["p_adjusted"] < SIGNIFICANT:
        verdict = "better than" if gain["gain"] > 0 else "worse than"
    value, low, high = map(score.show_gain, gain[["gain", "low", "high"]])
    interval = f"{low} to {high}; {p_equals(gain['p_adjusted'])}"
    yield f"It is {verdict} {rival}: {value} {score.gain_noun} ({interval})."


def _of_views_alone(result: Evaluation) -> Iterator[str]:
    """Compare the model with the reference view alone, or else with the best single view."""
    if result.settings["reference"]:
        yield from _of_reference_alone(result)
        return
    score = result.run.compared_by
    values = result.scores[score.name]
    if names := [name for name in result.settings["views"] if alone(name) in values]:
        best = max(names, key=lambda name: values[alone(name)])
        gain, p = result.gains.loc[alone(best), ["gain", "p_adjusted"]]
        clear = "falls clearly short" if gain > 0 else "does better"
        verdict = clear if p < SIGNIFICANT else "is not clearly different"
        value = score.show(values[alone(best)])
        yield f"The best single view, {best!r}, {verdict} by itself ({score.noun} {value})."


def _of_reference(result: Evaluation) -> Iterator[str]:
    score = result.run.compared_by
    singly = result.added[:-1]
    together = result.added.iloc[-1]
    before = score.show(together[f"{score.name}_without"])
    after = score.show(together[f"{score.name}_with"])
    verdict = "add nothing clear"
    if together["p_adjusted"] < SIGNIFICANT:
        verdict = f"{'add' if together['gain'] > 0 else 'cost'} {score.show_gap(together['gain'])}"
    finding = (
        f"To {result.settings['reference']!r} alone, the other views {verdict}: {score.noun} goes "
        f"from {before} to {after} ({p_equals(together['p_adjusted'])})."
    )
    useful = singly["view"][(singly["p_adjusted"] < SIGNIFICANT) & (singly["gain"] > 0)]
    if len(useful):
        verb = "helps" if len(useful) == 1 else "help"
        finding += f" Added singly, {listing(useful)} clearly {verb}."
    yield finding


def _of_views(result: Evaluation) -> Iterator[str]:
    if result.views.empty:
        return
    score = result.run.compared_by
    ranked = result.views.sort_values("lost", ascending=False)
    needed = ranked[(ranked["p_adjusted"] < SIGNIFICANT) & (ranked["lost"] > 0)]
    spare = ranked["view"][~ranked["view"].isin(needed["view"])]
    if needed.empty:
        yield f"No one view is shown to be needed: leaving out any one costs no clear {score.noun}."
        return
    costs = ", ".join(f"{row.view!r} {score.show_gap(row.lost)}" for row in needed[:4].itertuples())
    which = "any one of " if len(spare) > 1 else ""
    rest = f" No clear loss comes from leaving out {which}{listing(spare)}." if len(spare) else ""
    yield f"Leaving out a view costs {score.noun}: {costs}.{rest}"


def _of_doubts(doubts: pd.DataFrame) -> Iterator[str]:
    if len(doubts):
        yield (
            f"Check {counted(len(doubts), 'sample')} whose label or data may belong to another: "
            f"{listing(doubts['sample'], 3)}."
        )


def _of_metadata(result: Evaluation) -> Iterator[str]:
    relations = result.run.relations
    if relations.related:
        yield f"The errors are related to {listing(relations.related)} in the metadata."
    elif len(relations.table):
        yield "The errors are not clearly related to any column of the metadata."


def _of_subgroups(subgroups: pd.DataFrame) -> Iterator[str]:
    if len(subgroups) and subgroups["too_small"].any():
        small = subgroups[subgroups["too_small"]]
        names = listing(small["column"] + " = " + small["subgroup"], 3)
        yield f"Some subgroups are too small to tell how well it does in them: {names}."

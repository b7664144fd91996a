"""An evaluation's answers, in plain sentences. A difference counts from an adjusted p of 0.05."""

from collections.abc import Iterator

import pandas as pd

from manyview.evaluation.drift import Drift
from manyview.evaluation.result import Evaluation
from manyview.evaluation.statistics import SIGNIFICANT, p_equals
from manyview.evaluation.tasks.base import MODEL
from manyview.evaluation.trial import alone
from manyview.messages import counted, listing

BEYOND_CHANCE = 3.0  # folds share training rows, so chance strays further than the error says


def beats_chance(result: Evaluation) -> bool:
    value, error = result.scores.loc[MODEL], result.errors.loc[MODEL]
    chance = result._task.chance(result._held_out[MODEL])
    return any(value[name] - level > BEYOND_CHANCE * error[name] for name, level in chance.items())


def validation_findings(result: Evaluation, drift: Drift) -> list[str]:
    found = [
        _headline(result),
        *["That is not clearly better than chance."] * (not beats_chance(result)),
    ]
    if n_seen := result.settings["n_in_training"]:
        found.insert(
            0,
            f"Training seems to have had {n_seen:,} of these samples, which flatters every score.",
        )
    for row in result.promises.itertuples():
        figures = f"{row.observed:.1%}, for a promised {row.promised:.1%}"
        if not row.column:
            verdict = {
                "held": "held",
                "short": "fell short, as far as chance allows",
                "broken": "was broken",
            }
            found.append(f"The promise of {row.promise!r} {verdict[row.verdict]}: {figures}.")
        elif row.verdict == "broken":
            found.append(f"Where {row.column} is {row.subgroup}, {row.promise!r} is {figures}.")
    if (result.promises["verdict"][result.promises["column"] == ""] == "broken").any():
        found.append(
            "Calibrating on these samples (--calibrated MODEL) should restore the promises."
        )
    if "decision" in result.predictions:
        n_accepted = (result.predictions["decision"] == "accept").sum()
        found.append(
            f"It accepts {n_accepted:,} of the {counted(len(result.predictions), 'sample')}."
        )
    if len(unlike := drift.views["view"][drift.views["unlike"]]):
        shifted = f": {counted(len(drift.features), 'feature')} shifted" * bool(len(drift.features))
        found.append(f"The cohort is unlike the training data in {listing(unlike)}{shifted}.")
    return [*found, *_of_metadata(result)]


def _headline(result: Evaluation) -> str:
    task = result._task
    value, error = (table.loc[MODEL, task.primary] for table in (result.scores, result.errors))
    low, high = map(task.show, task.interval(value, error, len(result._wrong)))
    return (
        f"{result.settings['method']} "
        f"{task.headline(result.scores, f'likely range {low} to {high}')}"
    )


def findings(result: Evaluation) -> list[str]:
    task, first = result._task, _headline(result)
    if not beats_chance(result):
        return [
            first,
            "That is no better than chance: on this many samples, the model shows no sign of "
            "predicting the labels. Do not use it, and do not read its features as findings.",
            *_of_metadata(result),
        ]
    return [
        first,
        _of_simple_model(result),
        *(_of_reference(result) if len(result.added) else _of_best_view(result)),
        *_of_views(result),
        *task.promises(result.scores.loc[MODEL], result.predictions),
        *_of_doubts(result.doubts),
        *_of_metadata(result),
    ]


def _of_simple_model(result: Evaluation) -> str:
    task = result._task
    gain, p = result.gains.loc[task.simple, ["gain", "p_adjusted"]]
    score = task.show(result.scores.loc[task.simple, task.primary])
    simple, by = f"simple {task.simple} on all views ({score})", task.show_gap(gain)
    if p >= SIGNIFICANT:
        return f"A {simple} is as good, as far as this many samples can tell ({p_equals(p)})."
    if gain > 0:
        return f"It is better than a {simple}, by {by} ({p_equals(p)})."
    return f"A {simple} is better, by {by} ({p_equals(p)}). Prefer it if {task.noun} is all."


def _of_best_view(result: Evaluation) -> Iterator[str]:
    scores = result.scores[result._task.primary]
    if names := [name for name in result.settings["views"] if alone(name) in scores]:
        best = max(names, key=lambda name: scores[alone(name)])
        gain, p = result.gains.loc[alone(best), ["gain", "p_adjusted"]]
        clear = "falls clearly short" if gain > 0 else "does better"
        verdict = clear if p < SIGNIFICANT else "is not clearly different"
        score = result._task.show(scores[alone(best)])
        yield f"The best single view, {best!r}, {verdict} by itself ({score})."


def _of_reference(result: Evaluation) -> Iterator[str]:
    task, each, every = result._task, result.added[:-1], result.added.iloc[-1]
    before, after = (task.show(every[f"{task.primary}_{side}"]) for side in ("without", "with"))
    change = f"{'add' if every['gain'] > 0 else 'cost'} {task.show_gap(every['gain'])}"
    verdict = change if every["p_adjusted"] < SIGNIFICANT else "add nothing clear"
    useful = each["view"][(each["p_adjusted"] < SIGNIFICANT) & (each["gain"] > 0)]
    singly = f" Added singly, {listing(useful)} clearly {'help' + 's' * (len(useful) == 1)}."
    yield (
        f"To {result.settings['reference']!r} alone, the other views {verdict}: {task.noun} goes "
        f"from {before} to {after} ({p_equals(every['p_adjusted'])}).{singly * bool(len(useful))}"
    )


def _of_views(result: Evaluation) -> Iterator[str]:
    if result.views.empty:
        return
    task, ranked = result._task, result.views.sort_values("lost", ascending=False)
    needed = ranked[(ranked["p_adjusted"] < SIGNIFICANT) & (ranked["lost"] > 0)]
    spare = ranked["view"][~ranked["view"].isin(needed["view"])]
    if needed.empty:
        yield f"No one view is shown to be needed: leaving out any one costs no clear {task.noun}."
        return
    costs = ", ".join(f"{row.view!r} {task.show_gap(row.lost)}" for row in needed[:4].itertuples())
    which = "any one of " * (len(spare) > 1)
    rest = f" No clear loss comes from leaving out {which}{listing(spare)}." if len(spare) else ""
    yield f"Leaving out a view costs {task.noun}: {costs}.{rest}"


def _of_doubts(doubts: pd.DataFrame) -> Iterator[str]:
    if len(doubts):
        yield (
            f"Check {counted(len(doubts), 'sample')} whose label or data may belong to another: "
            f"{listing(doubts['sample'], 3)}."
        )


def _of_metadata(result: Evaluation) -> Iterator[str]:
    metadata = result.metadata
    if len(related := metadata["column"][metadata["related"]]):
        yield f"The errors are related to {listing(related)} in the metadata."
    elif len(result._about.columns):
        yield "The errors are not clearly related to any column of the metadata."

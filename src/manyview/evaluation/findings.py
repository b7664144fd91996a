"""An evaluation's answers, in plain sentences. A difference counts from two standard errors."""

from collections.abc import Iterator

import pandas as pd
from scipy import stats

from manyview.evaluation.result import Evaluation
from manyview.evaluation.trial import LOGISTIC, MAJORITY, MODEL, alone
from manyview.messages import counted, listing

CLEAR = 2.0
BEYOND_CHANCE = 3.0  # folds share training rows, so chance strays further than the error says


def beats_chance(result: Evaluation) -> bool:
    value, error = result.scores.loc[MODEL], result.errors.loc[MODEL]
    chance = {"auroc": 0.5, "balanced_accuracy": 1 / result.predictions["label"].nunique()}
    return any(value[name] - level > BEYOND_CHANCE * error[name] for name, level in chance.items())


def findings(result: Evaluation) -> list[str]:
    accuracy = result.scores["accuracy"]
    low, high = _likely_range(result)
    first = (
        f"{result.settings['method']} is right on {accuracy[MODEL]:.1%} of held-out samples"
        f" (likely range {low:.1%} to {high:.1%}); always naming the commonest class gets "
        f"{accuracy[MAJORITY]:.1%}."
    )
    if not beats_chance(result):
        return [
            first,
            "That is no better than chance: on this many samples, the model shows no sign of "
            "predicting the labels. Do not use it, and do not read its features as findings.",
            *_of_metadata(result),
        ]
    return [
        first,
        *_of_rivals(result),
        *_of_views(result.views),
        *_of_decisions(result.predictions),
        *_of_doubts(result.doubts),
        *_of_metadata(result),
    ]


def _likely_range(result: Evaluation) -> tuple[float, float]:
    """Wilson's 95% interval, for as many independent samples as the standard error implies."""
    accuracy, error = (table.loc[MODEL, "accuracy"] for table in (result.scores, result.errors))
    size = round(accuracy * (1 - accuracy) / error**2) if error > 1e-9 else len(result._wrong)
    return stats.binomtest(round(accuracy * size), max(size, 1)).proportion_ci(method="wilson")


def _points(share: float) -> str:
    return f"{100 * abs(share):.1f} points"


def _of_rivals(result: Evaluation) -> Iterator[str]:
    accuracy, (gain, error) = result.scores["accuracy"], result.gains.loc[LOGISTIC]
    simple = f"logistic regression on all views ({accuracy[LOGISTIC]:.1%})"
    if gain > CLEAR * error:
        yield f"It is better than a simple {simple}, by {_points(gain)}."
    elif -gain > CLEAR * error:
        yield f"A simple {simple} is better, by {_points(gain)}. Prefer it if accuracy is all."
    else:
        yield f"A simple {simple} is as good: the data cannot tell their accuracies apart."
    names = [name for name in result.settings["views"] if alone(name) in accuracy]
    if names:
        best = max(names, key=lambda name: accuracy[alone(name)])
        gain, error = result.gains.loc[alone(best)]
        verdict = "falls clearly short" if gain > CLEAR * error else "does about as well"
        yield f"The best single view, {best!r}, {verdict} by itself ({accuracy[alone(best)]:.1%})."


def _of_views(views: pd.DataFrame) -> Iterator[str]:
    if views.empty:
        return
    ranked = views.sort_values("lost", ascending=False)
    needed = ranked[ranked["lost"] > CLEAR * ranked["error"]]
    spare = ranked["view"][~ranked["view"].isin(needed["view"])]
    if needed.empty:
        yield "No one view is needed: leaving out any one of them costs no clear accuracy."
        return
    costs = ", ".join(f"{row.view!r} {_points(row.lost)}" for row in needed[:4].itertuples())
    which = "any one of " * (len(spare) > 1)
    rest = f" No clear loss comes from leaving out {which}{listing(spare)}." if len(spare) else ""
    yield f"Leaving out a view costs accuracy: {costs}.{rest}"


def _of_decisions(predictions: pd.DataFrame) -> Iterator[str]:
    if "decision" not in predictions:
        return
    accepted = predictions[predictions["decision"] == "accept"]
    if accepted.empty:
        yield (
            "It refers every sample: the data is too small or too hard for the error that "
            "--max-error asks."
        )
        return
    wrong = (accepted["prediction"] != accepted["label"]).mean()
    share = len(accepted) / len(predictions)
    rest = ", and refers the rest" * (share < 1)
    yield f"It accepts {share:.1%} of the samples, of which {wrong:.1%} are wrong{rest}."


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

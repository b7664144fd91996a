"""Fitting the base learners, and which of them are tried on a source."""

from collections.abc import Mapping, Sequence

from manyview.data.matrices import Array
from manyview.engine.learners.kernel import Shape
from manyview.fitting.learners.base import Candidate
from manyview.fitting.learners.kernel import ROWS_A_LANDMARK, KernelRidge
from manyview.fitting.learners.linear import Discriminant, Likelihood, Ridge
from manyview.fitting.learners.network import Perceptron
from manyview.fitting.learners.trees import Boosting
from manyview.outcomes.base import LearnableOutcome
from manyview.outcomes.classes import Classes
from manyview.outcomes.hazards import LearnableTime

LEARNERS = ("kernel", "linear", "trees", "network")  # the names that `learners=` takes

MAX_LANDMARKS, STRETCHED_LANDMARKS = 1200, 600  # the second kernel is fitted in three shapes
FEW_LANDMARKS = 200  # still tell a sample that lies far from the training rows
SPARE_FROM = 2 * ROWS_A_LANDMARK * FEW_LANDMARKS  # rows, from which so few save much
MAX_LOGISTIC_CLASSES = 6  # with more, least squares does as well in far less time
MANY_CLASSES, ROWS_A_CLASS = 10, 40  # so many classes of fewer rows are no work for trees
FEWEST_EVENTS = 100  # with fewer, trees fit noise, and the held-out rows cannot show it
NETWORK_FROM = 3000  # rows times predictors, below which a network adds nothing

Candidates = Mapping[str, Candidate]

# Novelty reads a source's first learner, which should fade far from the data as these do.
FADING = "white kernel", "small kernel"


def candidates(
    names: Sequence[str] | None, outcome: LearnableOutcome, y: Array, is_whole: bool
) -> Candidates:
    """Return the learners of these kinds, by their own names; or all that suit so many rows.

    A source `is_whole` if it has all the views. It then gets the variants that cost the most.
    """
    n_rows = len(y)
    by_kind = {
        "kernel": _kernels(is_whole, has_spare=names is None and n_rows > SPARE_FROM),
        "linear": _linear(outcome),
        "trees": _trees(is_whole),
        "network": {"network": Perceptron()},
    }
    if names is None:
        unsuited = {
            "trees": _is_too_little_for_trees(outcome, y),
            "network": n_rows * outcome.n_predictors <= NETWORK_FROM,
        }
        names = [kind for kind in LEARNERS if not unsuited.get(kind)]
    chosen = (by_kind[kind] for kind in LEARNERS if kind in names)
    return {name: candidate for of_kind in chosen for name, candidate in of_kind.items()}


def _is_too_little_for_trees(outcome: LearnableOutcome, y: Array) -> bool:
    if isinstance(outcome, LearnableTime):
        return bool(outcome.events(y).sum(axis=0).max() < FEWEST_EVENTS)
    return outcome.n_predictors > max(MANY_CLASSES, len(y) / ROWS_A_CLASS)


def _kernels(is_whole: bool, has_spare: bool) -> Candidates:
    wide = Shape(is_gaussian=False, width=3.0)
    narrow = Shape(is_gaussian=False, width=1.5)
    kernels = {"white kernel": KernelRidge("white", [wide], MAX_LANDMARKS)}
    if has_spare:
        kernels["small kernel"] = KernelRidge("white", [wide], FEW_LANDMARKS)
    kernels["plain kernel"] = KernelRidge("plain", [narrow], MAX_LANDMARKS)
    if is_whole:
        shapes = narrow, Shape(is_gaussian=True, width=1.4), Shape(is_gaussian=True, width=6.0)
        kernels["stretched kernel"] = KernelRidge(
            "plain", shapes, STRETCHED_LANDMARKS, stretches=True
        )
    return kernels


def _linear(outcome: LearnableOutcome) -> Candidates:
    if isinstance(outcome, LearnableTime):
        return {
            "linear": Likelihood("plain", n_outputs=outcome.n_causes),
            "straight": Likelihood("straight", n_outputs=outcome.n_causes),
            "linear with a trend": Likelihood("plain"),
        }
    n_classes = outcome.n_scores if isinstance(outcome, Classes) else 0
    regression = Likelihood if 0 < n_classes <= MAX_LOGISTIC_CLASSES else Ridge
    linear: dict[str, Candidate] = {
        "linear": regression("plain"),
        "straight": regression("straight"),
    }
    if n_classes > 2:
        linear["discriminant"] = Discriminant()
    return linear


def _trees(is_whole: bool) -> Candidates:
    if not is_whole:
        return {"trees": Boosting(rate=0.15, is_random=False)}
    return {
        "trees": Boosting(rate=0.05, is_random=False),
        "random trees": Boosting(rate=0.08, is_random=True),
    }

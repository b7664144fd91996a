"""Forward selection under a ridge penalty: a model of one feature, of two, and so on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.panel.candidates import Candidates
from manyview.fitting.panel.likelihoods import Expansion, Likelihood

# In nats: a deviation of a feature is expected to move the log odds by about 0.3. So in a small
# study, a near copy of a strong marker is still worth more than a chance find.
PENALTY = 24.0
INTERCEPT_PENALTY = 1e-3  # only keeps it finite, for a class that a fold lacks
COST_OF_DEGREE = 2.0  # of freedom, as in Akaike's criterion, so that many levels are no advantage


@dataclass(frozen=True, eq=False)
class Path:
    """The k nested models of a forward selection.

    Attributes:
        features: (k,) in the order in which they came in.
        places: (d,) their columns among the candidates, in the same order.
        coefficients: (k, 1 + d, T) each model's, after its intercept, with 0 for later columns.
    """

    features: Array
    places: Array
    coefficients: Array

    def design(self, x: Array) -> Array:
        """Return (n, 1 + d) a constant and its columns, from all the candidates."""
        return np.column_stack([np.ones(len(x)), x[:, self.places]])


@dataclass(frozen=True, eq=False)
class Copies:
    """The (n, p) rows `x`, and then a copy of them without each of the `hidden` runs of columns.

    The runs cover all the columns, unless there are none. The copies are never made in full.
    """

    x: Array
    hidden: Sequence[slice]

    def columns(self, places: Array) -> Array:
        """Return some columns, in the rows and then in each copy."""
        values = self.x[:, places]
        lacking = (values * ((places < run.start) | (places >= run.stop)) for run in self.hidden)
        return np.vstack([values, *lacking])

    def sums(self, weights: Array) -> Array:
        """Return (k, p) the sums of the columns, by k rows of weights."""
        by_copy = weights.astype(self.x.dtype).reshape(len(weights), -1, len(self.x))
        total = by_copy.sum(axis=1)
        if not self.hidden:
            return total @ self.x
        runs = enumerate(self.hidden, 1)
        return np.hstack([(total - by_copy[:, copy]) @ self.x[:, run] for copy, run in runs])


def select(
    candidates: Candidates,
    likelihood: Likelihood,
    forced: Array,
    size: int,
    hidden: Sequence[slice] = (),
) -> Path:
    """Take the `forced` features, and then at each step the one with the best score test.

    The path ends early if no other feature varies. With `hidden` columns, the `likelihood` is that
    of all the `Copies`.
    """
    features = candidates.columns.features
    x = Copies(candidates.x, hidden)
    squares = Copies(np.square(candidates.x), hidden)
    is_open = np.bincount(features, candidates.scaling.varies) > 0
    if not is_open.any() and not len(forced):
        forced = features[:1]
    size = min(size, len(np.union1d(np.flatnonzero(is_open), forced)))

    design = np.ones((len(likelihood.y), 1))
    penalties = np.array([INTERCEPT_PENALTY])
    model, expansion = likelihood.maximise(design, penalties, np.zeros((1, likelihood.n_outputs)))
    chosen, places, models = [], [], []
    for step in range(size):
        penalty = PENALTY * expansion.dispersion
        penalties[1:] = penalty
        if step < len(forced):
            feature = forced[step]
        else:
            gains = _gains(x, squares, design, penalties, penalty, expansion)
            # The levels of a category overlap, each by its share of the rows.
            gains *= 1 - candidates.columns.is_level * candidates.scaling.means
            feature = np.where(is_open, np.bincount(features, gains), -np.inf).argmax()
        is_open[feature] = False
        added = np.flatnonzero(features == feature)
        design = np.column_stack([design, x.columns(added)])
        penalties = np.append(penalties, np.full(len(added), penalty))
        start = np.vstack([model, np.zeros((len(added), likelihood.n_outputs))])
        model, expansion = likelihood.maximise(design, penalties, start)
        if PENALTY * expansion.dispersion < penalty / 2:  # this feature has explained most noise
            penalties[1:] = PENALTY * expansion.dispersion
            model, expansion = likelihood.maximise(design, penalties, model)
        chosen.append(feature)
        places.append(added)
        models.append(model)

    coefficients = np.zeros((size, *model.shape))
    for of_size, model in zip(coefficients, models, strict=True):
        of_size[: len(model)] = model
    return Path(np.array(chosen), np.concatenate(places), coefficients)


def _gains(
    x: Copies,
    squares: Copies,
    design: Array,
    penalties: Array,
    penalty: float,
    expansion: Expansion,
) -> Array:
    """Return (p,) each column's score statistic given the `design`, less its cost.

    The outputs' curvatures are taken to differ between the rows in the same proportions.
    """
    curvature = expansion.curvatures.mean(axis=1)
    by_output = expansion.curvatures.mean(axis=0) / max(curvature.mean(), 1e-300)
    weighted = design.T * curvature
    gram = weighted @ design + np.diag(penalties)
    whitened = np.linalg.solve(np.linalg.cholesky(gram), weighted)
    explained = np.square(x.sums(whitened)).sum(axis=0)
    variance = by_output[:, None] * (squares.sums(curvature[None]) - explained).clip(min=0)
    pull = x.sums(expansion.slopes.T)
    gains = np.square(pull) / expansion.dispersion - COST_OF_DEGREE * variance
    return (gains / (variance + penalty)).sum(axis=0)

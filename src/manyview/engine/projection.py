"""The forms in which base learners see a view."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manyview.arrays import cast
from manyview.data.matrices import Array
from manyview.data.views import View
from manyview.encoding.chain import Chain
from manyview.engine.learners.base import Form
from manyview.memo import Memoising

N_DESCRIPTORS = 24  # of a view, from which to learn for whom another view is useful


@dataclass(frozen=True, eq=False)
class TreeInput(Memoising):
    """The strongest features as trees split them: centred, and each category as one code.

    Attributes:
        numbers: the positions of those that are no category's indicators.
        origin, factor: centre and scale those, so that float32 holds them.
        levels: for each category, the positions of its indicators, by their mean outcome. Its code
            is the place of the one that is set, and a gap if none is.
    """

    numbers: Array
    origin: Array
    factor: Array
    levels: Sequence[Array]

    @property
    def is_category(self) -> Array:
        """Whether each column of the result is a code."""
        return np.arange(len(self.numbers) + len(self.levels)) >= len(self.numbers)

    @property
    def positions(self) -> Array:
        """For each column of the result, a feature that it comes from."""
        return np.array([*self.numbers, *(indicators[0] for indicators in self.levels)], int)

    def __call__(self, values: Array) -> Array:
        with np.errstate(over="ignore"):  # an infinite value lies beyond every threshold
            numbers = (values[:, self.numbers] - self.origin) * self.factor
        if not self.levels:
            return numbers
        indicators, codes, starts = self._indicators
        of_set = np.where(values[:, indicators] == 1, codes, np.nan)
        return np.concatenate([numbers, np.fmin.reduceat(of_set, starts, axis=1)], axis=1)

    @cached_property
    def _indicators(self) -> tuple[Array, Array, Array]:
        """The positions of all the indicators, the code of each, and where each category starts."""
        codes = np.concatenate([np.arange(len(indicators)) for indicators in self.levels])
        return np.concatenate(self.levels), codes, np.flatnonzero(codes == 0)


@dataclass(frozen=True, eq=False)
class ViewProjection:
    """Gives a view in four forms. The first three are centred, and 0 where the view is missing.

    - `plain`: the kept features, on one scale, with wild cells clipped and skewed ones rooted.
    - `white`: gain · (Σ / floor + I)^(-1/2) · plain, of the strongest features. Σ is the covariance
      of their residuals on the outcome, as in regularised discriminant analysis (Friedman, 1989).
    - `straight`: the kept features, only scaled, so that a linear trend stays linear.
    - `raw`: the strongest, for trees, with NaN for a gap or a missing view.

    Attributes:
        columns, strongest: the features that screening kept, as in `Screened`.
        scatter: (d, r) the leading axes of Σ.
        shrink: (r,) the share of each such direction that whitening removes.
        principal_axes: (d, 48 or fewer) of `plain`.
        straight: None where `plain` serves for that form too.
        joint_weight: how much the view counts beside the others, in `plain` and `straight`.
    """

    columns: Array
    strongest: Array
    chain: Chain
    scatter: Array
    shrink: Array
    gain: float
    principal_axes: Array
    tree_input: TreeInput
    straight: Chain | None = None
    joint_weight: float = 1.0

    def plain(self, view: View) -> Array:
        return self.chain(view.select(self.columns))

    def white(self, plain: Array) -> Array:
        return self.gain * whiten(plain[:, self.strongest], self.scatter, self.shrink)

    def raw(self, view: View) -> Array:
        return self.tree_input(view.select(self.columns[self.strongest]).dense())

    def width(self, form: Form) -> int:
        """Return how many columns a form has."""
        if form == "raw":
            return len(self.tree_input.numbers) + len(self.tree_input.levels)
        return len(self.strongest if form == "white" else self.columns)

    def components(self, plain: Array) -> Array:
        """Return (n, 48 or fewer) principal components, by which views are compared."""
        return plain @ cast(self.principal_axes, plain)

    def describe(self, view: View) -> Array:
        """Return (n, 24 or fewer) the features of a narrow view, or a wide one's components."""
        plain = self.plain(view)
        axes = self.principal_axes[:, :N_DESCRIPTORS]
        return (plain if plain.shape[1] <= N_DESCRIPTORS else plain @ axes).astype(np.float32)


def whiten(plain: Array, scatter: Array, shrink: Array) -> Array:
    """Return the rows, less the share `shrink` of their part along each axis of the `scatter`."""
    scatter = cast(scatter, plain)
    return plain - np.linalg.multi_dot([plain, scatter * cast(shrink, plain), scatter.T])

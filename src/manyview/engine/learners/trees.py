"""The base learner `trees`."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from manyview.arrays import cast
from manyview.data.matrices import Array
from manyview.engine.learners.base import Form, Output
from manyview.memo import Memoising
from manyview.messages import InputError

if TYPE_CHECKING:
    from lightgbm import Booster

LARGEST = 1e30  # LightGBM bins in float32


def import_lightgbm() -> ModuleType:
    """Return LightGBM, whose wheels use the system's OpenMP library and do not bring their own."""
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"LightGBM cannot load the OpenMP library ({error}). Install it: `brew install libomp` "
            "on macOS, `apt-get install libgomp1` on Debian or Ubuntu, `dnf install libgomp` on "
            "Fedora."
        ) from error
    return lightgbm


@dataclass(frozen=True, eq=False)
class BoostedTrees(Memoising):
    """Gradient-boosted trees (Friedman, 2001), as LightGBM grows them (Ke et al., 2017).

    Attributes:
        text: LightGBM's model.
        fill: (d,) what stands for a gap in each feature, or NaN where the trees have learnt what a
            gap means. LightGBM would take any other gap for a 0.
        spread: (trees a round, outputs) the outputs that each of a round's trees adds to.
        log_link: for trees whose sum s is the log of an amount over its mean: the c for which the
            output is c (eˢ - 1).
    """

    is_least_squares = False

    form: Form
    text: str
    fill: Array
    spread: Array
    log_link: float | None = None

    def __call__(self, x: Array) -> Output:
        sums = self._predict(filled(x, self.fill), raw_score=True, num_threads=1)
        sums = sums.reshape(len(x), len(self.spread))
        return Output(cast(self._linked(sums) @ self.spread, x))

    def baseline(self, width: int) -> Array:
        return self._linked(self._shapley_values(np.zeros((1, width)))[:, :, -1]) @ self.spread

    def slopes(self, x: Array, direction: Array) -> Array:
        """Return the exact Shapley values, by TreeSHAP (Lundberg et al., 2020)."""
        values = self._shapley_values(x)
        shares, mean = values[:, :, :-1], values[:, :, -1]
        pull = direction @ self.spread.T
        if self.log_link is not None:  # the link's mean slope, from the mean sum to the row's
            pull = pull * self.log_link * np.exp(mean) * special.exprel(shares.sum(axis=2))
        return np.einsum("nkd,nk->nd", shares, pull)

    @cached_property
    def _booster(self) -> "Booster":
        return import_lightgbm().Booster(model_str=self.text)

    def _linked(self, sums: Array) -> Array:
        return sums if self.log_link is None else self.log_link * np.expm1(sums)

    def _shapley_values(self, x: Array) -> Array:
        """Return (n, trees a round, d + 1), of which the last is the mean output."""
        values = self._predict(filled(x, self.fill), pred_contrib=True, num_threads=1)
        return values.reshape(len(x), len(self.spread), -1)

    def _predict(self, x: Array, **options: Any) -> Array:
        return np.asarray(self._booster.predict(x, **options))


def filled(x: Array, fill: Array) -> Array:
    """Return rows of the form `raw` as LightGBM is given them."""
    return np.where(np.isnan(x), cast(fill, x), x.clip(-LARGEST, LARGEST)).astype(np.float32)

"""Rows as the base learners see them. A form is made only when a learner asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np

from manyview.data.matrices import Array, row_chunks
from manyview.data.views import View
from manyview.engine.learners.base import Form
from manyview.engine.projection import ViewProjection


class Features(Protocol):
    """Some rows of a source: of one view, or of several side by side."""

    def __getitem__(self, form: Form) -> Array:
        """Return (n, d) the rows in one form."""

    @property
    def is_category(self) -> Array:
        """Whether each column of the form `raw` is a category's code."""


@dataclass(frozen=True, eq=False)
class ViewFeatures:
    """Some rows of one view, in the forms that its projection gives.

    Attributes:
        precision: `np.float32` or `np.float64`.
        keeps_forms: False for so many rows that making a form again is better than holding it.
    """

    projection: ViewProjection
    view: View
    precision: type
    keeps_forms: bool = True
    _forms: dict[Form, Array] = field(default_factory=dict, init=False)

    def __getitem__(self, form: Form) -> Array:
        if form == "straight" and not self.is_bent:
            form = "plain"
        if form in self._forms:
            return self._forms[form]
        values = self._made(form)
        if self.keeps_forms:
            self._forms[form] = values
        return values

    @property
    def is_category(self) -> Array:
        return self.projection.tree_input.is_category

    @property
    def is_bent(self) -> bool:
        """Whether the form `straight` differs from `plain`."""
        return self.projection.straight is not None

    def contributions(self, form: Form, slopes: Array) -> Array:
        """Return (n, kept features) shares, from a learner's `slopes` in some form."""
        if form in ("plain", "straight"):
            return self[form] * slopes
        projection = self.projection
        shares = np.zeros((len(slopes), len(projection.columns)))
        if form == "raw":
            shares[:, projection.strongest[projection.tree_input.positions]] = slopes
            return shares
        shares[:, projection.strongest] = slopes
        shares[:, projection.strongest] = projection.white(shares)  # whitening is symmetric
        return self["plain"] * shares

    def _made(self, form: Form) -> Array:
        n_rows = len(self.view.present)
        runs = list(row_chunks(n_rows, len(self.projection.columns)))
        with np.errstate(over="ignore"):  # only `raw` can, and trees take infinity
            if len(runs) == 1:
                return np.ascontiguousarray(self._made_of(runs[0], form), self.precision)
            values: Array = np.empty((n_rows, self.projection.width(form)), self.precision)
            for rows in runs:
                values[rows] = self._made_of(rows, form)
        return values

    def _made_of(self, rows: slice, form: Form) -> Array:
        projection = self.projection
        if form == "white" and self.keeps_forms:
            return projection.white(self["plain"][rows])
        view = self.view.take(rows)
        if form == "raw":
            return projection.raw(view)
        if form == "straight" and projection.straight is not None:
            return projection.straight(view.select(projection.columns))
        plain: Array = projection.plain(view).astype(self.precision, copy=False)
        return projection.white(plain) if form == "white" else plain


@dataclass(frozen=True, eq=False)
class JointFeatures:
    """The views side by side. Those that are not `shown` are missing."""

    views: Sequence[ViewFeatures]
    shown: Sequence[bool]

    def __getitem__(self, form: Form) -> Array:
        first = self.views[0]
        places = self._places(form)
        values: Array = np.empty((len(first.view.present), places[-1].stop), first.precision)
        for view, place, is_shown in zip(self.views, places, self.shown, strict=True):
            if is_shown:
                np.multiply(view[form], self._scale(view, form), out=values[:, place])
            else:
                values[:, place] = np.nan if form == "raw" else 0
        return values

    @property
    def is_category(self) -> Array:
        return np.concatenate([view.is_category for view in self.views])

    def contributions(self, form: Form, slopes: Array) -> list[Array]:
        """Return each view's, as `ViewFeatures` does. One that is not shown has none."""
        return [
            is_shown * view.contributions(form, self._scale(view, form) * slopes[:, place])
            for view, place, is_shown in zip(
                self.views, self._places(form), self.shown, strict=True
            )
        ]

    def _scale(self, view: ViewFeatures, form: Form) -> float:
        """Return a view's factor, by which the mean square length stays 1."""
        if form == "raw":
            return 1.0
        if form == "white":
            return len(self.views) ** -0.5
        total = sum(other.projection.joint_weight for other in self.views)
        return (view.projection.joint_weight / total) ** 0.5

    def _places(self, form: Form) -> list[slice]:
        edges = accumulate((view.projection.width(form) for view in self.views), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]

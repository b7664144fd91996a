"""Fitting the projections and the base learners to some of the training rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

import numpy as np
import sklearn
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.subjects import sample_rows
from manyview.data.views import MultiViewData, View
from manyview.encoding.constants import MOST_FEATURES
from manyview.engine.cca import ViewCorrelation
from manyview.engine.ensemble import ViewEnsemble, principal_components
from manyview.engine.features import Features, JointFeatures, ViewFeatures
from manyview.engine.learners.base import BaseLearner
from manyview.engine.projection import ViewProjection
from manyview.fitting.learners import Candidates
from manyview.fitting.learners.base import Candidate, Search, TrainingSet
from manyview.fitting.projection import fit_projection
from manyview.outcomes.base import LearnableOutcome
from manyview.threads import in_threads

T = TypeVar("T")
BySource = Sequence[Mapping[str, T]]  # for each view's learners, and last for the joint ones

FIRST_OF_STRATUM = 20  # rows of each stratum that a sample of the rows is sure to have
BYTES_A_CELL = 16  # a copy of the rows, one form of them, and a learner's own working copy
FEWEST_ROWS = 16_000  # are learnt from, however little memory is allowed
KEPT_CELLS = 2**24  # up to here every form is held, and learners run side by side
THREADED_TREES = 20_000  # rows, from which one learner keeps all the threads busy
MAX_CORRELATION_ROWS = 16_000  # place the canonical correlations to within a hundredth


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All the training rows, with what the user has asked of the learners.

    Attributes:
        y, weights: of each row, in the outcome's coding.
        origins: for each view's encoded columns, the user's column that each comes from.
        is_measured: and whether each is a number of the user's own.
        limits: the most features that each view may keep.
    """

    outcome: LearnableOutcome
    data: MultiViewData
    y: Array
    weights: Array
    origins: Sequence[Array]
    is_measured: Sequence[Array]
    limits: Sequence[int | None]
    threads: int

    @property
    def width(self) -> int:
        """The most features that screening may keep of all the views."""
        pairs = zip(self.data.views, self.limits, strict=True)
        return sum(min(view.width, limit or MOST_FEATURES) for view, limit in pairs)

    @property
    def max_rows(self) -> int:
        """How many rows the learners can hold in scikit-learn's `working_memory`."""
        allowed = sklearn.get_config()["working_memory"] * 2**20
        return max(int(allowed / (BYTES_A_CELL * self.width)), FEWEST_ROWS)

    @property
    def megabytes(self) -> int:
        """The `working_memory` that all the rows need."""
        return math.ceil(len(self.y) * BYTES_A_CELL * self.width / 2**20)

    def sample(self, rows: Array, count: int, rng: np.random.Generator) -> Array:
        """Return at most `count` of the rows, in random order, with some of every stratum."""
        return rows[sample_rows(self.outcome.strata(self.y[rows]), count, FIRST_OF_STRATUM, rng)]


@dataclass(frozen=True, eq=False)
class ProjectedRows:
    """Some training rows as the base learners see them. Only these rows are ever copied."""

    training: TrainingData
    rows: Array
    views: Sequence[ViewFeatures]

    @classmethod
    def fit(cls, training: TrainingData, rows: Array, rng: np.random.Generator) -> Self:
        """Fit the projections to the rows, or to as many of them as the memory allows."""
        rows = training.sample(rows, training.max_rows, rng)
        views = [_or_blank(view.take(rows)) for view in training.data.views]
        contrasts = training.outcome.contrasts(training.y[rows])

        def project(v: int, rng: np.random.Generator) -> ViewProjection:
            view = views[v]
            measured = view if view.present.all() else view.take(view.present)
            origins, limit = training.origins[v], training.limits[v]
            return fit_projection(measured, contrasts[view.present], origins, limit, rng)

        tasks = [partial(project, v, child) for v, child in enumerate(rng.spawn(len(views)))]
        return cls._of(training, rows, in_threads(tasks, training.threads), views)

    @classmethod
    def _of(
        cls,
        training: TrainingData,
        rows: Array,
        projections: Sequence[ViewProjection],
        views: Sequence[View],
    ) -> Self:
        keeps_forms = len(rows) * training.width <= KEPT_CELLS
        pairs = zip(projections, views, strict=True)
        return cls(training, rows, [ViewFeatures(*pair, np.float32, keeps_forms) for pair in pairs])

    @property
    def projections(self) -> tuple[ViewProjection, ...]:
        return tuple(view.projection for view in self.views)

    @property
    def present(self) -> Array:
        return np.column_stack([features.view.present for features in self.views])

    def others(self, rows: Array) -> Self:
        """Return other training rows under the same projections."""
        return self._of(self.training, rows, self.projections, self.training.data.take(rows).views)

    def search(
        self, candidates: Sequence[Candidates], held_out: Self, rng: np.random.Generator
    ) -> BySource[Search]:
        """Fit each source's candidates at all their settings, and judge those on held-out rows."""
        judges = [held_out._source(v) for v in range(len(candidates))]

        def search(
            v: int, name: str, candidate: Candidate, rows: TrainingSet, rng: np.random.Generator
        ) -> Search:
            return candidate.search(rows, judges[v], rng)

        return self._for_each(candidates, search, rng)

    def learn(
        self,
        candidates: Sequence[Candidates],
        settings: BySource[int],
        growth: float,
        rng: np.random.Generator,
    ) -> BySource[BaseLearner]:
        """Fit each source's candidates at the settings that folds of fewer rows chose."""

        def learn(
            v: int, name: str, candidate: Candidate, rows: TrainingSet, rng: np.random.Generator
        ) -> BaseLearner:
            return candidate.fit(rows, settings[v][name], growth, rng)

        return self._for_each(candidates, learn, rng)

    def bare_ensemble(self) -> ViewEnsemble:
        """Return an ensemble that has all but its learners and their subsets."""
        leading = slice(MAX_CORRELATION_ROWS)
        views = self.views
        if len(self.rows) > MAX_CORRELATION_ROWS:
            views = [ViewFeatures(x.projection, x.view.take(leading), np.float32) for x in views]
        correlation = ViewCorrelation.fit(principal_components(views), self.present[leading].T)
        no_subsets = np.ones((0, len(views)), bool)
        return ViewEnsemble(self.training.outcome, self.projections, (), no_subsets, correlation)

    def _for_each(
        self, candidates: Sequence[Candidates], work: Callable[..., T], rng: np.random.Generator
    ) -> BySource[T]:
        """Do some work for each candidate of each source, with a generator of its own.

        On few rows the candidates run side by side. On many, each in turn has all the threads.
        """
        is_large = len(self.rows) >= THREADED_TREES or not self.views[0].keeps_forms
        threads = self.training.threads
        sets = [self._source(v, threads if is_large else 1) for v in range(len(candidates))]
        wanted = [
            (v, name, candidate)
            for v, of_source in enumerate(candidates)
            for name, candidate in of_source.items()
        ]
        tasks = [
            partial(work, v, name, candidate, sets[v], child)
            for (v, name, candidate), child in zip(wanted, rng.spawn(len(wanted)), strict=True)
        ]
        results = iter(in_threads(tasks, 1 if is_large else threads))
        return [{name: next(results) for name in of_source} for of_source in candidates]

    def _source(self, v: int, threads: int = 1) -> TrainingSet:
        """Return the rows that have view v; or, past the last view, all of them side by side.

        Where no row has the view, they are all returned, and say nothing.
        """
        training, rows = self.training, self.rows
        features: Features
        if v == len(self.views):
            features = JointFeatures(self.views, [True] * v)
        elif self.views[v].view.present.all() or not self.views[v].view.present.any():
            features = self.views[v]
        else:
            whole = self.views[v]
            measured = whole.view.take(whole.view.present)
            features = ViewFeatures(whole.projection, measured, np.float32, whole.keeps_forms)
            rows = rows[whole.view.present]
        return TrainingSet(
            training.outcome, features, training.y[rows], training.weights[rows], threads
        )


def _or_blank(view: View) -> View:
    """Replace a view that no row of this fold has by a constant one, which says nothing."""
    if view.present.any():
        return view
    return View(view.name, sparse.csr_array(view.values.shape), ~view.present, form=view.form)

"""Out-of-fold scores: of the training rows as they are, and with views swapped on purpose."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from manyview.data.matrices import Array, row_chunks
from manyview.data.subjects import stratified_folds
from manyview.data.views import MultiViewData
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.learners.base import BaseLearner
from manyview.engine.stacker import BaseScores
from manyview.fitting.learners import Candidates, candidates
from manyview.fitting.learners.base import Search, best_setting
from manyview.fitting.selection import Race, choose_subsets
from manyview.fitting.training import BySource, ProjectedRows, TrainingData
from manyview.messages import progress

# Folds, by the most rows. A fold's learners should score much as the final ones do, which on few
# rows takes 80% of them, and on many rows only half.
N_FOLDS = {1500: 5, 5000: 4, 50_000: 3, math.inf: 2}
N_SWAPS = 1500  # rows with a view swapped on purpose, which fit some tens of weights
MOST_USES = 4  # of each row, in those and in rows with hidden views
PILOT_ROWS = 8000  # on more than twice as many, the learners first race on so many
MAX_JUDGES = 5000  # held-out rows of a fold, which choose a setting as well as more would


@dataclass(frozen=True)
class OutOfFoldScores:
    """What the base learners say of training rows that they were not fitted on.

    Attributes:
        folds: (n,) each training row's fold, whose one of the `ensembles` did not see it.
        rows: the sorted positions of those rows that have been scored.
        held_out: their scores.
        swapped: the scores of m such rows, each with one view of another row.
        swapped_rows, swapped_views: (m,) their positions, and the view that is not theirs.
    """

    folds: Array
    ensembles: list[ViewEnsemble]
    rows: Array
    held_out: BaseScores
    swapped: BaseScores
    swapped_rows: Array
    swapped_views: Array

    def unscored(self, width: int) -> Iterator[tuple[Array, ViewEnsemble]]:
        """Yield the other training rows in chunks, each with the ensemble that did not see them."""
        folds = self.folds.copy()
        folds[self.rows] = -1
        for fold, ensemble in enumerate(self.ensembles):
            rows = np.flatnonzero(folds == fold)
            yield from ((rows[chunk], ensemble) for chunk in row_chunks(len(rows), width))


@dataclass(frozen=True)
class Fold:
    """What was fitted without one fold's rows, before the settings are chosen."""

    n_rows: int
    bare: ViewEnsemble
    searches: BySource[Search]


@dataclass
class Tuning:
    """The learners that are still in the race, and what the folds have shown of them.

    Attributes:
        is_open: False if the user has named the learners, which then all stay.
    """

    training: TrainingData
    candidates: Sequence[Candidates]
    is_open: bool
    subsets: Array | None = None
    folds: list[Fold] = field(default_factory=list)
    race: Race | None = None

    def add_fold(self, seen: Array, unseen: Array, rng: np.random.Generator) -> None:
        """Fit the candidates to the `seen` rows, and let them race on the `unseen` ones."""
        projected = ProjectedRows.fit(self.training, seen, rng)
        judges = projected.others(self.training.sample(unseen, MAX_JUDGES, rng))
        if self.subsets is None:
            self._leave_out_repeats(projected)
        searches = projected.search(self.candidates, judges, rng)
        self.folds.append(Fold(len(projected.rows), projected.bare_ensemble(), searches))
        if self.subsets is not None and not self.is_open:
            return
        learners = [
            {name: search.at(best_setting([search])) for name, search in of_source.items()}
            for of_source in searches
        ]
        if self.subsets is None:
            self.subsets = choose_subsets(learners[-1], judges)
        if self.is_open:
            race = Race.of(learners, judges, self.subsets)
            self.race = race if self.race is None else race.after(self.race)
            self._keep(self.race.survivors(self.training, is_over=False))

    def end_race(self) -> None:
        """Drop the learners that have no say, over all the folds."""
        if self.race is not None:
            self._keep(self.race.among(self.candidates).survivors(self.training, is_over=True))

    def settings(self, folds: Sequence[Fold]) -> BySource[int]:
        """Return each learner's best setting over some of the folds."""
        return [
            {name: best_setting([fold.searches[v][name] for fold in folds]) for name in names}
            for v, names in enumerate(self.candidates)
        ]

    def ensembles(self) -> list[ViewEnsemble]:
        """Return each fold's, with the learners that stayed, at the other folds' settings.

        A setting that the fold's own rows had a say in would flatter their scores, on which the
        promises are calibrated.
        """
        ensembles = []
        for fold in self.folds:
            settings = self.settings([other for other in self.folds if other is not fold])
            learners = [
                {name: searches[name].at(setting) for name, setting in chosen.items()}
                for searches, chosen in zip(fold.searches, settings, strict=True)
            ]
            ensembles.append(self._with_learners(fold.bare, learners))
        return ensembles

    def refit(self, rng: np.random.Generator) -> ViewEnsemble:
        """Fit those learners to all the rows.

        On most tables that is as good as the mean of the folds' models, which would be several
        times as large and as slow.
        """
        projected = ProjectedRows.fit(self.training, np.arange(len(self.training.y)), rng)
        growth = len(projected.rows) / float(np.mean([fold.n_rows for fold in self.folds]))
        learners = projected.learn(self.candidates, self.settings(self.folds), growth, rng)
        return self._with_learners(projected.bare_ensemble(), learners)

    def _with_learners(self, bare: ViewEnsemble, learners: BySource[BaseLearner]) -> ViewEnsemble:
        assert self.subsets is not None
        by_source = [tuple(by_name.values()) for by_name in learners]
        no_joint = [()] if len(by_source) == 1 else []
        return replace(bare, learners=(*by_source, *no_joint), subsets=self.subsets)

    def _leave_out_repeats(self, projected: ProjectedRows) -> None:
        """Drop the straight linear learner wherever `plain` is straight already."""
        is_bent = [view.is_bent for view in projected.views]
        if len(is_bent) > 1:  # there are joint learners
            is_bent.append(any(is_bent))
        pairs = zip(self.candidates, is_bent, strict=True)
        self._keep([set(names) if bent else set(names) - {"straight"} for names, bent in pairs])

    def _keep(self, survivors: Sequence[set[str]]) -> None:
        self.candidates = [
            {name: candidate for name, candidate in of_source.items() if name in names}
            for of_source, names in zip(self.candidates, survivors, strict=True)
        ]


def cross_fit(
    training: TrainingData,
    names: Sequence[str] | None,
    subjects: Array,
    scored: Array,
    rng: np.random.Generator,
    verbose: bool,
) -> tuple[OutOfFoldScores, ViewEnsemble]:
    """Fit an ensemble without each fold, and one on all the rows. A subject has one fold.

    Args:
        training: the rows.
        names: the kinds of learners to use, or None to let them all race.
        subjects: each row's.
        scored: the sorted rows whose out-of-fold scores are wanted.
        rng: for the folds and the learners.
        verbose: whether to show the progress.
    """
    outcome = training.outcome
    n_rows, n_views = len(training.y), len(training.data.views)
    n_folds = next(count for most, count in N_FOLDS.items() if n_rows <= most)
    folds = stratified_folds(outcome.strata(training.y), subjects, n_folds, rng).astype(np.int8)
    whole = candidates(names, outcome, training.y, is_whole=True)
    of_views = [candidates(names, outcome, training.y, is_whole=False)] * n_views
    by_source = [whole] if n_views == 1 else [*of_views, whole]
    tuning = Tuning(training, by_source, is_open=names is None)

    seen = np.flatnonzero(folds != 0)
    if tuning.is_open and len(seen) > 2 * PILOT_ROWS:
        tuning.add_fold(training.sample(seen, PILOT_ROWS, rng), np.flatnonzero(folds == 0), rng)
        tuning = replace(tuning, folds=[], race=None)
    for fold in progress(range(folds.max() + 1), "Cross-fitting", verbose):
        tuning.add_fold(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold), rng)
    tuning.end_race()
    return _score(training.data, folds, tuning.ensembles(), scored, rng), tuning.refit(rng)


def _score(
    data: MultiViewData,
    folds: Array,
    ensembles: list[ViewEnsemble],
    scored: Array,
    rng: np.random.Generator,
) -> OutOfFoldScores:
    """Score the wanted rows, and some with a swapped view, each by its own fold's ensemble."""
    n_swaps = min(N_SWAPS, MOST_USES * len(data)) // len(ensembles) if len(data.views) > 1 else 1
    held_out, swapped, swapped_rows, swapped_views = [], [], [], []
    for fold, ensemble in enumerate(ensembles):
        unseen = np.flatnonzero(folds == fold)
        wanted = scored[folds[scored] == fold]
        if len(wanted):
            held_out.append(ensemble(data.take(wanted), np.float32))
        rows = np.resize(rng.permutation(unseen), n_swaps)
        mixed, culprits = _swap(data, rows, unseen, rng)
        swapped.append(ensemble(mixed, np.float32))
        swapped_rows.append(rows)
        swapped_views.append(culprits)
    by_fold = np.argsort(folds[scored], kind="stable")
    return OutOfFoldScores(
        folds=folds,
        ensembles=ensembles,
        rows=scored,
        held_out=BaseScores.join(held_out)[np.argsort(by_fold)],
        swapped=BaseScores.join(swapped),
        swapped_rows=np.concatenate(swapped_rows),
        swapped_views=np.concatenate(swapped_views),
    )


def _swap(
    data: MultiViewData, rows: Array, pool: Array, rng: np.random.Generator
) -> tuple[MultiViewData, Array]:
    """Return the rows, each with one of its views taken from a row of the pool; and which view."""
    present = data.present
    culprits = (rng.random((len(rows), len(data.views))) + present[rows]).argmax(axis=1)
    donors = rows.copy()
    for v in range(len(data.views)):
        donors[culprits == v] = rng.choice(pool[present[pool, v]], np.sum(culprits == v))
    views = [
        view.take(np.where(is_swapped, donors, rows))
        for view, is_swapped in zip(data.views, data.same_source[:, culprits], strict=True)
    ]
    return replace(data.take(rows), views=tuple(views)), culprits

"""Which rows train and which are held out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.model_selection import PredefinedSplit

from manyview.analysis.record import FoldKind, FoldRecord
from manyview.data.frames import ArrowStream
from manyview.data.labels import align
from manyview.data.matrices import Array
from manyview.data.subjects import number_groups, stratified_folds
from manyview.data.times import time_ranks
from manyview.data.views import MultiViewData
from manyview.estimators.rules import COUNT
from manyview.messages import InputError, Option, counted, notify
from manyview.outcomes.base import Target

Split = tuple[Array, Array]

MAX_UNPAIRED = 0.2  # the share of the test rows that may lie in folds with one kind of outcome
N_POOLED = 5


@runtime_checkable
class Splitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any) -> Iterable[Split]: ...


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions among the rows that are evaluated. `repeat` and `number` count from 1."""

    repeat: int
    number: int
    train: Array
    test: Array


@dataclass(frozen=True)
class FoldPlan:
    """The folds, the larger ones that `pool_folds` adds, and the record of how all were made."""

    folds: list[Fold]
    pooled: list[Fold]
    record: FoldRecord

    @property
    def fitted(self) -> list[Fold]:
        return [*self.folds, *self.pooled]


def make_folds(
    folds: Any,
    repeats: int,
    order: pd.Series | None,
    given: MultiViewData,
    rows: Array,
    target: Target,
    rng: np.random.Generator,
) -> FoldPlan:
    """Make the folds that `evaluate` describes, for the `rows` of `given` that can be evaluated."""
    COUNT.check("repeats", repeats)
    subjects = target.subjects
    kind: FoldKind
    if order is not None:
        if not isinstance(folds, Integral) or repeats > 1:
            raise InputError(
                Option("order"),
                " makes the folds, and always the same ones. Give only their number as ",
                Option("folds"),
                ", and leave out ",
                Option("repeats"),
                ".",
            )
        kind = "ordered"
        rounds = [_ordered(int(folds), time_ranks(order.iloc[rows]), target)]
    elif isinstance(folds, Integral):
        kind = "drawn"
        rounds = [_drawn(int(folds), target.strata, subjects, rng) for _ in range(repeats)]
    elif repeats > 1:
        raise InputError("Folds that you give cannot be repeated. Give a number of folds instead.")
    elif isinstance(folds, str) and folds == "batches":
        if given.batches is None:
            raise InputError(
                "To leave out one batch at a time, give each sample's as ", Option("batches"), "."
            )
        kind = "batches"
        rounds = [_listed(given.batches, given, rows)]
    elif isinstance(folds, PredefinedSplit):  # whose positions count unlabelled rows too
        kind = "splitter"
        rounds = [_listed(folds.split(), given, rows)]
    elif isinstance(folds, Splitter) and not isinstance(folds, str):
        kind = "splitter"
        rounds = [_split_by(folds, target, rows, has_groups=given.groups is not None)]
    else:
        kind = "given"
        rounds = [_listed(folds, given, rows)]
    asked = []
    for repeat, splits in enumerate(rounds, 1):
        tested = [(train, test) for train, test in splits if len(test)]
        asked += [Fold(repeat, number, *split) for number, split in enumerate(tested, 1)]
    _check(asked, target)
    made, n_purged = _purge(asked, target)
    pooled = pool_folds(made, target, rng)

    n_units = len(rows)
    if given.groups is not None:
        n_units = number_groups(given.groups.iloc[rows]).max() + 1
    record = FoldRecord(
        kind=kind,
        splitter=type(folds).__name__ if kind == "splitter" else None,
        order=None if order is None or order.name is None else str(order.name),
        n_folds=max(fold.number for fold in made),
        repeats=repeats,
        n_held_out=len(np.unique(np.concatenate([fold.test for fold in made]))),
        n_duplicates=int(n_units - len(np.unique(subjects))),
        n_purged=n_purged,
        n_pooled=len(pooled),
    )
    return FoldPlan(made, pooled, record)


def pool_folds(folds: list[Fold], target: Target, rng: np.random.Generator) -> list[Fold]:
    """Return a few larger folds, if too many rows have no other outcome in their own; else none.

    AUROC and C compare rows only within a fold: a model that trained without a row leans away from
    that row's outcome, so pairs across folds are biased (Parker et al., 2007). A pooled fold holds
    out several folds together, and trains on the rows that all of them trained on.
    """
    tested = [target.strata[fold.test] for fold in folds]
    n_unpaired = sum(len(strata) for strata in tested if len(np.unique(strata)) < 2)
    if n_unpaired <= MAX_UNPAIRED * sum(map(len, tested)):
        return []
    first = [fold for fold in folds if fold.repeat == 1]
    kinds = np.array([np.bincount(target.strata[fold.test]).argmax() for fold in first])
    second_commonest = np.sort(np.bincount(kinds))[-2:].min()
    n_pooled = int(np.clip(second_commonest, 2, N_POOLED))
    places = stratified_folds(kinds, np.arange(len(first)), n_pooled, rng)
    pooled = []
    for place in np.unique(places):
        parts = [first[f] for f in np.flatnonzero(places == place)]
        train = reduce(np.intersect1d, (part.train for part in parts))
        test = np.unique(np.concatenate([part.test for part in parts]))
        if target.can_learn(train):
            pooled.append(Fold(1, int(place) + 1, train, test))
    return pooled


def _drawn(n_folds: int, labels: Array, subjects: Array, rng: np.random.Generator) -> list[Split]:
    if n_folds < 2 or not subjects.any():
        raise InputError(
            f"Cannot make {counted(n_folds, 'fold')} of {counted(subjects.max() + 1, 'group')}. "
            "Cross-validation needs at least two of each."
        )
    return _by_name(pd.Series(stratified_folds(labels, subjects, n_folds, rng)))


def time_blocks(ranks: Array, n_blocks: int) -> Array:
    """Return (n,) each row's period from 0, or -1 without a time. Equal times share a period."""
    counts = np.bincount(ranks[ranks >= 0])
    middles = (counts.cumsum() - counts / 2) / counts.sum()
    periods = np.arange(len(counts))
    if len(counts) > n_blocks:
        periods = pd.factorize((middles * n_blocks).astype(int))[0]
    return np.append(periods, -1)[ranks]


def _ordered(n_folds: int, ranks: Array, target: Target) -> list[Split]:
    """Test each period but the first on all the earlier ones, if those can be learnt from."""
    COUNT.check("folds", n_folds)
    periods = time_blocks(ranks, n_folds + 1)
    if periods.max() < 1:
        raise InputError(Option("order"), " must have at least two different times.")
    if n_undated := int(np.sum(periods < 0)):
        notify(f"Left out of the folds: {counted(n_undated, 'sample')} without a time.")
    folds = [
        Fold(1, p, np.flatnonzero((periods >= 0) & (periods < p)), np.flatnonzero(periods == p))
        for p in range(1, periods.max() + 1)
    ]
    usable = [
        fold
        for fold in folds
        if target.can_learn(without_tested_subjects(fold, target.subjects).train)
    ]
    if not usable and target.can_learn(folds[-1].train):
        raise InputError(
            "The subjects of the later rows are those of the earlier ones, so without them "
            f"{target.too_little} is left to train on. To test on later rows of the same subjects, "
            "pass ",
            Option("groups", False),
            "; to test on other subjects, leave out ",
            Option("order"),
            ".",
        )
    if not usable:
        raise InputError(
            "By ", Option("order"), f", the earlier rows have {target.too_little} to train on."
        )
    return [(fold.train, fold.test) for fold in usable]


def _split_by(splitter: Splitter, target: Target, rows: Array, has_groups: bool) -> list[Split]:
    """Split the rows in the input's order, on which a splitter may count, as for times."""
    order = np.argsort(rows)
    groups = target.subjects[order] if has_groups else None
    splits = splitter.split(order, target.strata[order], groups)
    return [(order[train], order[test]) for train, test in splits]


def _listed(folds: Any, given: MultiViewData, rows: Array) -> list[Split]:
    """Read a fold's name for each sample of the input, or pairs of positions in it."""
    if isinstance(folds, str) or not isinstance(folds, Iterable):
        raise InputError(
            Option("folds"),
            " must be a number, a splitter, a fold's name for each sample, or pairs of "
            f"training and test rows, not {folds!r}.",
        )
    if isinstance(folds, Mapping):
        folds = pd.Series(folds)
    items = folds if isinstance(folds, pd.Series | ArrowStream | pa.Array) else list(folds)
    if isinstance(items, list) and items and isinstance(items[0], tuple | list):
        place = pd.Index(rows).get_indexer(np.arange(len(given)))
        pairs = [(place[train], place[test]) for train, test in items]
        return [(train[train >= 0], test[test >= 0]) for train, test in pairs]
    return _by_name(align(items, given.samples, True, "`folds`").iloc[rows])


def _by_name(names: pd.Series) -> list[Split]:
    """Hold out each name in turn. A row without one, or named `train`, is never held out."""
    trains = names.astype(str).str.lower().isin(["train", "training"])
    codes = pd.factorize(names.mask(trains), sort=True)[0]
    return [(np.flatnonzero(codes != f), np.flatnonzero(codes == f)) for f in range(max(codes) + 1)]


def _check(folds: list[Fold], target: Target) -> None:
    if not folds:
        raise InputError("The folds hold out no labelled sample. Check their sample names.")
    for fold in folds:
        if not target.can_learn(fold.train):
            raise InputError(
                f"Fold {fold.number} leaves {target.too_little} to train on. Each kind of "
                "outcome must have samples, of different groups, in several folds."
            )


def without_tested_subjects(fold: Fold, subjects: Array) -> Fold:
    """Return the fold without the training rows of the subjects that it tests."""
    return replace(fold, train=fold.train[~np.isin(subjects[fold.train], subjects[fold.test])])


def _purge(folds: list[Fold], target: Target) -> tuple[list[Fold], int]:
    """Drop from each fold's training rows those of a subject that it tests, and count such rows."""
    subjects = target.subjects
    purged_folds = []
    was_purged = np.zeros(len(subjects), bool)
    for fold in folds:
        purged = without_tested_subjects(fold, subjects)
        if not target.can_learn(purged.train):
            raise InputError(
                f"Fold {fold.number} has groups or duplicate rows among both its training and its "
                f"test rows. Without them it leaves {target.too_little} to train on. Give "
                "folds that keep each group together, or a number of folds: ",
                Option("folds", 5),
                ".",
            )
        was_purged[np.setdiff1d(fold.train, purged.train)] = True
        purged_folds.append(purged)
    n_purged = int(was_purged.sum())
    if n_purged:
        notify(
            "Left out of training, in each fold that tests their group or a duplicate of them: "
            f"{counted(n_purged, 'row')}."
        )
    return purged_folds, n_purged

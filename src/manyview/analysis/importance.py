"""Which features of a view a model leans on, by shuffling each among held-out rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

from manyview.analysis.folds import Fold
from manyview.analysis.statistics import mean_and_error
from manyview.data.matrices import Array, Matrix
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData, View
from manyview.encoding.screening import stratum_effects
from manyview.encoding.steps import Impute
from manyview.encoding.summary import Summary
from manyview.encoding.transforms import PseudoCount, apply_transform
from manyview.outcomes.base import Target

# How many features each way of shortlisting adds.
BY_MEANS = 30
BY_TREES = 10
SHUFFLED_ROWS = 100  # for each feature, in each fold
MAX_SHORTLIST_ROWS = 2000


def shortlist(view: View, labels: Array, rng: np.random.Generator) -> Array:
    """Choose the features to try, from training rows: all of a narrow view, or 40 of a wide one.

    Most are those whose means differ most between the strata. Random trees add some that act
    otherwise.
    """
    if view.width <= BY_MEANS + BY_TREES:
        return np.arange(view.width)
    rows = rng.permutation(np.flatnonzero(view.present))[:MAX_SHORTLIST_ROWS]
    view = _transformed(view.take(rows))
    labels = labels[rows]
    sizes = np.bincount(labels)
    effects = stratum_effects(view, labels, len(sizes))
    first = np.argsort(-(sizes @ effects**2), kind="stable")[:BY_MEANS]
    values = Impute(Summary.of(view.values).mean)(view.values)
    if not isinstance(values, np.ndarray):  # rebuilt as a matrix, it gets the trees' 32-bit indices
        values = sparse.csr_matrix((values.data, values.indices, values.indptr), values.shape)
    trees = ExtraTreesClassifier(50, max_leaf_nodes=64, random_state=int(rng.integers(2**31)))
    gain = trees.fit(values, labels).feature_importances_
    gain[first] = -1
    return np.concatenate([first, np.argsort(-gain, kind="stable")[:BY_TREES]])


def measure(
    support: Callable[[MultiViewData, Array], Array],
    view: View,
    batches: pd.Series | None,
    fold: Fold,
    columns: Array,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Measure how far a test row's `support` falls when a feature takes a training row's value.

    The model sees this view alone, since the other views would make up for any one feature. With
    batches, the value comes from another test row of the same batch.

    Returns:
        One row for each test `row` that was tried and each `column`, with the `fall`.
    """
    rows = np.resize(rng.permutation(fold.test[view.present[fold.test]]), SHUFFLED_ROWS)
    tested = view.take(rows)
    other = view.take(rng.choice(fold.train[view.present[fold.train]], len(rows)))
    if batches is not None:  # a value from another batch would get the wrong correction
        batches = batches.iloc[rows].reset_index(drop=True)
        donors = rows.copy()
        for members in by_batch(batches, len(rows)):
            donors[members] = rng.permutation(rows[members])
        other = view.take(donors)

    def support_with(values: Matrix) -> Array:
        # The groups say that a row which is drawn twice is no more evidence of its batch.
        alone = MultiViewData(
            (replace(tested, values=values),),
            pd.RangeIndex(len(rows)),
            groups=pd.Series(rows),
            batches=batches,
        )
        return support(alone, rows)

    before = support_with(tested.values)
    falls = [before - support_with(_with_column(tested.values, other.values, j)) for j in columns]
    keys = {"row": np.tile(rows, len(columns)), "column": columns.repeat(len(rows))}
    return pd.DataFrame(keys | {"fall": np.concatenate(falls)})


def by_batch(batches: pd.Series | None, n_rows: int) -> list[Array]:
    """Return the positions of each batch's rows. Without batches, all the rows are one."""
    codes = np.zeros(n_rows) if batches is None else pd.factorize(batches)[0]
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def _with_column(values: Matrix, other: Matrix, j: int) -> Matrix:
    if isinstance(values, np.ndarray):
        mixed = values.copy()
        mixed[:, j] = other[:, j]
        return mixed
    return sparse.hstack([values[:, :j], other[:, [j]], values[:, j + 1 :]], format="csr")


def _transformed(view: View) -> View:
    return apply_transform(view, view.transform, PseudoCount.fit(view))


def summarise(view: View, target: Target, falls: pd.DataFrame) -> pd.DataFrame:
    """Return one row a feature, the most important first, from the falls of every fold.

    A feature counts as 0 in a fold that did not shortlist it. Its error counts subjects.
    """
    by_row = falls.pivot_table("fall", ["fold", "row"], "column").fillna(0).groupby("row").mean()
    columns = by_row.columns.to_numpy(int)
    subjects = target.subjects[by_row.index]
    errors = [mean_and_error(by_row[column].to_numpy(), subjects)[1] for column in columns]
    rows = subsample(np.flatnonzero(view.present), MAX_SHORTLIST_ROWS)
    values = _transformed(view.take(rows)).select(columns).dense()
    means = pd.DataFrame(values).groupby(target.strata[rows]).mean()
    highest_stratum = means.index[means.fillna(-np.inf).to_numpy().argmax(axis=0)]
    highest = target.strata_names.astype(object)[highest_stratum]
    varies = (pd.DataFrame(values).nunique() > 1).to_numpy()
    has_direction = varies & ~np.isin(columns, list(view.categories))
    table = {
        "view": view.name,
        "feature": np.array(view.feature_names, dtype=object)[columns],
        "importance": by_row.mean().to_numpy(),
        "error": errors,
        "higher_in": np.where(has_direction, highest, None),
    }
    return pd.DataFrame(table).sort_values("importance", ascending=False, kind="stable")

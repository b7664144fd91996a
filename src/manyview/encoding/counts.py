"""Telling the kinds of sequencing counts, and normalising each as its field does."""

import re
from dataclasses import replace

import numpy as np
from scipy import sparse, special, stats

from manyview.data.kinds import Assay
from manyview.data.matrices import Array, Matrix, as_dense, blocks, stack_rows
from manyview.data.views import View
from manyview.encoding.chain import Step, apply_steps
from manyview.encoding.constants import MIN_COUNT_WIDTH, SAMPLED_ROWS, WIDE
from manyview.encoding.steps import (
    CentreRows,
    Clip,
    Impute,
    Log,
    PerTotal,
    Scale,
    Select,
    UnitRows,
    Unlog,
    positive_values,
    row_totals,
)
from manyview.encoding.summary import Summary, sample_rows

GENE_ASSAYS = ("genes", "logged genes")
REGION_NAME = re.compile(r"(chr)?\w+[:_-]\d{3,}[_-]\d{3,}")
DEEP_ROW = 500  # counts: sequenced cells have more, and most documents have fewer words
LARGEST_LOG = 20  # no normalised count is as large as e to this power
PANEL_ZEROS = 0.25  # the most that a panel has: the logarithm of a zero would show the depth
FEWEST_IN_PANEL = 8  # features: the total of fewer is more a measurement than a depth
DEPTH_CORRELATION = 0.2  # of the usual feature with the rest of its row
MOSTLY_DEPTH = 0.75  # the correlation from which ArchR drops a component
N_GENES = 2000  # as in Scanpy's and Seurat's tutorials
N_PEAKS = 50_000  # of the commonest
MOST_OF_DEPTH = 0.9  # the share of all counts that is enough to measure the depth
FEWEST_DETECTED = 3  # rows that have a gene or a peak, for it to be kept
MOST_TOTAL = 10_000  # to which a cell's counts are scaled: more would only magnify its zeros
AT_CEILING = 0.1  # the share of features, beside one, that may have the same greatest count
RIGHT_TAIL = 1.5  # times as far above the mean as below it
LEAST_DISPERSION = 0.7  # variance over mean, which is 1 for Poisson counts
MOST_VARY_SO = 0.75  # the share of features that must have that tail and dispersion
MOST_DEVIATIONS = 10  # above its mean, where a gene is clipped


def assay_of(view: View) -> Assay | None:
    """Return what kind of counts a view holds, or None if its rows' totals are no depth.

    - `peaks`: whole numbers that are mostly zero, with names such as `chr1:100-200`, or all 0 and 1
      in a wide AnnData.
    - `genes`: whole numbers that are mostly zero, from an AnnData or 10x, or with 500 or more to a
      row; or dense counts with over 500 columns, or a quarter zeros.
    - `proteins`: 8 to 500 dense columns that vary as counts do, from an AnnData or 10x, or sharing
      a depth.
    - `logged genes`: mostly zero; and below 20 in an AnnData, or wide and with a `transform`.

    Counts of words, ratings, pixels and clinical numbers are None.
    """
    if view.categories or view.transform == "clr":
        return None
    values = Impute(np.zeros(view.width))(sample_rows(view, SAMPLED_ROWS).values)
    cells = values[values != 0] if isinstance(values, np.ndarray) else values.data
    if not len(cells) or cells.min() < 0:
        return None
    zeros = 1 - np.count_nonzero(cells) / (values.shape[0] * view.width)
    is_sparse = zeros > 0.5
    is_sequenced = view.slot is not None or view.format == "10x"
    are_cells = is_sequenced and view.width >= MIN_COUNT_WIDTH and is_sparse
    if view.transform:
        return "logged genes" if is_sparse and view.width > WIDE else None
    if (cells % 1).any():
        return "logged genes" if are_cells and cells.max() < LARGEST_LOG else None
    # Copy numbers and bulk counts go by such names too, and there every region would be open.
    has_peak_names = is_sparse and _has_region_names(view)
    if has_peak_names or (are_cells and view.width > WIDE and cells.max() == 1):
        return "peaks"
    if are_cells:
        return "genes"
    if view.width < FEWEST_IN_PANEL or not _vary_as_counts(values):
        return None
    if is_sparse:
        is_deep = view.width >= MIN_COUNT_WIDTH and np.median(values.sum(axis=1)) >= DEEP_ROW
        return "genes" if is_deep else None
    if not (is_sequenced or _share_a_depth(as_dense(values))):
        return None
    return "genes" if view.width > WIDE or zeros > PANEL_ZEROS else "proteins"


def count_steps(view: View, assay: Assay) -> list[Step]:
    """Return steps that take out the depth of rows, which all have the view. None centres them."""
    if assay == "peaks":
        return _peak_steps(view.values)
    if assay == "proteins":
        return _protein_steps(view.values)
    if assay == "genes":
        return _gene_steps(view.values)
    undo = [Clip(np.zeros(view.width), np.full(view.width, LARGEST_LOG)), Unlog()]
    return [*undo, *_gene_steps(apply_steps(undo, view.values))]


def on_log_scale(view: View, columns: Array) -> View:
    """Return some features of a view, without the depth if it has counts, for people to read.

    Genes become log(1 + counts per 10,000), proteins centred log ratios, and peaks 0 or 1.
    """
    steps: list[Step] = [Select(columns)]
    if view.assay == "genes":
        steps = [PerTotal(MOST_TOTAL, columns), _not_negative(len(columns)), Log()]
    elif view.assay == "proteins":
        steps = [*_log_ratio_steps(view.measured()), *steps]
    elif view.assay == "peaks":
        steps.append(Clip(np.zeros(len(columns)), np.ones(len(columns))))
    elif np.array_equal(columns, np.arange(view.width)):
        return view
    values = stack_rows(apply_steps(steps, block) for block in blocks(view.values))
    names = view.feature_names
    return replace(view, values=values, features=tuple(names[j] for j in columns))


def needed_counts(view: View, columns: Array) -> Array:
    """Return the features that later rows need, for a model of some `columns` without the depth.

    Those are the columns, and the features that make most of the depth. A file of counts leaves
    out what it hardly detected, so none is needed that some training rows lacked.
    """
    values = sample_rows(view, SAMPLED_ROWS).values
    counts = Unlog()(values) if view.assay == "logged genes" else values
    totals = np.asarray(positive_values(counts).sum(axis=0))
    ranked = np.argsort(-totals, kind="stable")
    n_abundant = np.searchsorted(totals[ranked].cumsum(), MOST_OF_DEPTH * totals.sum()) + 1
    used = np.union1d(columns, ranked[:n_abundant])
    is_listed = np.isfinite(values.sum(axis=0))[used]
    return used[is_listed] if is_listed.any() else used


def follows_depth(scores: Array, peaks: Matrix) -> Array:
    """Return (r,) whether each component mostly measures how many peaks a row has open."""
    depth = np.log1p(np.asarray((peaks > 0).sum(axis=1)))
    depth -= depth.mean()
    lengths = np.linalg.norm(scores, axis=0) * np.linalg.norm(depth)
    is_depth = np.abs(depth @ scores) > MOSTLY_DEPTH * lengths
    return is_depth & ~is_depth.all()


def _gene_steps(counts: Matrix) -> list[Step]:
    """Return steps to log counts per median total, of the most variable genes, scaled."""
    n_detected, deviance = _detection_and_deviance(counts)
    genes = _best(deviance, n_detected, N_GENES)
    is_bulk = n_detected.mean() > counts.shape[0] / 2
    total = min(usual_total(counts), np.inf if is_bulk else MOST_TOTAL)
    steps: list[Step] = [PerTotal(total, genes), _not_negative(len(genes)), Log()]
    logs = Summary.of(apply_steps(steps, counts))
    zeros = np.zeros(len(genes))
    ceiling = Clip(zeros, logs.mean + MOST_DEVIATIONS * logs.std)
    return [*steps, Impute(logs.mean), ceiling, Scale(zeros, logs.reciprocal(logs.std))]


def _protein_steps(counts: Matrix) -> list[Step]:
    """Return steps to centred log ratios, each divided by its deviation."""
    steps = _log_ratio_steps(counts)
    ratios = Summary.of(apply_steps(steps, counts))
    return [*steps, Scale(np.zeros(counts.shape[1]), ratios.reciprocal(ratios.std))]


def _log_ratio_steps(counts: Matrix) -> list[Step]:
    """Return steps to centred log ratios (Stoeckius et al., 2017)."""
    width = counts.shape[1]
    per_total = PerTotal(usual_total(counts), np.arange(width))
    return [Impute(Summary.of(counts).mean), _not_negative(width), per_total, Log(), CentreRows()]


def _peak_steps(counts: Matrix) -> list[Step]:
    """Return steps to TF-IDF of whether each peak is open, at unit length (Zhang et al., 2024)."""
    n_open = _detection_and_deviance(counts)[0]
    peaks = _best(n_open, n_open, N_PEAKS)
    zeros = np.zeros(len(peaks))
    rarity = np.log1p(counts.shape[0] / n_open[peaks].clip(1))
    return [Select(peaks), Impute(zeros), Clip(zeros, zeros + 1), Scale(zeros, rarity), UnitRows()]


def _detection_and_deviance(counts: Matrix) -> tuple[Array, Array]:
    """Return (d,) how many rows have each feature, and how unevenly they have it.

    That is its Poisson deviance from one share of every row's total (Townes et al., 2019).
    """
    width = counts.shape[1]
    n_detected, totals, saturated = np.zeros((3, width))
    for block in map(sparse.csr_array, blocks(counts)):
        is_counted = block.data > 0
        cells, columns = block.data[is_counted], block.indices[is_counted].astype(np.intp)
        depths = row_totals(block).repeat(np.diff(block.indptr))[is_counted]
        n_detected += np.bincount(columns, minlength=width)
        totals += np.bincount(columns, cells, width)
        saturated += np.bincount(columns, cells * np.log(cells / depths), width)
    return n_detected, saturated - special.xlogy(totals, totals / max(totals.sum(), 1e-12))


def _best(scores: Array, n_detected: Array, most: int) -> Array:
    """Return the positions, in order, of the best features that a few rows have."""
    candidates = np.flatnonzero(n_detected >= min(FEWEST_DETECTED, n_detected.max()))
    return np.sort(candidates[np.argsort(-scores[candidates], kind="stable")[:most]])


def usual_total(counts: Matrix) -> float:
    """Return the median total of the rows that have any counts."""
    totals = row_totals(counts)
    return float(np.median(totals[totals > 0])) if totals.any() else 1.0


def _not_negative(width: int) -> Clip:
    return Clip(np.zeros(width), np.full(width, np.inf))


def _has_region_names(view: View) -> bool:
    names = (view.features or ())[:SAMPLED_ROWS]
    return sum(bool(REGION_NAME.fullmatch(name)) for name in names) > len(names) / 2


def _vary_as_counts(values: Matrix) -> bool:
    """Return whether most features are as noisy as Poisson counts, with a tail to the right.

    Ratings and pixels are not: they share a ceiling. Nor are ages and blood pressures.
    """
    summary = Summary.of(values)
    varied = summary.select(summary.varies)
    mean, high = varied.mean, varied.high
    if not len(mean) or np.mean(high == high.max()) > AT_CEILING + 1 / len(high):
        return False
    has_tail = high - mean > RIGHT_TAIL * (mean - varied.low)
    is_dispersed = varied.std**2 > LEAST_DISPERSION * mean
    return bool(np.mean(is_dispersed & has_tail) > MOST_VARY_SO)


def _share_a_depth(values: Array) -> bool:
    """Return whether the usual feature rises with the rest of its row."""
    values = values[:, np.ptp(values, axis=0) > 0]
    ranks = stats.rankdata(values, axis=0)
    ranks -= ranks.mean(axis=0)
    rest = ranks.sum(axis=1, keepdims=True) - ranks
    lengths = np.linalg.norm(ranks, axis=0) * np.linalg.norm(rest, axis=0)
    return bool(np.median((ranks * rest).sum(axis=0) / lengths.clip(1e-12)) > DEPTH_CORRELATION)

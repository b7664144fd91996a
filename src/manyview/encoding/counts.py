"""Telling the kinds of sequencing counts, and normalising each as its field does."""

import re

import numpy as np
from scipy import sparse, stats

from manyview.data.kinds import Assay
from manyview.data.matrices import Array, Matrix, as_dense
from manyview.data.sampling import subsample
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
)
from manyview.encoding.summary import Summary

PEAK_NAME = re.compile(r"(chr)?\w+[:_-]\d{3,}[_-]\d{3,}")
DEEP_ROW = 500  # counts: sequenced cells have more, and most documents have fewer words
LARGEST_LOG = 20  # no normalised count is as large as e to this power
FEWEST_IN_PANEL = 8  # features: the total of fewer is more a measurement than a depth
DEPTH_CORRELATION = 0.2  # of the usual feature with the rest of its row
MOSTLY_DEPTH = 0.75  # the correlation from which ArchR drops a component
N_GENES = 2000  # as in Scanpy's and Seurat's tutorials
N_PEAKS = 50_000
FEWEST_DETECTED = 3  # rows that have a gene or a peak, for it to be kept
MOST_TOTAL = 10_000  # to which a cell's counts are scaled: more would only magnify its zeros
MOST_DEVIATIONS = 10  # above its mean, where a gene is clipped


def assay_of(view: View) -> Assay | None:
    """Return what kind of counts a view holds, or None if its rows' totals are no depth.

    Counts of words are None too.
    """
    if view.categories or view.transform == "clr":
        return None
    rows = subsample(np.flatnonzero(view.present), SAMPLED_ROWS)
    values = Impute(np.zeros(view.width))(view.take(rows).values)
    cells = values[values != 0] if isinstance(values, np.ndarray) else values.data
    if not len(cells) or cells.min() < 0:
        return None
    is_sparse = np.count_nonzero(cells) < len(rows) * view.width / 2
    are_cells = view.slot is not None and view.width >= MIN_COUNT_WIDTH and is_sparse
    if view.transform:
        return "logged genes" if is_sparse and view.width > WIDE else None
    if (cells % 1).any():
        return "logged genes" if are_cells and cells.max() < LARGEST_LOG else None
    if _has_peak_names(view) or (are_cells and view.width > WIDE and cells.max() == 1):
        return "peaks"
    if are_cells:
        return "genes"
    if view.width < FEWEST_IN_PANEL or not _vary_as_counts(values):
        return None
    if is_sparse:
        is_deep = view.width >= MIN_COUNT_WIDTH and np.median(values.sum(axis=1)) >= DEEP_ROW
        return "genes" if is_deep else None
    if not (view.slot or _share_a_depth(as_dense(values))):
        return None
    return "genes" if view.width > WIDE else "proteins"


def count_steps(view: View, assay: Assay) -> list[Step]:
    """Return steps that take out the depth of rows, which all have the view. None centres them."""
    steps: list[Step] = [Impute(Summary.of(view.values).mean), _not_negative(view.width)]
    if assay == "logged genes":
        steps += [Clip(np.zeros(view.width), np.full(view.width, LARGEST_LOG)), Unlog()]
    counts = apply_steps(steps, view.values)
    if assay == "peaks":
        return steps + _peak_steps(sparse.csr_array(counts))
    if assay == "proteins":
        return steps + _protein_steps(counts)
    return steps + _gene_steps(counts)


def follows_depth(scores: Array, peaks: Matrix) -> Array:
    """Return (r,) whether each component mostly measures how many peaks a row has open."""
    depth = np.log1p(np.asarray((peaks > 0).sum(axis=1)))
    depth -= depth.mean()
    lengths = np.linalg.norm(scores, axis=0) * np.linalg.norm(depth)
    is_depth = np.abs(depth @ scores) > MOSTLY_DEPTH * lengths
    return is_depth & ~is_depth.all()


def _gene_steps(counts: Matrix) -> list[Step]:
    """Log counts per usual total, of the most variable genes, each divided by its deviation."""
    total = _usual_total(counts)
    is_bulk = np.mean(_n_detected(counts)) > counts.shape[0] / 2
    per_total = PerTotal(total if is_bulk else min(total, MOST_TOTAL))
    genes = _best(_deviance(sparse.csr_array(counts)), counts, N_GENES)
    steps: list[Step] = [per_total, Select(genes), Log()]
    logs = Summary.of(apply_steps(steps, counts))
    zeros = np.zeros(len(genes))
    ceiling = logs.mean + MOST_DEVIATIONS * logs.std
    return [*steps, Clip(zeros, ceiling), Scale(zeros, logs.reciprocal(logs.std))]


def _protein_steps(counts: Matrix) -> list[Step]:
    """Centred log ratios (Stoeckius et al., 2017), each divided by its deviation."""
    steps: list[Step] = [PerTotal(_usual_total(counts)), Log(), CentreRows()]
    ratios = Summary.of(apply_steps(steps, counts))
    return [*steps, Scale(np.zeros(counts.shape[1]), ratios.reciprocal(ratios.std))]


def _peak_steps(counts: sparse.csr_array) -> list[Step]:
    """TF-IDF of whether each peak is open, at unit length (Zhang et al., 2024)."""
    n_open = _n_detected(counts)
    peaks = _best(n_open, counts, N_PEAKS)
    zeros = np.zeros(len(peaks))
    rarity = np.log1p(counts.shape[0] / n_open[peaks].clip(1))
    return [Select(peaks), Clip(zeros, zeros + 1), Scale(zeros, rarity), UnitRows()]


def _deviance(counts: sparse.csr_array) -> Array:
    """Return (d,) each gene's Poisson deviance from one share in all rows (Townes et al., 2019)."""
    depths = counts.sum(axis=1, dtype=float).clip(1e-12)
    shares = counts.data / depths.repeat(np.diff(counts.indptr))
    terms = counts.data * np.log(shares.clip(1e-30))
    totals = counts.sum(axis=0, dtype=float)
    overall = totals * np.log((totals / depths.sum()).clip(1e-30))
    return np.bincount(counts.indices, terms, counts.shape[1]) - overall


def _best(scores: Array, counts: Matrix, most: int) -> Array:
    """Return the positions, in order, of the best features that a few rows have."""
    n_detected = _n_detected(counts)
    candidates = np.flatnonzero(n_detected >= min(FEWEST_DETECTED, n_detected.max()))
    return np.sort(candidates[np.argsort(-scores[candidates], kind="stable")[:most]])


def _n_detected(counts: Matrix) -> Array:
    return np.asarray((counts > 0).sum(axis=0))


def _usual_total(counts: Matrix) -> float:
    totals = counts.sum(axis=1)
    return float(np.median(totals[totals > 0]))


def _not_negative(width: int) -> Clip:
    return Clip(np.zeros(width), np.full(width, np.inf))


def _has_peak_names(view: View) -> bool:
    names = (view.features or ())[:SAMPLED_ROWS]
    return sum(bool(PEAK_NAME.fullmatch(name)) for name in names) > len(names) / 2


def _vary_as_counts(values: Matrix) -> bool:
    """Return whether most features are as noisy as Poisson counts, with a tail to the right.

    Ratings and pixels are not: they share a ceiling. Nor are ages and blood pressures.
    """
    summary = Summary.of(values)
    mean, std, high = (x[summary.varies] for x in (summary.mean, summary.std, summary.high))
    if not len(mean) or np.mean(high == high.max()) > 0.1 + 1 / len(high):
        return False
    has_tail = high - mean > 1.5 * (mean - summary.low[summary.varies])
    return bool(np.mean((std**2 > 0.7 * mean) & has_tail) > 0.75)


def _share_a_depth(values: Array) -> bool:
    """Return whether the usual feature rises with the rest of its row."""
    values = values[:, np.ptp(values, axis=0) > 0]
    own = stats.rankdata(values, axis=0)
    own -= own.mean(axis=0)
    rest = own.sum(axis=1, keepdims=True) - own
    lengths = np.linalg.norm(own, axis=0) * np.linalg.norm(rest, axis=0)
    return bool(np.median((own * rest).sum(axis=0) / lengths.clip(1e-12)) > DEPTH_CORRELATION)

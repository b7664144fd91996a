"""Whether there are any clusters at all, or one gradient, or one cloud."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.encoding.pca import principal_axes
from manyview.engine.clusters.space import JointSpace, Located
from manyview.fitting.clustering.course import Course
from manyview.fitting.clustering.landmarks import NEARLY_COMPLETE, Landmarks
from manyview.fitting.graphs.knn import neighbour_graph
from manyview.fitting.graphs.scan import ROWS_PER_CLUSTER
from manyview.fitting.graphs.spectrum import spectrum

MAX_ROWS = 2000  # show any structure that is worth a cluster
MOST_COURSES = 2  # a sheet has two
N_EIGENVALUES = 30
FEWEST_EIGENVALUES = 15  # with fewer rows than that takes, to find nothing says little
NULL_ROWS = 5000  # over all the Gaussian clouds that are drawn for comparison
FEWEST_NULLS, MOST_NULLS = 4, 12
OFFSET = 0.005  # eigenvalues below this are all "cut off", and their ratios mean nothing
DISCONNECTED = OFFSET / 100  # the second eigenvalue, up to which the graph is in pieces
NO_LINK = 1e-8  # an eigenvalue that is 0 but for rounding
COMPACT = 0.3  # the next one, which the pieces of a thin course seldom reach
LEAST_NOISE = 0.015  # of a log eigenvalue, as a few nulls may agree by chance
DEEP = 0.15  # in log eigenvalue: a skewed or a square cloud is less than this from a Gaussian
CLEAR = 3.0  # deviations, which one cloud seldom reaches at any of its eigenvalues
OBVIOUS = 0.8  # in log eigenvalue, which a single null is enough to show
FEW_GAPS = 0.1  # of the views' weight
BREAK = 3.1  # standard errors, which some stretch of an even course reaches in 1 draw of 20
PLAIN_BREAK = 4.0  # where nothing else speaks for clusters
LONG = 2.0  # times the variance of its second axis, from which a cloud is a gradient


@dataclass(frozen=True, eq=False)
class Shape:
    """What the rows form.

    Attributes:
        positions: (n,) of the rows along a gradient, and else None.
    """

    finding: Literal["clusters", "gradient", "cloud"]
    positions: Array | None = None


def find_shape(space: JointSpace, rows: Located, rng: np.random.Generator) -> Shape:
    """Compare rows without ties with one cloud, and then with a cloud along a smooth course.

    Clusters make the low eigenvalues of the neighbour graph smaller than those of a Gaussian cloud
    with the same covariance, gaps and tails. So does a long or a bent course. It explains them if
    it has no break, and what it leaves is one cloud that is much shorter.

    About one even gradient in twenty shows a break by chance, and groups that are less than three
    deviations apart show none.
    """
    count = min(N_EIGENVALUES, len(rows) // ROWS_PER_CLUSTER)
    if count < 2:
        return Shape("cloud")
    courses: list[Course] = []
    longest = 0.0  # the variance along the first axis, before the last course was taken out
    while True:
        eigenvalues, slowest = _log_spectrum(space, rows, count, rng)
        filled = _filled(space, rows)
        weighted = filled * space.by_coordinate(space.weights) ** 0.5
        _, axes, variance = principal_axes(weighted, 2, rng)
        course = Course.through(weighted, slowest, rng)
        known = rows.shares @ space.weights  # a row that lacks views is drawn to the middle
        is_counted = known >= np.median(known) - FEW_GAPS
        if not _is_below_a_cloud(space, rows, eigenvalues, rng):
            if courses:
                is_long = longest > LONG * variance[0]
                return Shape("gradient", courses[0].positions) if is_long else Shape("clusters")
            if len(variance) > 1 and variance[0] <= LONG * variance[1]:
                return Shape("cloud")
            # A long cloud has eigenvalues as low as those of clusters in a row.
            is_broken = course.has_break(is_counted, PLAIN_BREAK)
            return Shape("clusters") if is_broken else Shape("gradient", weighted @ axes[:, 0])
        is_apart = _are_compact_pieces(eigenvalues)
        if is_apart or len(courses) == MOST_COURSES or course.has_break(is_counted, BREAK):
            return Shape("clusters")
        courses.append(course)
        longest = variance[0]
        rows = Located(course.residuals(filled), rows.shares)


def is_one_cloud(space: JointSpace, rows: Located, rng: np.random.Generator) -> bool:
    """Return whether some of the rows, taken by themselves, are no more divided than a cloud."""
    rows = rows.take(subsample(len(rows), MAX_ROWS // 2))
    is_known = space.by_coordinate(rows.shares > 0)
    mean = rows.coordinates.sum(axis=0) / is_known.sum(axis=0).clip(1)
    rows = Located((rows.coordinates - mean) * is_known, rows.shares)
    count = min(N_EIGENVALUES, len(rows) // ROWS_PER_CLUSTER)
    if count < FEWEST_EIGENVALUES:
        return False
    return not _is_below_a_cloud(space, rows, _log_spectrum(space, rows, count, rng)[0], rng)


def _are_compact_pieces(eigenvalues: Array) -> bool:
    """Return whether log `eigenvalues` show tight groups with no link between them.

    A curve through a few dozen such rows may spread them evenly, and so show no break.
    """
    is_zero = eigenvalues < np.log(OFFSET + NO_LINK)
    return bool(is_zero[0] and (eigenvalues[~is_zero] > np.log(OFFSET + COMPACT)).all())


def _filled(space: JointSpace, rows: Located) -> Array:
    """Return the coordinates, with a view that a row lacks predicted from its others."""
    is_known = space.by_coordinate(rows.shares > 0)
    filled = rows.coordinates.astype(float)
    width = filled.shape[1]
    for has_view, columns in zip(rows.shares.T > 0, space.by_view(np.arange(width)), strict=True):
        if has_view.any() and not has_view.all():
            others = np.delete(rows.coordinates * is_known, columns, axis=1).astype(float)
            known = others[has_view]
            ridge = np.eye(known.shape[1]) * (np.square(known).sum(axis=1).mean() + 1e-9)
            targets = filled[has_view][:, columns]
            slopes = np.linalg.solve(known.T @ known + ridge, known.T @ targets)
            filled[np.ix_(~has_view, columns)] = others[~has_view] @ slopes
    return filled


def _is_below_a_cloud(
    space: JointSpace, rows: Located, eigenvalues: Array, rng: np.random.Generator
) -> bool:
    """Return whether the rows' log `eigenvalues` are clearly lower than those of clouds."""
    nulls = []
    for _ in range(int(np.clip(NULL_ROWS // len(rows), FEWEST_NULLS, MOST_NULLS))):
        nulls.append(_log_spectrum(space, _draw_cloud(space, rows, rng), len(eigenvalues), rng)[0])
        if (np.min(nulls, axis=0) - eigenvalues > OBVIOUS).sum() > 1:
            return True
    depths = np.array(nulls) - eigenvalues
    running_means = depths.cumsum(axis=1) / np.arange(1, len(eigenvalues) + 1)
    return _is_deep(depths) or _is_deep(running_means[:, 1:])


def _is_deep(depths: Array) -> bool:
    """Return whether some column of (nulls, m) differences is both large and beyond chance."""
    depth, spread = depths.mean(axis=0), depths.std(axis=0, ddof=1)
    noise = np.maximum(spread, spread.mean()) + LEAST_NOISE
    return bool(((depth > CLEAR * noise) & (depth > DEEP)).any())


def _log_spectrum(
    space: JointSpace, rows: Located, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the graph's (count,) low eigenvalues, and the (n, 2) vectors of the first two."""
    landmarks = Landmarks.of(space, space.points(rows), rows.shares)
    graph = neighbour_graph(landmarks.queries, np.hstack(landmarks.points), rng)
    values, vectors = spectrum(graph, count + 1, rng)
    vectors = vectors[:, :3] / np.sqrt(graph.sum(axis=1))[:, None]
    if values[1] > DISCONNECTED:
        slowest = vectors[:, 1:]
    else:  # the constant vector is then any mix of the first few
        slowest = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0]
    return np.log(values[1:] + OFFSET), slowest[:, :2]


def _draw_cloud(space: JointSpace, rows: Located, rng: np.random.Generator) -> Located:
    """Draw as many Gaussian rows, with the same covariance and gaps, and as heavy tails."""
    is_complete = rows.shares >= NEARLY_COMPLETE
    known = space.by_coordinate(is_complete).astype(float)
    centred = rows.coordinates * known
    centred = known * (centred - centred.sum(axis=0) / known.sum(axis=0).clip(1))
    variance, axes = np.linalg.eigh(centred.T @ centred / (known.T @ known).clip(1))
    # Orthonormal draws have just that covariance, where free ones would stretch it further.
    rank = min(len(rows) - 1, len(variance))
    draws = rng.standard_normal((len(rows), rank))
    scores = np.linalg.qr(draws - draws.mean(axis=0))[0] * len(rows) ** 0.5
    cloud = scores * variance[-rank:].clip(0) ** 0.5 @ axes[:, -rank:].T
    views = zip(space.by_view(cloud), space.by_view(centred), is_complete.T, strict=True)
    cloud = np.hstack([_with_tails(drawn, real[has_view]) for drawn, real, has_view in views])
    return Located(cloud * space.by_coordinate(rows.shares) ** 0.5, rows.shares)


def _with_tails(drawn: Array, real: Array) -> Array:
    """Return the drawn rows, with the longer half stretched to the real rows' lengths by rank."""
    if len(real) < 2:
        return drawn
    lengths = np.linalg.norm(drawn, axis=1).clip(1e-12)
    real_lengths = np.linalg.norm(real, axis=1)
    ranks = (lengths.argsort().argsort() + 0.5) / len(lengths)
    real_median = max(np.median(real_lengths), 1e-12)
    wanted = np.quantile(real_lengths, ranks) * np.median(lengths) / real_median
    stretched = drawn * np.where(ranks > 0.5, np.maximum(wanted / lengths, 1), 1)[:, None]
    return stretched * np.sqrt(np.square(drawn).sum() / max(np.square(stretched).sum(), 1e-24))

"""Finding the kinds of training row, and each batch's offsets in them."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import kmeans_plusplus

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.encoding.constants import MIN_BATCH
from manyview.engine.clusters.batches import (
    MAX_MATCHED,
    BatchOffsets,
    Integration,
    Kinds,
    matching_shift,
    moved,
    ridge_of,
    sums_by_kind,
)
from manyview.engine.clusters.neighbours import nearest
from manyview.engine.clusters.space import JointSpace, Located

ROWS_PER_KIND = 30
MOST_KINDS = 100
MAX_SEEDED_ROWS = 5000
KMEANS_STEPS = 8
MAX_REFERENCE = 2000  # rows of the batches that are aligned so far
OVERLAP_QUANTILE = 0.75  # of its rows' nearness to those batches, by which the next is chosen
REMOTE_QUANTILE = 0.02  # of the rows' similarity to their nearest kind,
REMOTE_MARGIN = 0.1  # and so far below that, a row is as likely of no known kind


def integrate(
    space: JointSpace, batches: dict[str, Located], rng: np.random.Generator
) -> Integration:
    """Fit the kinds and each batch's offsets, from some rows of each batch by its name."""
    shifts = _shifts(space, batches)
    shifted = {name: moved(space, rows, shifts[name]) for name, rows in batches.items()}
    kinds = find_kinds(space, _joined(space, list(shifted.values())), rng)
    corrected = shifted
    for _ in range(kinds.rounds):
        memberships = {name: kinds.membership(space, rows) for name, rows in corrected.items()}
        kinds, offsets = _regress(space, kinds, shifted, memberships)
        corrected = {
            name: moved(space, rows, memberships[name] @ offsets[name])
            for name, rows in shifted.items()
        }
    return Integration(kinds, {name: BatchOffsets(shifts[name], offsets[name]) for name in batches})


def find_kinds(space: JointSpace, rows: Located, rng: np.random.Generator) -> Kinds:
    """Divide the rows by k-means on the spheres."""
    rows = rows.take(subsample(len(rows), MAX_SEEDED_ROWS))
    count = int(np.clip(len(rows) // ROWS_PER_KIND, 1, MOST_KINDS))
    points = space.side_by_side(space.points(rows)).astype(np.float32)
    seeds = kmeans_plusplus(points, count, random_state=int(rng.integers(2**31)))[1]
    kinds = Kinds(rows.coordinates[seeds], np.ones(count), 0.0)
    for _ in range(KMEANS_STEPS):
        similarity = kinds.similarity(space, rows)
        members = np.eye(count, dtype=np.float32)[similarity.argmax(axis=1)]
        counts, totals = sums_by_kind(space, rows, members)
        kinds = Kinds((totals / counts.clip(1)).astype(np.float32), members.mean(axis=0), 0.0)
    remote = np.quantile(similarity.max(axis=1), REMOTE_QUANTILE) - REMOTE_MARGIN
    return replace(kinds, remote=float(remote))


def _regress(
    space: JointSpace, kinds: Kinds, batches: dict[str, Located], memberships: dict[str, Array]
) -> tuple[Kinds, dict[str, Array]]:
    """Fit row = centre + batch's offset in each kind, with a ridge on the offsets alone."""
    sums = [sums_by_kind(space, rows, memberships[name]) for name, rows in batches.items()]
    counts, totals = (np.array(part) for part in zip(*sums, strict=True))  # each (B, K, D)
    sizes = np.sum([membership.sum(axis=0) for membership in memberships.values()], axis=0)
    shares = sizes / sizes.sum()
    ridges = np.array([ridge_of(len(rows) * shares) for rows in batches.values()])
    pooled = ridges / (counts + ridges)  # the share of a batch's rows that speaks for the centre
    centres = (pooled * totals).sum(axis=0) / (pooled * counts).sum(axis=0).clip(1e-9)
    offsets = ((totals - counts * centres) / (counts + ridges)).astype(np.float32)
    kinds = replace(kinds, centres=centres.astype(np.float32), shares=shares)
    return kinds, dict(zip(batches, offsets, strict=True))


def _shifts(space: JointSpace, batches: dict[str, Located]) -> dict[str, Array]:
    """Align the batches one by one to those before, and return shifts that average to zero.

    The most varied batch begins, and the next is always the one most like those that are done, so
    that two batches without a common type are joined through a third.
    """
    shifts = {name: np.zeros(sum(space.widths), np.float32) for name in batches}
    pending = {
        name: rows.take(subsample(len(rows), MAX_MATCHED))
        for name, rows in batches.items()
        if len(rows) >= MIN_BATCH
    }
    if not pending:
        return shifts
    queries = {name: space.query_of(rows) for name, rows in pending.items()}
    nearness = {name: np.full(len(rows), -1.0) for name, rows in pending.items()}
    names = list(pending)
    aligned = [pending.pop(max(names, key=lambda name: queries[name].var(axis=0).sum()))]
    while pending:
        latest = np.hstack(space.points(aligned[-1]))
        for name in pending:
            nearness[name] = np.maximum(nearness[name], nearest(queries[name], latest, 1)[0][:, 0])
        name = max(pending, key=lambda name: np.quantile(nearness[name], OVERLAP_QUANTILE))
        reference = _joined(space, aligned)
        reference = reference.take(subsample(len(reference), MAX_REFERENCE))
        shifts[name] = matching_shift(space, pending[name], reference)
        aligned.append(moved(space, pending.pop(name), shifts[name]))
    sizes = [len(batches[name]) for name in names]
    mean = np.average([shifts[name] for name in names], axis=0, weights=sizes).astype(np.float32)
    return shifts | {name: shifts[name] - mean for name in names}


def _joined(space: JointSpace, batches: list[Located]) -> Located:
    return Located.stack(batches, len(space.chains))

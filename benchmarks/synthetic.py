"""Made-up data of any size. It needs no manyview, so that any version can be timed on it."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray as Array

N_CLASSES, N_VIEWS, LATENT, RUN = 10, 3, 12, 4096


def runs(size: int, seed: int, width: int = 100) -> Iterator[tuple[list[Array], Array]]:
    """Overlapping classes in a latent space, which each view sees through noise and a tanh."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres = world.normal(size=(N_CLASSES, LATENT))
    mixings = world.normal(0, LATENT**-0.5, (N_VIEWS, LATENT, width))
    for start in range(0, size, RUN):
        labels = rng.integers(N_CLASSES, size=min(RUN, size - start))
        signals = (np.tanh(rng.normal(centres[labels], 1.6) @ mixing) for mixing in mixings)
        yield [rng.normal(signal, 0.5).astype(np.float32) for signal in signals], labels


def draw(size: int, seed: int) -> tuple[list[Array], Array]:
    views, labels = np.empty((N_VIEWS, size, 100), np.float32), np.empty(size, int)
    for start, run in zip(range(0, size, RUN), runs(size, seed), strict=True):
        views[:, start : start + RUN], labels[start : start + RUN] = run
    return list(views), labels


def curved(size: int, seed: int) -> tuple[list[Array], Array]:
    """Classes of eight clumps each, which no linear rule tells apart."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres = world.normal(size=(8 * N_CLASSES, LATENT))
    clumps = rng.integers(len(centres), size=size)
    mixings = world.normal(0, LATENT**-0.5, (N_VIEWS, LATENT, 100))
    signals = (np.tanh(rng.normal(centres[clumps], 1.0) @ mixing) for mixing in mixings)
    return [rng.normal(each, 0.5).astype(np.float32) for each in signals], clumps % N_CLASSES


def narrow(size: int, seed: int, n_views: int, gaps: float = 0) -> tuple[list[Array], Array]:
    """Three classes in views of five columns, each of which a row lacks by the chance `gaps`."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    labels = rng.integers(3, size=size)
    views = [rng.normal(each[labels]) for each in world.normal(0, 0.2, (n_views, 3, 5))]
    return [np.where(rng.random((size, 1)) < gaps, np.nan, view) for view in views], labels

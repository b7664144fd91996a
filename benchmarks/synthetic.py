"""Made-up data of any size. The classes are the same for every seed, which draws only the rows."""

from collections.abc import Iterator

import numpy as np

from manyview.data.matrices import Array

N_CLASSES = 10
N_VIEWS = 3
WIDTH = 100  # of each view
LATENT = 12  # dimensions in which the classes lie
RUN = 4096  # rows that are drawn at once

Sample = tuple[list[Array], Array]  # the views, and the labels


def runs(size: int, seed: int, width: int = WIDTH) -> Iterator[Sample]:
    """Yield rows of overlapping classes, whose latent space each view sees through noise."""
    world = np.random.default_rng(0)
    rng = np.random.default_rng(seed)
    centres = world.normal(size=(N_CLASSES, LATENT))
    mixings = world.normal(0, LATENT**-0.5, (N_VIEWS, LATENT, width))
    for start in range(0, size, RUN):
        labels = rng.integers(N_CLASSES, size=min(RUN, size - start))
        signals = (np.tanh(rng.normal(centres[labels], 1.6) @ mixing) for mixing in mixings)
        yield [rng.normal(signal, 0.5).astype(np.float32) for signal in signals], labels


def draw(size: int, seed: int) -> Sample:
    """Return all the rows of `runs`, without ever holding a second copy."""
    views = np.empty((N_VIEWS, size, WIDTH), np.float32)
    labels = np.empty(size, int)
    for start, run in zip(range(0, size, RUN), runs(size, seed), strict=True):
        views[:, start : start + RUN], labels[start : start + RUN] = run
    return list(views), labels


def curved(size: int, seed: int) -> Sample:
    """Draw classes of eight clumps each, which no linear rule tells apart."""
    world = np.random.default_rng(0)
    rng = np.random.default_rng(seed)
    centres = world.normal(size=(8 * N_CLASSES, LATENT))
    clumps = rng.integers(len(centres), size=size)
    mixings = world.normal(0, LATENT**-0.5, (N_VIEWS, LATENT, WIDTH))
    signals = (np.tanh(rng.normal(centres[clumps], 1.0) @ mixing) for mixing in mixings)
    return [rng.normal(signal, 0.5).astype(np.float32) for signal in signals], clumps % N_CLASSES


def narrow(size: int, seed: int, n_views: int) -> Sample:
    """Draw three classes in views of five columns."""
    centres = np.random.default_rng(0).normal(0, 0.2, (n_views, 3, 5))
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=size)
    return [rng.normal(of_view[labels]) for of_view in centres], labels

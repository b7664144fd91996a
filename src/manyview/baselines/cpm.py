"""CPM-Nets: cross partial multi-view networks (Zhang et al., 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.baselines.codes import CodeClassifier, CodeNetwork
from manyview.estimators.rules import WEIGHT, Rule
from manyview.nn.batches import Batch
from manyview.nn.layers import ToViews
from manyview.nn.network import TrainState

TURN = 5  # epochs for the decoders, then as many for the codes
SEARCH = 100, 0.02  # the steps and the first rate that fit a new row's code


class CPMNetwork(CodeNetwork):
    """A free code for each training row, and a linear decoder to each view."""

    def __init__(
        self,
        widths: Sequence[int],
        n_rows: int,
        n_classes: int,
        latent_dim: int,
        structure: float,
        generator: Generator,
    ) -> None:
        super().__init__(n_rows, latent_dim, n_classes, generator)
        self.register_buffer("search", torch.tensor(SEARCH))
        self.decoders = ToViews(latent_dim, widths, generator)
        self.structure = structure

    def misfit(self, codes: Tensor, batch: Batch, progress: float) -> Tensor:
        return _squared_error(self.decoders(codes), batch)

    def classify(self, codes: Tensor) -> Tensor:
        totals, sizes = self._class_sums(self.codes)
        return (codes @ totals.T / sizes).softmax(1)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Return the reconstruction error, and the hinge loss between classes."""
        assert batch.labels is not None
        # Decoders and codes take turns. The side that waits is detached, so Adam leaves it alone.
        all_codes: Tensor = self.codes
        weights: dict[str, Tensor] = dict(self.decoders.named_parameters())
        if state.epoch // TURN % 2 == 0:
            all_codes = all_codes.detach()
        else:
            weights = {name: weight.detach() for name, weight in weights.items()}
        codes = all_codes[batch.rows]
        decoded = torch.func.functional_call(self.decoders, weights, codes)

        is_true = F.one_hot(batch.labels, self.n_classes)
        totals, sizes = self._class_sums(all_codes)
        # A code is left out of the mean of its own class.
        products = codes @ totals.T - is_true * codes.square().sum(1, keepdim=True)
        similarity = products / (sizes - is_true).clamp_min(1)
        hinge = (similarity + 1 - is_true).amax(1) - (similarity * is_true).sum(1)
        return {
            "reconstruction": _squared_error(decoded, batch).mean(),
            "structure": self.structure * hinge.mean(),
        }

    def _class_sums(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (K, l) sum of each class's codes, and the (K,) size of each class."""
        members = F.one_hot(self.labels, self.n_classes).to(codes)
        return members.T @ codes, members.sum(0)


def _squared_error(decoded: Sequence[Tensor], batch: Batch) -> Tensor:
    """Return (n,) the squared error, summed over the features of the views that are present."""
    errors = [(x_hat - x).square().sum(1) for x_hat, x in zip(decoded, batch.views, strict=True)]
    return (batch.presence * torch.stack(errors)).sum(0)


@dataclass(eq=False, repr=False, kw_only=True)
class CPMClassifier(CodeClassifier):
    """Cross partial multi-view networks (CPM-Nets): classify by a code fitted to each sample.

    Each sample has a free code h, from which linear decoders rebuild the views that it has.
    Training minimises the squared error, plus `structure` times a hinge loss: the mean product of h
    with the codes of its own class must pass that with any other class by 1. Decoders and codes
    take turns, five epochs each. A new sample's h is fitted with the decoders frozen, and goes to
    the class with which its mean product is highest.

    Paper: Zhang et al. (2019), "CPM-Nets: cross partial multi-view networks".

    Departures from the paper: features are z-scored, which makes the squared error larger and needs
    a higher `structure`. The authors' own setting is `scaling="minmax", structure=1`, or
    `structure=10` on CUB.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        latent_dim: the size of a code.
        structure: λ, the weight of the hinge loss between classes.
        scaling: `standard`, `minmax` or `none`, fitted on the training rows.
        discount_unfamiliar: whether a view unlike any training row counts as missing. The model
            then stores up to 1,000 training rows.
        epochs: passes over the data; `auto` takes about 50 √rows steps.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam.
        weight_decay: the L2 penalty on the weights.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> from manyview.baselines import CPMClassifier
        >>> X, y = load_wine(return_X_y=True)
        >>> model = CPMClassifier(views=[6, 7], epochs=100, random_state=0)
        >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
        True
    """

    _rules: ClassVar[dict[str, Rule]] = {"structure": WEIGHT}

    latent_dim: int = 128
    structure: float = 30.0
    learning_rate: float = 0.01

    def _make_network(self, generator: Generator) -> CPMNetwork:
        n_classes = len(self.classes_)
        return CPMNetwork(
            self._widths, self.n_rows_, n_classes, self.latent_dim, self.structure, generator
        )

"""CPM-Nets: cross partial multi-view networks (Zhang et al., 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.baselines.codes import CodeClassifier, CodeNetwork
from manyview.estimators.rules import WEIGHT, Rule
from manyview.nn.batches import Batch
from manyview.nn.layers import ToViews
from manyview.nn.loop import TrainState

TURN = 5  # epochs for the decoders, then as many for the codes
SEARCH = 100, 0.02


class CPMNetwork(CodeNetwork):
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
        self.decoders, self.structure = ToViews(latent_dim, widths, generator), structure

    def misfit(self, codes: Tensor, batch: Batch, progress: float) -> Tensor:
        return _squared_error(self.decoders(codes), batch)

    def classify(self, codes: Tensor) -> Tensor:
        totals, sizes = self._classes(self.codes)
        return (codes @ totals.T / sizes).softmax(1)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """The side whose turn it is not is detached, so that Adam leaves it alone."""
        assert batch.labels is not None
        decoding = state.epoch // TURN % 2 == 0
        every = self.codes.detach() if decoding else self.codes
        codes = every[batch.rows]
        weights = {k: w if decoding else w.detach() for k, w in self.decoders.named_parameters()}
        decoded = torch.func.functional_call(self.decoders, weights, codes)

        own, (totals, sizes) = F.one_hot(batch.labels, self.n_classes), self._classes(every)
        products = codes @ totals.T - own * codes.square().sum(1, keepdim=True)  # itself left out
        similarity = products / (sizes - own).clamp_min(1)
        hinge = (similarity + 1 - own).amax(1) - (similarity * own).sum(1)
        return {
            "reconstruction": _squared_error(decoded, batch).mean(),
            "structure": self.structure * hinge.mean(),
        }

    def _classes(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The sum of each class's codes, and its size."""
        members = nn.functional.one_hot(self.labels, self.n_classes).to(codes)
        return members.T @ codes, members.sum(0)


def _squared_error(decoded: Sequence[Tensor], batch: Batch) -> Tensor:
    errors = [(x_hat - x).square().sum(1) for x_hat, x in zip(decoded, batch.views, strict=True)]
    return (batch.presence * torch.stack(errors)).sum(0)


@dataclass(eq=False, repr=False, kw_only=True)
class CPMClassifier(CodeClassifier):
    """A free code h for each sample, from which linear decoders rebuild the views that it has.

    Training minimises the squared error, plus `structure` (λ) times a hinge: the mean product of
    h with its own class must pass that with any other class by 1. Decoders and codes take turns,
    five steps each. A new sample's h is fitted with the decoders frozen, and goes to the class
    with which its mean product is highest. The authors' own setting is `scaling="minmax",
    structure=1`, and 10 on CUB; z-scores make the squared error larger, and need more.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> CPMClassifier(views=[6, 7], random_state=0).fit(X[::2], y[::2]).score(X, y) > 0.9
        True
    """

    _rules: ClassVar[dict[str, Rule]] = {"structure": WEIGHT}

    latent_dim: int = 128
    structure: float = 30.0
    learning_rate: float = 0.01

    def _make_network(self, generator: Generator) -> CPMNetwork:
        sizes = self.n_rows_, len(self.classes_), self.latent_dim
        return CPMNetwork(self._widths, *sizes, self.structure, generator)

"""Layers that run all views at once. Their random numbers come from the generator that is given."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Generator, Tensor, nn


def uniform(*shape: int, fan_in: int, generator: Generator | None) -> nn.Parameter:
    """Draw weights as `torch.nn.Linear` draws them."""
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))


class Linear(nn.Module):
    """A linear layer: (..., d_in) to (..., d_out)."""

    def __init__(self, d_in: int, d_out: int, generator: Generator | None) -> None:
        super().__init__()
        self.weight = uniform(d_out, d_in, fan_in=d_in, generator=generator)
        self.bias = uniform(d_out, fan_in=d_in, generator=generator)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight, self.bias)


class StackedLinear(nn.Module):
    """A linear layer for each view, in one product: (V, n, d_in) or (n, d_in) to (V, n, d_out)."""

    def __init__(self, n_views: int, d_in: int, d_out: int, generator: Generator | None) -> None:
        super().__init__()
        self.weight = uniform(n_views, d_in, d_out, fan_in=d_in, generator=generator)
        self.bias = uniform(n_views, 1, d_out, fan_in=d_in, generator=generator)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.expand(len(self.weight), -1, -1), self.weight)


class FromViews(nn.Module):
    """A linear layer for each view, from its own width into one (V, n, d_out) tensor."""

    def __init__(self, widths: Sequence[int], d_out: int, generator: Generator | None) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(width, d_out, generator) for width in widths)

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        return torch.stack([layer(x) for layer, x in zip(self.layers, views, strict=True)])


class ToViews(nn.Module):
    """A linear layer for each view, from one (V, n, d_in) tensor out to its own width."""

    def __init__(self, d_in: int, widths: Sequence[int], generator: Generator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(d_in, width, generator) for width in widths)

    def forward(self, stacked: Tensor) -> list[Tensor]:
        inputs = stacked.expand(len(self.layers), -1, -1)
        return [layer(x) for layer, x in zip(self.layers, inputs, strict=True)]


class StackedBatchNorm(nn.BatchNorm1d):
    """Batch normalisation of (V, n, d), for each view by itself. It is made with V × d features."""

    def forward(self, x: Tensor) -> Tensor:
        rows = x.transpose(0, 1).flatten(1)  # (n, V d)
        by_batch = self.training and len(rows) > 1  # a single row has no variance
        normalised = nn.functional.batch_norm(
            rows, self.running_mean, self.running_var, self.weight, self.bias, by_batch
        )
        return normalised.unflatten(1, (len(x), -1)).transpose(0, 1)


def encoders(
    widths: Sequence[int], sizes: Sequence[int], generator: Generator, batch_norm: bool = False
) -> nn.Sequential:
    """Make a ReLU network for each view: V tensors (n, width) to (V, n, sizes[-1])."""
    layers: list[nn.Module] = [FromViews(widths, sizes[0], generator)]
    for d_in, d_out in pairwise(sizes):
        if batch_norm:
            layers.append(StackedBatchNorm(len(widths) * d_in))
        layers += [nn.ReLU(), StackedLinear(len(widths), d_in, d_out, generator)]
    return nn.Sequential(*layers)


def decoders(
    sizes: Sequence[int], widths: Sequence[int], generator: Generator, batch_norm: bool = False
) -> nn.Sequential:
    """Make a ReLU network for each view: ([V,] n, sizes[0]) to V tensors (n, width)."""
    layers: list[nn.Module] = []
    for d_in, d_out in pairwise(sizes):
        layers.append(StackedLinear(len(widths), d_in, d_out, generator))
        if batch_norm:
            layers.append(StackedBatchNorm(len(widths) * d_out))
        layers.append(nn.ReLU())
    return nn.Sequential(*layers, ToViews(sizes[-1], widths, generator))


def squared_errors(decoded: Sequence[Tensor], views: Sequence[Tensor]) -> Tensor:
    """Return the (V, n) mean squared error of each view in each row."""
    errors = [
        nn.functional.mse_loss(rebuilt, view, reduction="none").mean(1)
        for rebuilt, view in zip(decoded, views, strict=True)
    ]
    return torch.stack(errors)


def dropout(x: Tensor, rate: float, generator: Generator | None) -> Tensor:
    """Zero a share of the cells and scale up the rest."""
    return x * dropout_mask(x, rate, generator) / (1 - rate)


def dropout_mask(like: Tensor, rate: float, generator: Generator | None) -> Tensor:
    """Draw a mask of the shape of `like`, in which a cell is False with probability `rate`."""
    return torch.rand(like.shape, generator=generator, device=like.device) >= rate

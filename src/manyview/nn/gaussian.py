"""Gaussian codes, and the information between two codes."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.nn.layers import Linear

LOG_VARIANCE_START = -4.0  # codes begin nearly deterministic, or the posterior collapses
CRITIC_SIZE = 128


@dataclass(frozen=True)
class Gaussian:
    """Independent normal distributions along the last axis."""

    mean: Tensor
    log_variance: Tensor

    @classmethod
    def from_output(cls, output: Tensor) -> Self:
        mean, log_variance = output.chunk(2, dim=-1)
        return cls(mean, log_variance + LOG_VARIANCE_START)

    def __getitem__(self, index: Tensor | tuple[slice, None]) -> Self:
        return type(self)(self.mean[index], self.log_variance[index])

    def sample(self, generator: Generator) -> Tensor:
        """μ + σ ε, through which gradients pass."""
        noise = torch.empty_like(self.mean, memory_format=torch.contiguous_format)
        return self.mean.addcmul((self.log_variance / 2).exp(), noise.normal_(generator=generator))

    def rate(self) -> Tensor:
        """KL(self ‖ N(0, I))."""
        return (self.mean.square() + self.log_variance.expm1() - self.log_variance).sum(-1) / 2

    def divergence(self, other: Self) -> Tensor:
        """KL(self ‖ other), which is the rate in the units of `other`."""
        shift = (self.mean - other.mean) * (-other.log_variance / 2).exp()
        return Gaussian(shift, self.log_variance - other.log_variance).rate()


class Critic(nn.Sequential):
    """The Jensen-Shannon estimator of mutual information (Hjelm et al., 2019)."""

    def __init__(self, width: int, generator: Generator) -> None:
        super().__init__(
            Linear(width, CRITIC_SIZE, generator), nn.ReLU(), Linear(CRITIC_SIZE, 1, generator)
        )

    def information(self, first: Tensor, second: Tensor) -> Tensor:
        """(..., n) terms of I_JS = E_paired[-softplus(-T)] - E_shuffled[softplus(T)].

        The (..., n, l) rows are in random order, so a shift by one shuffles them.
        """
        both = torch.stack([first, first.roll(1, -2)]), second.expand(2, *second.shape)
        paired, shuffled = self(torch.cat(both, dim=-1))[..., 0]
        return -(F.softplus(-paired) + F.softplus(shuffled))

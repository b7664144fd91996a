"""Gaussian codes, and the information between two codes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

LOG_VARIANCE_START = -4.0  # codes begin nearly deterministic, or the posterior collapses


@dataclass(frozen=True)
class Gaussian:
    """Independent normal distributions along the last axis."""

    mean: Tensor
    log_variance: Tensor

    @classmethod
    def from_output(cls, output: Tensor) -> Self:
        """Read the first half of a layer's output as means, and the rest as log variances."""
        mean, log_variance = output.chunk(2, dim=-1)
        return cls(mean, log_variance + LOG_VARIANCE_START)

    def __getitem__(self, index: Tensor | tuple[slice, None]) -> Self:
        return type(self)(self.mean[index], self.log_variance[index])

    def sample(self, generator: Generator) -> Tensor:
        """Draw μ + σ ε, through which gradients pass."""
        noise = torch.empty_like(self.mean, memory_format=torch.contiguous_format)
        noise.normal_(generator=generator)
        return self.mean.addcmul((self.log_variance / 2).exp(), noise)

    def rate(self) -> Tensor:
        """Return KL(self ‖ N(0, I))."""
        return (self.mean.square() + self.log_variance.expm1() - self.log_variance).sum(-1) / 2

    def divergence(self, other: Self) -> Tensor:
        """Return KL(self ‖ other), which is the rate in the units of `other`."""
        shift = (self.mean - other.mean) * (-other.log_variance / 2).exp()
        return Gaussian(shift, self.log_variance - other.log_variance).rate()


def jensen_shannon(
    critic: Callable[[Tensor, Tensor], Tensor], first: Tensor, second: Tensor
) -> Tensor:
    """Estimate the mutual information of two (..., n, l) codes (Hjelm et al., 2019).

    Returns:
        (..., n) terms of I_JS = E_paired[-softplus(-T)] - E_shuffled[softplus(T)], for a critic T.
    """
    # The rows are in random order, so a shift by one shuffles them.
    firsts = torch.stack([first, first.roll(1, -2)])
    paired, shuffled = critic(firsts, second.expand(2, *second.shape))
    return -(F.softplus(-paired) + F.softplus(shuffled))

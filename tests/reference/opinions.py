"""Subjective logic, one opinion at a time, as the papers print it."""

import torch


def opinion(evidence):
    n_classes = evidence.shape[1]
    strength = (evidence + 1).sum(1, keepdim=True)
    return evidence / strength, n_classes / strength


def dirichlet_loss(evidence, labels, kl_weight):
    """Eq. 11 to 13 of GTMC-HOA, for each row."""
    alpha = evidence + 1
    y = torch.nn.functional.one_hot(labels, alpha.shape[1]).to(alpha.dtype)
    ace = (y * (torch.digamma(alpha.sum(1, keepdim=True)) - torch.digamma(alpha))).sum(1)
    tilde = y + (1 - y) * alpha
    total = tilde.sum(1, keepdim=True)
    log_gamma_k = torch.lgamma(alpha.new_tensor(alpha.shape[1]))
    kl = torch.lgamma(total[:, 0]) - log_gamma_k - torch.lgamma(tilde).sum(1)
    kl = kl + ((tilde - 1) * (torch.digamma(tilde) - torch.digamma(total))).sum(1)
    return ace + kl_weight * kl


def conflict(first, second):
    p, q = ((e + 1) / (e + 1).sum(1, keepdim=True) for e in (first, second))
    u, w = opinion(first)[1][:, 0], opinion(second)[1][:, 0]
    return (p - q).abs().sum(1) / 2 * (1 - u) * (1 - w)


def dempster(first, second):
    """The reduced rule of Han et al. on two opinions, and back to evidence."""
    (b, u), (c, w) = opinion(first), opinion(second)
    clash = b.sum(1, keepdim=True) * c.sum(1, keepdim=True) - (b * c).sum(1, keepdim=True)
    belief = (b * c + b * w + c * u) / (1 - clash)
    return belief * first.shape[1] / (u * w / (1 - clash))


def conflictive_aggregation(first, second):
    """The rule of Xu et al. on two opinions, and back to evidence."""
    (b, u), (c, w) = opinion(first), opinion(second)
    return (b * w + c * u) / (u + w) * first.shape[1] / (2 * u * w / (u + w))

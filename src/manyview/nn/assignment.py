"""Soft assignment of an embedding to centres, as in DEC (Xie et al., 2016) and Eq. 11 of IMC."""

import torch
from sklearn.cluster import KMeans
from torch import Generator, Tensor
from torch.nn import functional as F

MAX_KMEANS_ROWS = 20_000


def student_t(embedding: Tensor, centres: Tensor) -> Tensor:
    """(n, k) log q, where q_ik ∝ 1 / (1 + ‖z_i - u_k‖²)."""
    return (-(embedding[:, None] - centres).square().sum(-1).log1p()).log_softmax(-1)


def sharpen(assignment: Tensor) -> Tensor:
    """(n, k) target p_ik ∝ q_ik² / Σ_i q_ik."""
    return F.normalize(assignment.square() / assignment.sum(0).clamp_min(1e-9), p=1)


def kmeans_centres(embedding: Tensor, n_clusters: int, generator: Generator) -> Tensor:
    order = torch.randperm(len(embedding), generator=generator, device=embedding.device)
    rows = embedding[order[:MAX_KMEANS_ROWS]].cpu().numpy()
    kmeans = KMeans(n_clusters, n_init=10, random_state=int(order[0]))
    return embedding.new_tensor(kmeans.fit(rows).cluster_centers_)

"""What the networks that learn an embedding, and the clusters' centres in it, share."""

from abc import abstractmethod

import torch
from sklearn.cluster import KMeans
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.network import Network

MAX_KMEANS_ROWS = 20_000  # place the centres about as well as more would
KMEANS_STARTS = 10
LEAST_MASS = 1e-9  # of a cluster, so that an empty one divides nothing by zero


class EmbeddingNetwork(Network):
    """A network that embeds samples, and holds a centre for each cluster.

    Unless a method places the centres itself, k-means does so on the finished embedding.
    """

    def __init__(self, n_clusters: int, size: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.zeros(n_clusters, size))

    @abstractmethod
    def embed(self, batch: Batch) -> Tensor:
        """Return the (n, size) embedding, with no noise."""

    def log_membership(self, batch: Batch) -> Tensor:
        """Return the (n, k) log probability of each cluster."""
        return student_t(self.embed(batch), self.centres)

    def embed_all(self, dataset: ViewDataset) -> Tensor:
        """Return the embedding of every training row, in order."""
        return torch.cat([self.embed(batch) for batch in dataset.in_order()])

    def place_centres(self, embedding: Tensor, generator: Generator) -> None:
        """Set the centres by k-means on a sample of the rows."""
        order = torch.randperm(len(embedding), generator=generator, device=embedding.device)
        rows = embedding[order[:MAX_KMEANS_ROWS]].cpu().numpy()
        kmeans = KMeans(len(self.centres), n_init=KMEANS_STARTS, random_state=int(order[0]))
        self.centres.copy_(embedding.new_tensor(kmeans.fit(rows).cluster_centers_))

    def end_training(self, dataset: ViewDataset, generator: Generator) -> None:
        self.place_centres(self.embed_all(dataset), generator)


def student_t(embedding: Tensor, centres: Tensor) -> Tensor:
    """Assign rows softly to centres, as in DEC (Xie et al., 2016) and Eq. 11 of IMC.

    Returns:
        (n, k) log q, where q_ik ∝ 1 / (1 + ‖z_i - u_k‖²).
    """
    squared_distances = (embedding[:, None] - centres).square().sum(-1)
    return (-squared_distances.log1p()).log_softmax(-1)


def sharpen(assignment: Tensor) -> Tensor:
    """Return the (n, k) target of self-training: p_ik ∝ q_ik² / Σ_i q_ik."""
    return F.normalize(assignment.square() / assignment.sum(0).clamp_min(LEAST_MASS), p=1)


def view_pairs(n_views: int) -> Tensor:
    """Return (2, P) every two views, for a method that is defined for two.

    A single view is paired with itself.
    """
    return torch.triu_indices(n_views, n_views, offset=1 if n_views > 1 else 0)


def mean_over_pairs(values: Tensor, both_present: Tensor) -> Tensor:
    """Average (P, n) values over the pairs and rows in which both views are present."""
    return (both_present * values).sum() / both_present.sum().clamp_min(1)

"""The base of networks that learn an embedding, and the clusters' centres in it."""

from abc import abstractmethod

import torch
from torch import Generator, Tensor, nn

from manyview.nn.assignment import kmeans_centres, student_t
from manyview.nn.batches import Batch, ViewDataset
from manyview.nn.loop import Network


class EmbeddingNetwork(Network):
    """Unless a method places the centres itself, k-means does so on the finished embedding."""

    def __init__(self, n_clusters: int, size: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.zeros(n_clusters, size))

    @abstractmethod
    def embed(self, batch: Batch) -> Tensor:
        """(n, size), with no noise."""

    def log_membership(self, batch: Batch) -> Tensor:
        return student_t(self.embed(batch), self.centres)

    def embed_all(self, dataset: ViewDataset) -> Tensor:
        return torch.cat([self.embed(batch) for batch in dataset.in_order()])

    def place_centres(self, embedding: Tensor, generator: Generator) -> None:
        self.centres.copy_(kmeans_centres(embedding, len(self.centres), generator))

    def end_training(self, dataset: ViewDataset, generator: Generator) -> None:
        self.place_centres(self.embed_all(dataset), generator)

"""Methods as users write them, which other processes can import."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from sklearn.cluster import KMeans
from sklearn.neighbors import NearestCentroid

from manyview import TrainingError


class Centroids:
    def __init__(self, views, random_state):
        self.first = views[0]

    def fit(self, X, y):
        self.model = NearestCentroid().fit(X.iloc[:, : self.first], y)

    def predict(self, X):
        return self.model.predict(X.iloc[:, : self.first])


class Means:
    def __init__(self, n_clusters):
        self.n_clusters = n_clusters

    def fit_predict(self, X):
        return KMeans(self.n_clusters, random_state=0).fit_predict(X)


class Unstable(Means):
    def __init__(self, n_clusters, random_state):
        self.n_clusters, self.seed = n_clusters, random_state

    def fit_predict(self, X):
        if self.seed == 1:
            raise TrainingError
        return super().fit_predict(X)


class Doomed(NearestCentroid):
    """A fit that finds the file named by FUSE takes it, and its process is killed."""

    def fit(self, X, y):
        with suppress(KeyError, FileNotFoundError):
            Path(os.environ["FUSE"]).unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)

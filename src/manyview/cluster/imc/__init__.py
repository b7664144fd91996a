"""IMC: information-theoretic multi-view clustering."""

from manyview.cluster.imc.estimator import IMCClusterer

__all__ = ["IMCClusterer"]

"""IMC: information-theoretic multi-view clustering."""

from manyview.models.imc.estimator import IMCClusterer

__all__ = ["IMCClusterer"]

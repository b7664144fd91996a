"""How well clusters agree with known classes."""

from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from manyview.data.matrices import Array


def agreement(labels: Array, clusters: Array) -> dict[str, float]:
    """Return ACC, under the best one-to-one match of clusters to classes; NMI; and ARI."""
    table = metrics.cluster.contingency_matrix(labels, clusters)
    return {
        "acc": float(table[linear_sum_assignment(table, maximize=True)].sum() / len(labels)),
        "nmi": float(metrics.normalized_mutual_info_score(labels, clusters)),
        "ari": float(metrics.adjusted_rand_score(labels, clusters)),
    }

"""The default clusterer."""

from manyview.cluster.consensus.estimator import ConsensusClusterer

__all__ = ["ConsensusClusterer"]

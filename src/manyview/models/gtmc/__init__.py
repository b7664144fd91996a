"""GTMC-HOA: trusted multi-view classification with hierarchical opinion aggregation."""

from manyview.models.gtmc.estimator import GTMCClassifier

__all__ = ["GTMCClassifier"]

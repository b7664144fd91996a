"""The networks of the two papers, and the bases that their rivals share."""

from manyview.layers.fusion import FusionOutput, HierarchicalFusion

__all__ = ["FusionOutput", "HierarchicalFusion"]

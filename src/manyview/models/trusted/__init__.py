"""The default predictors: thin estimators over stacking and conformal calibration."""

from manyview.models.trusted.classifier import TrustedClassifier

__all__ = ["TrustedClassifier"]

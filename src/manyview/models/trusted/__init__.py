"""The default predictors: thin estimators over stacking and conformal calibration."""

from manyview.models.trusted.classifier import TrustedClassifier
from manyview.models.trusted.regressor import TrustedRegressor
from manyview.models.trusted.survival import TrustedSurvival

__all__ = ["TrustedClassifier", "TrustedRegressor", "TrustedSurvival"]

"""The default predictors: thin estimators over stacking and conformal calibration."""

from manyview.estimators.trusted.classifier import TrustedClassifier
from manyview.estimators.trusted.regressor import TrustedRegressor
from manyview.estimators.trusted.survival import TrustedSurvival

__all__ = ["TrustedClassifier", "TrustedRegressor", "TrustedSurvival"]

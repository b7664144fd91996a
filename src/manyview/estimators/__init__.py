"""The public estimators, and the bases that they share."""

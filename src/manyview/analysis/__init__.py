"""From a model and rows to results: cross-validation, validation, metrics and clusters."""

"""Sets and thresholds, from held-out scores alone."""

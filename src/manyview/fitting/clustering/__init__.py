"""What only the fit of the default clusterer needs."""

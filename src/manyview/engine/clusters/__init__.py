"""Placing samples among clusters, and describing the clusters."""

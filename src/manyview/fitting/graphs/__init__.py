"""Neighbour graphs, and their partitions."""

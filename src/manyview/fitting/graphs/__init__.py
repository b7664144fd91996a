"""Neighbour graphs, their partitions, and the landmarks that they link."""

"""Clusterers and their parts."""

"""Classifiers and their parts."""

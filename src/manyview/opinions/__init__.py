"""Subjective logic as pure tensor functions.

Classes lie on the last axis. Where there are several opinions, they lie on the first.
"""

"""The inner form of views, and the one validator."""

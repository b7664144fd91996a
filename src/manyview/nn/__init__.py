"""The one training loop, and layers that run all views at once."""

"""Fitted base learners. `fitting/learners` has the code that fits each."""

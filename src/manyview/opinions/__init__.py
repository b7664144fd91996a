"""Subjective logic as pure tensor functions.

Classes lie on the last axis. Where there are several opinions, they lie on the first.
"""

import lazy_loader

# The names in __init__.pyi load on first use, since the default predictors must not load PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

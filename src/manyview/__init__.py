"""Classes, numbers, survival and clusters from multi-view data, with uncertainty."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so that `--help` does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

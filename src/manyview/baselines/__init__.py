"""The two papers' rivals and two more recent ones, behind the same interface.

Each has its own objective and trains on the shared loop. Where the printed networks are slow on a
CPU, the defaults are narrower, and the docstring gives the printed sizes.
"""

from manyview.baselines.cmib import CMIBClusterer
from manyview.baselines.completer import CompleterClusterer
from manyview.baselines.cpm import CPMClassifier
from manyview.baselines.dec import DECClusterer
from manyview.baselines.divide import DIVIDEClusterer
from manyview.baselines.dmvae import DMVAEClusterer
from manyview.baselines.dua import DUAClassifier
from manyview.baselines.ecml import ECMLClassifier
from manyview.baselines.edl import EDLClassifier
from manyview.baselines.fuml import FUMLClassifier
from manyview.baselines.mib import MIBClusterer
from manyview.baselines.tmc import TMCClassifier
from manyview.baselines.vade import VaDEClusterer

__all__ = [
    "CMIBClusterer",
    "CPMClassifier",
    "CompleterClusterer",
    "DECClusterer",
    "DIVIDEClusterer",
    "DMVAEClusterer",
    "DUAClassifier",
    "ECMLClassifier",
    "EDLClassifier",
    "FUMLClassifier",
    "MIBClusterer",
    "TMCClassifier",
    "VaDEClusterer",
]

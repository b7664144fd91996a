"""Classification and clustering of multi-view data, with uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from manyview.classify.assessment import Assessment
    from manyview.classify.gtmc import GTMCClassifier
    from manyview.classify.trusted import TrustedClassifier
    from manyview.cluster.consensus import ConsensusClusterer
    from manyview.cluster.imc import IMCClusterer
    from manyview.estimator.checkpoints import checkpoints
    from manyview.evaluation.evaluate import evaluate
    from manyview.evaluation.result import Evaluation
    from manyview.io.read import read_views
    from manyview.loading import load_model
    from manyview.messages import InputError, ManyviewWarning, TrainingError
    from manyview.views.data import MultiViewData

__version__ = "0.1.0"

__all__ = [
    "Assessment",
    "ConsensusClusterer",
    "Evaluation",
    "GTMCClassifier",
    "IMCClusterer",
    "InputError",
    "ManyviewWarning",
    "MultiViewData",
    "TrainingError",
    "TrustedClassifier",
    "checkpoints",
    "evaluate",
    "load_model",
    "read_views",
]

# Names load on first use, so that reading files and `--help` do not wait for PyTorch.
_HOMES = {
    "Assessment": "classify.assessment",
    "ConsensusClusterer": "cluster.consensus",
    "Evaluation": "evaluation.result",
    "GTMCClassifier": "classify.gtmc",
    "IMCClusterer": "cluster.imc",
    "InputError": "messages",
    "ManyviewWarning": "messages",
    "MultiViewData": "views.data",
    "TrainingError": "messages",
    "TrustedClassifier": "classify.trusted",
    "checkpoints": "estimator.checkpoints",
    "evaluate": "evaluation.evaluate",
    "load_model": "loading",
    "read_views": "io.read",
}


def __getattr__(name: str) -> Any:
    if name in ("baselines", "datasets", "report"):
        return import_module(f"manyview.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'manyview' has no attribute {name!r}")
    return getattr(import_module(f"manyview.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

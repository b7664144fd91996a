"""The methods' short names. These are also the only classes that a model file can ask for."""

import pkgutil
import sys
from collections.abc import Mapping
from typing import Any

from manyview.messages import InputError, Option, listing

CLASSIFIERS = {
    "trusted": "manyview:TrustedClassifier",
    "panel": "manyview:PanelClassifier",
    "gtmc": "manyview:GTMCClassifier",
    "edl": "manyview.baselines:EDLClassifier",
    "tmc": "manyview.baselines:TMCClassifier",
    "ecml": "manyview.baselines:ECMLClassifier",
    "cpm": "manyview.baselines:CPMClassifier",
    "dua": "manyview.baselines:DUAClassifier",
    "fuml": "manyview.baselines:FUMLClassifier",
}
REGRESSORS = {"trusted": "manyview:TrustedRegressor", "panel": "manyview:PanelRegressor"}
SURVIVAL = {"trusted": "manyview:TrustedSurvival", "panel": "manyview:PanelSurvival"}
PREDICTORS = {"classify": CLASSIFIERS, "regress": REGRESSORS, "survive": SURVIVAL}
CLUSTERERS = {
    "consensus": "manyview:ConsensusClusterer",
    "imc": "manyview:IMCClusterer",
    "dmvae": "manyview.baselines:DMVAEClusterer",
    "mib": "manyview.baselines:MIBClusterer",
    "cmib": "manyview.baselines:CMIBClusterer",
    "completer": "manyview.baselines:CompleterClusterer",
    "dec": "manyview.baselines:DECClusterer",
    "vade": "manyview.baselines:VaDEClusterer",
    "divide": "manyview.baselines:DIVIDEClusterer",
}
ESTIMATORS = {
    home.partition(":")[2]: home
    for methods_of_task in (*PREDICTORS.values(), CLUSTERERS)
    for home in methods_of_task.values()
}


def estimator_class(name: str) -> Any:
    """Return the public estimator of that name, or None."""
    return pkgutil.resolve_name(ESTIMATORS[name]) if name in ESTIMATORS else None


def find_method(name: str, methods: Mapping[str, str], importable: bool = False) -> Any:
    """Return the class that has a short name; or, if `importable`, any `module:Class`."""
    if name in methods:
        return pkgutil.resolve_name(methods[name])
    if not (importable and ":" in name):
        choices = listing(methods, 20)
        if importable:
            choices += ", or MODULE:CLASS"
        raise InputError(Option("method"), f" must be one of {choices}, not {name!r}.")
    if "" not in sys.path:
        sys.path.append("")  # the working folder, as under `python -m`
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot load the method {name!r}: {error}. Its module must be installed, or lie in "
            "the working folder."
        ) from error

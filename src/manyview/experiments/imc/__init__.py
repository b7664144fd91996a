"""The experiments of the IMC paper."""

from manyview.experiments.imc import plan, protocol, report
from manyview.experiments.paper import Paper
from manyview.experiments.specs import CLUSTERER

PAPER: Paper = Paper(
    title="IMC, reproduced",
    sets=("digits", "notting-hill", "bdgp", "caltech20"),
    parts=("table", "level", "noise", "missing", "weights"),
    specs=plan.SPECS,
    kinds=(CLUSTERER,),
    plan=plan.trials,
    masks=protocol.draw_masks,
    claims=report.claims,
    sections=report.sections,
)

"""The experiments of the IMC paper."""

from manyview.experiments.imc import plan, protocol, report
from manyview.experiments.paper import Paper

PAPER = Paper(
    title="IMC",
    sets=("digits", "notting-hill", "bdgp", "caltech20"),
    parts=("table", "level", "noise", "missing", "weights"),
    specs=plan.SPECS,
    needs=("fit_predict",),
    plan=plan.trials,
    masks=protocol.draw_masks,
    claims=report.claims,
    sections=report.sections,
)

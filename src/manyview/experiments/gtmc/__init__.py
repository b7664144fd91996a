"""The experiments of the GTMC-HOA paper."""

from manyview.experiments.gtmc import exam, plan, report
from manyview.experiments.paper import Paper

PAPER = Paper(
    title="GTMC-HOA",
    sets=("handwritten", "cub", "scene15", "pie", "caltech101", "nus-wide"),
    parts=("table", "level", "dimension"),
    entrants=plan.ENTRANTS,
    needs=("fit", "predict"),
    plan=plan.trials,
    masks=exam.draw_masks,
    claims=report.claims,
    sections=report.sections,
)

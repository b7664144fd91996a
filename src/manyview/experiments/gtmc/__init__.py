"""The experiments of the GTMC-HOA paper."""

from manyview.experiments.gtmc import draws, plan, report
from manyview.experiments.paper import Paper
from manyview.experiments.specs import CLASSIFIER

PAPER: Paper = Paper(
    title="GTMC-HOA, reproduced",
    sets=("handwritten", "cub", "scene15", "pie", "caltech101", "nus-wide"),
    parts=("table", "level", "dimension"),
    specs=plan.SPECS,
    kinds=(CLASSIFIER,),
    plan=plan.trials,
    masks=draws.draw_masks,
    claims=report.claims,
    sections=report.sections,
)

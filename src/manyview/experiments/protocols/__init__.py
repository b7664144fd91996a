"""The tests that the field's papers share, for classifiers and clusterers alike."""

from manyview.experiments.paper import Paper
from manyview.experiments.protocols import draws, plan, report
from manyview.experiments.specs import CLASSIFIER, CLUSTERER

PAPER: Paper = Paper(
    title="The field's protocols",
    sets=plan.SETS,
    parts=("conflict", "labels", "incomplete", "unaligned", "open"),
    specs=plan.SPECS,
    kinds=(CLASSIFIER, CLUSTERER),
    plan=plan.trials,
    masks=draws.draw_masks,
    sections=report.sections,
)

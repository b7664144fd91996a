"""Reports: each is one HTML file that works offline and opens with its findings."""

from manyview.report.clusters import cluster_report
from manyview.report.evaluation import evaluation_report
from manyview.report.predictions import prediction_report

__all__ = ["cluster_report", "evaluation_report", "prediction_report"]

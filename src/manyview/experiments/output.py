"""The folder that a run leaves: its scores, draws, tables, figures and report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from manyview.analysis.result import versions
from manyview.experiments import claims, user_code
from manyview.experiments.artifacts import SMOKE, Artifacts
from manyview.experiments.paper import Paper, Results
from manyview.experiments.request import Request
from manyview.experiments.trials import Trial
from manyview.io.output import whole_file, write_json
from manyview.io.tables import write_table
from manyview.messages import counted, listing
from manyview.report.page import Page, Section

BIAS = (
    "manyview's defaults, and its settings for the rivals, were developed on the benchmark sets, "
    "which flatters them there."
)


@dataclass(frozen=True, eq=False)
class Reproduction:
    """What `reproduce` found.

    Attributes:
        scores: Each score of each trial, as in `scores.csv`.
        tables: The numbers of each table that compares methods, by its name in `tables/`.
        findings: The sentences that open the report, with any warnings first.
    """

    scores: pd.DataFrame
    tables: Mapping[str, pd.DataFrame]
    findings: Sequence[str]


def write_output(
    request: Request, paper: Paper, results: Results, absent: Mapping[str, str], output: Path
) -> Reproduction:
    """Write the files and the report. `absent` has the reason for each set that was not run."""
    artifacts = Artifacts(output, request.quick)
    artifacts.csv("scores.csv", results.scores)
    artifacts.csv("settings.csv", results.settings)
    write_json(vars(request) | {"not_run": absent, "versions": versions()}, output / "run.json")
    _export_draws(paper, results, request.seeds, output)

    sections = list(paper.sections(results, artifacts))
    findings = []
    if paper.claims:
        judged = paper.claims(results.scores)
        findings = claims.findings(judged)
        sections += claims.sections(judged, artifacts)
    if absent:
        findings.append(f"Not run: {listing(absent)}.")
        reasons = " ".join(f"{name}: {reason}" for name, reason in absent.items())
        sections.append(Section("Not run", reasons))
    warnings = [SMOKE] if request.quick else []
    warnings += [_diverged(trial) for trial, result in results.trials if result.diverged]
    warnings = [*dict.fromkeys(warnings), *_edited(results)]
    about = f"{counted(request.trials, 'trial')} on {listing(results.sets)}."
    page = Page(paper.title, about, [*findings, BIAS], sections, warnings)
    page.write(output / "report.html", figures=False)
    of_sections = [finding for section in sections for finding in section.findings]
    lines = [*warnings, *of_sections, *findings, BIAS]
    return Reproduction(results.scores, artifacts.summaries, lines)


def _edited(results: Results) -> list[str]:
    """Warn if a user's method may have run on code that is older than its files."""
    digests = (item for _, result in results.trials for item in result.code.items())
    edited = sorted({name for name, digest in digests if digest == user_code.EDITED})
    if not edited:
        return []
    return [
        f"The code of {listing(edited)} changed while Python was running, so these results may "
        "come from its older form. Run this again in a new process, which will fit them again."
    ]


def _diverged(trial: Trial) -> str:
    """Say which fit diverged, by its part, its swept settings and its seed."""
    swept = (f"{name}={trial.spec.parameters[name]}" for name in trial.swept)
    case = ", ".join([trial.part, *swept, f"seed {trial.seed}"])
    return f"{trial.spec.title} diverged on {trial.dataset} ({case}), which is left out."


def _export_draws(paper: Paper, results: Results, seeds: range, output: Path) -> None:
    """Write each seed's split and corruptions, so that another program can use the same."""
    drawn = {
        (trial.dataset, trial.seed): {
            name: np.array(values)
            for name, values in trial.conditions.items()
            if isinstance(values, list)
        }
        for trial, _ in results.trials
        if trial.draw
    }
    for name, data in results.sets.items():
        table = pd.DataFrame({"sample": data.samples, "label": np.asarray(data.y)})
        for seed in seeds:
            masks = paper.masks(data, seed) | drawn.get((name, seed), {})
            if "test" in masks:
                table[f"seed {seed}"] = np.where(masks["test"], "test", "train")
            with whole_file(output / "masks" / f"{name}-{seed}.npz") as draft:
                np.savez_compressed(draft, **masks)  # type: ignore[arg-type]
        write_table(table, output / "splits" / f"{name}.csv")

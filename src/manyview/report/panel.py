"""The sections of a report on a panel, and the page that `manyview fit` writes of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from manyview.analysis.panel import PanelAnalysis
from manyview.analysis.statistics import Z_95
from manyview.io.output import PathLike
from manyview.messages import counted, listing
from manyview.report import methods
from manyview.report.canvas import COLOURS, GREY, as_percent, canvas, picture, short, shows
from manyview.report.page import Page, Section, Table

UNSTABLE = 0.5  # the share of the resamples below which a feature owes its place to chance


def write_panel_report(panel: PanelAnalysis, path: PathLike) -> None:
    about = "The formula below is the model: worked out by hand, it gives the same answers."
    sections = [*panel_sections(panel), methods.of_panel(panel)]
    Page(f"Formula of a {panel.method}", about, list(panel_findings(panel)), sections).write(path)


def panel_findings(panel: PanelAnalysis) -> Iterator[str]:
    yield f"The panel has {counted(len(panel.features), 'feature')}: {listing(panel.features, 12)}."
    if panel.sizes.empty:
        return
    as_allowed = panel.sizes[panel.sizes["features"] <= panel.max_features].iloc[-1]
    yield (
        f"Within the training rows, the cross-validated {panel.score_noun} of such a panel is "
        f"{as_allowed['score']:.3f} ± {as_allowed['error']:.3f} (one standard error). That of the "
        f"full model, on all the features, is {panel.full_score:.3f} ± {panel.full_error:.3f}."
    )
    chosen = panel.chosen
    if n_unstable := int((chosen["in_panel"] & (chosen["share"] < UNSTABLE)).sum()):
        yield (
            f"Fewer than half of the resamples chose {n_unstable} of them, so another study would "
            "probably find others in their place."
        )


def panel_sections(panel: PanelAnalysis) -> Iterator[Section]:
    yield _formula(panel)
    if panel.formula.variants:
        yield _variants(panel)
    yield _effects(panel)
    if len(panel.chosen):
        yield _chosen(panel)
        yield _sizes(panel)


def _formula(panel: PanelAnalysis) -> Section:
    formula = panel.formula
    tables = [_whole(frame) for frame in (formula.terms, formula.baseline) if len(frame)]
    text = "Its coefficients are in the units of your columns, and all their digits are shown."
    equations = Table(["equations"], [[line] for line in formula.equations], [False], "")
    rules = Table(["rules"], [[line] for line in formula.rules], [False], "")
    blocks = [equations, *tables, rules]
    return Section("The formula", text, blocks)


def _variants(panel: PanelAnalysis) -> Section:
    tables = [
        _whole(table.rename(columns={"term": f"term, without view {view!r}"}))
        for view, table in panel.formula.variants.items()
    ]
    text = (
        "The other terms then make up for it as far as they can. Use the first of these tables "
        "that is for a view which the sample lacks, with the same equations and rules."
    )
    return Section("If a view is missing", text, tables)


def _whole(digits: pd.DataFrame) -> Table:
    return Table.of(digits, limit=len(digits), numeric=list(digits.columns[1:]))


def _effects(panel: PanelAnalysis) -> Section:
    effects = panel.effects
    noun = panel.effect_noun
    against = f", against the class {panel.reference_class!r}" if panel.reference_class else ""
    of_class = f" of {panel.positive_class!r}" if panel.positive_class else ""
    text = (
        f"The {noun}{of_class} for each term, with the others held fixed{against}. They are "
        "shrunk for prediction, and show no cause. They have no confidence intervals or p-values, "
        "which would be invalid for features that the same rows chose."
    )
    table = Table.of(effects, dict.fromkeys(effects.columns[2:], "{:#.3g}"), limit=len(effects))
    return Section(f"{noun.capitalize()}s", text, [table])


def _chosen(panel: PanelAnalysis) -> Section:
    text = (
        f"A panel of {len(panel.features)} was chosen anew in each of {panel.n_resamples} "
        "bootstrap resamples of the subjects. Features that repeat each other take turns, so a "
        "panel can predict well though none of its features is sure of its place."
    )
    if panel.always:
        text += f" Forced into every panel: {listing(panel.always, 12)}."
    chart = picture("How often each feature was chosen", plot_chosen, panel)
    return Section("How often each feature was chosen", text, [chart])


def _sizes(panel: PanelAnalysis) -> Section:
    noun = panel.score_noun
    text = (
        f"Held-out rows are scored by {noun}, with panels chosen without them. The full model is "
        "the default predictor on all the features. These scores pool the folds within a fit, so "
        "they can differ a little from an evaluation's. Whiskers and the band span 95% intervals. "
        "A size that is picked from this plot will look a little better here than it is."
    )
    return Section(
        "Size of the panel",
        text,
        [picture(f"{noun} by the size of the panel", plot_panel_sizes, panel)],
    )


def plot_chosen(panel: PanelAnalysis, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the resamples that chose each feature. Those outside the panel are open."""
    chosen = panel.chosen
    axes = canvas(ax, 4.8, 1.0 + 0.22 * len(chosen))
    places = np.arange(len(chosen))
    is_in = chosen["in_panel"].to_numpy()
    shares = chosen["share"].to_numpy()
    axes.barh(places[is_in], shares[is_in], 0.7, color=COLOURS[0], label="in the panel")
    if not is_in.all():
        axes.barh(places[~is_in], shares[~is_in], 0.7, fill=False, edgecolor=GREY, label="left out")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    axes.set_yticks(places, [short(name) for name in chosen["feature"]])
    axes.set(xlabel="share of the resamples", xlim=(0, 1), ylim=(len(chosen) - 0.4, -0.6))
    as_percent(axes.xaxis)
    return shows(axes, chosen)


def plot_panel_sizes(panel: PanelAnalysis, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out score by the most features allowed, beside that of the full model."""
    sizes = panel.sizes
    full = panel.full_score
    margin = Z_95 * panel.full_error
    axes = canvas(ax, 4.8, 3)
    axes.axhspan(full - margin, full + margin, color=GREY, alpha=0.2, lw=0)
    axes.axhline(full, color="#333333", ls="--", lw=1, label="full model")
    axes.errorbar(
        sizes["features"],
        sizes["score"],
        Z_95 * sizes["error"],
        marker="o",
        ms=4,
        lw=1,
        color=COLOURS[0],
        label="panel",
    )
    low, high = axes.get_ylim()
    axes.set(xlabel="most features allowed", ylabel=panel.score_noun, ylim=(low, min(high, 1.005)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return shows(axes, sizes.assign(full_score=full, full_error=panel.full_error))

"""The sections on promises and on shift, for a validation or for new samples."""

import pandas as pd

from manyview.report.page import Section, Table

MAX_SHOWN = 15
PERCENT = "{:.1%}"


def promises_section(promises: pd.DataFrame) -> Section:
    """Show whether each promise held, in all and within subgroups."""
    named = promises["column"] + " = " + promises["subgroup"]
    table = {
        "promise": promises["promise"],
        "among": named.where(promises["column"] != "", "all samples"),
        "samples": promises["n_samples"],
        "promised": promises["promised"],
        "observed": promises["observed"],
        "95% interval": promises["low"].map("{:.0%}".format)
        + promises["high"].map(" to {:.0%}".format),
        "verdict": promises["verdict"],
    }
    return Section(
        "Promises",
        "Short: below the promise, by no more than chance explains. Broken: by more; for the "
        "chance of an event, in either direction. A promise is made for all samples together, so "
        "it can be kept and yet be broken within a subgroup. A small subgroup can show that it "
        "was broken, but not that it held.",
        [Table.of(pd.DataFrame(table), dict.fromkeys(["promised", "observed"], PERCENT), 80)],
    )


def shift_section(views: pd.DataFrame, features: pd.DataFrame) -> Section:
    """Show how far each view differs from training, and the features that have shifted most."""
    headings = {
        "view": "view",
        "n_samples": "samples",
        "share_far": "far from the training data",
        "n_tested": "features tested",
        "n_shifted": "shifted",
    }
    table = views[list(headings)].rename(columns=headings)
    blocks = [Table.of(table, {headings["share_far"]: "{:.0%}"})]
    text = "About 1% of samples lie far from every training sample, if nothing has changed."
    if features.empty:
        return Section("Likeness to the training data", text, blocks)
    top = features[:MAX_SHOWN]
    listed = {
        "view": top["view"],
        "feature": top["feature"],
        "how it differs": top["how"],
        "shift of the mean": top["shift"],
        "can move the answers": top["matters"].map({True: "yes", False: "less, if at all"}),
    }
    blocks.append(Table.of(pd.DataFrame(listed), {"shift of the mean": "{:+.1f}"}))
    text += (
        " A feature's shift is in training deviations, with values stopped at the training "
        "range's 5th and 95th percentiles. Whether it can move the answers, alone or with the "
        "others that shifted, is a rough estimate from giving training samples each other's values."
    )
    if len(features) > MAX_SHOWN:
        text += f" These are the first {MAX_SHOWN} of {len(features):,} features that differ."
    return Section("Likeness to the training data", text, blocks)

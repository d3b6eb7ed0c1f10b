"""What is in the data?

This chapter gives the size of each split, the distribution of its ratings or labels, and whatever
was left out on the way in. The numbers come from `analyses/data.py`.
"""

from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import FormattedTable, Notices, Text
from tastebook.render.plotting import prepare
from tastebook.render.rows import by, records
from tastebook.subset import Source, Subset

# A scale with more points than this has no room for a tick at each.
_MAX_TICKS = 12

# The findings which say that rows, raters or models were dropped, merged or filled in.
_LEFT_OUT_CODES = [
    "users_left_out",
    "missing_predictions",
    "unused_predictions",
    "repeated_ratings",
    "repeated_pairs",
    "not_run",
    "too_few_for_episodes",
    "query_rows",
    "unreadable_verdicts",
    "attribute_skipped",
    "blank_ratings",
    "unreadable_image",
    "baseline_not_run",
    "rows_chosen",
    "rows_skipped",
    "missing_values",
    "answer_set_aside",
    "users_excluded",
    "missing_as_ties",
]

_ROLE_LABELS = {"unseen users": "scored, as a test on new users"}
_PAIR_LABELS = {"a": "First image", "b": "Second image", "tie": "Tie", "both_bad": "Both bad"}


def describe_data(source: Source) -> "DataDescription":
    """Count the judgements, users and images in each split.

    Parameters:
        source: The `Results`, or a `View`.

    Returns:
        A result with `summary()` and `table()`, `distribution()` for the ratings or labels, and
        `left_out()` for what was not scored. Its `values` are rows of the `splits` table.

    Example:
        >>> tastebook.describe_data(tastebook.load()).summary()
        'The study scores ... models on 3 data sets, ...'
    """
    subset = source.view()
    return DataDescription(subset, subset.table("splits"))


def rating_range(subset: Subset) -> str:
    """Return, say, "1 to 5": the lowest and the highest rating in a subset's one data set."""
    splits = subset.source.published("splits", dataset=subset.dataset.name)
    row = records(splits)[0]
    return f"{row.lowest_rating:.4g} to {row.highest_rating:.4g}".replace("-", "−")


@dataclass(frozen=True, eq=False, repr=False)
class DataDescription(Result):
    """The size and the role of each split."""

    def summary(self) -> str:
        """Say how many models the study has, and how many judgements each data set."""
        totals = self.values.groupby(["dataset", "kind"], sort=False)["rows"].sum()
        model_count = len(self.subset.models)
        models = pluralise(model_count, "model") if model_count else "no models"
        sizes = []
        for (dataset, kind), total in totals.items():
            judgements = pluralise(int(total), kind.removesuffix("s"))
            sizes.append(f"“{self.subset.info.label(dataset)}” ({judgements})")
        if len(sizes) == 1:
            return f"The study scores {models} on the data set {sizes[0]}."
        text = f"The study scores {models} on {len(sizes)} data sets, {words.listed(sizes)}."
        return " ".join([text, *self._describe_overlaps()])

    def _describe_overlaps(self) -> list[str]:
        """Return a sentence for each data set that scores another's judgements again."""
        kind_of = dict(zip(self.values["dataset"], self.values["kind"], strict=True))
        sentences = []
        for name in self.subset.table("findings", code="same_judgements")["dataset"].unique():
            others = [dataset.name for dataset in self.subset.info.datasets if dataset.name != name]
            source = "another data set"
            if len(others) == 1:
                source = f"“{self.subset.info.label(others[0])}”"
            sentences.append(
                f"“{self.subset.info.label(name)}” reuses {kind_of[name]} from {source}, so it is "
                "not an independent sample."
            )
        return sentences

    def sizes(self) -> str:
        """Say how large each data set is, how much of it is scored, and who made it."""
        return paragraphs(self.each_dataset(), DataDescription._describe_size)

    def ties(self) -> str:
        """Say what share of each split's pairs people called a tie."""
        return paragraphs(self.each_split("pairs"), DataDescription._describe_ties)

    def table(self) -> Tables:
        """Lay out each data set's splits, with their roles and sizes."""
        return Tables([part._splits_table() for part in self.each_dataset()], self.subset)

    def distribution(self) -> "Distribution":
        """Count how often each rating or label was given, in each split."""
        return Distribution(self.subset, self.subset.table("judgements"))

    def left_out(self) -> "LeftOut":
        """Gather the findings about rows, raters and models that were left out or merged."""
        return LeftOut(self.subset, self.subset.table("findings", code=_LEFT_OUT_CODES))

    def _describe_size(self) -> str:
        dataset = self.subset.dataset
        total = self.values["rows"].sum()
        scored = self.values.loc[self.values["role"] != "not scored", "rows"].sum()
        text = f"“{self.subset.title}” has {total:,} {dataset.kind}"
        if len(self.values) > 1:
            text += f", divided into {len(self.values)} splits"
        text += "."
        if scored < total:
            text += f" The splits that the models are scored on hold {scored:,} of them."
        if dataset.kind == "ratings":
            text += f" The ratings run from {rating_range(self.subset)}."
        if dataset.credit:
            text += f"\n\nSource: {dataset.credit}"
        return text.strip()

    def _describe_ties(self) -> str:
        (row,) = records(self.values)
        pairs = pluralise(row.rows, "pair")
        return f"People called {words.share(row.tie_share)} of the {pairs} a tie."

    def _describe_sampling(self) -> str:
        """Say what the intervals treat as a random sample, and what they hold fixed."""
        dataset = self.subset.dataset
        splits_of: dict[str | None, list[str]] = {}
        for split in self.subset.split_names(dataset):
            over = dataset.over(self.subset.settings, split)
            splits_of.setdefault(over, []).append(self.subset.info.label(split))
        if None in splits_of:
            return "This study computes no intervals."

        noun = "images" if dataset.clusters == "sets of linked images" else dataset.clusters
        sentences = []
        for sampled, splits in splits_of.items():
            if sampled == "clusters" or not dataset.has_users:
                clause = f"show what to expect if the same people judged other {noun}"
            elif sampled == "two-way":
                clause = f"show what to expect if other people judged other {noun}"
            else:
                clause = f"show what to expect if other people judged the same {noun}"
            scope = f"for {words.listed(splits)}" if len(splits_of) > 1 else "for this data set"
            sentences.append(f"Unless a caption says otherwise, the intervals {scope} {clause}.")
        return " ".join(sentences)

    def _splits_table(self) -> FormattedTable:
        dataset = self.subset.dataset
        column_of_heading = {dataset.kind: "rows", "users": "users", dataset.clusters: "clusters"}
        # `dataset.clusters` is a noun. If it is "images", that heading appears only once.
        column_of_heading["images"] = "items"

        rows = []
        for row in records(self.values):
            counts = [words.whole(getattr(row, column)) for column in column_of_heading.values()]
            role = _ROLE_LABELS.get(row.role, row.role)
            rows.append([self.subset.info.label(row.split), role, *counts])

        caption = f"The size of “{self.subset.title}”, by split. {self._describe_sampling()}"
        if dataset.clusters == "sets of linked images":
            caption += " Images form one linked set if a chain of pairs joins them."
        headings = [heading.capitalize() for heading in column_of_heading]
        return FormattedTable(caption, ["Split", "Role", *headings], rows, text_columns=2)


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(Result):
    """How often each rating or label was given. `values` are rows of the `judgements` table."""

    def summary(self) -> str:
        """Say which rating is the commonest in each data set of ratings."""
        return " ".join(part.caption() for part in self.each_dataset("ratings"))

    def plot(self) -> Plot | None:
        """Draw the distribution of ratings in each split. Pairs have a table and no figure."""
        if not self.each_dataset("ratings"):
            return None
        part = self.single_dataset()
        assert part is not None
        return Plot(plot_judgements(part.values), part.subset.name("ratings"), part.caption())

    def caption(self) -> str:
        """Return the caption of `plot()`, for a result of one data set."""
        counts = self.values.groupby("judgement")["count"].sum()
        share = words.share(counts.max() / counts.sum())
        commonest = counts.idxmax()
        # A fine scale is counted in bins, each of which is named after its centre.
        splits = self.subset.source.published("splits", dataset=self.subset.dataset.name)
        lowest_rating = splits["lowest_rating"].min()
        if self.values["position"].min() > lowest_rating:
            peak = f"The fullest bin is centred on {commonest}, and holds {share} of them."
        else:
            peak = f"The most common rating is {commonest}, which makes up {share} of them."
        return (
            f"How often people gave each rating in “{self.subset.title}”. There are "
            f"{counts.sum():,} ratings, which run from {rating_range(self.subset)}. {peak}"
        )

    def table(self) -> Tables:
        """Lay out each rating's or label's share of each split."""
        return Tables([part._shares_table() for part in self.each_dataset()], self.subset)

    def _shares_table(self) -> FormattedTable:
        row_of = by(self.values, "split", "judgement")
        judgements = self.values["judgement"].unique()
        rows = []
        for split in self.values["split"].unique():
            shares = [words.share(row_of[split, judgement].share) for judgement in judgements]
            rows.append([self.subset.info.label(split), *shares])
        title = self.subset.title
        total = pluralise(int(self.values["count"].sum()), "judgement")
        caption = (
            f"How often people gave each answer in “{title}”, as a share of the split. The table "
            f"counts {total} in all."
        )
        headings = [_PAIR_LABELS.get(judgement, judgement) for judgement in judgements]
        return FormattedTable(caption, ["Split", *headings], rows)


@dataclass(frozen=True, eq=False, repr=False)
class LeftOut(Result):
    """What was not scored as it came. `values` are rows of the `findings` table."""

    def summary(self) -> str:
        """Say whether anything was left out or merged."""
        if self.values.empty:
            return "No row of a scored split had to be removed or merged when the data was read."
        return (
            "Some data was left out, merged or filled in. "
            f"The audit has {pluralise(len(self.values), 'finding')} about it."
        )

    def table(self) -> Tables:
        """Lay out each finding in a box, or say that there is none."""
        if self.values.empty:
            return Tables([Text(self.summary())], self.subset)
        return Tables([Notices(self.values)], self.subset)


def plot_judgements(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the distribution of ratings in each split.

    Parameters:
        table: Rows of the `judgements` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_judgements(test_split.table("judgements"))
        <Axes: ...>
    """
    table, _, ax = prepare(table, "judgements", "split position share", "dataset", None, None, ax)
    marks.bars(ax, table, x="position", value="share", series="split", scale=100)
    ax.set_ylim(bottom=0)
    legend = ax.get_legend()
    if legend is not None and table["split"].nunique() == 1:
        legend.remove()
    if table["position"].nunique() <= _MAX_TICKS:
        points = table.drop_duplicates("position")
        ax.set_xticks(points["position"], points["judgement"])
    return marks.finish(ax, table, "Rating", "Share of the split’s ratings, %")

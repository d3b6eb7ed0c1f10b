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

_ROLE_LABELS = {"unseen users": "scored, as new users"}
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
        'The study scores ... models. ...'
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
            sizes.append(f"{judgements} in {self.subset.info.label(dataset)}")
        return f"The study scores {models}. Its data consists of {words.listed(sizes)}."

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
        text = f"{self.subset.title} has {total:,} {dataset.kind}"
        if len(self.values) > 1:
            text += f" in {len(self.values)} splits"
        if scored < total:
            text += f", of which {scored:,} are scored"
        text += "."
        if dataset.kind == "ratings":
            text += f" The ratings run from {rating_range(self.subset)}."
        if dataset.credit:
            text += f" {dataset.credit}"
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

        sentences = []
        for sampled, splits in splits_of.items():
            if sampled == "clusters" or not dataset.has_users:
                clause = (
                    f"treat the {dataset.clusters} as a sample but not the raters, so they apply "
                    "to these raters only"
                )
            elif sampled == "two-way":
                clause = f"treat both the users and the {dataset.clusters} as samples"
            else:
                clause = (
                    f"treat the users as a sample but not the {dataset.clusters}, so they apply "
                    f"to these {dataset.clusters} only"
                )
            scope = f" for {words.listed(splits)}" if len(splits_of) > 1 else ""
            sentences.append(f"Intervals{scope} {clause}.")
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

        caption = f"The size of each split of {self.subset.title}. {self._describe_sampling()}"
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
        return (
            f"How often people gave each rating in {self.subset.title}, where ratings run from "
            f"{rating_range(self.subset)}. Ratings are most often at or near {counts.idxmax()} "
            f"({share} of the {counts.sum():,} ratings)."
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
        total = self.values["count"].sum()
        caption = (
            f"The answers that people gave in {title}, as a share of each split (n = {total:,})."
        )
        headings = [_PAIR_LABELS.get(judgement, judgement) for judgement in judgements]
        return FormattedTable(caption, ["Split", *headings], rows)


@dataclass(frozen=True, eq=False, repr=False)
class LeftOut(Result):
    """What was not scored as it came. `values` are rows of the `findings` table."""

    def summary(self) -> str:
        """Say whether anything was left out or merged."""
        if self.values.empty:
            return "Nothing in a scored split was left out or merged."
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

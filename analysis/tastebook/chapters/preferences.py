"""What did people prefer?

This chapter words and draws the table that `analyses/preferences.py` computes: the mean rating or
win rate of each kind of image, among everyone and within each group of users. No model is involved.
"""

from dataclasses import dataclass
from typing import Unpack

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.estimates import value_in_words
from tastebook.chapters.common.model_tables import crosstab
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.data import rating_range
from tastebook.engine.grouping import Bands, By
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import group_names, prepare
from tastebook.render.rows import records
from tastebook.subset import Selection, Source


def human_preferences(
    source: Source, *, by: By = None, bands: Bands = None, min_group_size: int | None = None
) -> "HumanPreferences":
    """Describe which kinds of image people rated highest, or chose most often.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        by, bands, min_group_size: As for `compare_groups`. If `by` names no attribute of images,
            all are used.

    Returns:
        A result with `summary()`, `plot()` and `table()`. Its `values` are rows of the
        `preferences` table.

    Example:
        >>> tastebook.human_preferences(tastebook.load().view(split="test_seen")).summary()
        'With the images grouped by generator, people rated ...'
    """
    subset = source.view()
    values = subset.table(
        "preferences", by=by, bands=bands, min_group_size=min_group_size, validation=False
    )
    if min_group_size is None:
        min_group_size = subset.settings.min_group_size
    return HumanPreferences(subset, values, min_group_size)


@dataclass(frozen=True, eq=False, repr=False)
class HumanPreferences(Result):
    """The mean rating or win rate of each kind of image. `by` is null in the rows for everyone."""

    min_group_size: int

    def summary(self) -> str:
        """Name the least and the most liked kind of image, for each attribute."""
        return paragraphs(self.each_split(), HumanPreferences._split_summary)

    def plot(self, *, max_groups: int | None = 30) -> Plot | None:
        """Draw everyone's preferences, for as many attributes as fit in `max_groups` rows."""
        split = self.single_split()
        if split is None:
            return None
        drawn = split.subset.for_figure(split._everyone(), max_groups=max_groups)
        if drawn.empty:
            return None
        caption = HumanPreferences(split.subset, drawn, self.min_group_size).caption()
        return Plot(plot_preferences(drawn), split.subset.name("preferences"), caption)

    def caption(self) -> str:
        """Return the caption of a plot of `values`."""
        return " ".join(split._split_caption() for split in self.each_split())

    def table(self) -> Tables:
        """Lay out a table for each attribute of the images, with a row for each group of users."""
        tables = []
        for split in self.each_split():
            tables += split._split_tables()
        return Tables(tables, self.subset)

    # `each_split()` cuts a result into one for each split. These methods word such a part.

    def _everyone(self) -> pd.DataFrame:
        return self.values[self.values["by"].isna()]

    def _statistic(self) -> str:
        """Return "mean rating" or "win rate"."""
        return str(self.values["statistic"].iloc[0]).replace("_", " ")

    def _scale_note(self) -> str:
        """Return a sentence that says how to read the values."""
        if self._statistic() == "win rate":
            return (
                " A group’s win rate is the percentage of its pairs against other groups that it "
                "won, with a tie counted as half a win."
            )
        return f" The ratings run from {rating_range(self.subset)}."

    def _split_summary(self) -> str:
        by_attribute = self._everyone().dropna(subset="value").groupby("attribute", sort=False)
        texts = [self._describe_attribute(rows) for _, rows in by_attribute]
        if not texts:
            return ""
        texts[0] += self._scale_note()
        texts.append("This page does not test these differences, so some may be chance.")
        return "\n\n".join(texts)

    def _describe_attribute(self, rows: pd.DataFrame) -> str:
        ranked = records(rows.sort_values("value", kind="stable"))
        lowest = ranked[0]
        highest = ranked[-1]
        statistic = self._statistic()
        if len(ranked) == 1:
            return (
                f"Images in the {highest.attribute} group “{highest.group}” have a {statistic} of "
                f"{value_in_words(self.subset, highest)}."
            )
        if lowest.value == highest.value:
            value = words.cell(highest).text + ("%" if words.in_percent(highest) else "")
            return f"Every {lowest.attribute} group has the same {statistic}, which is {value}."

        def groups_at(value: float) -> str:
            return words.listed(f"“{row.group}”" for row in ranked if row.value == value)

        most = groups_at(highest.value)
        least = groups_at(lowest.value)
        if statistic == "win rate":
            preference = f"chose {most} most often, and {least} least often"
        elif len(ranked) == 2:
            preference = f"rated {most} higher than {least}"
        else:
            preference = f"rated {most} highest, and {least} lowest"
        return (
            f"With the images grouped by {highest.attribute}, people {preference}. The "
            f"{statistic} is {value_in_words(self.subset, highest)} for “{highest.group}” and "
            f"{value_in_words(self.subset, lowest)} for “{lowest.group}”."
        )

    def _split_caption(self) -> str:
        caption = (
            f"{words.capital(self._statistic())} by kind of image {place(self.subset)}, with "
            f"{self.subset.interval_name()}."
        )
        if len(self._everyone()):
            caption += f" The number after a group’s name counts its {self.subset.dataset.kind}."
        return caption + self._scale_note()

    def _split_tables(self) -> list[FormattedTable]:
        by_attribute = self.values.groupby("attribute", sort=False)
        return [self._attribute_table(str(attribute), rows) for attribute, rows in by_attribute]

    def _attribute_table(self, attribute: str, values: pd.DataFrame) -> FormattedTable:
        statistic = words.capital(self._statistic())
        caption = (
            f"{statistic} by {attribute} {place(self.subset)}, with "
            f"{self.subset.interval_name()}.{self._scale_note()}"
        )
        if values["by"].isna().all():
            rows: list[list[Cell | str]] = [[row.group, words.cell(row)] for row in records(values)]
            return FormattedTable(caption, [words.capital(attribute), statistic], rows)

        caption += (
            f" To protect the raters, the table omits groups of fewer than {self.min_group_size} "
            "users, and any value that could single out one or two people."
        )
        users = (values["by"] + ": " + values["by_group"]).fillna("All users")
        return crosstab(values.assign(users=users), {"users": "Users"}, "group", "value", caption)


def preferences(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the mean rating or win rate of each kind of image.

    If `by` names no attribute of images, all are used.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `preferences` table.

    Example:
        >>> table = tastebook.preferences(tastebook.load(), by=["generator", "gender"])
        >>> table["by"].dropna().unique().tolist()
        ['gender']
    """
    return source.table("preferences", by=by, bands=bands, min_group_size=min_group_size, **select)


def plot_preferences(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the mean rating or win rate of each kind of image.

    It draws the rows for everyone, or if there are none, the groups of one attribute of users.

    Parameters:
        table: Rows of the `preferences` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_preferences(test_split.table("preferences"))
        <Axes: ...>
    """
    if "by" in table and table["by"].isna().any():
        table = table[table["by"].isna()]
    table, _, ax = prepare(
        table, "preferences", "attribute group by statistic", "dataset split by", None, None, ax
    )
    is_win_rate = table["statistic"].iloc[0] == "win_rate"
    if table["by"].notna().any():
        # Each group of users has its own count, so none can follow the row's name.
        names = group_names(table, "")
        series = "by_group"
    else:
        names = group_names(table, "n")
        series = None
    marks.dots(
        ax,
        table.assign(row=names),
        rows="row",
        panels="attribute",
        value="value",
        series=series,
        coloured=series,
        scale=100 if is_win_rate else 1,
        lines={"": 0.5} if is_win_rate else {},
    )
    return marks.finish(ax, table, "Win rate, %" if is_win_rate else "Mean rating")

"""How many ratings does a model need from a new user?

A few-shot model is shown k of a new user's ratings, and is scored on others, the query rows.
`analyses/kshot.py` computes its value at each k. This file words and draws those learning curves,
overall and by group of users, and lays out the paper's table of them.
"""

from dataclasses import dataclass
from typing import Any, Unpack

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.chapters.common.estimates import (
    difference_in_words,
    value_in_words,
    why_not_significant,
)
from tastebook.chapters.common.model_tables import NamedTables, best, crosstab
from tastebook.chapters.common.phrases import place, place_of
from tastebook.chapters.common.result import Plot, Result, Tables
from tastebook.core.errors import InputError, pluralise
from tastebook.core.study import is_validation
from tastebook.engine.grouping import Bands, By
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable, Notices
from tastebook.render.plotting import Models, group_names, metric_of, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records, where
from tastebook.subset import MetricChoice, Selection, Source, Subset

# The findings that change how the curves should be read.
_PROTOCOL_FINDINGS = [
    "own_protocol",
    "context_predicted",
    "too_few_for_episodes",
    "k_too_large",
    "same_judgements",
]
# More curves than this cannot be told apart in one figure.
_MAX_CURVES = 7


def learning_curves(source: Source, *, metric: MetricChoice = None) -> "LearningCurves":
    """Follow each few-shot model's score as it sees more of a new user's ratings.

    Parameters:
        source: The `Results`, or a `View`. Its validation splits are used only if no test split
            has a few-shot model.
        metric: A metric of ratings, such as `"plcc"`. By default, the headline.

    Returns:
        A result with `summary()`, `plot()`, `table()`, `by_group()` and `seen_users()`. Its
        `values` are rows of the `kshot` table, and its `leads` of `kshot_leads`.

    Example:
        >>> tastebook.learning_curves(tastebook.load().view(split="test_unseen")).summary()
        '... scores significantly better when it is shown ...'
    """
    subset = source.view()
    findings = subset.table("findings", code=_PROTOCOL_FINDINGS)
    splits = _with_few_shot_models(subset.test_splits())
    if not splits:
        splits = _with_few_shot_models(subset.scored_splits())

    if splits:
        values = pd.concat([_curves_on(split, metric) for split in splits], ignore_index=True)
    else:
        values = subset.table("kshot", metric=metric).head(0)
        findings = findings.head(0)
    return LearningCurves(subset, values, fetch_leads(subset, values), findings, metric)


def _with_few_shot_models(splits: list[Subset]) -> list[Subset]:
    return [split for split in splits if split.table("metrics")["k"].notna().any()]


def _curves_on(split: Subset, metric: MetricChoice) -> pd.DataFrame:
    """Return a split's curves, with few-shot models first, at each k that one of those has."""
    curves = split.table("kshot", metric=metric)
    curves = curves.sort_values("few_shot", ascending=False, kind="stable")
    return curves[curves["k"].isin(_few_shot(curves)["k"])]


def fetch_leads(subset: Subset, curves: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `kshot_leads` for the metrics of some curves."""
    if curves.empty:
        return subset.rows("kshot_leads").head(0)
    return subset.rows("kshot_leads", metric=list(curves["metric"].unique()))


def _few_shot(curves: pd.DataFrame) -> pd.DataFrame:
    return curves[curves["few_shot"]]


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurves(Result):
    """Each model's value at each k, with its paired gain over the smallest k."""

    leads: pd.DataFrame
    """How far each few-shot model is ahead of the best model that takes no examples."""
    findings: pd.DataFrame
    metric: MetricChoice

    def splits(self) -> list[Subset]:
        """Return a view of each split that has curves."""
        return [part.subset for part in self.each_split()]

    def summary(self) -> str:
        """Say at which k examples start to help each model, and at which it passes the others."""
        texts = []
        for split in self.each_split():
            texts += describe_curves(split.subset, split.values, split.leads)
        return "\n\n".join(texts)

    def plot(self, *, gains: bool = False, max_models: int | None = _MAX_CURVES) -> Plot | None:
        """Draw the curves, or with `gains`, the paired gains over the smallest k."""
        split = self.single_split()
        if split is None:
            return None
        subset = split.subset
        drawn = subset.for_figure(split.values, max_models=max_models, keep=split._named_models())
        if drawn.empty:
            return None
        caption = gains_caption(subset, drawn) if gains else curves_caption(subset, drawn)
        return Plot(plot_kshot(drawn, gains=gains), subset.name("kshot"), caption)

    def table(self) -> Tables:
        """Lay out each few-shot model's value, gain and p-value at each k."""
        parts = self.each_split()
        return Tables([curves_table(part.subset, part.values) for part in parts], self.subset)

    def notices(self) -> Tables:
        """Lay out the findings about how examples and query rows were chosen."""
        notices = Notices(self.findings) if len(self.findings) else None
        return Tables([notices], self.subset)

    def seen_users(self) -> "SeenUserScores":
        """Fetch the few-shot models' scores on the users that they were trained on."""
        return fetch_seen_users(self.subset, self.values)

    def by_group(
        self, *, by: By = None, bands: Bands = None, min_group_size: int | None = None
    ) -> "GroupCurves":
        """Compute the curves for each group of users. The arguments are `compare_groups`'s."""
        test_splits_have_groups = len(self.subset.table("kshot_subgroups", validation=False)) > 0
        values = self.subset.table(
            "kshot_subgroups",
            metric=self.metric,
            validation=not test_splits_have_groups,
            by=by,
            bands=bands,
            min_group_size=min_group_size,
        )
        if min_group_size is None:
            min_group_size = self.subset.settings.min_group_size
        return GroupCurves(self.subset, values, min_group_size)

    def _named_models(self) -> list[str]:
        """Return the models that one split's summary names, which its figure must show."""
        models = []
        for _, curve in _few_shot(self.values).groupby("model", sort=False):
            models.append(curve["model"].iloc[0])
            leads = _tested_leads(self.leads, curve)
            if len(curve) > 1 and pd.notna(curve["value"].iloc[-1]) and len(leads):
                lead, _ = _first_that_lasts(leads, "difference", self.subset.alpha)
                models.append(lead.model_b)
        return models


@dataclass(frozen=True, eq=False, repr=False)
class SeenUserScores(Result):
    """Rows of `metrics` on seen users, which give the curves a point of comparison.

    `split` names the split of the curves, and `seen_split` the split that was scored.
    """

    def summary(self) -> str:
        """Give the scores, and warn that they come from another protocol."""
        texts = []
        for split in self.each_split():
            texts += describe_seen_users(split.subset, split.values)
        return "\n\n".join(texts)

    def table(self) -> Tables:
        """Return no table, since the summary holds every number."""
        return Tables([], self.subset)


def fetch_seen_users(subset: Subset, curves: pd.DataFrame) -> SeenUserScores:
    """Fetch the scores of the curves' few-shot models on their data sets' other test splits."""
    parts = []
    for split in subset.scored_splits():
        rows = split.own_rows(curves)
        if rows.empty:
            continue
        dataset = split.dataset
        for name in dataset.scored:
            if name == split.split or name in dataset.unseen or is_validation(name):
                continue
            ranking = split.only_split(dataset, name).ranking(split.measure(rows).metric)
            ranking = ranking[ranking["model"].isin(_few_shot(rows)["model"])]
            parts.append(ranking.assign(split=split.split, seen_split=name))
    if not parts:
        parts.append(subset.rows("metrics").head(0).assign(seen_split=""))
    return SeenUserScores(subset, pd.concat(parts, ignore_index=True))


@dataclass(frozen=True, eq=False, repr=False)
class GroupCurves(Result):
    """The few-shot models' curves for each group of users: rows of `kshot_subgroups`."""

    min_group_size: int

    def splits(self) -> list[Subset]:
        """Return a view of each split that has curves by group."""
        return [part.subset for part in self.each_split()]

    def summary(self) -> str:
        """Say that the groups are only described, since no test compares their curves."""
        if self.values.empty:
            return ""
        return "These curves describe each group. We do not test whether the groups differ."

    def plot(self) -> Plot | None:
        """Draw the first of `plots()`."""
        return next(iter(self.plots(max_attributes=1)), None)

    def plots(self, *, max_attributes: int = 2) -> list[Plot]:
        """Draw one model's curves, in a figure for each attribute.

        The model is the study's focus (the author's own model), or else the best one.
        """
        split = self.single_split()
        if split is None:
            return []
        subset = split.subset
        one_model = subset.for_figure(split.values, max_models=1)
        plots: list[Plot] = []
        for attribute, rows in one_model.groupby("attribute", sort=False):
            if len(plots) < max_attributes and 1 < rows["group"].nunique() <= _MAX_CURVES:
                name = subset.name("kshot", str(attribute))
                plots.append(Plot(plot_kshot(rows), name, group_curves_caption(subset, rows)))
        return plots

    def table(self) -> Tables:
        """Lay out a row for each model and group, and a column for each k."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def _split_table(self) -> FormattedTable:
        measure = self.subset.name_of_measure_in(self.values)
        caption = (
            f"Each model’s {measure} in each group when it is shown k of a user’s ratings, "
            f"{place(self.subset)}. The scores have {self.subset.interval_name()}. Groups of "
            f"fewer than {self.min_group_size} users are not shown."
        )
        labels = {"model": "Model", "attribute": "Attribute", "group": "Group"}
        return crosstab(_with_k_as_header(self.values), labels, "k", "value", caption)


# Sentences, captions and tables. Each is about one split.


def describe_curves(split: Subset, curves: pd.DataFrame, leads: pd.DataFrame) -> list[str]:
    """Return a paragraph on each few-shot model's gain, and one on its lead if that was tested."""
    texts = []
    for _, curve in _few_shot(curves).groupby("model", sort=False):
        texts.append(_describe_curve(split, curve))
        tested_leads = _tested_leads(leads, curve)
        if len(curve) > 1 and pd.notna(curve["value"].iloc[-1]) and len(tested_leads):
            texts.append(_describe_lead(split, tested_leads))
    if texts:
        texts[0] = f"{words.capital(place(split))}, {texts[0]}"
    return texts


def _ratings(k: int) -> str:
    return pluralise(int(k), "rating") if k else "no ratings"


def _describe_curve(split: Subset, curve: pd.DataFrame) -> str:
    points = records(curve)
    first = points[0]
    last = points[-1]
    if pd.isna(last.value):
        return f"{first.model} has no learning curve, since no user’s test ratings can be ranked."
    measure = split.name_of_measure_in(curve)
    if len(points) == 1:
        return (
            f"{first.model} has no learning curve, since it was scored only with "
            f"{_ratings(first.k)} from each user. Its {measure} is {value_in_words(split, first)}."
        )

    gain = difference_in_words(split, last, last.gain, last.gain_low, last.gain_high)
    if pd.notna(last.p_adjusted):
        gain += f", with {words.adjusted(last.p_adjusted)}"
    if last.p_adjusted >= split.alpha:
        gain += why_not_significant(last.gain_low, last.gain_high, "points on the curve")
    return (
        f"{_describe_benefit(curve, split.alpha)} Its {measure} goes from "
        f"{words.number(first.value)} with {_ratings(first.k)} to {words.number(last.value)} with "
        f"{_ratings(last.k)}. That is a gain of {gain}."
    )


def _describe_benefit(curve: pd.DataFrame, alpha: float) -> str:
    """Say from which k the examples help a model, or that they are not shown to."""
    first = records(curve)[0]
    baseline = f"than when it is shown {first.k or 'none'}"
    row, has_gained = _first_that_lasts(curve, "gain", alpha)
    if has_gained:
        or_more = " or more" if row.k < curve["k"].max() else ""
        return (
            f"{row.model} scores significantly better when it is shown {row.k}{or_more} of a "
            f"user’s own ratings {baseline}."
        )
    if pd.isna(row.p_adjusted):
        return f"{row.model} was not tested for a gain from seeing a user’s own ratings."
    if row.p_adjusted < alpha:
        return (
            f"{row.model} scores significantly worse when it is shown {row.k} of a user’s own "
            f"ratings {baseline}."
        )
    gained = curve[(curve["p_adjusted"] < alpha) & (curve["gain"] > 0)]
    if len(gained):
        return (
            f"{row.model} gains significantly from seeing {' or '.join(map(str, gained['k']))} of "
            f"a user’s own ratings, but not from seeing {row.k}."
        )
    return f"{row.model} shows no significant gain from seeing a user’s own ratings."


def _tested_leads(leads: pd.DataFrame, curve: pd.DataFrame) -> pd.DataFrame:
    """Return the leads of one curve's model that have a test, by rising k."""
    leads = where(leads, model_a=curve["model"].iloc[0], metric=curve["metric"].iloc[0])
    return leads.dropna(subset="p_adjusted")


def _first_that_lasts(tests: pd.DataFrame, column: str, alpha: float) -> tuple[Any, bool]:
    """Return the row to report, and whether its `column` is significantly above zero.

    `tests` is sorted by rising k. The row is that of the smallest k from which the column stays
    significantly above zero. If it is not so at the largest k, the row is that k's.
    """
    rows = records(tests)
    earliest = None
    for row in reversed(rows):
        if not (row.p_adjusted < alpha and getattr(row, column) > 0):
            break
        earliest = row
    if earliest is None:
        return rows[-1], False
    return earliest, True


def _describe_lead(split: Subset, leads: pd.DataFrame) -> str:
    """Say at which k a model passes the best one that takes no examples, if it does."""
    row, is_ahead = _first_that_lasts(leads, "difference", split.alpha)
    model = row.model_a
    rival = f"{row.model_b}, the best model whose predictions do not change with k"
    with_k = f"With {_ratings(row.k)}"
    lead = difference_in_words(split, row, row.difference, row.ci_low, row.ci_high)
    if is_ahead and row.k == leads["k"].min():
        return (
            f"At every point of its curve, {model} is significantly ahead of {rival}. "
            f"{with_k}, it already leads by {lead}."
        )
    if is_ahead:
        or_more = " or more" if row.k < leads["k"].max() else ""
        return (
            f"{with_k}{or_more}, {model} is significantly ahead of {rival}. "
            f"{with_k}, it leads by {lead}."
        )
    if row.p_adjusted < split.alpha:
        deficit = difference_in_words(split, row, -row.difference, -row.ci_high, -row.ci_low)
        return f"{with_k}, {model} is significantly behind {rival}. It trails by {deficit}."
    if row.ci_low > 0:
        # The leaderboard may call this very lead significant, so say why this page does not.
        return (
            f"{with_k}, {model} scores higher than {rival}. The lead is {lead}. It would be "
            "significant if tested alone, but is not once we correct for testing every point of "
            "the curve."
        )
    reason = why_not_significant(row.ci_low, row.ci_high, "points on the curve")
    return (
        f"{with_k}, {model} does not differ significantly from {rival}. The difference is "
        f"{lead}{reason}."
    )


def describe_seen_users(split: Subset, scores: pd.DataFrame) -> list[str]:
    """Return a paragraph for each split of seen users."""
    texts = []
    for name, rows in scores.groupby("seen_split", sort=False):
        values = words.listed(
            f"{row.model} scores {value_in_words(split, row)}" for row in records(rows)
        )
        seen_place = place_of(split, split.dataset.name, str(name))
        texts.append(
            f"By comparison, {values} {seen_place}. Such a score is not a point on these curves, "
            "because it is for other people, whose ratings were in the training data."
        )
    return texts


def _users(curves: pd.DataFrame) -> str:
    return pluralise(int(curves["n"].max()), "user")


def curves_caption(split: Subset, drawn: pd.DataFrame) -> str:
    """Return the caption of a figure of each model's values."""
    caption = (
        f"Each model’s {split.name_of_measure_in(drawn)} when it is shown k of a user’s ratings, "
        f"{place(split)}{split.models_note(drawn)}; n = {_users(drawn)}."
    )
    if drawn["gain_low"].notna().any():
        caption += (
            f" The bands are {split.interval_name()} for the gain since "
            f"k = {words.whole(drawn['k'].min())}, and not for the score itself."
        )
    if not drawn["few_shot"].all():
        caption += " Dashed lines are models whose predictions do not change with k."
    return caption


def _rough_note(curves: pd.DataFrame) -> str:
    """Return a sentence on the models whose values have rough intervals, if there are any."""
    rough_models = list(curves.loc[curves["rough"], "model"].unique())
    if not rough_models:
        return ""
    return (
        f" Above k = 0, the intervals of {words.listed(rough_models)} are approximate, since they "
        "do not allow for which images were shown."
    )


def gains_caption(split: Subset, drawn: pd.DataFrame) -> str:
    """Return the caption of a figure of each few-shot model's gains."""
    return (
        f"How much {split.name_of_measure_in(drawn)} each model gains when it is shown k of a "
        f"user’s ratings, {place(split)}. Gains are measured from a curve’s first point, and "
        f"have paired {split.interval_name()}; n = {_users(drawn)}."
    )


def group_curves_caption(split: Subset, drawn: pd.DataFrame) -> str:
    """Return the caption of a figure of one model's curves, for the groups of one attribute."""
    return (
        f"The learning curve of {drawn['model'].iloc[0]} {place(split)}, with users grouped "
        f"by {drawn['attribute'].iloc[0]}. The bands are {split.interval_name()}. The number after "
        "a group’s name counts its users."
    )


def curves_table(split: Subset, curves: pd.DataFrame) -> FormattedTable:
    """Return a table with a row for each few-shot model and k."""
    points = _few_shot(curves)
    # A cell prints the interval that is in ci_low and ci_high.
    gains = points.assign(ci_low=points["gain_low"], ci_high=points["gain_high"])
    rows: list[list[Cell | str]] = [
        [
            point.model,
            str(point.k),
            words.cell(point),
            words.cell(gain, "gain"),
            words.p_value(point.p_adjusted),
            words.number(point.sd_draws),
        ]
        for point, gain in zip(records(points), records(gains), strict=True)
    ]
    measure = split.name_of_measure_in(curves)
    caption = (
        f"Each model’s {measure} when it is shown k of a user’s ratings, {place(split)}, with "
        f"{split.interval_name()}; n = {_users(curves)}. Gains are measured from the model’s first "
        f"row, and each model’s p-values are Holm-corrected.{_rough_note(points)}"
    )
    header = ["Model", "k", words.capital(measure), "Gain", "Adjusted p", "SD between draws"]
    return FormattedTable(caption, header, rows)


def _with_k_as_header(curves: pd.DataFrame) -> pd.DataFrame:
    return curves.assign(k="k = " + curves["k"].astype(str))


# The paper's tables


def tables(view: Subset) -> NamedTables:
    """Yield a table of SROCC by model and k, for each test split that has a few-shot model."""
    for split in view.test_splits():
        curves = split.rows("kshot", metric="srocc")
        if curves["few_shot"].any():
            yield split.name("kshot"), _paper_table(split, curves)


def _paper_table(split: Subset, curves: pd.DataFrame) -> FormattedTable:
    curves = curves[curves["k"].isin(_few_shot(curves)["k"])]
    curves = curves.sort_values("k", kind="stable")
    has_gained = (curves["p_adjusted"] < split.alpha) & (curves["gain"] > 0)
    curves = curves.assign(
        bold=best(split, curves, "k"), mark=has_gained.map({True: words.GAINED, False: ""})
    )
    caption = (
        f"User SROCC of each model when it is shown k of a user’s ratings, {place(split)}; "
        f"n = {_users(curves)}. The test ratings are the same at every k, and the best score at "
        f"each k is bold. {words.GAINED} marks a score that is significantly better than the "
        f"same model’s score at k = {words.whole(curves['k'].min())} (paired test at the "
        f"{100 * split.alpha:g}% level, Holm-corrected over k)."
    )
    return crosstab(_with_k_as_header(curves), {"model": "Model"}, "k", "value", caption)


# Public functions on DataFrames


def kshot_subgroups(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the k-shot curves for each group of users.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `kshot_subgroups` table.

    Example:
        >>> tastebook.kshot_subgroups(tastebook.load(), by="gender")["k"].max().item()
        20
    """
    return source.table(
        "kshot_subgroups", by=by, bands=bands, min_group_size=min_group_size, **select
    )


def plot_kshot(
    table: pd.DataFrame,
    *,
    gains: bool = False,
    models: Models = None,
    colours: Colours = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a learning curve for each model.

    A curve's band is the interval of its paired gain over its smallest k, which is what is tested.
    From the `kshot_subgroups` table, plot one for each group of one model and attribute.

    Parameters:
        table: Rows of the `kshot` table.
        gains: Whether to draw each few-shot model's paired gain over its smallest k, in place of
            its value.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_kshot(tastebook.load().table("kshot", split="test_unseen"))
        <Axes: ...>
    """
    is_by_group = "group" in table
    if is_by_group:
        needed_columns = "model k value"
        constant_columns = "dataset split model attribute"
    else:
        needed_columns = "model k value few_shot"
        constant_columns = "dataset split"
    table, colours, ax = prepare(
        table, "kshot", needed_columns, constant_columns, models, colours, ax
    )
    label, _ = value_axis(table, "gain in " if gains else "")
    if gains and is_by_group:
        raise InputError('Gains are in the "kshot" table, and not by group. Leave out gains=True.')

    if gains:
        ax.axhline(0, color="#777777", linewidth=0.9, linestyle="--")
        rows = _gains_as_values(table)
        marks.curves(ax, rows, x="k", value="value", series="model", colours=colours)
    elif is_by_group:
        rows = table.assign(row=group_names(table, "n"))
        marks.curves(ax, rows, x="k", value="value", series="row", colours=None)
    else:
        flat = set(table["model"][~table["few_shot"]])
        rows = _with_intervals_of_gains(table)
        marks.curves(ax, rows, x="k", value="value", series="model", colours=colours, dashed=flat)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    return marks.finish(ax, table, "Ratings shown to the model, k", label)


def _with_intervals_of_gains(curves: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with the interval of each point's gain placed around its value.

    A value's own interval is mostly about how users differ, which cancels in the paired gain.
    Drawn as a band, it would make a clear gain look like noise.
    """
    if not {"gain", "gain_low", "gain_high"} <= set(curves):
        return curves
    below = curves["gain"] - curves["gain_low"]
    above = curves["gain_high"] - curves["gain"]
    _, lower_is_better = metric_of(curves)
    if lower_is_better:  # a larger gain is then a lower value
        low = curves["value"] - above
        high = curves["value"] + below
    else:
        low = curves["value"] - below
        high = curves["value"] + above
    is_start = curves["k"] == curves.groupby("model")["k"].transform("min")
    has_no_gain = is_start & curves["gain"].isna()
    return curves.assign(
        ci_low=low.mask(has_no_gain, curves["value"]),
        ci_high=high.mask(has_no_gain, curves["value"]),
    )


def _gains_as_values(curves: pd.DataFrame) -> pd.DataFrame:
    """Return the few-shot rows with the gain in place of the value. Each curve starts at 0."""
    points = _few_shot(curves)
    is_start = points["k"] == points.groupby("model")["k"].transform("min")
    return points.assign(
        value=points["gain"].mask(is_start, 0),
        ci_low=points["gain_low"].mask(is_start, 0),
        ci_high=points["gain_high"].mask(is_start, 0),
    )

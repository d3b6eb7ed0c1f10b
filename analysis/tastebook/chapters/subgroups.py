"""Who does a model fail?

`analyses/subgroups.py` scores each group of users or images, and tests the gaps between groups.
This file fetches those numbers and draws them. `compare_groups` comes first, with its result. Then
come its captions, the paper's tables, and the public functions that return DataFrames. The tests
are worded in `subgroup_gaps.py`, gains over a baseline in `subgroup_gains.py`, and the regression
in `subgroup_regression.py`.

The focus is the model that the study asks the text to be about.

A test has two Holm-corrected p-values. `p_adjusted` is corrected within one model, and
`p_over_models` over all the models too. The sentences call a gap significant by the second.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Unpack

import pandas as pd

from tastebook.chapters import subgroup_gaps
from tastebook.chapters.common.groups import (
    count_header,
    dots_note,
    draw_groups,
    drawn_note,
    group_noun,
    groups_by_models,
    interval_name,
    is_within_prompts,
    lower_clause,
    member_names,
)
from tastebook.chapters.common.model_tables import Listing, NamedTables, best, each_listing
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.subgroup_gains import GroupGains
from tastebook.chapters.subgroup_regression import GroupRegression
from tastebook.core.columns import ACCURACY, LEVELS
from tastebook.core.errors import known_names
from tastebook.engine.grouping import Bands, By
from tastebook.render import words
from tastebook.render.blocks import FormattedTable
from tastebook.render.rows import records
from tastebook.subset import MetricChoice, Names, Selection, Source, Subset

Members = Literal["users", "images"] | None

# For each value of `of`, the values of the tables' `unit` column. A "row" is one judgement.
_UNITS: dict[Members, Names] = {"users": "user", "images": ["item", "row"], None: None}

# Every attribute has rows at one of these levels. Only some also have rows at the prompt level.
_USUAL_LEVELS = [level for level in LEVELS if level != "prompt"]


class GroupOptions(NamedTuple):
    """How the groups are formed. None is the study's own setting."""

    by: By = None
    bands: Bands = None
    min_group_size: int | None = None

    def min_size(self, subset: Subset) -> int:
        """Return the size of the smallest group that gets a value."""
        if self.min_group_size is None:
            return subset.settings.min_group_size
        return self.min_group_size


def compare_groups(
    source: Source,
    *,
    of: Members = None,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    metric: MetricChoice = None,
    level: Literal["prompt"] | None = None,
) -> "GroupComparison":
    """Score each model in each group of users or images, and test the gaps between groups.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        of: `"users"`, or `"images"` for groups of images and judgements. By default, both.
        by: An attribute, or a list. A list within it is crossed. By default, all of the study's.
        bands: The cuts of numeric attributes, as in `{"age": [30, 50]}`.
        min_group_size: A smaller group gets no value. By default, the study's.
        metric: A metric of ratings. By default the headline, or pairwise accuracy where groups
            have unequal numbers of ratings.
        level: `"prompt"` scores how well a model orders each prompt's images, for the attributes
            that are constant within a prompt. By default, groups are compared at the usual level,
            which every attribute has: per user, or else on mean ratings or on pairs.

    Returns:
        A result with `summary()`, `clearest_gap()`, `plot()`, `table()`, `test_table()`, `gains()`
        and `regression()`. Its `values` are rows of the `subgroups` table, and its `tests` of
        `subgroup_tests`.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> groups = tastebook.compare_groups(test_split, by="age", bands=[40])
        >>> groups.values["group"][0]
        'under 40'
    """
    if of is not None:
        known_names("of", of, ["users", "images"])
    if level is not None:
        known_names("level", level, ["prompt"])
    subset = source.view()
    options = GroupOptions(by, bands, min_group_size)
    values = _on_test_splits(subset, "subgroups", metric, options, level, unit=_UNITS[of])
    tests = fetch_tests(subset, values, options)
    return GroupComparison(subset, values, tests, options, of, metric, level)


def _on_test_splits(
    subset: Subset,
    name: str,
    metric: MetricChoice,
    options: GroupOptions,
    level: str | None = None,
    **choices: Any,
) -> pd.DataFrame:
    """Return a table's rows for every test split. The default metric may differ by split."""
    select: Selection = {"metric": metric, "level": _USUAL_LEVELS if level is None else level}
    parts = [
        _fetch(split, name, select, **options._asdict(), **choices)
        for split in subset.test_splits()
    ]
    return pd.concat(parts, ignore_index=True)


def _fetch(source: Source, name: str, select: Selection, **choices: Any) -> pd.DataFrame:
    """Return a table by group. Given no metric, a view chooses one that is fair to the groups.

    SROCC is biased low for a user with few ratings. Where some groups have fewer ratings per user
    than others, it would show a false gap, so pairwise accuracy takes its place.
    """
    if not isinstance(source, Subset) or select.get("metric") is not None:
        return source.table(name, **select, **choices)

    splits = source.scored_splits()
    if len(splits) > 1 and "dataset" not in select and "split" not in select:
        parts = [_fetch(split, name, select, **choices) for split in splits]
        return pd.concat(parts, ignore_index=True)

    filters: dict[str, Any] = {
        "unit": "user",
        "dataset": select.get("dataset"),
        "split": select.get("split"),
    }
    filters |= {key: value for key, value in choices.items() if key != "baseline"}
    tests = source.table("subgroup_tests", level=select.get("level"), **filters)
    if tests["uneven_counts"].any():
        select = {**select, "metric": ACCURACY}
    return source.table(name, **select, **choices)


def fetch_tests(subset: Subset, values: pd.DataFrame, options: GroupOptions) -> pd.DataFrame:
    """Return the tests for the splits, measures, models and attributes that `values` has."""
    parts = []
    for split in subset.scored_splits():
        rows = split.own_rows(values)
        if rows.empty:
            continue
        tests = split.related(rows, "subgroup_tests", **options._asdict())
        tests = tests[tests["attribute"].isin(rows["attribute"])]
        parts.append(split.in_display_order(tests, split.measure(rows).metric))
    if not parts:
        return subset.rows("subgroup_tests", **options._asdict()).head(0)
    return pd.concat(parts, ignore_index=True)


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison(Result):
    """Each model's value in each group, and a test of the gaps for each model and attribute."""

    tests: pd.DataFrame
    options: GroupOptions
    of: Members = None
    metric: MetricChoice = None
    level: str | None = None

    def summary(self) -> str:
        """State each split's significant gaps, or else the gap that comes nearest."""
        if self.level == "prompt" and self.values.empty:
            return (
                "This study has no groups of prompts to compare. It would need ratings of several "
                "images for each prompt. It would also need an attribute, such as the prompt’s "
                "category, that differs between prompts and is constant within each."
            )
        return self.gap_summary()

    def gap_summary(self) -> str:
        """Return `summary()`, or "" where there are no groups to compare."""
        return paragraphs(self.each_split(), lambda split: "\n\n".join(describe_gaps(split)))

    def headline_gap(self) -> str:
        """Return `clearest_gap()` if the study ranks its models at this `level`, or else ""."""
        levels = {dataset.headline.level for dataset in self.subset.dataset_infos}
        return self.clearest_gap() if self.level in levels else ""

    def clearest_gap(self) -> str:
        """State the one gap, among those of all test splits, that a reader should meet first.

        The first paragraph stands alone, so that another page can quote it.
        """
        gaps = []
        for split in self.subset.test_splits():
            tests = split.own_rows(self.tests).dropna(subset="p_over_models")
            gaps += [(split, row) for row in records(subgroup_gaps.in_study_order(split, tests))]
        if not gaps:
            return ""

        # Unequal numbers of ratings can fake a gap in a correlation, so such a gap never leads.
        unbiased = [
            (split, row) for split, row in gaps if row.metric == ACCURACY or not row.uneven_counts
        ]
        significant = [(split, row) for split, row in unbiased if row.p_over_models < split.alpha]
        compared = _compared_members(gaps)
        if not significant:
            if len(unbiased) < len(gaps):
                return ""
            return (
                f"No model does significantly worse for one group of {compared} than for another. "
                "That does not prove the models fair, because a test can miss a small gap."
            )

        def priority(gap: tuple[Subset, Any]) -> tuple[bool, bool, float]:
            """Put the focus model first, then groups of people, then the smallest p-value."""
            _, row = gap
            return row.model != self.subset.focus, row.unit != "user", row.p_value

        split, row = min(significant, key=priority)
        gap = subgroup_gaps.describe_gap(split, row, opening=f"{words.capital(place(split))}, ")
        claim = gap + subgroup_gaps.crowd_sentence(split, row)
        if len(significant) == 1:
            count = f"the gap for {row.model} is the only significant gap"
        else:
            count = f"the gap for {row.model} is one of {len(significant)} significant gaps"
        context = subgroup_gaps.crowd_evidence(split, row) + subgroup_gaps.spread_sentences(row)
        context += f" Across all the models and test splits, {count} between groups of {compared}."
        return f"{claim}\n\n{context.strip()}"

    def plot(
        self,
        *,
        max_models: int | None = 4,
        max_groups: int | None = 24,
        compact: bool | None = None,
    ) -> Plot | None:
        """Draw each group's value. The models that the summary names are always drawn.

        A `compact` figure leaves out models and attributes until it fits a third of a column.
        That is the default with a paper's preset.
        """
        split = self.single_split()
        if split is None:
            return None
        subset = split.subset
        gaps = subgroup_gaps.gaps_to_state(subset, split.tests)
        named_models = [row.model for row in gaps]
        drawn = subset.for_figure(
            split.values, max_models=max_models, max_groups=max_groups, keep=named_models
        )
        if drawn.empty:
            return None

        # `clearest_gap` prefers the focus model's gap to a clearer one, so the figure keeps both.
        significant = split.tests[split.tests["p_over_models"] < subset.alpha]
        gaps += subgroup_gaps.gaps_to_state(
            subset, significant[significant["model"] == subset.focus]
        )
        ax, drawn = draw_groups(
            subset,
            drawn,
            compact=compact,
            named_models=named_models,
            named_attributes=[row.attribute for row in gaps],
        )

        if is_within_prompts(drawn):
            name = subset.name("subgroups", "prompts")
        elif self.of is None:
            name = subset.name("subgroups")
        elif self.of == "images" and "pair" in set(split.values["level"]):
            name = subset.name("subgroups", "pairs")
        else:
            name = subset.name("subgroups", self.of)
        note = drawn_note(drawn, split.values.dropna(subset="value"))
        return Plot(ax, name, groups_caption(subset, drawn, note))

    def table(self) -> Tables:
        """Lay out `values`, with a row for each group and a column for each model."""
        parts = self.each_split()
        return Tables(
            [values_table(part.subset, part.values, self.options) for part in parts], self.subset
        )

    def test_table(self) -> Tables:
        """Lay out `tests`, with a row for each model and attribute."""
        parts = [part for part in self.each_split() if len(part.tests)]
        return Tables(
            [subgroup_gaps.gap_table(part.subset, part.tests) for part in parts], self.subset
        )

    def gains(self, baseline: str | None = None) -> GroupGains:
        """Compare each model with a baseline, within each group, and test whether gains differ.

        The default baseline is the study's reference, or else the best unpersonalised model.
        """

        def fetch(name: str) -> pd.DataFrame:
            return _on_test_splits(
                self.subset,
                name,
                self.metric,
                self.options,
                self.level,
                unit=_UNITS[self.of],
                baseline=baseline,
            )

        return GroupGains(self.subset, fetch("subgroup_gains"), fetch("subgroup_gain_tests"))

    def regression(self) -> GroupRegression:
        """Regress each user's value on all of their attributes at once."""
        values = _on_test_splits(self.subset, "regression", self.metric, self.options)
        findings = self.subset.table("findings", code=["regression_skipped", "too_many_groups"])
        # The findings are about the study's own attributes, and may not hold for others.
        if self.options.by is not None:
            findings = findings.head(0)
        return GroupRegression(self.subset, values, findings)


def _compared_members(gaps: list[tuple[Subset, Any]]) -> str:
    """Return what the groups of some tests are made of, such as "users or images"."""
    names = []
    for _, row in gaps:
        if row.level == "prompt":
            names.append("prompts")
        else:
            names.append("users" if row.unit == "user" else "images")
    return " or ".join(sorted(set(names), reverse=True))


# The words about one split


def describe_gaps(groups: GroupComparison) -> list[str]:
    """Return the paragraphs about the gaps on one split."""
    split = groups.subset
    texts = []
    if groups.tests["uneven_counts"].any():
        texts.append(subgroup_gaps.uneven_counts_warning(split, groups.values))

    tests = groups.tests.dropna(subset="p_adjusted")
    if tests.empty:
        texts.append(
            "No gap between groups was tested. A test needs intervals, and two groups of at least "
            f"{groups.options.min_size(split)} {member_names(split, groups.values)} each."
        )
        return texts

    text = subgroup_gaps.describe_tests(split, tests)
    tested = set(tests["attribute"])
    untested = [name for name in groups.values["attribute"].unique() if name not in tested]
    if untested:
        text += f" The groups are too small to test for gaps by {' or by '.join(untested)}."
    texts.append(text)
    return texts


def _what_is_shown(split: Subset, values: pd.DataFrame) -> str:
    """Return the opening of a caption about the groups' values."""
    return (
        f"{words.capital(split.name_of_measure_in(values))}{lower_clause(split, values)} by "
        f"{group_noun(split, values)} {place(split)}"
    )


def groups_caption(split: Subset, drawn: pd.DataFrame, left_out: str | None = None) -> str:
    """Return the caption of a figure of the groups' values. `left_out` says what is drawn."""
    if left_out is None:
        left_out = split.models_note(drawn)
    return f"{_what_is_shown(split, drawn)}{left_out}. {dots_note(split, drawn)}"


def values_table(split: Subset, values: pd.DataFrame, options: GroupOptions) -> FormattedTable:
    """Return a table of each model's value in each group."""
    caption = f"{_what_is_shown(split, values)}, with {interval_name(split, values)}."
    if values["value"].isna().any():
        caption += (
            f" Groups of fewer than {options.min_size(split)} {member_names(split, values)} are "
            "counted together in one row, which has no scores."
        )
    return groups_by_models(values, "value", caption, count_header(split, values))


# The paper


def tables(view: Subset) -> NamedTables:
    """Yield the paper's tables by group: the usual ones, and those that the study names."""
    return each_listing(view, _paper_tables)


def _paper_tables(listing: Listing) -> NamedTables:
    """Yield a table for each test split and metric of one list of models."""
    spec = listing.asked
    # A table that the study names is broken down by group only if it lists attributes.
    if spec.name and not spec.attributes:
        return
    filters: dict[str, Any] = {"unit": "user"}
    if spec.attributes:
        filters = {"attribute": spec.attributes}

    for split in listing.view.test_splits():
        metrics = spec.metrics if spec.metrics else [_leading_metric(split)]
        for position, metric in enumerate(metrics):
            best_first = split.table("subgroups", level=_USUAL_LEVELS, metric=metric, **filters)
            if best_first.empty:
                continue
            # A paper's table has the same rows, in the study's order of models.
            values = split.related(best_first, "subgroups", **filters).dropna(subset="value")
            values = values[values["model"].isin(listing.models)]
            if values.empty:
                continue
            if position == 0:
                name = split.name("subgroups")
            else:
                name = split.name("subgroups", str(metric))
            yield name, _paper_table(split, values)


def _leading_metric(split: Subset) -> str | None:
    """Return the metric in which the chapter compares groups of users, if there are any."""
    values = subgroups(split, unit="user")
    return None if values.empty else str(values["metric"].iloc[0])


def _paper_table(split: Subset, values: pd.DataFrame) -> FormattedTable:
    tests = split.related(values, "subgroup_tests")
    significant = records(tests[tests["p_over_models"] < split.alpha])
    served_worse = {(row.model, row.attribute, row.low_group) for row in significant}
    cell_marks = [
        words.SERVED_WORSE if (row.model, row.attribute, row.group) in served_worse else ""
        for row in records(values)
    ]
    caption = (
        f"{_what_is_shown(split, values)}, for groups of at least "
        f"{split.settings.min_group_size} {member_names(split, values)}. "
        f"The best model for each group is bold, and {words.SERVED_WORSE} marks a group for which "
        f"the model is significantly worse than for another group ({100 * split.alpha:g}% level, "
        "corrected for the number of groups, attributes and models)."
    )
    values = values.assign(bold=best(split, values, "attribute", "group"), mark=cell_marks)
    return groups_by_models(values, "value", caption, count_header(split, values))


# Public functions on DataFrames


def subgroups(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give each model's value in each group of users, images or judgements.

    Given no `metric`, a view leads with pairwise accuracy where groups have unequal numbers of
    ratings.

    Parameters:
        source: The `Results`, or a `View`.
        by: An attribute, or a list. A list within it is crossed. By default, all that the study
            has.
        bands: The cuts of numeric attributes, as in `{"age": [30, 50]}`.
        min_group_size: A smaller group gets no value. By default, the study's.
        unit: `"user"`, `"item"` or `"row"`, or a list: what the attributes describe. By default,
            any.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroups` table.

    Example:
        >>> tastebook.subgroups(tastebook.load(), by="age", bands=[40])["group"][0]
        'under 40'
    """
    return _fetch(
        source, "subgroups", select, by=by, bands=bands, min_group_size=min_group_size, unit=unit
    )


def subgroup_tests(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Test the gaps between each attribute's groups.

    Holm's correction is over the attributes in `by`.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        unit: The same.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroup_tests` table.

    Example:
        >>> tastebook.subgroup_tests(tastebook.load(), by=[["age", "gender"]])["attribute"][0]
        'age × gender'
    """
    return _fetch(
        source,
        "subgroup_tests",
        select,
        by=by,
        bands=bands,
        min_group_size=min_group_size,
        unit=unit,
    )


def subgroup_gains(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    baseline: str | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give each group's paired difference between each model and a baseline.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        unit: The same.
        baseline: A model's name. By default the reference, or else the best unpersonalised model.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroup_gains` table.

    Example:
        >>> gains = tastebook.subgroup_gains(tastebook.load(), by="age", baseline="personal_taste")
        >>> gains["baseline"][0]
        'personal_taste'
    """
    return _fetch(
        source,
        "subgroup_gains",
        select,
        by=by,
        bands=bands,
        min_group_size=min_group_size,
        unit=unit,
        baseline=baseline,
    )


def regression(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Regress per-user values on the users' attributes, adjusted for how typical their taste is.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `regression` table.

    Example:
        >>> tastebook.regression(tastebook.load(), by="gender")["attribute"].unique().tolist()
        ['gender', 'typicality']
    """
    return _fetch(source, "regression", select, by=by, bands=bands, min_group_size=min_group_size)

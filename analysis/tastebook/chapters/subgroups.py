"""Who does a model fail?

`analyses/subgroups.py` scores each group of users or images, and tests the gaps between groups.
This file words and draws those numbers. `compare_groups` comes first, with its result and the
regression that follows from it. Then come their sentences and tables, the paper's tables, and the
public functions that return DataFrames. Gains over a baseline are in `subgroup_gains.py`.

The crowd is the mean rating of the other raters, and a user's typicality is how well the crowd
predicts their ratings. The focus is the model that the study asks the text to be about.

A test has two Holm-corrected p-values. `p_adjusted` is corrected within one model, and
`p_over_models` over all the models too. The sentences call a gap significant by the second.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Unpack

import pandas as pd

from tastebook.chapters.common.estimates import difference_in_words, why_not_significant
from tastebook.chapters.common.groups import (
    CONTEXT_HEADERS,
    attributes_note,
    context_note,
    draw_groups,
    groups_by_models,
    interval_name,
    is_within_prompts,
    lower_clause,
    member_names,
)
from tastebook.chapters.common.model_tables import (
    Listing,
    NamedTables,
    best,
    each_listing,
    lower_note,
)
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.subgroup_gains import GroupGains
from tastebook.core.columns import ACCURACY, LEVELS
from tastebook.core.errors import known_names, pluralise
from tastebook.engine.grouping import Bands, By
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records
from tastebook.subset import MetricChoice, Names, Selection, Source, Subset

Members = Literal["users", "images"] | None

# For each value of `of`, the values of the tables' `unit` column. A "row" is one judgement.
_UNITS: dict[Members, Names] = {"users": "user", "images": ["item", "row"], None: None}

# Every attribute has rows at one of these levels. Only some also have rows at the prompt level.
_USUAL_LEVELS = [level for level in LEVELS if level != "prompt"]

# A summary spells out every significant gap up to this many. With more, it gives the clearest.
_MAX_GAPS_STATED = 2
_MAX_COEFFICIENTS_STATED = 2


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
                "No groups can be compared within prompts. That takes ratings of several images "
                "for each prompt, and an attribute of the images, such as the prompt’s category, "
                "that differs between prompts and is constant within each."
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
        """State the one gap, among those of all test splits, that a reader should meet first."""
        gaps = []
        for split in self.subset.test_splits():
            tests = split.own_rows(self.tests).dropna(subset="p_over_models")
            gaps += [(split, row) for row in records(_in_study_order(split, tests))]
        if not gaps:
            return ""

        # Unequal numbers of ratings can fake a gap in a correlation, so such a gap never leads.
        unbiased = [
            (split, row) for split, row in gaps if row.metric == ACCURACY or not row.uneven_counts
        ]
        significant = [(split, row) for split, row in unbiased if row.p_over_models < split.alpha]
        if not significant:
            if len(unbiased) < len(gaps):
                return ""
            groups = "groups of prompts" if is_within_prompts(self.tests) else "groups"
            return (
                f"No model scores significantly differently between {groups}. That does not show "
                "that the models are fair, since small groups reveal only large gaps."
            )

        def priority(gap: tuple[Subset, Any]) -> tuple[bool, bool, float]:
            """Put the focus model first, then groups of people, then the smallest p-value."""
            _, row = gap
            return row.model != self.subset.focus, row.unit != "user", row.p_value

        split, row = min(significant, key=priority)
        sentence = _describe_significant_gap(split, row, on_split=f" ({split.title})")
        among = " between groups of prompts" if is_within_prompts(self.tests) else ""
        if len(significant) == 1:
            return f"{sentence} This is the only significant gap{among}."
        return f"{sentence} This is one of {len(significant)} significant gaps{among}."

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
        gaps = _gaps_to_state(subset, split.tests)
        named_models = [row.model for row in gaps]
        drawn = subset.for_figure(
            split.values, max_models=max_models, max_groups=max_groups, keep=named_models
        )
        if drawn.empty:
            return None

        # `clearest_gap` prefers the focus model's gap to a clearer one, so the figure keeps both.
        significant = split.tests[split.tests["p_over_models"] < subset.alpha]
        gaps += _gaps_to_state(subset, significant[significant["model"] == subset.focus])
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
        note = attributes_note(drawn, split.values.dropna(subset="value"))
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
        return Tables([gap_table(part.subset, part.tests) for part in parts], self.subset)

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

    def regression(self) -> "GroupRegression":
        """Regress each user's value on all of their attributes at once."""
        values = _on_test_splits(self.subset, "regression", self.metric, self.options)
        findings = self.subset.table("findings", code=["regression_skipped", "too_many_groups"])
        # The findings are about the study's own attributes, and may not hold for others.
        if self.options.by is not None:
            findings = findings.head(0)
        return GroupRegression(self.subset, values, findings)


@dataclass(frozen=True, eq=False, repr=False)
class GroupRegression(Result):
    """Each model's coefficients for the attributes of users: rows of `regression`."""

    findings: pd.DataFrame
    """The findings that say which regressions were skipped, and which groups were left out."""

    def summary(self) -> str:
        """State the largest significant coefficients."""
        return paragraphs(self.each_split(), GroupRegression._split_summary)

    def table(self) -> Tables:
        """Lay out each coefficient, beside the plain gap between its two groups."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def notes(self) -> str:
        """Say what was skipped and why, if anything was."""
        return "\n\n".join(self.findings["message"])

    def _split_summary(self) -> str:
        # The row for typicality has no group.
        terms = self.values.dropna(subset=["group", "p_value"])
        if terms.empty:
            return ""
        significant = terms[terms["p_over_models"] < self.subset.alpha]
        if significant.empty:
            return (
                "With the other attributes and typicality held equal, no model scores "
                "significantly differently for any group. The tests are corrected for the number "
                "of groups and models."
            )

        n_stated = 1 if len(significant) > _MAX_COEFFICIENTS_STATED else len(significant)
        largest = significant["coefficient"].abs().nlargest(n_stated)
        text = "\n\n".join(map(self._describe_term, records(significant.loc[largest.index])))
        if len(significant) > n_stated:
            text += f" This is the largest of {len(significant)} significant coefficients."
        return text

    def _describe_term(self, row: Any) -> str:
        is_higher = row.coefficient > 0
        is_worse = is_higher == self.subset.source.metric(row.metric).lower_is_better
        difference = difference_in_words(self.subset, row, row.coefficient, row.ci_low, row.ci_high)
        text = (
            f"{row.model} does {'worse' if is_worse else 'better'} where {row.attribute} is "
            f"“{row.group}” than where it is “{row.reference_group}”, with the other attributes "
            f"and typicality held equal. Its {self.subset.name_of_measure_in(self.values)} "
            f"differs by {difference}."
        )
        if pd.notna(row.plain_gap):
            text += f" With nothing held equal, the difference is {words.number(row.plain_gap)}."
        return text

    def _split_table(self) -> FormattedTable:
        values = self.values
        terms = (values["group"] + " against " + values["reference_group"]).fillna("per unit")
        rows: list[list[Cell | str]] = []
        for row, term in zip(records(values), terms, strict=True):
            coefficient = words.cell(row, "coefficient", bold=row.p_adjusted < self.subset.alpha)
            plain_gap = words.number(row.plain_gap, signed=True)
            rows.append([row.model, row.attribute, term, coefficient, plain_gap])
        caption = (
            f"Coefficients for {self.subset.name_of_measure_in(values)}, with "
            f"{self.subset.interval_name()}; n = {pluralise(int(values['n'].max()), 'user')}. Bold "
            "ones are significant after Holm’s correction over a model’s terms."
            f"{lower_note(self.subset, values)}"
        )
        header = ["Model", "Attribute", "Term", "Coefficient", "Plain gap"]
        return FormattedTable(caption, header, rows, text_columns=3)


# Sentences about one split. A `row` is a row of `subgroup_tests`.


def describe_gaps(groups: GroupComparison) -> list[str]:
    """Return the paragraphs about the gaps on one split."""
    split = groups.subset
    texts = []
    if groups.tests["uneven_counts"].any():
        if split.measure(groups.values).metric == ACCURACY:
            remedy = "The groups are therefore compared on pairwise accuracy."
        else:
            remedy = "Pairwise accuracy would compare the groups more fairly."
        if is_within_prompts(groups.values):
            problem = "Prompts in these groups have unequal numbers of images"
        else:
            problem = "Users in these groups have unequal numbers of ratings"
        texts.append(f"{problem}, which biases correlations. {remedy}")

    tests = groups.tests.dropna(subset="p_adjusted")
    if tests.empty:
        texts.append(
            "No gap was tested. A test needs intervals, and two groups of at least "
            f"{groups.options.min_size(split)} {member_names(split, groups.values)}."
        )
        return texts

    gaps = _gaps_to_state(split, tests)
    n_significant = (tests["p_over_models"] < split.alpha).sum()
    if n_significant == 0:
        text = _describe_nearest_gap(split, gaps[0])
    else:
        text = "\n\n".join(_describe_significant_gap(split, row) for row in gaps)
    if n_significant > _MAX_GAPS_STATED:
        text += f" This is the clearest of the {n_significant} significant gaps in the table."

    tested = set(tests["attribute"])
    untested = [name for name in groups.values["attribute"].unique() if name not in tested]
    if untested:
        text += f" The groups of {words.listed(untested)} are too small to test."
    texts.append(text)
    return texts


def _gaps_to_state(split: Subset, tests: pd.DataFrame) -> list[Any]:
    """Return the rows that a summary spells out, with the smallest p-value first."""
    tests = _in_study_order(split, tests.dropna(subset="p_adjusted"))
    tests = tests.sort_values("p_value", kind="stable")
    significant = tests[tests["p_over_models"] < split.alpha]
    if significant.empty:
        return records(tests.head(1))
    if len(significant) > _MAX_GAPS_STATED:
        return records(significant.head(1))
    return records(significant)


def _in_study_order(split: Subset, tests: pd.DataFrame) -> pd.DataFrame:
    """Sort rows as the study lists its models, which is what settles a tie between p-values."""
    positions = {split.labels[name]: position for position, name in enumerate(split.models)}
    return tests.sort_values("model", key=lambda models: models.map(positions), kind="stable")


def _gap_with_interval(split: Subset, row: Any) -> str:
    return difference_in_words(split, row, row.pair_gap, row.pair_low, row.pair_high)


def _describe_nearest_gap(split: Subset, row: Any) -> str:
    """Say that no gap is significant, and how large one would have to be to be found."""
    measure = split.measure_name(words.measure_of(row))
    reason = why_not_significant(row.pair_low, row.pair_high, "attributes and models")
    return (
        f"No model’s {measure} differs significantly between groups. {row.model} comes closest, "
        f"for the {row.attribute} groups “{row.low_group}” and “{row.high_group}”. The gap is "
        f"{_gap_with_interval(split, row)}{reason}. For these two groups, the test would "
        f"reliably find only a gap of {words.size(row.pair_detectable, row)} or more."
    )


def _describe_significant_gap(split: Subset, row: Any, on_split: str = "") -> str:
    """State a significant gap, and what the ratings themselves say about its two groups."""
    # Between groups of images, the test shows only that the score differs, and not the errors.
    verb = "does" if row.unit == "user" else "scores"
    direction = "higher" if split.source.metric(row.metric).lower_is_better else "lower"
    measure = split.measure_name(words.measure_of(row))
    return (
        f"{row.model} {verb} worse where {row.attribute} is “{row.low_group}” than where it is "
        f"“{row.high_group}”{on_split}. Its {measure} is {direction} by "
        f"{_gap_with_interval(split, row)}, with {words.adjusted(row.p_over_models)}."
        f"{_crowd_sentence(row)}{_spread_sentence(row)}"
    )


def _crowd_sentence(row: Any) -> str:
    """Say how well the crowd predicts a gap's two groups, or nothing if that is not known."""
    if not (pd.notna(row.low_crowd) and pd.notna(row.high_crowd)):
        return ""
    return (
        " For comparison, the other raters’ mean, used as a model, scores "
        f"{words.number(row.low_crowd)} for “{row.low_group}” and "
        f"{words.number(row.high_crowd)} for “{row.high_group}”."
    )


def _spread_sentence(row: Any) -> str:
    """Give the spread of ratings in a gap's two groups, or nothing if that is not known."""
    if not (pd.notna(row.low_rating_sd) and pd.notna(row.high_rating_sd)):
        return ""
    subjects = {"user": "A user’s ratings", "prompt": "The mean ratings of a prompt’s images"}
    what = subjects.get(row.level, "The images’ mean ratings")
    return (
        f" {what} have a standard deviation of {words.number(row.low_rating_sd)} in "
        f"“{row.low_group}” and {words.number(row.high_rating_sd)} in “{row.high_group}”. "
        "A difference in spread can cause a gap even if the model’s errors are equal."
    )


# Captions and tables about one split


def groups_caption(split: Subset, drawn: pd.DataFrame, left_out: str = "") -> str:
    """Return the caption of a figure of the groups' values."""
    members = member_names(split, drawn)
    return (
        f"{words.capital(split.name_of_measure_in(drawn))} by group of {members} on "
        f"{split.title}{split.models_note(drawn)}{left_out}. Dots have "
        f"{interval_name(split, drawn)}, and the number of {members} follows each group’s name."
    )


def values_table(split: Subset, values: pd.DataFrame, options: GroupOptions) -> FormattedTable:
    """Return a table of each model's value in each group."""
    caption = (
        f"{words.capital(split.name_of_measure_in(values))} by group on {split.title}"
        f"{lower_clause(split, values)}, with {interval_name(split, values)}. Groups of fewer than "
        f"{options.min_size(split)} {member_names(split, values)} get no value, and share a row."
    )
    return groups_by_models(values, "value", caption)


def gap_table(split: Subset, tests: pd.DataFrame, opening: str = "Gaps") -> FormattedTable:
    """Return a table with a row for each test. Its caption begins with `opening`."""
    in_points = split.measure(tests).level == "pair"
    contexts = [name for name in CONTEXT_HEADERS if tests[f"low_{name}"].notna().any()]
    has_adjusted_gaps = tests["adjusted_gap"].notna().any()

    header = ["Model", "Attribute", "Behind", "Ahead", "Gap", "Adjusted p", "Detectable"]
    header += [f"{CONTEXT_HEADERS[name]}: behind, ahead" for name in contexts]
    if has_adjusted_gaps:
        header.append("At equal typicality")

    # `words.cell` prints value, ci_low and ci_high. The `pair_` columns are about the two groups
    # that the test compared. With no test, show the gap between the worst and the best group.
    gaps = tests.assign(
        low_group=tests["low_group"].fillna(tests["worst_group"]),
        high_group=tests["high_group"].fillna(tests["best_group"]),
        value=tests["pair_gap"].fillna(tests["gap"]),
        ci_low=tests["pair_low"],
        ci_high=tests["pair_high"],
    )
    adjusted_gaps = tests.assign(
        value=tests["adjusted_gap"], ci_low=tests["adjusted_low"], ci_high=tests["adjusted_high"]
    )
    rows = []
    for row, adjusted in zip(records(gaps), records(adjusted_gaps), strict=True):
        cells: list[Cell | str] = [row.model, row.attribute, row.low_group, row.high_group]
        cells.append(words.cell(row, bold=row.p_over_models < split.alpha))
        cells.append(words.p_value(row.p_over_models))
        cells.append(words.number(row.pair_detectable, in_points))
        for name in contexts:
            behind = words.number(getattr(row, f"low_{name}"))
            ahead = words.number(getattr(row, f"high_{name}"))
            cells.append(f"{behind}, {ahead}")
        if has_adjusted_gaps:
            cells.append(words.cell(adjusted))
        rows.append(cells)

    scale = ", in points," if in_points else ""
    caption = (
        f"{opening} in {split.name_of_measure_in(tests)}{scale} on {split.title}, between the two "
        f"groups that differ most clearly, with {split.confidence} intervals that allow for that "
        "choice. A gap is bold if significant after Holm’s correction over attributes and models, "
        "and “Detectable” is the true gap that the test would find four times in five."
        f"{context_note(contexts)}"
    )
    return FormattedTable(caption, header, rows, text_columns=4)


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
    are_users = set(values["unit"]) == {"user"}
    of_users = " of users" if are_users else ""
    caption = (
        f"{words.capital(split.name_of_measure_in(values))} by group{of_users} on {split.title}, "
        f"for groups of at least {split.settings.min_group_size}. "
        f"The best model for each group is bold, and {words.SERVED_WORSE} marks a group where a "
        f"model scores significantly worse than in another ({100 * split.alpha:g}% level, "
        "Holm-corrected over attributes and models)."
    )
    values = values.assign(bold=best(split, values, "attribute", "group"), mark=cell_marks)
    return groups_by_models(values, "value", caption, "Users" if are_users else "Size")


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

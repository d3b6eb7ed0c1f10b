"""The sentences and the table that report the tests of gaps between groups.

A `row` is a row of `subgroup_tests`: one model's test of one attribute. Its "low" group is the one
that the model serves worse. The crowd is the mean rating of the other raters, used as a model.
A gap is significant by `p_over_models`, which is Holm-corrected over attributes and models.
"""

from typing import Any

import pandas as pd

from tastebook.chapters.common.estimates import difference_in_words, why_not_significant
from tastebook.chapters.common.groups import (
    CONTEXT_HEADERS,
    is_within_prompts,
    member_names,
    two_groups,
)
from tastebook.chapters.common.phrases import place
from tastebook.core.columns import ACCURACY
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records
from tastebook.subset import Subset

# A summary spells out every significant gap up to this many. With more, it gives the clearest.
_MAX_GAPS_STATED = 2


def gaps_to_state(split: Subset, tests: pd.DataFrame) -> list[Any]:
    """Return the rows that a summary spells out, with the smallest p-value first."""
    tests = in_study_order(split, tests.dropna(subset="p_adjusted"))
    tests = tests.sort_values("p_value", kind="stable")
    significant = tests[tests["p_over_models"] < split.alpha]
    if significant.empty:
        return records(tests.head(1))
    if len(significant) > _MAX_GAPS_STATED:
        return records(significant.head(1))
    return records(significant)


def in_study_order(split: Subset, tests: pd.DataFrame) -> pd.DataFrame:
    """Sort rows as the study lists its models, which is what settles a tie between p-values."""
    positions = {split.labels[name]: position for position, name in enumerate(split.models)}
    return tests.sort_values("model", key=lambda models: models.map(positions), kind="stable")


def uneven_counts_warning(split: Subset, values: pd.DataFrame) -> str:
    """Warn that unequal numbers of ratings can fake a gap, and say what is done about it."""
    if is_within_prompts(values):
        problem = "Prompts have fewer images in some groups than in others"
    else:
        problem = "Users gave fewer ratings in some groups than in others"
    if split.measure(values).metric == ACCURACY:
        remedy = "The groups are therefore compared on pairwise accuracy."
    else:
        remedy = "Pairwise accuracy would compare the groups more fairly."
    return f"{problem}. That alone can cause a gap in a correlation. {remedy}"


def describe_tests(split: Subset, tests: pd.DataFrame) -> str:
    """State one split's significant gaps, or else the gap that comes nearest."""
    gaps = gaps_to_state(split, tests)
    n_significant = (tests["p_over_models"] < split.alpha).sum()
    if n_significant == 0:
        return _describe_nearest_gap(split, gaps[0], member_names(split, tests))

    texts = []
    contexts_stated = set()
    for row in gaps:
        text = describe_gap(split, row)
        # Two models may fail the same group, and what its ratings say is the same for both.
        context = crowd_sentence(split, row) + crowd_evidence(split, row) + spread_sentences(row)
        if context not in contexts_stated:
            text += context
            contexts_stated.add(context)
        texts.append(text)
    if n_significant > _MAX_GAPS_STATED:
        texts[-1] += f" This is the clearest of the {n_significant} significant gaps in the table."
    return "\n\n".join(texts)


def _size_of_gap(split: Subset, row: Any) -> str:
    """Return a clause on how much worse a model's value is in the group that is behind."""
    direction = "higher" if split.source.metric(row.metric).lower_is_better else "lower"
    measure = split.measure_name(words.measure_of(row))
    gap = difference_in_words(split, row, row.pair_gap, row.pair_low, row.pair_high)
    return f"Its {measure} is {direction} for “{row.low_group}” by {gap}"


def _describe_nearest_gap(split: Subset, row: Any, members: str) -> str:
    """Say that no gap is significant, and how large one would have to be to be found."""
    reason = why_not_significant(row.pair_low, row.pair_high, "attributes and models")
    return (
        f"No model does significantly worse for one group of {members} than for another. "
        f"The gap with the smallest p-value is for {row.model}, between the {row.attribute} groups "
        f"“{row.low_group}” and “{row.high_group}”. {_size_of_gap(split, row)}{reason}. "
        f"The true gap would have to be at least {words.size(row.pair_detectable, row)} for the "
        "test to find it reliably."
    )


def describe_gap(split: Subset, row: Any, opening: str = "") -> str:
    """State a significant gap in two sentences, of which the first begins with `opening`."""
    # Between groups of images, the test shows only that the score differs, and not the errors.
    verb = "works less well" if row.unit == "user" else "scores worse"
    groups = two_groups(row.attribute, row.low_group, row.high_group)
    if split.dataset.kind == "pairs" and row.unit == "item":  # whose groups are named "x vs y"
        groups = f"for the pairs “{row.low_group}” than for the pairs “{row.high_group}”"
    return (
        f"{opening}{row.model} {verb} {groups}. {_size_of_gap(split, row)}, with "
        f"{words.adjusted(row.p_over_models)}."
    )


def _has_crowd_scores(row: Any) -> bool:
    return pd.notna(row.low_crowd) and pd.notna(row.high_crowd)


def crowd_sentence(split: Subset, row: Any) -> str:
    """Say whether the crowd also predicts the worse-served group less well, if that is known."""
    if not _has_crowd_scores(row):
        return ""
    sign = split.source.metric(row.metric).sign
    is_harder = sign * row.low_crowd < sign * row.high_crowd
    seem = "also seem" if is_harder else "do not seem"
    return f" People in the group “{row.low_group}” {seem} to be further from the average taste."


def crowd_evidence(split: Subset, row: Any) -> str:
    """Give the numbers behind `crowd_sentence`."""
    if not _has_crowd_scores(row):
        return ""
    return (
        " To check this, we predicted each person’s ratings from the mean of everyone else’s. The "
        f"{split.measure_name(words.measure_of(row))} is {words.number(row.low_crowd)} for "
        f"“{row.low_group}” and {words.number(row.high_crowd)} for “{row.high_group}”."
    )


def spread_sentences(row: Any) -> str:
    """Give the spread of ratings in a gap's two groups, or nothing if that is not known."""
    if not (pd.notna(row.low_rating_sd) and pd.notna(row.high_rating_sd)):
        return ""
    subjects = {"user": "a user’s ratings", "prompt": "the mean ratings of a prompt’s images"}
    ratings = subjects.get(row.level, "the images’ mean ratings")
    return (
        " A model with equally large errors in both groups can still show a gap, if the ratings "
        f"vary less in one of them. Here the standard deviation of {ratings} is "
        f"{words.number(row.low_rating_sd)} in “{row.low_group}” and "
        f"{words.number(row.high_rating_sd)} in “{row.high_group}”."
    )


def gap_notes(split: Subset) -> str:
    """Return the two sentences that say how to read a table of gaps."""
    return (
        "For each model and attribute, we show the pair of groups with the smallest p-value, and "
        f"its {split.confidence} interval is corrected for the number of such pairs. A gap "
        "is bold if it is "
        "significant after Holm’s correction for the number of attributes and models."
    )


def gap_table(split: Subset, tests: pd.DataFrame, opening: str = "Gaps") -> FormattedTable:
    """Return a table with a row for each test. Its caption begins with `opening`."""
    in_points = split.measure(tests).level == "pair"
    contexts = [name for name in CONTEXT_HEADERS if tests[f"low_{name}"].notna().any()]
    has_adjusted_gaps = tests["adjusted_gap"].notna().any()

    header = ["Model", "Attribute", "Worse group", "Better group"]
    header += ["Gap", "Adjusted p", "Detectable gap"]
    header += [f"{CONTEXT_HEADERS[name]} (worse group, better group)" for name in contexts]
    if has_adjusted_gaps:
        header.append("Gap at equal agreement")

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
        f"{opening} in {split.name_of_measure_in(tests)}{scale} between groups "
        f"{place(split)}. {gap_notes(split)}"
    )
    return FormattedTable(caption, header, rows, text_columns=4)

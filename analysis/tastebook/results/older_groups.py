"""Entries for `compat.WORDINGS`: subgroups, learning curves, personalisation and preferences."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from tastebook.chapters import kshot, subgroups
from tastebook.chapters.kshot import GroupCurves
from tastebook.chapters.personalisation import PersonalisationGain
from tastebook.chapters.preferences import HumanPreferences
from tastebook.chapters.subgroups import GroupComparison, GroupGains, GroupOptions, GroupRegression
from tastebook.render.blocks import FormattedTable
from tastebook.subset import Subset


def _splits_with_rows(view: Subset, rows: pd.DataFrame) -> list[tuple[Subset, pd.DataFrame]]:
    parts = [(split, split.own_rows(rows)) for split in view.scored_splits()]
    return [(split, split_rows) for split, split_rows in parts if len(split_rows)]


def _paragraphs_by_split(
    describe: Callable[[Subset, pd.DataFrame], list[str]], view: Subset, rows: pd.DataFrame
) -> str:
    """Describe each split. Where there are several, every paragraph begins with a title."""
    parts = _splits_with_rows(view, rows)
    texts = []
    for split, split_rows in parts:
        for text in describe(split, split_rows):
            texts.append(f"{split.title}. {text}" if len(parts) > 1 else text)
    return "\n\n".join(texts)


def _captions_by_split(
    caption: Callable[[Subset, pd.DataFrame], str], view: Subset, rows: pd.DataFrame
) -> str:
    return " ".join(caption(split, part) for split, part in _splits_with_rows(view, rows))


def _tables_by_split(
    tabulate: Callable[[Subset, pd.DataFrame], FormattedTable], view: Subset, rows: pd.DataFrame
) -> list[FormattedTable]:
    return [tabulate(split, part) for split, part in _splits_with_rows(view, rows)]


def _group_options(rows: pd.DataFrame) -> GroupOptions:
    """Return the options with which some rows were computed."""
    choices = rows.attrs["choices"]
    return GroupOptions(choices.get("by"), choices.get("bands"), choices.get("min_group_size"))


def _group_comparison(view: Subset, rows: pd.DataFrame) -> GroupComparison:
    options = _group_options(rows)
    return GroupComparison(view, rows, subgroups.fetch_tests(view, rows, options), options)


def _describe_group_gaps(split: Subset, rows: pd.DataFrame) -> list[str]:
    return subgroups.describe_gaps(_group_comparison(split, rows))


def _group_values_table(split: Subset, rows: pd.DataFrame) -> FormattedTable:
    return subgroups.values_table(split, rows, _group_options(rows))


def _widest_gaps_table(split: Subset, tests: pd.DataFrame) -> FormattedTable:
    ranked = tests.sort_values(["p_value", "gap"], ascending=[True, False])
    clearest = ranked.drop_duplicates("model").sort_index()
    return subgroups.gap_table(split, clearest, "Each model’s clearest gap")


def _group_regression(view: Subset, rows: pd.DataFrame) -> GroupRegression:
    return GroupRegression(view, rows, findings=pd.DataFrame())


def _describe_learning_curves(split: Subset, rows: pd.DataFrame) -> list[str]:
    return kshot.describe_curves(split, rows, kshot.fetch_leads(split, rows))


def _describe_seen_users(split: Subset, rows: pd.DataFrame) -> list[str]:
    return kshot.describe_seen_users(split, kshot.fetch_seen_users(split, rows).values)


def _group_curves(view: Subset, rows: pd.DataFrame) -> GroupCurves:
    return GroupCurves(view, rows, _group_options(rows).min_size(view))


def _personalisation_gain(view: Subset, rows: pd.DataFrame) -> PersonalisationGain:
    return PersonalisationGain(view, rows, findings=pd.DataFrame())


def _human_preferences(view: Subset, rows: pd.DataFrame) -> HumanPreferences:
    return HumanPreferences(view, rows, _group_options(rows).min_size(view))


WORDINGS: dict[tuple[str, str, str], Callable[[Subset, pd.DataFrame], Any]] = {
    ("describe", "subgroups", "clearest"): lambda view, rows: _group_comparison(
        view, rows
    ).clearest_gap(),
    ("describe", "subgroups", ""): partial(_paragraphs_by_split, _describe_group_gaps),
    ("caption", "subgroups", ""): partial(_captions_by_split, subgroups.groups_caption),
    ("tabulate", "subgroups", ""): partial(_tables_by_split, _group_values_table),
    ("tabulate", "subgroup_tests", ""): partial(_tables_by_split, subgroups.gap_table),
    ("tabulate", "subgroup_tests", "widest"): partial(_tables_by_split, _widest_gaps_table),
    ("describe", "subgroup_gains", ""): lambda view, rows: GroupGains(view, rows).summary(),
    ("tabulate", "subgroup_gains", ""): lambda view, rows: GroupGains(view, rows).table(),
    ("describe", "regression", ""): lambda view, rows: _group_regression(view, rows).summary(),
    ("tabulate", "regression", ""): lambda view, rows: _group_regression(view, rows).table(),
    ("describe", "kshot", ""): partial(_paragraphs_by_split, _describe_learning_curves),
    ("describe", "kshot", "seen users"): partial(_paragraphs_by_split, _describe_seen_users),
    ("caption", "kshot", ""): partial(_captions_by_split, kshot.curves_caption),
    ("caption", "kshot", "gains"): partial(_captions_by_split, kshot.gains_caption),
    ("tabulate", "kshot", ""): partial(_tables_by_split, kshot.curves_table),
    ("caption", "kshot_subgroups", ""): partial(_captions_by_split, kshot.group_curves_caption),
    ("tabulate", "kshot_subgroups", ""): lambda view, rows: _group_curves(view, rows).table(),
    ("describe", "personalisation", ""): lambda view, rows: _personalisation_gain(
        view, rows
    ).summary(),
    ("caption", "personalisation", ""): lambda view, rows: _personalisation_gain(
        view, rows
    ).caption(),
    ("tabulate", "personalisation", ""): lambda view, rows: _personalisation_gain(
        view, rows
    ).table(),
    ("describe", "preferences", ""): lambda view, rows: _human_preferences(view, rows).summary(),
    ("caption", "preferences", ""): lambda view, rows: _human_preferences(view, rows).caption(),
    ("tabulate", "preferences", ""): lambda view, rows: _human_preferences(view, rows).table(),
}

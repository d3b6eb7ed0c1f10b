"""Keep `View.describe`, `View.caption` and `View.tabulate` working, for users' older notebooks.

Those methods take rows of a table and a form, which names a variant such as "short". `WORDINGS`
maps each method, table and form to the function that makes its text or tables today. This is the
only place where a string picks a function.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from tastebook.chapters import kshot, pairwise, subgroups, summary
from tastebook.chapters.agreement import (
    FlaggedRaters,
    RaterAgreement,
    join_paragraphs,
    table_without_flagged,
)
from tastebook.chapters.audit import Audit, checklist, table_of_notes
from tastebook.chapters.changes import WhatChanged
from tastebook.chapters.common.result import Tables
from tastebook.chapters.common.verdict import verdict
from tastebook.chapters.data import DataDescription, Distribution
from tastebook.chapters.diagnostics import Diagnostics
from tastebook.chapters.gallery import ExampleImages, with_thumbnails
from tastebook.chapters.generalisation import Drops, ScoreMatrix, WithoutOptimisedImages
from tastebook.chapters.kshot import GroupCurves
from tastebook.chapters.leaderboard import comparison, sections
from tastebook.chapters.personalisation import PersonalisationGain
from tastebook.chapters.preferences import HumanPreferences
from tastebook.chapters.provenance import (
    result_files,
    table_of_coverage,
    table_of_inputs,
    table_of_settings,
    table_of_versions,
)
from tastebook.chapters.selection import GeneratorRankings, Picks, describe_agreement
from tastebook.chapters.significance import PairedTests, StudyPlan
from tastebook.chapters.subgroup_gains import GroupGains
from tastebook.chapters.subgroup_gaps import gap_table
from tastebook.chapters.subgroup_regression import GroupRegression
from tastebook.chapters.subgroups import GroupComparison, GroupOptions
from tastebook.core.errors import InputError, known_names
from tastebook.render.blocks import Block, FormattedTable
from tastebook.render.words import plain_table
from tastebook.subset import Subset

Wording = Callable[[Subset, pd.DataFrame], Any]


def _forms(method: str, table_name: str | None) -> list[str]:
    """Return the forms in which a method can word a table."""
    return [key[2] for key in WORDINGS if key[:2] == (method, table_name)]


def _wording(method: str, table: pd.DataFrame, form: str) -> Wording:
    """Find the function that words some rows. Their `attrs` say which table they came from."""
    if not table.attrs.get("of_a_view"):
        raise InputError(
            'These rows did not come from a view. Ask for them with, say, view.table("metrics").'
        )
    name = table.attrs["table"]
    forms = _forms(method, name)
    if not forms:
        raise InputError(
            f'tastebook has no such words for the table "{name}". Pass your own text to show.'
        )
    known_names("form", form, forms)
    return WORDINGS[method, name, form]


def describe(view: Subset, table: pd.DataFrame, form: str) -> str:
    """Return what some rows mean, as plain text."""
    return _wording("describe", table, form)(view, table)


def caption(view: Subset, table: pd.DataFrame, form: str) -> str:
    """Return the caption of the plot of some rows."""
    return _wording("caption", table, form)(view, table)


def tabulate(view: Subset, table: pd.DataFrame, form: str, fold: str) -> list[Block]:
    """Return some rows as formatted tables. A table that no chapter lays out is shown as it is."""
    if form or _forms("tabulate", table.attrs.get("table")):
        blocks = list(_wording("tabulate", table, form)(view, table))
    else:
        blocks = [plain_table(table)]
    return [_folded(block, fold) for block in blocks]


def _folded(block: Block, fold: str) -> Block:
    """Return a table collapsed under the label `fold`, which goes before any label that it has."""
    if not isinstance(block, FormattedTable):
        return block
    if block.folded:
        return replace(block, folded=f"{fold or 'The same'}, {block.folded}")
    return replace(block, folded=fold)


# The leaderboard, pairs and the summary


_ModelWording = Callable[[Subset, pd.DataFrame], str]


def _parts_with_rows(
    subsets: Sequence[Subset], rows: pd.DataFrame
) -> list[tuple[Subset, pd.DataFrame]]:
    parts = [(subset, subset.own_rows(rows)) for subset in subsets]
    return [(subset, part) for subset, part in parts if len(part)]


def _describe_each(subsets: Sequence[Subset], rows: pd.DataFrame, describe: _ModelWording) -> str:
    parts = _parts_with_rows(subsets, rows)
    texts = []
    for subset, part in parts:
        text = describe(subset, part)
        if text:
            texts.append(f"{subset.title}. {text}" if len(parts) > 1 else text)
    return "\n\n".join(texts)


def _caption_each(subsets: Sequence[Subset], rows: pd.DataFrame, caption: _ModelWording) -> str:
    return " ".join(caption(subset, part) for subset, part in _parts_with_rows(subsets, rows))


def _short_verdict(split: Subset, rows: pd.DataFrame) -> str:
    return verdict(split, rows, short=True)


def _why_levels_differ(dataset: Subset, rows: pd.DataFrame) -> str:
    # The rows that were passed need not include those of the population level.
    population = dataset.rows("metrics", level="population", metric=list(rows["metric"].unique()))
    return sections.describe_levels(dataset, pd.concat([rows[rows["level"] == "user"], population]))


def _metrics_tables(view: Subset, rows: pd.DataFrame) -> list[Block]:
    by_rule = pairwise.fetch_tie_rules(view, rows)
    side_by_side = sections.MetricTable(view, rows, by_rule.comparisons)
    # This is only the end of the collapsed table's label: `_folded` adds the beginning.
    return [*side_by_side.table(validation_fold="on validation splits"), *by_rule.table()]


def _ranking_tables(view: Subset, rows: pd.DataFrame) -> list[Block]:
    tables: list[Block] = []
    for split, part in _parts_with_rows(view.scored_splits(), rows):
        tables += comparison.ranking_table(split, part)
    return tables


def _leaders_tables(view: Subset, rows: pd.DataFrame) -> list[Block]:
    table = summary.leaders_table(view, summary.fetch_rankings(view, rows))
    return [] if table is None else [table]


# Groups, learning curves, personalisation and preferences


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
    return gap_table(split, clearest, "Each model’s clearest gap")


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


# Significance, selection, generalisation and diagnostics


def _caption_comparisons(view: Subset, rows: pd.DataFrame) -> str:
    splits = PairedTests.from_rows(view, rows).each_split()
    return " ".join(split.caption(split.values) for split in splits)


def _caption_plan(view: Subset, rows: pd.DataFrame) -> str:
    splits = StudyPlan.from_rows(view, rows).each_split()
    return " ".join(split.caption() for split in splits)


def _caption_selection(view: Subset, rows: pd.DataFrame) -> str:
    splits = Picks.from_rows(view, rows).each_split()
    return " ".join(split.caption(split.values) for split in splits)


def _caption_generators(view: Subset, rows: pd.DataFrame) -> str:
    splits = GeneratorRankings.from_rows(view, rows, messages=[]).each_split()
    return " ".join(split.caption(split.values) for split in splits)


def _caption_diagnostics(view: Subset, rows: pd.DataFrame) -> str:
    splits = Diagnostics.from_rows(view, rows).each_split()
    return " ".join(split.caption() for split in splits)


def _describe_generator_agreement(view: Subset, rows: pd.DataFrame) -> str:
    return _paragraphs_by_split(lambda _, part: [describe_agreement(part)], view, rows)


def _describe_optimised(view: Subset, rows: pd.DataFrame) -> str:
    return _paragraphs_by_split(
        lambda split, part: WithoutOptimisedImages(split, part).sentences(), view, rows
    )


def _describe_diagnostics(view: Subset, rows: pd.DataFrame) -> str:
    return _paragraphs_by_split(
        lambda split, part: Diagnostics.from_rows(split, part).sentences(), view, rows
    )


# The audit, agreement, changes, data, the gallery and provenance


def _audit_with_checklist(view: Subset, rows: pd.DataFrame) -> Audit:
    return Audit(view, rows, checklist(view))


def _describe_agreement(view: Subset, rows: pd.DataFrame) -> str:
    agreement = RaterAgreement(view, rows)
    return join_paragraphs([agreement.on_ratings(), agreement.ceiling(), agreement.on_pairs()])


def _describe_rater_flags(view: Subset, rows: pd.DataFrame) -> str:
    return FlaggedRaters(view, rows, without=pd.DataFrame()).summary()


def _caption_judgements(view: Subset, rows: pd.DataFrame) -> str:
    return " ".join(part.caption() for part in Distribution(view, rows).each_dataset())


def _changes_with_events(view: Subset, rows: pd.DataFrame) -> WhatChanged:
    return WhatChanged(view, rows, view.table("events"))


def _tabulate_events(view: Subset, rows: pd.DataFrame) -> Tables:
    return WhatChanged(view, values=pd.DataFrame(), events=rows).events_table()


def _unnamed_images(view: Subset, rows: pd.DataFrame) -> ExampleImages:
    # Older notebooks give `show` the sheet's name themselves.
    return with_thumbnails(view, [rows], size=len(rows), file_words=[])


def _tabulate_flagged(view: Subset, rows: pd.DataFrame) -> list[FormattedTable]:
    return _tables_by_split(table_without_flagged, view, rows)


def _tabulate_coverage(view: Subset, rows: pd.DataFrame) -> list[FormattedTable]:
    return _tables_by_split(table_of_coverage, view, rows)


def _tabulate_notes(view: Subset, rows: pd.DataFrame) -> Tables:
    return Tables([table_of_notes(view, rows)], view)


# The keys are the method, the table's name and the form.
WORDINGS: dict[tuple[str, str, str], Wording] = {
    # The leaderboard, pairs and the summary
    ("describe", "metrics", ""): lambda view, rows: comparison.describe_verdicts(
        comparison.fetch_verdicts(view.datasets(), rows)
    ),
    ("describe", "metrics", "short"): lambda view, rows: _describe_each(
        view.scored_splits(), rows, _short_verdict
    ),
    ("describe", "metrics", "wins"): lambda view, rows: comparison.describe_winners(
        summary.fetch_rankings(view, rows)
    ),
    ("describe", "metrics", "levels"): lambda view, rows: _describe_each(
        view.datasets("ratings"), rows, _why_levels_differ
    ),
    ("describe", "spread", ""): lambda view, rows: sections.UserSpread(view, rows).summary(),
    ("describe", "suites", ""): lambda view, rows: sections.fetch_suite_means(view, rows).summary(),
    ("caption", "metrics", ""): lambda view, rows: _caption_each(
        view.datasets(), rows, comparison.metrics_caption
    ),
    ("caption", "metrics", "short"): lambda view, rows: _caption_each(
        view.scored_splits(), rows, comparison.short_metrics_caption
    ),
    ("caption", "spread", ""): lambda view, rows: _caption_each(
        view.datasets(), rows, sections.spread_caption
    ),
    ("caption", "checkpoints", ""): lambda view, rows: _caption_each(
        view.scored_splits(), rows, sections.checkpoints_caption
    ),
    ("caption", "reliability", ""): lambda view, rows: _caption_each(
        view.scored_splits(), rows, pairwise.reliability_caption
    ),
    ("tabulate", "metrics", ""): _metrics_tables,
    ("tabulate", "metrics", "ranking"): _ranking_tables,
    ("tabulate", "metrics", "leaders"): _leaders_tables,
    ("tabulate", "metrics", "runs"): lambda view, rows: sections.fetch_training_runs(
        view, rows
    ).table(),
    ("tabulate", "metrics", "dimensions"): lambda view, rows: sections.Dimensions(
        view, rows
    ).table(),
    ("tabulate", "metrics", "benchmarks"): lambda view, rows: sections.Benchmarks(
        view, rows
    ).table(),
    ("tabulate", "coverage", "models"): lambda view, rows: sections.ModelFacts(view, rows).table(),
    ("tabulate", "suites", ""): lambda view, rows: sections.fetch_suite_means(view, rows).table(),
    ("tabulate", "judges", ""): lambda view, rows: pairwise.fetch_judge_habits(view, rows).table(),
    ("tabulate", "calibration", ""): lambda view, rows: pairwise.Calibration(
        view, rows, reliability=pd.DataFrame()
    ).table(),
    # Groups, learning curves, personalisation and preferences
    ("describe", "subgroups", "clearest"): lambda view, rows: _group_comparison(
        view, rows
    ).clearest_gap(),
    ("describe", "subgroups", ""): partial(_paragraphs_by_split, _describe_group_gaps),
    ("caption", "subgroups", ""): partial(_captions_by_split, subgroups.groups_caption),
    ("tabulate", "subgroups", ""): partial(_tables_by_split, _group_values_table),
    ("tabulate", "subgroup_tests", ""): partial(_tables_by_split, gap_table),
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
    # Significance, selection, generalisation and diagnostics
    ("describe", "comparisons", ""): lambda view, rows: PairedTests.from_rows(view, rows).summary(),
    ("caption", "comparisons", ""): _caption_comparisons,
    ("tabulate", "comparisons", "groups"): lambda view, rows: PairedTests.from_rows(
        view, rows
    ).group_table(),
    ("tabulate", "comparisons", ""): lambda view, rows: PairedTests.from_rows(view, rows).table(),
    ("describe", "plan", ""): lambda view, rows: StudyPlan.from_rows(view, rows).summary(),
    ("caption", "plan", ""): _caption_plan,
    ("tabulate", "plan", ""): lambda view, rows: StudyPlan.from_rows(view, rows).table(),
    ("describe", "selection", ""): lambda view, rows: Picks.from_rows(view, rows).summary(),
    ("caption", "selection", ""): _caption_selection,
    ("tabulate", "selection", ""): lambda view, rows: Picks.from_rows(view, rows).table(),
    ("describe", "generator_agreement", ""): _describe_generator_agreement,
    ("caption", "generators", ""): _caption_generators,
    ("tabulate", "generators", ""): lambda view, rows: GeneratorRankings.from_rows(
        view, rows, messages=[]
    ).table(),
    ("describe", "generalisation", ""): lambda view, rows: ScoreMatrix(view, rows).summary(),
    ("caption", "generalisation", ""): lambda view, rows: ScoreMatrix(view, rows).caption(),
    ("tabulate", "generalisation", ""): lambda view, rows: ScoreMatrix(view, rows).table(),
    ("describe", "drops", ""): lambda view, rows: Drops(view, rows).summary(),
    ("tabulate", "drops", ""): lambda view, rows: Drops(view, rows).table(),
    ("describe", "optimised", ""): _describe_optimised,
    ("tabulate", "optimised", ""): lambda view, rows: WithoutOptimisedImages(view, rows).table(),
    ("describe", "diagnostics", ""): _describe_diagnostics,
    ("caption", "diagnostics", ""): _caption_diagnostics,
    ("tabulate", "diagnostics", ""): lambda view, rows: Diagnostics.from_rows(view, rows).table(),
    # The audit, agreement, changes, data, the gallery and provenance
    # audit
    ("describe", "findings", ""): lambda view, rows: "\n\n".join(rows["message"]),
    ("describe", "findings", "checklist"): (
        lambda view, rows: _audit_with_checklist(view, rows).summary()
    ),
    ("describe", "findings", "count"): lambda view, rows: Audit(view, rows).tally(),
    ("describe", "findings", "serious"): lambda view, rows: Audit(view, rows).caution(),
    ("tabulate", "findings", ""): lambda view, rows: Audit(view, rows).boxes(),
    ("tabulate", "findings", "checklist"): (
        lambda view, rows: _audit_with_checklist(view, rows).table()
    ),
    ("tabulate", "findings", "notes"): _tabulate_notes,
    # agreement
    ("describe", "agreement", ""): _describe_agreement,
    ("tabulate", "agreement", ""): lambda view, rows: RaterAgreement(view, rows).table(),
    ("describe", "rater_flags", ""): _describe_rater_flags,
    ("tabulate", "flagged", ""): _tabulate_flagged,
    # changes
    ("describe", "changes", ""): lambda view, rows: _changes_with_events(view, rows).summary(),
    ("tabulate", "changes", ""): lambda view, rows: _changes_with_events(view, rows).table(),
    ("tabulate", "events", ""): _tabulate_events,
    # data
    ("describe", "splits", ""): lambda view, rows: DataDescription(view, rows).sizes(),
    ("describe", "splits", "overview"): lambda view, rows: DataDescription(view, rows).summary(),
    ("describe", "splits", "ties"): lambda view, rows: DataDescription(view, rows).ties(),
    ("tabulate", "splits", ""): lambda view, rows: DataDescription(view, rows).table(),
    ("caption", "judgements", ""): _caption_judgements,
    ("tabulate", "judgements", ""): lambda view, rows: Distribution(view, rows).table(),
    # gallery
    ("describe", "gallery", ""): lambda view, rows: _unnamed_images(view, rows).summary(),
    ("tabulate", "gallery", ""): lambda view, rows: _unnamed_images(view, rows).table(),
    # provenance
    ("tabulate", "coverage", ""): _tabulate_coverage,
    ("tabulate", "downloads", ""): lambda view, rows: result_files(view, rows).table(),
    ("tabulate", "inputs", ""): lambda view, rows: [table_of_inputs(rows)],
    ("tabulate", "settings", ""): lambda view, rows: [table_of_settings(rows)],
    ("tabulate", "versions", ""): lambda view, rows: [table_of_versions(rows)],
}

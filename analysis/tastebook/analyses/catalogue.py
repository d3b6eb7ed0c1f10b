"""The list of every built-in table and check. A new one is added here by hand."""

from tastebook.analyses import (
    agreement,
    data,
    diagnostics,
    gallery,
    generalisation,
    generator_comparisons,
    kshot,
    leaderboard,
    pairwise,
    personalisation,
    preferences,
    provenance,
    selection,
    significance,
    subgroups,
    taste,
)
from tastebook.analyses.audit import model_checks, split_checks
from tastebook.analyses.audit import tables as audit
from tastebook.analyses.changes import tables as changes
from tastebook.engine.table_spec import TableSpec

_TABLES = (
    agreement.agreement,
    audit.findings,
    changes.changes,
    changes.events,
    leaderboard.checkpoints,
    data.splits,
    data.judgements,
    diagnostics.diagnostics,
    gallery.item_values,
    gallery.gallery,
    gallery.favourites,
    generalisation.generalisation,
    generalisation.drops,
    generalisation.optimised,
    pairwise.judges,
    pairwise.calibration,
    pairwise.calibration_comparisons,
    pairwise.reliability,
    kshot.kshot,
    kshot.kshot_leads,
    kshot.kshot_subgroups,
    leaderboard.metrics,
    leaderboard.runs,
    leaderboard.spread,
    leaderboard.user_values,
    pairwise.chance,
    personalisation.personalisation,
    taste.taste,
    significance.plan,
    preferences.preferences,
    provenance.coverage,
    provenance.inputs,
    provenance.settings,
    provenance.software,
    provenance.downloads,
    agreement.raters,
    agreement.rater_flags,
    agreement.flagged,
    selection.selection,
    selection.selection_comparisons,
    selection.generators,
    selection.generator_agreement,
    generator_comparisons.generator_comparisons,
    significance.comparisons,
    subgroups.subgroups,
    subgroups.subgroup_tests,
    subgroups.subgroup_gains,
    subgroups.subgroup_gain_tests,
    subgroups.regression,
    leaderboard.suites,
    leaderboard.suite_comparisons,
)

# Findings of one severity are reported in this order.
_CHECKS = (
    model_checks.no_interval,
    model_checks.heavy_ties,
    model_checks.reversed_on_ratings,
    model_checks.reversed_on_pairs,
    model_checks.light_users,
    model_checks.equal_to_gold,
    model_checks.metric_applies,
    model_checks.logistic_fit_flatters,
    model_checks.ranking_flips,
    model_checks.rough_tests,
    split_checks.overlap_with_train,
    split_checks.averaged_gold,
    split_checks.users_left_out,
    split_checks.raters_held_fixed,
    split_checks.few_clusters,
    split_checks.same_judgements,
    diagnostics.position_bias,
    generalisation.optimised_images,
    generalisation.home_advantage,
    pairwise.own_correct_column,
    pairwise.threshold_needs_logits,
    pairwise.hpd_breaks_ties,
    personalisation.no_personalisation_gain,
    selection.optimised_inversion,
    selection.no_strengths,
    selection.incomplete_rankings,
    subgroups.subgroup_limits,
    subgroups.too_many_groups,
)

TABLES = {spec.name: spec for spec in _TABLES}
"""The built-in tables by name, as `results.table` finds them."""


def every_spec() -> tuple[TableSpec, ...]:
    """Return the specs of the built-in tables, and then those of the checks."""
    return (*_TABLES, *_CHECKS)

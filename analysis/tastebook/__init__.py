"""Evaluate models that predict which generated images people prefer.

The names here are the public interface. Each is imported on first use, so that the command line
starts quickly. Editors and type checkers read the same names from `__init__.pyi`.
"""

import importlib
from typing import Any

_MODULE_OF = {
    "evaluate": "results.evaluation",
    "load": "results.evaluation",
    "build": "report.build",
    "split": "results.splits",
    "score": "results.scores",
    "score_pairs": "results.scores",
    "per_user": "results.user_values",
    "estimate": "results.any_statistic",
    "Results": "results.results",
    "InputError": "core.errors",
    "open_chapter": "report.notebook",
    "View": "results.view",
    "Metric": "core.metric",
    "table": "engine.table_spec",
    "Scorer": "engine.scoring",
    "Value": "core.columns",
    "Predictor": "predictors.protocol",
    "ClipScorer": "predictors.clip",
    # One function for each chapter. Each returns a result with summary(), plot() and table().
    "overview": "chapters.summary",
    "describe_data": "chapters.data",
    "compare_models": "chapters.leaderboard",
    "compare_on_pairs": "chapters.pairwise",
    "paired_tests": "chapters.significance",
    "compare_groups": "chapters.subgroups",
    "learning_curves": "chapters.kshot",
    "personalisation_gain": "chapters.personalisation",
    "taste_sources": "chapters.taste",
    "compare_datasets": "chapters.generalisation",
    "compare_picks": "chapters.selection",
    "human_preferences": "chapters.preferences",
    "rater_agreement": "chapters.agreement",
    "diagnose": "chapters.diagnostics",
    "audit": "chapters.audit",
    "example_images": "chapters.gallery",
    "what_changed": "chapters.changes",
    "provenance": "chapters.provenance",
    # Functions that return one table, or draw one.
    "gallery": "chapters.gallery",
    "kshot_subgroups": "chapters.kshot",
    "metrics": "chapters.leaderboard",
    "plan": "chapters.significance",
    "preferences": "chapters.preferences",
    "comparisons": "chapters.significance",
    "regression": "chapters.subgroups",
    "subgroup_gains": "chapters.subgroups",
    "subgroup_tests": "chapters.subgroups",
    "subgroups": "chapters.subgroups",
    "plot_checkpoints": "chapters.leaderboard",
    "plot_judgements": "chapters.data",
    "plot_diagnostics": "chapters.diagnostics",
    "plot_generalisation": "chapters.generalisation",
    "plot_reliability": "chapters.pairwise",
    "plot_kshot": "chapters.kshot",
    "plot_metrics": "chapters.leaderboard",
    "plot_spread": "chapters.leaderboard",
    "plot_personalisation": "chapters.personalisation",
    "plot_plan": "chapters.significance",
    "plot_preferences": "chapters.preferences",
    "plot_generators": "chapters.selection",
    "plot_selection": "chapters.selection",
    "plot_comparisons": "chapters.significance",
    "plot_subgroups": "chapters.common.groups",
}

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """Import a public name when it is first asked for."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_MODULE_OF[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return list(__all__)

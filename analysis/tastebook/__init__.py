"""Evaluate models that predict which generated images people prefer.

The names here are the public interface. They load on first use, so that the command line starts quickly.
"""

import importlib
from typing import Any

_PLOTTED = """comparisons diagnostics generalisation judgements kshot metrics personalisation preferences spread
    subgroups"""
_HOMES = {
    "ClipScorer": "predictors.clip",
    "InputError": "core.errors",
    "Predictor": "predictors.protocol",
    "Results": "results.tables",
    "evaluate": "results.evaluation",
    "load": "results.evaluation",
    "open_chapter": "report.notebook",
    "score": "results.scores",
    "score_pairs": "results.scores",
    **{f"plot_{table}": "presentation.plots" for table in _PLOTTED.split()},
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Evaluate models that predict which generated images people prefer.

The names here are the public interface. They load on first use, so that the command line starts quickly.
"""

import importlib.util
from collections.abc import Iterator
from typing import Any

_HOMES = {
    "evaluate": "results.evaluation",
    "load": "results.evaluation",
    "build": "report.build",
    "split": "results.splits",
    "score": "results.scores",
    "score_pairs": "results.scores",
    "Results": "results.tables",
    "InputError": "core.errors",
    "open_chapter": "report.notebook",
    "View": "render.view",
    "Metric": "core.metric",
    "table": "engine.declare",
    "Scorer": "engine.scoring",
    "Value": "core.columns",
    "Predictor": "predictors.protocol",
    "ClipScorer": "predictors.clip",
}


def _of_topics() -> Iterator[tuple[str, Any]]:
    """Plots come last, so that nothing else waits for matplotlib."""
    topics = importlib.import_module(f"{__name__}.topics")
    for part in ("choices", "plots"):
        yield from ((name, getattr(module, name)) for module in topics.modules(part) for name in module.__all__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name == "__all__":
        return [*_HOMES, *dict(_of_topics())]
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if not (name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}")):  # an import asks for subpackages
        for public, value in _of_topics():
            if public == name:
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))

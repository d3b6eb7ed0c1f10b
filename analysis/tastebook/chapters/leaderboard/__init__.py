"""The leaderboard chapter: how well does each model do?

`comparison.py` has `compare_models` and its main figure. `sections.py` has the further results that
its methods return, such as the spread over users. `paper.py` has the tables for a paper.
"""

from tastebook.chapters.leaderboard.comparison import compare_models, metrics, plot_metrics
from tastebook.chapters.leaderboard.paper import suite_tables, tables
from tastebook.chapters.leaderboard.sections import plot_checkpoints, plot_spread

__all__ = [
    "compare_models",
    "metrics",
    "plot_checkpoints",
    "plot_metrics",
    "plot_spread",
    "suite_tables",
    "tables",
]

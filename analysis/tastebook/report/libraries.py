"""Turn what seaborn and statsmodels make into a figure or text that `show` can display."""

import re
import warnings
from typing import Any

import matplotlib
from matplotlib import pyplot
from matplotlib.figure import Figure

from tastebook.core.errors import InputError

# As in "Date:   Tue, 04 Aug 2020" and "Time:   15:59:11", or summary2's "Date: 2020-08-04 15:59".
_TIME_OF_FIT = re.compile(
    r"\bDate: +(\w+\.?, \d\d \w+\.? \d{4}|\d{4}-\d\d-\d\d \d\d:\d\d)|\bTime: +\d\d:\d\d:\d\d"
)


def is_from(content: object, module: str, class_name: str) -> bool:
    """Say whether something is of a library's class, without the seconds that importing takes."""
    return any(
        kind.__name__ == class_name and kind.__module__.partition(".")[0] == module
        for kind in type(content).__mro__
    )


def is_statsmodels_summary(content: object) -> bool:
    """Say whether something is a fit's `summary()` or `summary2()`, or one of the tables in it."""
    return any(is_from(content, "statsmodels", name) for name in ("Summary", "SimpleTable"))


def undated_text(summary: Any) -> str:
    """Return a statsmodels summary as text, without the time, which would differ in every build."""
    # Spaces take its place, so that the column beside it stays aligned.
    return _TIME_OF_FIT.sub(lambda match: " " * len(match[0]), summary.as_text())


def draw_seaborn_plot(plot: Any) -> Figure:
    """Draw a `seaborn.objects.Plot` in the book's style, except where its own `theme` differs."""
    # Such a plot ignores matplotlib's defaults, which hold the preset's fonts and sizes.
    default_theme = plot.config.theme
    theme_before = dict(default_theme)
    figures_before = pyplot.get_fignums()
    default_theme.update({key: matplotlib.rcParams[key] for key in theme_before})
    try:
        with warnings.catch_warnings():
            # pandas says this to seaborn, and the user can do nothing about it.
            warnings.filterwarnings("ignore", "The copy keyword is deprecated")
            # Under the tight layout, `canvas.size` makes room for the legend.
            plot.layout(engine="tight").plot(pyplot=True)
    finally:
        default_theme.update(theme_before)
    if pyplot.get_fignums() == figures_before:
        raise InputError(
            "show: this seaborn Plot is drawn on a figure of your own, with .on(). "
            "Call its .plot(), and then show that figure."
        )
    return pyplot.gcf()

"""What a chapter's notebook calls first."""

import logging
import warnings
from pathlib import Path
from typing import Any

from tastebook.core.cache import Cache
from tastebook.render import canvas
from tastebook.render.presets import PRESETS
from tastebook.report.handover import take_over
from tastebook.report.output import caches_in
from tastebook.report.reuse import WatchedResults
from tastebook.report.show import Show
from tastebook.results.evaluation import load, run_study
from tastebook.results.results import Results
from tastebook.study.studyfile import read_study


def open_chapter(study: str | None = None, workspace: str | None = None) -> tuple[Results, Show]:
    """Open a study in a notebook, and set matplotlib's defaults to the report's.

    `show(content, name=None, caption="", data=None)` displays text, a DataFrame or its Styler, a
    matplotlib figure or axes, a seaborn grid or `Plot`, a statsmodels summary, or what a result's
    `plot()` or `table()` returns. It ignores None, and never takes text for markup. In a build, a
    figure with a `name` is exported, with `data` or else the rows that a plot function drew. A
    DataFrame or Styler with a `name` is exported as LaTeX, Markdown and CSV.

    `show.answer(text)` shows the page's answer, which also goes on the first page.
    `show.heading(text)` starts a part. `for split in show.tabs(splits)` gives each split a tab, and
    `with show.fold(words)` folds away what is shown within.

    Parameters:
        study: A study file. None is the simulated demo.
        workspace: Set by a build, whose results the notebook then gets. Without it, tables are
            still read from the cache of any build beside the notebook or the study file.

    Returns:
        The `Results`, and `show`.

    Example:
        >>> results, show = tastebook.open_chapter()
        >>> values = results.table("metrics", dataset="simulated_ratings", split="test_seen")
        >>> show(tastebook.plot_metrics(values), name="mine", caption="Our models.")
        {'text/html': ...Our models...}
    """
    handover = take_over(Path(workspace)) if workspace else None
    if handover:
        # A slow `estimate` reports its progress, which would be printed on the page.
        logging.getLogger("tastebook.progress").disabled = True
        warnings.formatwarning = _warning_without_path
        canvas.use(handover.preset)
        results: Results = WatchedResults(handover.results)
        return results, Show(results, handover.preset, handover.figure_folder)

    # No build is running, so the notebook is open in Jupyter or was started by hand.
    if study is None:
        results = load()
        results.engine.cache = _caches_of_builds(Path.cwd())
    elif workspace:
        # This notebook came from a build. With that build's predictions, it shows the same numbers.
        results = run_study(read_study(Path(study)), Cache(Path(workspace, "cache")), reuse=True)
    else:
        cache = _caches_of_builds(Path.cwd(), Path(study).parent)
        results = run_study(read_study(Path(study)), cache)
    canvas.use(PRESETS["book"])
    return results, Show(results, PRESETS["book"], folder=None)


def _caches_of_builds(*folders: Path) -> Cache:
    """Return a cache that only reads, from the output folders in some folders or in their `_build`.

    Tables are stored under a digest of their data, so a build of another study does no harm.
    """
    caches: list[Path] = []
    for folder in folders:
        caches += caches_in(folder)
        caches += caches_in(folder / "_build")
    return Cache(None, dict.fromkeys(caches))


def _warning_without_path(message: Warning | str, *_where: Any, **_source: Any) -> str:
    """Format a warning for a published page, which must show no path of the author's machine."""
    return f"Warning: {message}\n"

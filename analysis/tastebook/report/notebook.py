"""What a chapter's notebook calls first."""

from pathlib import Path

from tastebook.core.cache import Cache
from tastebook.render import canvas
from tastebook.render.presets import PRESETS
from tastebook.report.handover import take_over
from tastebook.report.show import Show
from tastebook.results.evaluation import load, run_study
from tastebook.results.results import Results
from tastebook.study.studyfile import read_study


def open_chapter(study: str | None = None, workspace: str | None = None) -> tuple[Results, Show]:
    """Open a study in a notebook, and set matplotlib's defaults to the report's.

    `show(content, name=None, caption="", data=None)` displays text, a DataFrame, what `View.tabulate` returns, or a
    matplotlib figure or axes. Text is never taken for markup. In a build, a figure with a `name` is exported, with
    `data` or else the rows that a plot function drew. Text with `news=True` is also the chapter's line on the
    first page; `show.news(text)` gives that line alone. `show.heading(text or view)` starts a part,
    `for place in show.tabs(places)` gives each a tab, and `with show.fold(words)` folds away what is shown within.

    Parameters:
        study: A study file. None is the simulated demo.
        workspace: Set by a build, whose results the notebook then gets.

    Returns:
        The `Results`, and `show`.

    Example:
        >>> results, show = tastebook.open_chapter()
        >>> show(tastebook.plot_metrics(results.places()[0].table("metrics")), name="mine", caption="Our models.")
        {'text/html': ...Our models...}
    """
    preset, figures = PRESETS["book"], None
    if workspace and (handed := take_over(Path(workspace))):
        results, preset, figures = handed
    elif study is None:
        results = load()
    else:
        results = run_study(
            read_study(Path(study)),
            Cache(Path(workspace, "cache")) if workspace else None,
            reuse=True,
        )
    canvas.use(preset)
    return results, Show(results, preset, figures)

"""Make a study's chapters, and run as few notebooks as that allows.

A built-in chapter is skipped if the study has no data for it, and is taken from the cache if it is
up to date. The other built-in chapters run side by side. The study's own notebooks then run in
order, every time.
"""

from collections.abc import Callable
from pathlib import Path

from tastebook.core.running import Track
from tastebook.render.presets import Preset
from tastebook.report.execute import open_kernel_pool, run_own_notebook
from tastebook.report.handover import hand_over
from tastebook.report.has_data import may_show_something
from tastebook.report.notebook_files import read_notebook
from tastebook.report.output import Output
from tastebook.report.pages import Page
from tastebook.report.reuse import ChapterCache, MadeChapter
from tastebook.results.results import Results


def _do_nothing() -> None:
    pass


def make_chapters(
    pages: list[Page],
    results: Results,
    preset: Preset,
    output: Output,
    track: Track,
    *,
    while_kernels_start: Callable[[], None] = _do_nothing,
    while_notebooks_run: Callable[[], None] = _do_nothing,
) -> dict[str, MadeChapter]:
    """Return the pages' chapters by name, in the pages' order. Their files go into the stage.

    Kernels take seconds to start, and notebooks longer to run. The two callbacks let the build
    compute and write its tables in the meantime.
    """
    notebook_pages = [page for page in pages if page.is_notebook]
    built_in = [page for page in notebook_pages if not page.own]
    own = [page for page in notebook_pages if page.own]
    cache = ChapterCache(results, preset, output.stage)
    (output.stage / "figures").mkdir(exist_ok=True)

    with open_kernel_pool(output.workspace) as pool:
        nothing_is_cached = not any(map(cache.has_entry, built_in))
        if nothing_is_cached:
            pool.start_kernels(len(built_in))
        while_kernels_start()

        made = _chapters_that_need_not_run(built_in, results, cache)
        to_run = [page for page in built_in if page.name not in made]
        if to_run or own:
            hand_over(results, preset, output)
        running = pool.run(to_run)
        while_notebooks_run()
        for page, notebook, record in track(running, "Running notebooks", len(to_run)):
            made[page.name] = cache.keep(page, notebook, record)

    for page in track(own, "Running the study's notebooks", len(own)):
        files_before = _exported_files(output.stage)
        notebook = run_own_notebook(page, output.workspace)
        new_files = _exported_files(output.stage) - files_before
        made[page.name] = MadeChapter(notebook, sorted(new_files))
    return {page.name: made[page.name] for page in notebook_pages}


def _chapters_that_need_not_run(
    built_in: list[Page], results: Results, cache: ChapterCache
) -> dict[str, MadeChapter]:
    """Return the chapters that have no data, and those that are up to date in the cache."""
    made = {}
    for page in built_in:
        if may_show_something(page, results):
            chapter = cache.restore(page)
        else:
            # The unexecuted notebook has no outputs, so the book leaves it out.
            chapter = MadeChapter(read_notebook(page.path), files=[])
        if chapter:
            made[page.name] = chapter
    return made


def _exported_files(stage: Path) -> set[str]:
    """Return the paths of the files in the two folders that `show` exports to."""
    paths = [*stage.glob("figures/*"), *stage.glob("tables/*")]
    return {path.relative_to(stage).as_posix() for path in paths}

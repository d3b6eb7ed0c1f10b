"""Write a study's figures and result tables as files."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tastebook.core.errors import BuildError
from tastebook.core.threads import cores
from tastebook.presentation.blocks import Chart
from tastebook.presentation.presets import Preset
from tastebook.presentation.text import to_csv
from tastebook.presentation.view import View
from tastebook.report.pages import charts
from tastebook.report.processes import prepare_worker, workers

_MOST_PROCESSES = 4


def _files(chart: Chart, colours: dict[str, str], simulated: bool, preset: Preset) -> dict[str, bytes]:
    from tastebook.presentation import canvas

    files = canvas.save(canvas.draw(chart, colours, simulated, preset), ("pdf", "svg", "png"), preset)
    files |= {"csv": to_csv(chart.data), "txt": f"{chart.labelled(simulated).caption}\n".encode()}
    return {f"{chart.name}.{kind}": content for kind, content in files.items()}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


@contextmanager
def drawing_pool() -> Iterator[Executor]:
    with ProcessPoolExecutor(min(cores(), _MOST_PROCESSES), workers(), prepare_worker) as pool:
        try:
            yield pool
        except BrokenExecutor:
            raise BuildError("A process that draws the figures died, perhaps for lack of memory.") from None
        finally:
            pool.shutdown(cancel_futures=True)


def draw_figures(view: View, preset: Preset, pool: Executor) -> list[Future[dict[str, bytes]]]:
    """Start on each figure as soon as its chapter's results are there: PDF, SVG and PNG, its data and its caption."""
    return [pool.submit(_files, chart, view.colours, view.info.simulated, preset) for chart in charts(view)]


def write_results(view: View, folder: Path, *, published: bool) -> None:
    table = view.published if published else view.source.table
    write_files(folder, {f"{name}.csv": to_csv(table(name)) for name in view.downloads})

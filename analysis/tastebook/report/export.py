"""Write a study's figures and result tables as files."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tastebook.core.progress import Track
from tastebook.core.threads import cores
from tastebook.presentation.blocks import Chart
from tastebook.presentation.presets import Preset
from tastebook.presentation.text import to_csv
from tastebook.presentation.view import View
from tastebook.report.pages import charts

_WORTH_A_PROCESS = 6


def caption(chart: Chart, simulated: bool) -> str:
    return f"Simulated data. {chart.caption}" if simulated else chart.caption


def _files(chart: Chart, colours: dict[str, str], simulated: bool, preset: Preset) -> dict[str, bytes]:
    from tastebook.presentation import canvas

    files = canvas.save(canvas.draw(chart, colours, simulated, preset), ("pdf", "svg", "png"), preset)
    files |= {"csv": to_csv(chart.data), "txt": f"{caption(chart, simulated)}\n".encode()}
    return {f"{chart.name}.{kind}": content for kind, content in files.items()}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def write_figures(view: View, folder: Path, preset: Preset, track: Track) -> None:
    """Write each figure as PDF, SVG and PNG, with its data as CSV and its caption as text."""
    wanted = list(charts(view))
    draw = partial(_files, colours=view.colours, simulated=view.info.simulated, preset=preset)
    folder.mkdir(parents=True, exist_ok=True)
    workers = min(cores(), len(wanted) // _WORTH_A_PROCESS)
    if workers < 2:
        for files in track(map(draw, wanted), "Drawing figures", len(wanted)):
            write_files(folder, files)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_follow_parent) as pool:
        for files in track(pool.map(draw, wanted), "Drawing figures", len(wanted)):
            write_files(folder, files)


def _follow_parent() -> None:
    """End a worker when its parent dies. A pool's workers would otherwise wait for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    threading.Thread(target=lambda: (parent.join(), os._exit(1)), daemon=True).start()  # type: ignore[func-returns-value]


def write_results(view: View, folder: Path, *, published: bool) -> None:
    table = view.published if published else view.source.table
    write_files(folder, {f"{name}.csv": to_csv(table(name)) for name in view.downloads})

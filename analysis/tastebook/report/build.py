"""Build a study's book, or only its figures and tables."""

import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tastebook.core.files import template_folder, write_whole
from tastebook.core.progress import Track
from tastebook.core.versions import versions
from tastebook.presentation.paper.files import paper_files
from tastebook.presentation.presets import PRESETS, Preset
from tastebook.presentation.text import to_records
from tastebook.presentation.view import View
from tastebook.report.export import draw_figures, drawing_pool, write_files, write_results
from tastebook.report.output import Output
from tastebook.report.pages import Page, pages
from tastebook.results.assembly import ComputedResults
from tastebook.results.cache import code_digest, digest
from tastebook.results.snapshot import save_snapshot
from tastebook.results.tables import Results
from tastebook.study.schema import StudySpec
from tastebook.study.studyfile import dump_study


def _manifest(results: Results) -> dict[str, Any]:
    info = results.info
    return {
        "title": info.title,
        "simulated": info.simulated,
        "inputs": to_records(results.table("inputs")),
        "settings": asdict(info.settings),
        "seed": info.settings.seed,
        "datasets": [asdict(dataset) for dataset in info.datasets],
        "models": [asdict(model) for model in info.models],
        "versions": versions(),
    }


def _fingerprint(results: ComputedResults, spec: StudySpec) -> str:
    """A digest of everything that a book depends on, but for the study's own pages."""
    template = template_folder()
    patterns = ("_config.yml", "_toc.yml", "notebooks/*.ipynb", "book/*.md", "book/_static/*")
    files = [path.read_bytes() for pattern in patterns for path in sorted(template.glob(pattern))]
    return digest(code_digest(), versions(), files, dump_study(spec), results.data_digest())


def _write_exports(view: View, stage: Path, preset: Preset, track: Track) -> None:
    with drawing_pool() as pool:
        figures = draw_figures(view, preset, pool)
        write_results(view, stage / "results", published=False)
        write_files(stage / "tables", paper_files(view))
        write_files(stage / "figures", {})
        for figure in track(figures, "Drawing figures", len(figures)):
            write_files(stage / "figures", figure.result())


def _write_site(view: View, chosen: list[Page], output: Output, track: Track, say: Callable[[str], None]) -> None:
    import nbformat

    from tastebook.report.execute import run_notebooks
    from tastebook.report.render import render

    stage, notebooks = output.stage, run_notebooks(chosen, output.workspace, track)
    write_files(
        stage / "notebooks",
        {f"{name}.ipynb": nbformat.writes(notebook).encode() for name, notebook in notebooks.items()},
    )
    for _ in track([None], "Rendering the book", 1):
        for warning in render(output.scratch, stage, view, chosen, notebooks):
            say(warning)
    shutil.copytree(stage / "figures", stage / "html" / "figures")
    write_results(view, stage / "html" / "results", published=True)


def build_book(
    results: ComputedResults, spec: StudySpec, output: Output, track: Track, say: Callable[[str], None]
) -> None:
    write_whole(output.workspace / "study.yml", dump_study(spec))
    fingerprint = _fingerprint(results, spec)
    # A study's own page may use any other file, so nothing shows that it would come out the same.
    if not spec.own_chapters and output.is_current(fingerprint):
        say("Nothing has changed since the last build.")
        return
    view = View(results)
    _write_exports(view, output.stage, PRESETS["book"], track)
    save_snapshot(results, view.downloads, output.scratch / "snapshot")
    _write_site(view, pages(view, spec), output, track, say)
    output.commit(_manifest(results) | {"fingerprint": fingerprint})


def build_figures(results: Results, view: View, preset: Preset, output: Output, track: Track) -> None:
    _write_exports(view, output.stage, preset, track)
    output.commit(_manifest(results) | {"preset": preset._asdict()})

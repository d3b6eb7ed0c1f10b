"""Build a study's book."""

import shutil
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from tastebook.core.files import write_whole
from tastebook.core.progress import Track
from tastebook.core.versions import versions
from tastebook.presentation.presets import PRESETS
from tastebook.presentation.text import to_records
from tastebook.presentation.view import View
from tastebook.report.export import write_figures, write_results
from tastebook.report.output import Output
from tastebook.report.pages import pages
from tastebook.results.cache import Cache
from tastebook.results.evaluation import results_of
from tastebook.results.tables import Results
from tastebook.study.loading import Study
from tastebook.study.studyfile import dump_study


def manifest(results: Results) -> dict[str, Any]:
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


def _write_book(view: View, output: Output, track: Track, say: Callable[[str], None]) -> None:
    import nbformat

    from tastebook.report.execute import run_notebooks
    from tastebook.report.render import render

    stage, chosen = output.stage, pages(view)
    write_results(view.source.table, stage / "results")
    write_figures(view, stage / "figures", PRESETS["book"], track)
    notebooks = run_notebooks(chosen, output.workspace, track)
    (stage / "notebooks").mkdir()
    for name, notebook in notebooks.items():
        nbformat.write(notebook, stage / "notebooks" / f"{name}.ipynb")
    for _ in track([None], "Rendering the book", 1):
        for warning in render(output.scratch, stage / "html", view.info, chosen, notebooks):
            say(warning)
    shutil.copytree(stage / "figures", stage / "html" / "figures")
    write_results(view.published, stage / "html" / "results")


def build(study: Study, output: Output, track: Track, say: Callable[[str], None]) -> Results:
    results = results_of(study, Cache(output.workspace / "cache"), track)
    write_whole(output.workspace / "study.yml", dump_study(study.spec))
    _write_book(View(results), output, track, say)
    output.commit(manifest(results))
    return results

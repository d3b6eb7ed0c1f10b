"""Build a study's book, or only its figures and tables."""

import os
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tastebook.analyses.changes import stored
from tastebook.analyses.changes.stored import Stored
from tastebook.analyses.changes.tables import compare
from tastebook.chapters.paper.files import results_section
from tastebook.core.cache import Cache, code_digest, digest
from tastebook.core.errors import InputError, Problems
from tastebook.core.files import template_folder, versions, write_whole
from tastebook.core.running import Track, quietly
from tastebook.render.presets import PRESETS, Preset
from tastebook.render.text import to_csv, to_records
from tastebook.report.export import write_files, write_results
from tastebook.report.handover import hand_over
from tastebook.report.history import difference
from tastebook.report.output import Output, open_output
from tastebook.report.pages import check_pages, pages
from tastebook.results.evaluation import Keys, PathLike, load
from tastebook.results.results import Results
from tastebook.stats.metrics import BUILT_IN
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


def _fingerprint(results: Results) -> str | None:
    """A digest of everything that a book depends on. A study's own page or metric may depend on anything."""
    spec, template = results.spec, template_folder()
    if (
        spec.own_chapters
        or not spec.on_disk
        or any(metric.name not in BUILT_IN for metric in results.info.metrics)
    ):
        return None
    patterns = ("_config.yml", "_toc.yml", "notebooks/*.ipynb", "book/*.md", "book/_static/*")
    files = [path.read_bytes() for pattern in patterns for path in sorted(template.glob(pattern))]
    data = (
        results.engine.inputs,
        results.engine.content(),
    )  # which holds what any predictor returned
    shown = (
        {aligned_split.dataset for aligned_split in results.engine.aligned_splits}
        if spec.gallery
        else ()
    )
    images = [
        Path(path)
        for dataset in shown
        for path in (*dataset.image_paths(), *dataset.images.archives)
    ]
    stamps = sorted((str(path), path.stat().st_mtime_ns) for path in images if os.path.isfile(path))  # noqa: PTH113
    return digest(code_digest(presenting=True), versions(), files, dump_study(spec), data, stamps)


def _export(
    results: Results, preset: Preset, output: Output, track: Track, since: Stored | None = None
) -> dict[str, Any]:
    """Write the tables, and run the notebooks, which write the figures."""
    from tastebook.report.execute import run_notebooks

    stage, engine = output.stage, results.engine

    def write_tables() -> None:
        write_results(results, stage / "results", published=False)
        write_files(stage, {stored.ESTIMATES: stored.estimates(engine)})

    def first() -> None:
        write_files(stage / "figures", {})
        if since:
            write_tables()
            engine.given |= compare(since, stored.read(stage, _manifest(results)))._asdict()
            write_files(stage / "results", {"changes.csv": to_csv(results.table("changes"))})
        for table in engine.downloads():  # or each kernel would compute them
            results.published(table)
        hand_over(results, preset, output)

    def meanwhile() -> None:
        if not since:
            write_tables()
        write_files(stage / "tables", results.paper_files())

    return run_notebooks(pages(results.spec), output.workspace, track, first, meanwhile)


def _moved(results: Results, output: Output) -> list[str]:
    """What differs from the book that is about to be replaced, if that can still be read."""
    try:
        before = stored.read(output.folder, output.previous) if output.previous["files"] else None
    except InputError as error:
        return [f"The book that was here is not compared. {error}"]
    if before is None:
        return []
    lines = difference(before, stored.read(output.stage, _manifest(results))).lines
    return ["Since the book that this replaces:", *(f"  {line}" for line in lines)]


def build_book(
    results: Results,
    output: Output,
    track: Track,
    say: Callable[[str], None],
    since: Path | None = None,
) -> list[str]:
    """Return what to say of how it differs from the book before."""
    spec, stage, earlier = results.spec, output.stage, stored.read(since) if since else None
    fingerprint = None if since else _fingerprint(results)
    if spec.on_disk:
        write_whole(output.workspace / "study.yml", dump_study(spec))
    else:
        (output.workspace / "study.yml").unlink(missing_ok=True)  # an earlier study's
    if fingerprint and output.is_current(fingerprint):
        say("Nothing has changed since the last build.")
        return []
    from tastebook.report.render import render

    notebooks = _export(results, PRESETS["book"], output, track, earlier)
    if (
        spec.gallery
        and "gallery" not in spec.own_chapters
        and not any((stage / "figures").glob("gallery-*"))
    ):
        say(
            "The gallery is empty: no image was found, or none has 3 raters. Name their folder with --images."
        )
    for _ in track([None], "Rendering the book", 1):
        for warning in render(output.scratch, stage, results.view(), spec, notebooks):
            say(warning)
    shutil.copytree(stage / "figures", stage / "html" / "figures")
    write_results(results, stage / "html" / "results", published=True)
    moved = _moved(results, output)
    output.commit(_manifest(results) | {"fingerprint": fingerprint})
    return moved


def build_figures(results: Results, preset: Preset, output: Output, track: Track) -> None:
    results.for_site = False
    _export(results, preset, output, track)
    tables = {path.stem for path in output.stage.glob("tables/*.md")} - {"methods"}
    figures = [path.stem for path in output.stage.glob("figures/*.tex")]
    write_files(output.stage, results_section(results.view(), preset, tables, figures))
    output.commit(_manifest(results) | {"preset": preset._asdict()})


def build(study: Results | PathLike | Keys, folder: PathLike = "_build/report") -> Path:
    """Build the book, as `tastebook build` does.

    Parameters:
        study: `Results`, or anything that `load` takes.
        folder: The folder to write to. A file there that tastebook did not write is never replaced.

    Returns:
        The path of the book's first page.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abcd"), "rating": [1, 2, 4, 5]})
        >>> mine = pd.DataFrame({"item_id": list("abcd"), "score": [1, 3, 2, 5]})
        >>> tastebook.build(tastebook.evaluate(gold, {"mine": mine}), "report").as_posix()
        'report/html/index.html'
    """
    results, problems = study if isinstance(study, Results) else load(study), Problems()
    check_pages(results.spec, problems)
    problems.raise_any()
    with open_output(Path(folder), "manifest.json", print) as output:
        if results is not study:
            results.engine.cache = Cache(output.workspace / "cache")
            results.engine.cache.trim()
        for line in build_book(results, output, quietly, print):
            print(line)
    return Path(folder, "html", "index.html")

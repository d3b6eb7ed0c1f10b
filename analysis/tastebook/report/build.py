"""Build a study's book, or only its figures and tables.

A build computes every table, runs the notebooks, and hands the executed notebooks to Jupyter Book.
All of it is written to a temporary folder, the stage, which replaces the earlier output only once
it is complete.
"""

import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tastebook.analyses.changes import stored
from tastebook.analyses.changes.stored import Stored
from tastebook.analyses.changes.tables import compare
from tastebook.core.cache import Cache, code_digest, digest
from tastebook.core.errors import InputError, Problems
from tastebook.core.files import template_folder, versions, write_whole
from tastebook.core.running import Track, quietly
from tastebook.render.presets import PRESETS, Preset
from tastebook.render.text import to_csv, to_records
from tastebook.report.handover import hand_over
from tastebook.report.history import difference
from tastebook.report.output import Output, open_output, write_files
from tastebook.report.pages import check_pages, has_own_code, pages
from tastebook.results.evaluation import Keys, PathLike, load
from tastebook.results.results import Results
from tastebook.stats.metrics import BUILT_IN
from tastebook.study.studyfile import dump_study

_TEMPLATE_FILES = ("_config.yml", "_toc.yml", "notebooks/*.ipynb", "book/*.md", "book/_static/*")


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
    results = study if isinstance(study, Results) else load(study)
    problems = Problems()
    check_pages(results.spec, problems)
    problems.raise_any()
    with open_output(Path(folder), "manifest.json", print) as output:
        if results is not study:  # the caller's own results keep the cache that they were given
            results.engine.cache = Cache(output.workspace / "cache")
            results.engine.cache.trim()
        for line in build_book(results, output, quietly, print):
            print(line)
    return Path(folder, "html", "index.html")


def build_book(
    results: Results,
    output: Output,
    track: Track,
    say: Callable[[str], None],
    since: Path | None = None,
) -> list[str]:
    """Build the book, and return lines on how it differs from the one that it replaces.

    `since` is an earlier output folder, for the chapter on what changed.
    """
    spec = results.spec
    earlier = stored.read(since) if since else None
    fingerprint = None if since else _fingerprint(results)

    # The executed notebooks name this copy of the study, so that they can be run again.
    study_copy = output.workspace / "study.yml"
    if spec.on_disk:
        write_whole(study_copy, dump_study(spec))
    else:
        study_copy.unlink(missing_ok=True)

    if fingerprint and output.is_current(fingerprint):
        say("Nothing has changed since the last build.")
        return []

    # A build with nothing to do is spared these imports.
    from tastebook.report.rater_ids import rater_id_warnings
    from tastebook.report.render import render

    notebooks = _write_tables_and_figures(results, PRESETS["book"], output, track, earlier)
    has_pictures = any((output.stage / "figures").glob("gallery-*"))
    if spec.gallery and "gallery" not in spec.own_chapters and not has_pictures:
        say(
            "The gallery is empty: no image was found, or none has 3 raters. Name their folder "
            "with --images."
        )
    for _ in track([None], "Rendering the book", 1):
        for warning in render(output.scratch, output.stage, results.view(), spec, notebooks):
            say(warning)

    for warning in rater_id_warnings(results, pages(spec), notebooks, output.stage / "figures"):
        say(warning)

    # The site gets its own copies to download, with small groups withheld from the tables.
    shutil.copytree(output.stage / "figures", output.stage / "html" / "figures")
    write_results(results, output.stage / "html" / "results", published=True)

    changes = _changes_from_previous(results, output, "book")
    output.commit(_manifest(results) | {"fingerprint": fingerprint})
    return changes


def build_figures(results: Results, preset: Preset, output: Output, track: Track) -> list[str]:
    """Write the figures, the tables and the results section of a paper, but no site.

    Return lines on how the results differ from those that they replace.
    """
    from tastebook.chapters.paper.files import results_section  # which imports matplotlib

    results.for_site = False
    notebooks = _write_tables_and_figures(results, preset, output, track)
    # Only a table that a notebook exported has a CSV file.
    own_names = {path.stem for path in output.stage.glob("tables/*.csv")}
    own_tables = []
    for name in own_names:
        has_intervals = (output.stage / "tables" / f"{name}.intervals.tex").exists()
        own_tables.append(f"{name}.intervals" if has_intervals else name)
    written = {path.stem for path in output.stage.glob("figures/*.tex")}
    chapters = [notebooks[page.name] for page in pages(results.spec) if page.name in notebooks]
    figures = _in_order_of_appearance(written, chapters)
    section = results_section(results.view(), results.spec.parameters, preset, figures, own_tables)
    write_files(output.stage, section)
    changes = _changes_from_previous(results, output, "paper")
    output.commit(_manifest(results) | {"preset": preset._asdict()})
    return changes


def _in_order_of_appearance(figures: set[str], notebooks: list[Any]) -> list[str]:
    """Return figures' names in the order of some executed notebooks. Any that they lack go last."""
    recorded = []
    for notebook in notebooks:
        for cell in notebook.cells:
            for cell_output in cell.get("outputs", []):
                recorded += cell_output.get("metadata", {}).get("tastebook_figures", [])
    ordered = dict.fromkeys([*recorded, *sorted(figures)])
    return [name for name in ordered if name in figures]


def write_results(results: Results, folder: Path, *, published: bool) -> None:
    """Write each result table as CSV: exact, or as a site may publish it."""
    files = {}
    for spec in results.engine.downloads():
        table = results.published(spec) if published else results.table(spec)
        files[f"{spec.name}.csv"] = to_csv(table)
    write_files(folder, files)


def _write_tables_and_figures(
    results: Results, preset: Preset, output: Output, track: Track, earlier: Stored | None = None
) -> Mapping[str, Any]:
    """Write the tables, and run the notebooks, which write the figures. Return the notebooks.

    Kernels take seconds to start, and notebooks longer to run. This process computes and writes
    the tables while it waits for them.
    """
    from tastebook.report.execute import run_notebooks  # papermill is slow to import

    def write_exact_results() -> None:
        write_results(results, output.stage / "results", published=False)
        write_files(output.stage, {stored.ESTIMATES: stored.estimates(results.engine)})

    def while_kernels_start() -> None:
        (output.stage / "figures").mkdir()
        if earlier:
            # The chapter on changes compares two folders, so this one's files must exist first.
            write_exact_results()
            current = stored.read(output.stage, _manifest(results))
            results.engine.given |= compare(earlier, current)._asdict()
            write_files(output.stage / "results", {"changes.csv": to_csv(results.table("changes"))})
        # Compute every table once, here. Otherwise each kernel would compute its own.
        for spec in results.engine.downloads():
            results.published(spec)
        hand_over(results, preset, output)

    def while_notebooks_run() -> None:
        if not earlier:
            write_exact_results()
        write_files(output.stage / "tables", results.paper_files())

    return run_notebooks(
        pages(results.spec), output.workspace, track, while_kernels_start, while_notebooks_run
    )


def _manifest(results: Results) -> dict[str, Any]:
    """Return what an output folder records of the study that made it."""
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
    """Return a digest of everything that a book depends on, or None if that cannot be known.

    A study's own page or metric is the user's code, and may read anything.
    """
    spec = results.spec
    has_own_metric = any(metric.name not in BUILT_IN for metric in results.info.metrics)
    if has_own_code(spec) or has_own_metric or not spec.on_disk:
        return None
    template: list[Path] = []
    for pattern in _TEMPLATE_FILES:
        template += sorted(template_folder().glob(pattern))
    return digest(
        code_digest(presenting=True),
        versions(),
        [path.read_bytes() for path in template],
        [Path(path).read_bytes() for path in spec.own_chapters.values()],
        dump_study(spec),
        results.engine.inputs,
        results.engine.content(),  # which also covers what any predictor returned
        _image_timestamps(results),
    )


def _image_timestamps(results: Results) -> list[tuple[str, int]]:
    """Return when each of the gallery's images was last changed. Hashing them would be slow."""
    if not results.spec.gallery:
        return []
    timestamps = []
    for dataset in {split.dataset for split in results.engine.aligned_splits}:
        for path in [*dataset.image_paths(), *dataset.images.archives]:
            # Unlike Path.is_file, this does not raise for an ID that is too long to be a path.
            if os.path.isfile(path):  # noqa: PTH113
                timestamps.append((path, Path(path).stat().st_mtime_ns))
    return sorted(timestamps)


def _changes_from_previous(results: Results, output: Output, noun: str) -> list[str]:
    """Return lines on what differs from any book or paper that is about to be replaced."""
    if not output.previous["files"]:
        return []
    try:
        before = stored.read(output.folder, output.previous)
    except InputError as error:
        return [f"The {noun} that was here is not compared. {error}"]
    after = stored.read(output.stage, _manifest(results))
    lines = [f"  {line}" for line in difference(before, after).lines]
    return [f"Since the {noun} that this replaces:", *lines]

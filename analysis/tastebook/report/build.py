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
from typing import TYPE_CHECKING, Any

from tastebook.analyses.changes import stored
from tastebook.analyses.changes.stored import Stored
from tastebook.analyses.changes.tables import compare
from tastebook.core.cache import Cache, code_digest, digest
from tastebook.core.errors import InputError, Problems
from tastebook.core.files import template_folder, versions, write_whole
from tastebook.core.running import Track, quietly
from tastebook.render.presets import PRESETS, Preset, families
from tastebook.render.text import to_csv, to_records
from tastebook.report.history import difference
from tastebook.report.output import Output, open_output, write_files
from tastebook.report.pages import check_pages, has_own_code, pages
from tastebook.results.evaluation import Keys, PathLike, load
from tastebook.results.results import Results
from tastebook.stats.metrics import has_own_metric
from tastebook.study.studyfile import dump_study

if TYPE_CHECKING:  # these import nbformat, which a build with nothing to do does not need
    from tastebook.report.render import Notebooks
    from tastebook.report.reuse import MadeChapter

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
    earlier = stored.read(since) if since else None
    fingerprint = None if since else _fingerprint(results)
    _copy_study(results, output)
    if fingerprint and output.is_current(fingerprint):
        say("Nothing has changed since the last build.")
        return []

    made = _make_everything(results, PRESETS["book"], output, track, earlier)
    notebooks = {name: chapter.notebook for name, chapter in made.items()}
    _render_site(results, output, notebooks, track, say)
    # The site gets its own copies to download, with small groups withheld from the tables.
    write_results(results, output.stage / "html" / "results", published=True)

    changes = _changes_from_previous(results, output, "book")
    manifest = _whole_manifest(results, _study_digest(results, PRESETS["book"]), made)
    output.commit(manifest | {"fingerprint": fingerprint})
    return changes


def build_some_chapters(
    results: Results, names: list[str], output: Output, track: Track, say: Callable[[str], None]
) -> list[str]:
    """Make only some chapters of the book again, and return what the author must know of it."""
    from tastebook.report import only
    from tastebook.report.making import make_chapters

    all_pages = pages(results.spec)
    first_page = all_pages[0]
    chosen = only.chosen_pages(all_pages, names)
    if first_page not in chosen and not only.was_made(first_page, output):
        chosen.insert(0, first_page)  # a site cannot be without one

    notebooks = {}
    for page in all_pages:
        if page.is_notebook and page not in chosen and only.was_made(page, output):
            notebook = only.earlier_notebook(page, output)
            if notebook is not None:
                notebooks[page.name] = notebook
    kept = only.kept_records(output, all_pages, chosen)
    study_digest = _study_digest(results, PRESETS["book"])
    is_mixed = only.holds_other_results(output, kept, study_digest)

    _copy_study(results, output)
    only.carry_over(output, kept)
    made = make_chapters(chosen, results, PRESETS["book"], output, track)
    notebooks |= {name: chapter.notebook for name, chapter in made.items()}
    # The site is rendered whole, so that its menu, its search and its first page stay true.
    _render_site(results, output, notebooks, track, say, is_mixed=is_mixed)
    if "provenance" in made:  # which is the page that links to these files
        write_results(results, output.stage / "html" / "results", published=True)

    fresh = _whole_manifest(results, study_digest, made)
    output.commit(only.updated_manifest(output, fresh, kept, is_mixed=is_mixed))
    return only.notes(made, is_mixed=is_mixed)


def build_figures(results: Results, preset: Preset, output: Output, track: Track) -> list[str]:
    """Write the figures, the tables and the results section of a paper, but no site.

    Return lines on how the results differ from those that they replace.
    """
    from tastebook.chapters.paper.files import results_section  # which imports matplotlib

    results.for_site = False
    made = _make_everything(results, preset, output, track)
    exported: list[Path] = []
    for chapter in made.values():
        exported += map(Path, chapter.files)

    figures = [path.stem for path in exported if path.match("figures/*.tex")]
    own_tables = []
    for path in exported:
        if path.match("tables/*.csv"):
            has_intervals = path.with_suffix(".intervals.tex") in exported
            own_tables.append(f"{path.stem}.intervals" if has_intervals else path.stem)
    section = results_section(results.view(), results.spec.parameters, preset, figures, own_tables)
    write_files(output.stage, section)

    changes = _changes_from_previous(results, output, "paper")
    manifest = _whole_manifest(results, _study_digest(results, preset), made)
    output.commit(manifest | {"preset": preset._asdict()})
    return changes


def build_some_figures(
    results: Results, names: list[str], preset: Preset, output: Output, track: Track
) -> list[str]:
    """Write only some chapters' figures, and return lines that list them, and any warning."""
    from tastebook.report import only
    from tastebook.report.making import make_chapters

    results.for_site = False
    notebook_pages = [page for page in pages(results.spec) if page.is_notebook]
    chosen = only.chosen_pages(notebook_pages, names)
    kept = only.kept_records(output, notebook_pages, chosen)
    study_digest = _study_digest(results, preset)
    is_mixed = only.holds_other_results(output, kept, study_digest)

    only.carry_over(output, kept)
    made = make_chapters(chosen, results, preset, output, track)
    fresh = _whole_manifest(results, study_digest, made)
    output.commit(only.updated_manifest(output, fresh, kept, is_mixed=is_mixed))

    lines = []
    for chapter in made.values():
        lines += [f"Wrote {name}" for name in chapter.files if name.endswith(".pdf")]
    return lines + only.notes(made, is_mixed=is_mixed)


def _copy_study(results: Results, output: Output) -> None:
    """Write the copy of the study that the executed notebooks name, so that they can run again."""
    study_copy = output.workspace / "study.yml"
    if results.spec.on_disk:
        write_whole(study_copy, dump_study(results.spec))
    else:
        study_copy.unlink(missing_ok=True)


def _render_site(
    results: Results,
    output: Output,
    notebooks: "Notebooks",
    track: Track,
    say: Callable[[str], None],
    *,
    is_mixed: bool = False,
) -> None:
    """Render the site into the stage, with its copy of the figures, and say any warnings."""
    # A build with nothing to do is spared these imports.
    from tastebook.report.rater_ids import rater_id_warnings
    from tastebook.report.render import render

    spec = results.spec
    figures = output.stage / "figures"
    has_built_in_gallery = "gallery" in notebooks and "gallery" not in spec.own_chapters
    if spec.gallery and has_built_in_gallery and not any(figures.glob("gallery-*")):
        say(
            "The gallery is empty: no image was found, or none has 3 raters. Name their folder "
            "with --images."
        )
    for _ in track([None], "Rendering the book", 1):
        for warning in render(output, results.view(), spec, notebooks, is_mixed=is_mixed):
            say(warning)

    published = [page for page in pages(spec) if page.name in notebooks or not page.is_notebook]
    for warning in rater_id_warnings(results, published, notebooks, figures):
        say(warning)
    shutil.copytree(figures, output.stage / "html" / "figures", dirs_exist_ok=True)


def write_results(results: Results, folder: Path, *, published: bool) -> None:
    """Write each result table as CSV: exact, or as a site may publish it."""
    files = {}
    for spec in results.engine.downloads():
        table = results.published(spec) if published else results.table(spec)
        files[f"{spec.name}.csv"] = to_csv(table)
    write_files(folder, files)


def _make_everything(
    results: Results, preset: Preset, output: Output, track: Track, earlier: Stored | None = None
) -> dict[str, "MadeChapter"]:
    """Write every table and make every chapter, with its figures. Return the chapters."""
    from tastebook.report.making import make_chapters  # papermill is slow to import

    def write_exact_results() -> None:
        write_results(results, output.stage / "results", published=False)
        write_files(output.stage, {stored.ESTIMATES: stored.estimates(results.engine)})

    def while_kernels_start() -> None:
        if earlier:
            # The chapter on changes compares two folders, so this one's files must exist first.
            write_exact_results()
            current = stored.read(output.stage, _manifest(results))
            results.engine.given |= compare(earlier, current)._asdict()
            write_files(output.stage / "results", {"changes.csv": to_csv(results.table("changes"))})
        # Compute every table once, here. Otherwise each kernel would compute its own.
        for spec in results.engine.downloads():
            results.published(spec)

    def while_notebooks_run() -> None:
        if not earlier:  # otherwise they were written above
            write_exact_results()
        write_files(output.stage / "tables", results.paper_files())

    return make_chapters(
        pages(results.spec),
        results,
        preset,
        output,
        track,
        while_kernels_start=while_kernels_start,
        while_notebooks_run=while_notebooks_run,
    )


def _whole_manifest(
    results: Results, study_digest: str | None, made: Mapping[str, "MadeChapter"]
) -> dict[str, Any]:
    """Return the manifest with its record of each chapter, which a later `--only` needs."""
    from tastebook.report.only import chapter_records

    records = {"study_digest": study_digest, "chapters": chapter_records(made, study_digest)}
    return _manifest(results) | records


def _study_digest(results: Results, preset: Preset) -> str | None:
    """Return a digest of the data and settings that all chapters share, or None if it is unknown.

    `--only` compares it, to tell whether chapters from different runs agree with each other. So
    unlike `_fingerprint`, it leaves out the notebooks, which an author is expected to edit.
    """
    from tastebook.report.reuse import presentation_digest

    if has_own_metric(results.info.metrics):  # whose code may have changed
        return None
    return digest(
        code_digest(presenting=True),
        presentation_digest(results, preset),
        results.spec.chapters,
        results.spec.parameters,
        results.engine.content(),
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
    if has_own_code(spec) or has_own_metric(results.info.metrics) or not spec.on_disk:
        return None
    template: list[Path] = []
    for pattern in _TEMPLATE_FILES:
        template += sorted(template_folder().glob(pattern))
    return digest(
        code_digest(presenting=True),
        versions(),
        families(),  # a newly installed font changes the figures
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
    if not output.has_results:
        return []
    try:
        before = stored.read(output.folder, output.previous)
    except InputError as error:
        return [f"The {noun} that was here is not compared. {error}"]
    after = stored.read(output.stage, _manifest(results))
    lines = [f"  {line}" for line in difference(before, after).lines]
    return [f"Since the {noun} that this replaces:", *lines]

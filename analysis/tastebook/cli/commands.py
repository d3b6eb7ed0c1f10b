"""The subcommands of `tastebook`, one function each.

Typer makes the flags from a function's annotations, and the help from its docstring. The flags
that say what to evaluate are shared, and are in `flags.py`. Each command imports what it needs
when it runs, so that --help starts quickly.
"""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from tastebook.cli.flags import Inputs, Many, with_inputs
from tastebook.core.errors import InputError, Problems, known_names, pluralise, suggest
from tastebook.render.presets import PRESETS

if TYPE_CHECKING:
    import pandas as pd

app = Typer(
    help="Evaluate models that predict which generated images people prefer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
StudyFile = Annotated[Path, Argument(metavar="STUDY.yml", help="A study file.")]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Reuse = Annotated[
    bool, Option("--reuse-predictions", help="Take predictors' output from the last run here.")
]
Only = Annotated[
    Many,
    Option(metavar="NAME", help="Make only this chapter, and keep the rest. Can be repeated."),
]
Strict = Annotated[
    bool,
    Option("--strict", help="With --fail-on-drop, also exit with 1 if a model is untested."),
]
# Findings that change what was scored. `build` prints them even if they are not serious.
_CHANGES_ROWS = ("missing_predictions", "query_rows", "baseline_not_run")


@app.command()
@with_inputs
def build(
    inputs: Inputs,
    output: Folder = Path("_build/report"),
    reuse: Reuse = False,
    since: Annotated[
        Path | None, Option(metavar="DIR", help="Add a chapter on what changed since that book.")
    ] = None,
    only: Only = None,
) -> None:
    """Build a study's book. With no study, build the simulated demo."""
    from tastebook.cli import terminal
    from tastebook.cli.session import open_study
    from tastebook.report.build import build_book, build_some_chapters

    if only and since:
        raise InputError("--since compares two whole builds. Give it without --only.")
    with open_study(inputs, output, "manifest.json", reuse=reuse) as (results, folder):
        if only:
            notes = build_some_chapters(results, only, folder, terminal.track, terminal.say)
        else:
            notes = build_book(results, folder, terminal.track, terminal.say, since)
        findings = results.findings
    is_serious = findings["severity"] == "serious"
    changes_rows = findings["code"].isin(_CHANGES_ROWS)
    terminal.print_findings(findings[is_serious | changes_rows])
    print(*notes, f"The book is at {output / 'html' / 'index.html'}", sep="\n")


def _print_json(tables: Mapping[str, "pd.DataFrame"]) -> None:
    """Print one JSON object, with a list of rows for each table."""
    from tastebook.render.text import to_records

    rows_by_table = {name: to_records(table) for name, table in tables.items()}
    print(json.dumps(rows_by_table, allow_nan=False))


def _check_strict(*, fail: bool, strict: bool) -> None:
    if strict and not fail:
        raise InputError("--strict makes --fail-on-drop stricter. Give both.")


def _finish_drop_check(*, dropped: bool, warning: str | None, strict: bool, as_json: bool) -> None:
    """Print the warning on untested models, and exit with 1 if the --fail-on-drop check fails."""
    if warning:
        print(warning, file=sys.stderr if as_json else sys.stdout)
    if dropped or (strict and warning):
        raise Exit(1)


@app.command()
def diff(
    old: Annotated[Path, Argument(metavar="OLD", help="A folder that build or figures wrote.")],
    new: Annotated[Path, Argument(metavar="NEW", help="A later one.")],
    as_json: Annotated[
        bool, Option("--json", help="Print the tables as JSON, and nothing else.")
    ] = False,
    fail: Annotated[
        bool, Option("--fail-on-drop", help="Exit with 1 if a model got significantly worse.")
    ] = False,
    strict: Strict = False,
) -> None:
    """Say what changed between two books, and test each model's new predictions against its old
    ones.
    """
    from tastebook.report.history import diff_folders

    _check_strict(fail=fail, strict=strict)
    difference = diff_folders(old, new)
    if as_json:
        _print_json(difference._asdict())
    else:
        print(*difference.lines, sep="\n")
    dropped = fail and bool(difference.changes["dropped"].any())
    _finish_drop_check(dropped=dropped, warning=difference.warning, strict=strict, as_json=as_json)


@app.command()
@with_inputs
def figures(
    inputs: Inputs,
    output: Folder = Path("_build/paper"),
    preset: Annotated[
        str, Option(metavar="NAME", help=f"The width: {', '.join(PRESETS)}.")
    ] = "cvpr-1col",
    model: Annotated[
        Many, Option(metavar="NAME[=LABEL]", help="Show these models, in this order.")
    ] = None,
    colour: Annotated[
        Many, Option("--colour", "--color", metavar="NAME=#RRGGBB", help="A model's colour.")
    ] = None,
    reuse: Reuse = False,
    only: Only = None,
) -> None:
    """Write figures, tables and macros for a paper, without rendering the book."""
    from tastebook.cli import terminal
    from tastebook.cli.session import choose_models, open_study
    from tastebook.report.build import build_figures, build_some_figures

    if preset not in PRESETS:
        raise InputError(f'There is no preset "{preset}". {suggest(preset, PRESETS)}')
    with open_study(inputs, output, "figures.json", reuse=reuse) as (results, folder):
        results.shown = choose_models(results.info.models, model or [], colour or [])
        results.keep_order = bool(model)
        if only:
            notes = build_some_figures(results, only, PRESETS[preset], folder, terminal.track)
        else:
            notes = build_figures(results, PRESETS[preset], folder, terminal.track)
        terminal.print_findings(results.findings.query("severity != 'note'"))
    for line in notes:
        print(line)
    if only:
        print(f"Figures are in {output / 'figures'}.")
    else:
        print(
            f"Figures are in {output / 'figures'}, and tables in {output / 'tables'}. "
            f"{output / 'main.tex'} has them all."
        )


@app.command("eval")
@with_inputs
def evaluate(
    inputs: Inputs,
    table: Annotated[
        Many, Option(metavar="NAME", help="A further result table, such as subgroups or kshot.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print the tables as JSON, and nothing else.")
    ] = False,
    fail: Annotated[
        bool,
        Option("--fail-on-drop", help="Exit with 1 on a significant drop from --reference."),
    ] = False,
    strict: Strict = False,
) -> None:
    """Print the numbers, without running notebooks."""
    from tastebook.analyses.requirements import why_empty
    from tastebook.cli import terminal
    from tastebook.report.history import against_reference
    from tastebook.results.evaluation import run_study

    _check_strict(fail=fail, strict=strict)
    with terminal.stdout_kept_clear():
        spec = inputs.spec()
        if fail and not spec.reference:
            raise InputError("--fail-on-drop needs a model to test against. Add --reference NAME.")
        results = run_study(spec, track=terminal.track)
        extra_tables = {name: results.table(name) for name in table or ()}
        tables = {name: results.table(name) for name in ("metrics", "comparisons", "findings")}
        tables.update(extra_tables)
        drop_check = against_reference(results) if fail else None

    if as_json:
        if drop_check:
            tables["reference_tests"] = drop_check.tests
            tables["untested"] = drop_check.untested
        _print_json(tables)
        for name, rows in extra_tables.items():
            if rows.empty:
                terminal.say(why_empty(name))
    else:
        terminal.print_results(results.view())
        for name, rows in extra_tables.items():
            terminal.print_table(name, rows)
            if rows.empty:
                print(why_empty(name))
        if drop_check:
            print("", *drop_check.lines, sep="\n")

    if drop_check:
        dropped = bool(drop_check.tests["dropped"].any())
        warning = drop_check.warning
        _finish_drop_check(dropped=dropped, warning=warning, strict=strict, as_json=as_json)


@app.command()
@with_inputs
def plan(
    inputs: Inputs,
    difference: Annotated[
        float | None, Option(metavar="D", help="The true difference to give the power for.")
    ] = None,
    raters: Annotated[
        list[int] | None, Option(metavar="N", help="Plan for so many raters.")
    ] = None,
    clusters: Annotated[
        list[int] | None, Option(metavar="N", help="For so many prompts, or else images.")
    ] = None,
    per_user: Annotated[
        list[int] | None, Option(metavar="N", help="For so many of them a rater.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print the table as JSON, and nothing else.")
    ] = False,
) -> None:
    """Say what a study can detect, and what more raters, images or ratings would bring."""
    from tastebook.chapters.significance import StudyPlan
    from tastebook.cli import terminal
    from tastebook.results.evaluation import run_study

    options = {
        "difference": difference,
        "users": raters or None,
        "clusters": clusters or None,
        "per_user": per_user or None,
    }
    with terminal.stdout_kept_clear():
        results = run_study(inputs.spec(), track=terminal.track)
        table = results.table("plan", **options)
    if table.empty:
        raise InputError(
            "Planning needs a model with an interval. Add --pred or --baseline, and leave "
            "intervals on."
        )
    if as_json:
        _print_json({"plan": table})
        return
    terminal.print_table("plan", table)

    # The summary compares the usual ways to grow a study, whatever sizes the table has.
    view = results.view()
    usual_sizes = view.table("plan", difference=difference)
    print(f"\n{StudyPlan.from_rows(view, usual_sizes).summary()}")


@app.command()
@with_inputs
def split(
    inputs: Inputs,
    output: Folder,
    stratify: Annotated[
        Many, Option(metavar="ATTRIBUTE", help="Divide each of its groups of users alike.")
    ] = None,
    shared_images: Annotated[
        bool, Option("--shared-images", help="Keep the scored images in train.")
    ] = False,
    test_users: Annotated[float, Option(metavar="SHARE", help="Unseen users for test.")] = 0.2,
    val_users: Annotated[float, Option(metavar="SHARE", help="Unseen users for validation.")] = 0.1,
    test_items: Annotated[
        float, Option(metavar="SHARE", help="Prompts, or else images, for test.")
    ] = 0.2,
    val_items: Annotated[float, Option(metavar="SHARE", help="The same for validation.")] = 0.1,
) -> None:
    """Deal one file of ratings or pairs into train, and seen and unseen users for validation and
    test.
    """
    from tastebook.cli.split import write_split
    from tastebook.study.splitting import Design

    attributes: list[str] = []
    for comma_separated in stratify or ():
        attributes.extend(comma_separated.split(","))
    seed = inputs.seed or 0
    design = Design(seed, attributes, shared_images, test_users, val_users, test_items, val_items)
    write_split(inputs.spec(), design, output)
    print(f"\nWrote {output / 'study.yml'}. Rows that fit no split are in unused.csv.")


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write study.yml.")],
    pages: Annotated[
        bool, Option("--pages", help="Also write a GitHub Pages workflow that publishes the book.")
    ] = False,
) -> None:
    """Write a commented study file."""
    from tastebook.core.files import template_folder, write_new

    templates = template_folder() / "data"
    study_file = folder / "study.yml"
    contents = {}
    # --pages may add the workflow to an existing study. Otherwise `write_new` refuses to overwrite.
    if not (pages and study_file.exists()):
        contents[study_file] = (templates / "template.yml").read_bytes()
    if pages:
        workflow_file = folder / ".github" / "workflows" / "pages.yml"
        contents[workflow_file] = (templates / "pages.yml").read_bytes()
    write_new(contents)
    written = " and ".join(str(path) for path in contents)
    print(f"Wrote {written}. The comments there say what to fill in.")


def _list_chapters() -> None:
    """Print the name of each page that `chapter` can copy, with a line on what it holds."""
    from tastebook.report.notebook_files import describe
    from tastebook.report.pages import QUESTIONS, recipes, template_pages

    for heading, pages in {"Chapters": template_pages(), "Recipes": recipes()}.items():
        print(f"{heading}:")
        for page in pages:
            about = QUESTIONS.get(page.name) or describe(page.path)
            print(f"  {page.name:<17}{about}")
        print()
    print("Copy one with: tastebook chapter NAME")


@app.command()
def chapter(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="A chapter or a recipe, such as subgroups or ensemble."),
    ] = None,
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="Where to write it: beside the study file.")
    ] = Path(),
) -> None:
    """Copy a built-in chapter or a recipe, to edit it. With no name, list them."""
    from tastebook.core.files import write_new
    from tastebook.report.notebook_files import for_study
    from tastebook.report.pages import recipes, template_pages

    if name is None:
        _list_chapters()
        return

    page_by_name = {page.name: page for page in [*template_pages(), *recipes()]}
    page_name = known_names("chapter", name, page_by_name)[0]
    page = page_by_name[page_name]

    study_files = list(folder.glob("study.y*ml"))
    if not study_files:
        study_files = list(folder.glob("*.y*ml"))
    opens_study = page.is_notebook and len(study_files) == 1
    content = for_study(page.path, study_files[0].name) if opens_study else page.path.read_bytes()
    copy = folder / page.path.name
    write_new({copy: content})

    print(f"Wrote {copy}.")
    if opens_study:
        print(f"It opens {study_files[0].name}.")
    elif page.is_notebook:
        print("It opens the demo until its `study` names a study file.")
    if page in recipes():
        print("Its parameters name the demo's data set and models. Change them to yours.")
    print("To put it in the book, add this to the study file:\n")
    print(f"own_chapters:\n  {name}: {page.path.name}")


@app.command()
def check(study: StudyFile) -> None:
    """Validate a study and its files, and list every problem. This never imports a study's
    code.
    """
    from tastebook.cli import terminal
    from tastebook.report.pages import check_pages
    from tastebook.results.evaluation import find_metrics
    from tastebook.study.loading import load_study
    from tastebook.study.studyfile import read_study

    problems = Problems()
    loaded = load_study(read_study(study, problems), problems, loaders=False)
    check_pages(loaded.spec, problems)
    find_metrics(loaded, imports=False)
    info, aligned_splits = loaded.finish()
    terminal.print_logged_findings(loaded.log.findings)
    models = pluralise(len(info.models), "model")
    splits = pluralise(len(aligned_splits), "split")
    print(f"{study} is valid: {models}, {splits} to score.")


@app.command()
@with_inputs
def episodes(
    inputs: Inputs,
    output: Folder = Path("episodes"),
    seen: Annotated[bool, Option("--seen", help="Also write a task for each seen user.")] = False,
) -> None:
    """Write the k-shot tasks for an outside model, without the ratings that are scored."""
    from tastebook.cli.session import open_dataset
    from tastebook.cli.terminal import say
    from tastebook.report.episodes import write_episodes
    from tastebook.report.output import open_output

    spec, dataset = open_dataset(inputs, embeddings=False)
    with open_output(output, "episodes.json", say) as folder:
        written = write_episodes(dataset, spec.settings, folder.stage, say, seen=seen)
        folder.commit(written)
    tasks = pluralise(written["tasks"], "task")
    print(f"Wrote {tasks} to {output}. Predict each from its own context alone: see README.txt.")


@app.command()
@with_inputs
def predict(
    inputs: Inputs,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The .csv or .parquet file to write.")
    ],
    model: Annotated[
        str | None, Option(metavar="NAME", help="A model of the study, or module:object.")
    ] = None,
    clip: Annotated[
        str | None, Option(metavar="CHECKPOINT", help="A CLIP-style checkpoint or folder.")
    ] = None,
    embed: Annotated[
        bool, Option("--embed", help="Write image embeddings in place of scores.")
    ] = False,
    resume: Annotated[
        bool, Option("--resume", help="Continue an interrupted run of the same model.")
    ] = False,
    no_recheck: Annotated[
        bool,
        Option("--no-recheck", help="Resume without scoring inputs again, if a model samples."),
    ] = False,
    batch_size: Annotated[int, Option(min=1, metavar="N", help="Images in a batch.")] = 32,
    shard: Annotated[
        str, Option(metavar="I/N", help="Do one of N parts of the work.", show_default=False)
    ] = "1/1",
) -> None:
    """Run a predictor, a CLIP-style model or a baseline, and write an ordinary prediction file."""
    from tastebook.cli.predict import choose_model, choose_shard, write_predictions
    from tastebook.cli.session import open_dataset

    spec, dataset = open_dataset(inputs, embeddings=not (embed or clip))
    model_to_run = choose_model(spec, model, clip, inputs.baseline or [])
    write_predictions(
        spec,
        dataset,
        model_to_run,
        output,
        embed=embed,
        resume=resume,
        batch_size=batch_size,
        shard=choose_shard(shard),
        recheck=not no_recheck,
    )


@app.command()
def example(
    name: Annotated[
        str, Argument(metavar="NAME", help="avt, imagenhub, london, pickapic or tifa.")
    ],
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the study.")],
    source: Annotated[
        Path | None, Option("--from", metavar="FOLDER", help="Take the upstream files from here.")
    ] = None,
    images: Annotated[
        bool, Option("--images", help="Also fetch its images, for the gallery. For avt: 202 MB.")
    ] = False,
) -> None:
    """Download and convert a real data set, and write its study file."""
    from tastebook.cli.terminal import say, track
    from tastebook.examples.real import write_example

    study = write_example(name, folder, source, track, say, images=images)
    print(f"Wrote {study}. Build its book with: tastebook build {shlex.quote(str(study))}")

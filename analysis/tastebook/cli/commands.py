"""The commands."""

import json
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tastebook.cli.flags import Inputs, Many, with_inputs
from tastebook.core.errors import Problems, count

app = Typer(
    help="Evaluate models that predict which generated images people prefer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
StudyFile = Annotated[Path, Argument(metavar="STUDY.yml", help="A study file.")]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]


@app.command()
@with_inputs
def build(inputs: Inputs, output: Folder = Path("_build/report")) -> None:
    """Build a study's book. With no study, build the simulated demo."""
    from tastebook.cli import terminal
    from tastebook.cli.session import open_study
    from tastebook.presentation.view import where
    from tastebook.report.build import build as build_book

    with open_study(inputs, output, "manifest.json") as (study, folder):
        results = build_book(study, folder, terminal.track, terminal.say)
    terminal.print_findings(where(results.findings, severity="serious"))
    print(f"The book is at {output / 'html' / 'index.html'}")


@app.command("eval")
@with_inputs
def evaluate(
    inputs: Inputs,
    table: Annotated[Many, Option(metavar="NAME", help="A further result table, such as subgroups or kshot.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the tables as JSON, and nothing else.")] = False,
) -> None:
    """Print the numbers, without running notebooks."""
    from tastebook.cli import terminal
    from tastebook.presentation.text import to_records
    from tastebook.presentation.view import View
    from tastebook.results.evaluation import run_study

    with redirect_stdout(sys.stderr):  # a predictor may print
        results = run_study(inputs.spec(), track=terminal.track)
    further = {name: results.table(name) for name in table or ()}
    if as_json:
        tables = {name: results.table(name) for name in ("metrics", "comparisons", "findings")} | further
        print(json.dumps({name: to_records(rows) for name, rows in tables.items()}, allow_nan=False))
        return
    terminal.print_results(View(results))
    for name, rows in further.items():
        terminal.print_table(name, rows)


@app.command()
def init(folder: Annotated[Path, Argument(metavar="DIR", help="Where to write study.yml.")]) -> None:
    """Write a commented study file."""
    from tastebook.core.files import template_folder, write_new

    write_new({folder / "study.yml": (template_folder() / "data" / "template.yml").read_bytes()})
    print(f"Wrote {folder / 'study.yml'}. Point it at your files, then run `tastebook check` on it.")


@app.command()
def check(study: StudyFile) -> None:
    """Validate a study and its files, and list every problem. This never imports a study's code."""
    import pandas as pd

    from tastebook.cli import terminal
    from tastebook.core.findings import Finding
    from tastebook.study.loading import load_study
    from tastebook.study.studyfile import read_study

    problems = Problems()
    loaded = load_study(read_study(study, problems), problems)
    info, panels = loaded.finish()
    terminal.print_findings(pd.DataFrame(list(dict.fromkeys(loaded.log.findings)), columns=Finding._fields))
    print(f"{study} is valid: {count(len(info.models), 'model')}, {count(len(panels), 'split')} to score.")


@app.command()
@with_inputs
def episodes(inputs: Inputs, output: Folder = Path("episodes")) -> None:
    """Write the k-shot tasks for an outside model, without the ratings that are scored."""
    from tastebook.cli.session import open_dataset
    from tastebook.cli.terminal import say
    from tastebook.report.episodes import write_episodes
    from tastebook.report.output import open_output

    spec, dataset = open_dataset(inputs, embeddings=False)
    with open_output(output, "episodes.json", say) as folder:
        written = write_episodes(dataset, spec.settings, folder.stage)
        folder.commit(written)
    print(
        f"Wrote {count(written['tasks'], 'task')} to {output}. Predict each from its own context alone: see README.txt."
    )


@app.command()
@with_inputs
def predict(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .csv or .parquet file to write.")],
    model: Annotated[str | None, Option(metavar="NAME", help="A model of the study, or module:object.")] = None,
    clip: Annotated[str | None, Option(metavar="CHECKPOINT", help="A CLIP-style checkpoint or folder.")] = None,
    embed: Annotated[bool, Option("--embed", help="Write image embeddings in place of scores.")] = False,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run of the same model.")] = False,
    batch_size: Annotated[int, Option(min=1, metavar="N", help="Images in a batch.")] = 32,
) -> None:
    """Run a predictor, a CLIP-style model or a baseline, and write an ordinary prediction file."""
    from tastebook.cli import predict as run
    from tastebook.cli.session import open_dataset

    spec, dataset = open_dataset(inputs, embeddings=not (embed or clip))
    chosen = run.choose_model(spec, model, clip, inputs.baseline or [])
    run.predict(spec, dataset, chosen, output, embed=embed, resume=resume, batch_size=batch_size)


@app.command()
def example(
    name: Annotated[str, Argument(metavar="NAME", help="avt, london, pickapic or tifa.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the study.")],
    source: Annotated[
        Path | None, Option("--from", metavar="FOLDER", help="Take the upstream files from here.")
    ] = None,
) -> None:
    """Download and convert a real data set, and write its study file."""
    from tastebook.cli.terminal import say, track
    from tastebook.examples.real import write_example

    study = write_example(name, folder, source, track, say)
    print(f"Wrote {study}. Build its book with: tastebook build {shlex.quote(str(study))}")

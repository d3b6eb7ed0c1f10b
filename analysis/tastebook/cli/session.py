"""Open a study together with the folder that a command writes to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tastebook.cli.flags import Inputs
from tastebook.cli.terminal import say, track
from tastebook.core.cache import Cache
from tastebook.core.data import Dataset
from tastebook.core.errors import InputError, quoted, suggest
from tastebook.core.study import ModelInfo
from tastebook.io.table import Log
from tastebook.report.output import WORKSPACE, Output, open_output
from tastebook.report.pages import check_pages
from tastebook.results.evaluation import find_metrics, results_of
from tastebook.results.results import Results
from tastebook.study.datasets import load_datasets
from tastebook.study.loading import load_study
from tastebook.study.schema import StudySpec


@contextmanager
def open_study(
    inputs: Inputs, folder: Path, manifest: str, *, reuse: bool
) -> Iterator[tuple[Results, Output]]:
    """A study is checked before the folder is touched. With no study, the demo is written into its workspace."""
    study = None
    if not inputs.empty:
        study = load_study(inputs.spec())
        check_pages(study.spec, study.problems)
        find_metrics(study, imports=False)
        study.check()
    elif inputs.pred or inputs.users or inputs.items:
        raise InputError(
            "These flags need the human judgements too. Add --gold FILE, or a study file."
        )
    with open_output(folder, manifest, say) as output:
        if study is None:
            from tastebook.examples.demo import write_demo

            say("No study was given, so this is the demo, on simulated data.")
            study = load_study(
                inputs.spec(write_demo(output.workspace / "demo", seed=inputs.seed or 0))
            )
        nearby = {
            *output.folder.parent.glob(f"*/{WORKSPACE}/cache"),
            Path("_build/report", WORKSPACE, "cache").resolve(),
        }
        yield (
            results_of(
                study, Cache(output.workspace / "cache", sorted(nearby)), track, reuse=reuse
            ),
            output,
        )


def open_dataset(inputs: Inputs, *, embeddings: bool) -> tuple[StudySpec, Dataset]:
    """Load one data set and no predictions, which may not exist yet."""
    spec = inputs.spec()
    chosen_name = inputs.dataset or spec.default_dataset
    if chosen_name is None and len(spec.datasets) > 1:
        raise InputError(
            f"The study has the data sets {quoted(spec.datasets)}. Choose one with --dataset, "
            "or name one as default_dataset in the study file."
        )
    asked = chosen_name or next(iter(spec.datasets))
    name = spec.family(asked) or asked
    wanted = (
        spec.dataset(name)
        if embeddings
        else spec.dataset(name).model_copy(update={"embeddings": None})
    )
    datasets, _ = load_datasets(name, wanted, spec.settings, Log(dataset=name, loaders=spec.folder))
    if len(chosen := [dataset for dataset in datasets if dataset.info.goes_by(asked)]) != 1:
        flag = "--dataset" if inputs.study else "--where dimension=NAME"
        raise InputError(
            f"{name} has the dimensions {quoted(one.name for one in datasets)}. Choose one with {flag}."
        )
    return spec, chosen[0]


def choose_models(
    models: Sequence[ModelInfo], chosen: list[str], colours: list[str]
) -> list[ModelInfo]:
    """Apply --model NAME[=LABEL] and --colour NAME=#RRGGBB."""
    known = {model.name: model for model in models}

    def split(argument: str) -> tuple[str, str]:
        names = [name for name in known if argument == name or argument.startswith(f"{name}=")]
        if not names:
            raise InputError(
                f'The study has no model "{argument}". {suggest(argument.partition("=")[0], known)}'
            )
        return (name := max(names, key=len)), argument[len(name) + 1 :]

    for name, colour in map(split, colours):
        if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise InputError(f'--colour {name}: "{colour}" is not a colour. Write it as #RRGGBB.')
        known[name] = replace(known[name], colour=colour)
    shown = [
        replace(known[name], label=label or known[name].label) for name, label in map(split, chosen)
    ]
    labels = [model.label for model in (known | {model.name: model for model in shown}).values()]
    if len(set(labels)) < len(labels) or len({model.name for model in shown}) < len(shown):
        raise InputError(
            "--model: a model or a label is given twice. Give each model one label of its own."
        )
    return shown or list(known.values())

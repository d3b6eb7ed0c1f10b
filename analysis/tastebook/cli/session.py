"""Turn a command's flags into what it works on.

`open_study` gives `build` and `figures` their results and output folder. `open_dataset` gives
`predict` and `episodes` one data set. `choose_models` picks, labels and colours a figure's models.
"""

import re
from collections.abc import Collection, Iterator, Sequence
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
from tastebook.report.output import WORKSPACE, Output, caches_in, open_output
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
    """Yield the study's results and the open output folder. With no study, use the demo.

    The study is checked first, so that bad input leaves the folder untouched.
    """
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
            demo_file = write_demo(output.workspace / "demo", seed=inputs.seed or 0)
            study = load_study(inputs.spec(demo_file))
        cache = Cache(output.workspace / "cache", _nearby_caches(output.folder))
        yield results_of(study, cache, track, reuse=reuse), output


def _nearby_caches(folder: Path) -> list[Path]:
    """Return the caches of neighbouring outputs, so that `figures` can reuse a book's numbers."""
    caches = set(caches_in(folder.parent))
    caches.add(Path("_build/report", WORKSPACE, "cache").resolve())
    return sorted(caches)


def open_dataset(inputs: Inputs, *, embeddings: bool) -> tuple[StudySpec, Dataset]:
    """Load one data set and no predictions, which may not exist yet."""
    spec = inputs.spec()
    requested = inputs.dataset or spec.default_dataset
    if requested is None and len(spec.datasets) > 1:
        raise InputError(
            f"The study has the data sets {quoted(spec.datasets)}. Choose one with --dataset, "
            "or name one as default_dataset in the study file."
        )
    if not requested:
        requested = next(iter(spec.datasets))

    # A table rated on several dimensions loads as a family of data sets, one for each dimension.
    name = spec.family(requested) or requested
    dataset_spec = spec.dataset(name)
    if not embeddings:
        dataset_spec = dataset_spec.model_copy(update={"embeddings": None})
    log = Log(dataset=name, loaders=spec.folder)
    datasets, _ = load_datasets(name, dataset_spec, spec.settings, log)

    matching = [dataset for dataset in datasets if dataset.info.goes_by(requested)]
    if len(matching) != 1:
        dimensions = quoted(dataset.name for dataset in datasets)
        flag = "--dataset" if inputs.study else "--where dimension=NAME"
        raise InputError(f"{name} has the dimensions {dimensions}. Choose one with {flag}.")
    return spec, matching[0]


def choose_models(
    models: Sequence[ModelInfo], model_arguments: list[str], colour_arguments: list[str]
) -> list[ModelInfo]:
    """Return the models to draw, after --model NAME[=LABEL] and --colour NAME=#RRGGBB.

    With no --model, these are all of the study's models.
    """
    model_by_name = {model.name: model for model in models}

    for argument in colour_arguments:
        name, colour = _split_model_and_value(argument, model_by_name)
        if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise InputError(f'--colour {name}: "{colour}" is not a colour. Write it as #RRGGBB.')
        model_by_name[name] = replace(model_by_name[name], colour=colour)

    shown_names = []
    for argument in model_arguments:
        name, label = _split_model_and_value(argument, model_by_name)
        if label:
            model_by_name[name] = replace(model_by_name[name], label=label)
        shown_names.append(name)

    # Tables name a model by its label, so a new label must differ from those of hidden models too.
    labels = [model.label for model in model_by_name.values()]
    repeats_label = len(set(labels)) < len(labels)
    repeats_model = len(set(shown_names)) < len(shown_names)
    if repeats_label or repeats_model:
        raise InputError(
            "--model: a model or a label is given twice. Give each model one label of its own."
        )
    if not shown_names:
        return list(model_by_name.values())
    return [model_by_name[name] for name in shown_names]


def _split_model_and_value(argument: str, names: Collection[str]) -> tuple[str, str]:
    """Split NAME[=VALUE] into a model's name and the value, which may be "".

    A name may itself hold "=", as in "lr=0.1", so the longest name that fits is taken.
    """
    fitting = [name for name in names if argument == name or argument.startswith(f"{name}=")]
    if not fitting:
        typed_name, _, _ = argument.partition("=")
        raise InputError(f'The study has no model "{argument}". {suggest(typed_name, names)}')
    name = max(fitting, key=len)
    return name, argument[len(name) + 1 :]

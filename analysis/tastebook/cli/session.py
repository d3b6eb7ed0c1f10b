"""Open a study together with the folder that a command writes to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tastebook.cli.flags import Inputs
from tastebook.cli.terminal import say
from tastebook.core.data import Dataset
from tastebook.core.errors import InputError, quoted
from tastebook.report.output import Output, open_output
from tastebook.study.datasets import load_dataset
from tastebook.study.loading import Study, load_study
from tastebook.study.schema import StudySpec
from tastebook.study.table import Log


@contextmanager
def open_study(inputs: Inputs, folder: Path, manifest: str) -> Iterator[tuple[Study, Output]]:
    """A study is checked before the folder is touched. With no study, the demo is written into its workspace."""
    study = None
    if not inputs.empty:
        study = load_study(inputs.spec())
        study.problems.raise_any()
    elif inputs.pred or inputs.users or inputs.items:
        raise InputError("These flags need the human judgements too. Add --gold FILE, or a study file.")
    with open_output(folder, manifest, say) as output:
        if study is None:
            from tastebook.examples.demo import write_demo

            say("No study was given, so this is the demo, on simulated data.")
            study = load_study(inputs.spec(write_demo(output.workspace / "demo", seed=inputs.seed or 0)))
        yield study, output


def open_dataset(inputs: Inputs, *, embeddings: bool) -> tuple[StudySpec, Dataset]:
    """Load one data set and no predictions, which may not exist yet."""
    spec = inputs.spec()
    if inputs.dataset is None and len(spec.datasets) > 1:
        raise InputError(f"The study has the data sets {quoted(spec.datasets)}. Choose one with --dataset.")
    name = inputs.dataset or next(iter(spec.datasets))
    wanted = spec.datasets[name] if embeddings else spec.datasets[name].model_copy(update={"embeddings": None})
    return spec, load_dataset(name, wanted, spec.settings, Log(dataset=name))[0]

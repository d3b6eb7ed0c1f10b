"""Open a study together with the folder that a command writes to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tastebook.cli.flags import Inputs
from tastebook.cli.terminal import say
from tastebook.core.errors import InputError
from tastebook.report.output import Output, open_output
from tastebook.study.loading import Study, load_study


@contextmanager
def open_study(inputs: Inputs, folder: Path, manifest: str) -> Iterator[tuple[Study, Output]]:
    """A study is checked before the folder is touched. With no study, the demo is written into its workspace."""
    study = None
    if not inputs.empty:
        study = load_study(inputs.spec())
        study.finish()
    elif inputs.pred or inputs.users or inputs.items:
        raise InputError("These flags need the human judgements too. Add --gold FILE, or a study file.")
    with open_output(folder, manifest, say) as output:
        if study is None:
            from tastebook.examples.demo import write_demo

            say("No study was given, so this is the demo, on simulated data.")
            study = load_study(inputs.spec(write_demo(output.workspace / "demo", seed=inputs.seed or 0)))
        yield study, output

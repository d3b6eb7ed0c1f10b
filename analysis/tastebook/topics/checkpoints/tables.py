"""The headline at each checkpoint."""

from collections.abc import Sequence

from tastebook.engine.checkpoints import Step
from tastebook.engine.declare import table
from tastebook.engine.units import Engine


@table("checkpoints", rows=Step, sees="engine", publish="whole")
def checkpoints(engine: Engine) -> Sequence[Step]:
    """The headline at each `step` of a model, scored by itself, and which step stands for it elsewhere."""
    return engine.given["checkpoints"]

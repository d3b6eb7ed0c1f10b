"""Compare output folders."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tastebook.engine.declare import flatten
from tastebook.topics.changes import tables
from tastebook.topics.changes.sentences import lines
from tastebook.topics.changes.stored import Stored, read


class Difference(NamedTuple):
    changes: pd.DataFrame
    events: pd.DataFrame

    @property
    def lines(self) -> list[str]:
        return list(lines(self.changes, self.events))


def difference(old: Stored, new: Stored) -> Difference:
    found = tables.compare(old, new)
    return Difference(
        tables.changes.frame(list(map(flatten, found.changes))), tables.events.frame(list(map(flatten, found.events)))
    )


def diff_folders(old: Path, new: Path) -> Difference:
    return difference(read(old), read(new))

"""What became of each row of a model's predictions."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Ints
from tastebook.core.errors import count
from tastebook.study.table import Log

UNSCORED, UNKNOWN, OTHER_DIMENSION, REPEATED, BLANK, LEFT_OUT = range(6)
_REASONS = (
    "for no judgement in a scored split",
    "with an ID that the judgements lack",
    "for a dimension that the judgements lack",
    "the same as another row",
    "with no score",
    "for judgements that are left out for every model",
)


@dataclass(eq=False)
class Account:
    """`reasons` has, for each table row, why it is unused if it is."""

    file: str
    reasons: NDArray[np.int8]
    matched: dict[str, list[tuple[int, int, Ints]]] = field(default_factory=dict)
    """By split: a k, a draw, and for each judgement the table row (or rows) that answers it, or -1."""
    used: dict[str, list[Ints]] = field(default_factory=dict)
    """By the split that is scored: the table rows that it takes."""

    def taken(self, split: str, kept: Bools, draws: list[int] | None) -> list[Ints]:
        """`kept` is draws × judgements. `draws` places a few-shot model's own draws among them."""
        anywhere = kept.any(axis=0)
        return [
            rows[anywhere if draws is None or draw < 0 or len(kept) == 1 else kept[draws[draw]]]
            for k, draw, rows in self.matched.get(split, ())
            if (k < 0) == (draws is None)
        ]

    def settle(self, log: Log) -> tuple[int, int]:
        """Say why rows are unused, and return how many were read and used."""
        used = np.zeros(len(self.reasons) + 1, dtype=bool)
        for rows in (rows for taken in self.used.values() for rows in taken):
            used[rows] = True
        if len(unused := np.flatnonzero(~used[:-1] | (self.reasons == BLANK))):
            for _, _, rows in (entry for matched in self.matched.values() for entry in matched):
                used[rows] = True
            reasons = self.reasons[unused]
            tally = np.bincount(np.where(used[unused] & (reasons != BLANK), LEFT_OUT, reasons))
            why = "; ".join(f"{n:,} {reason}" for reason, n in zip(_REASONS, tally, strict=False) if n)
            message = f"{self.file}: {len(unused):,} of {count(len(self.reasons), 'prediction')} not used: {why}."
            log.add("note", "unused_predictions", message)
        return len(self.reasons), len(self.reasons) - len(unused)

"""Chance under each tie rule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.columns import A, B
from tastebook.engine.declare import table
from tastebook.engine.pair_scorer import PairScorer
from tastebook.stats import pairs


class Chance(NamedTuple):
    ties: str
    value: float
    n: int


@table("chance", rows=Chance, sees="split", publish="whole", kind="pairs")
def chance(scorer: PairScorer) -> Iterator[Chance]:
    """What a coin that picks a or b would earn under each tie rule."""
    label = scorer.panel.rows["label"]
    for rule in scorer.rules(verdicts=True):
        credit = sum(pairs.credit(np.full(len(label), side), label, rule) for side in (A, B))
        estimate = scorer.accuracy(np.divide(credit, 2), rule)
        yield Chance(rule, estimate.value, estimate.n)

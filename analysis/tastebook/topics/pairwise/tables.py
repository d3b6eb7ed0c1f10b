"""Chance under each tie rule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.columns import A, B
from tastebook.engine.declare import table
from tastebook.engine.pair_scorer import PairScorer
from tastebook.stats import pairs
from tastebook.stats.estimate import average


class Chance(NamedTuple):
    ties: str
    value: float
    n: int


@table("chance", rows=Chance, sees="split", publish="whole", kind="pairs")
def chance(scorer: PairScorer) -> Iterator[Chance]:
    """What a coin that picks a or b would earn under each tie rule."""
    for rule in scorer.rules(verdicts=True):
        credits = (pairs.credit(np.array([[A], [B]]), rows["label"], rule).mean(axis=0) for _, rows in scorer.draws)
        estimate = average([scorer.accuracy(credit, rule, draw=draw) for draw, credit in enumerate(credits)])
        yield Chance(rule, estimate.value, estimate.n)

"""The paired comparison of two models."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.columns import Measure
from tastebook.core.study import StudyInfo
from tastebook.engine.declare import table
from tastebook.engine.scoring import Scorer
from tastebook.stats.holm import holm
from tastebook.stats.inference import Contrast

_FAMILY = ["dataset", "split", "level", "metric", "ties"]


class Comparison(NamedTuple):
    measure: Measure
    model_a: str
    model_b: str
    contrast: Contrast
    test: str | None
    family: str = "all pairs"
    equivalent: bool | None = None
    rough: str | None = None
    p_against_a: float = np.nan
    p_against_b: float = np.nan


def _against_reference(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Correct the comparisons with a reference model as a family of their own. The others keep that of all pairs."""
    own = (table["model_a"] == info.settings.reference) | (table["model_b"] == info.settings.reference)
    if own.any():
        table.loc[own, "family"] = "reference"
        table.loc[own, "p_adjusted"] = table[own].groupby(_FAMILY, dropna=False)["p_value"].transform(holm)
    return table


def _against_each_model(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with Holm's correction over each model's comparisons with all the others.

    A comparison belongs to two such families: that of its `model_a`, and that of its `model_b`.
    """
    as_a = table[_FAMILY].assign(model=table["model_a"])
    as_b = table[_FAMILY].assign(model=table["model_b"])
    families = pd.concat([as_a, as_b]).groupby([*_FAMILY, "model"], dropna=False)
    p_values = np.tile(table["p_value"].to_numpy(), 2)
    adjusted = np.full(len(p_values), np.nan)
    for positions in families.indices.values():
        adjusted[positions] = holm(p_values[positions])
    return table.assign(p_against_a=adjusted[: len(table)], p_against_b=adjusted[len(table) :])


def _finish(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    if margin := info.settings.margin:
        within = (table["ci_low"] > -margin) & (table["ci_high"] < margin)
        table["equivalent"] = within.astype("boolean").where(table["ci_low"].notna())
    return _against_reference(_against_each_model(table), info)


@table("comparisons", rows=Comparison, sees="pair", publish="whole", holm=_FAMILY, finish=_finish, further=True)
def comparisons(scorer: Scorer, model_a: str, model_b: str) -> Iterator[Comparison]:
    """A paired test for every two models. `difference` is a − b.

    `equivalent` says whether the interval lies within the study's `margin`. `rough` names what there are few of.
    `p_against_a` and `p_against_b` are corrected over all comparisons with that model, for a
    paper's table that takes it as its reference.
    """
    a, b = scorer.scores(model_a).estimates, scorer.scores(model_b).estimates
    for key in (key for key in a if key in b):
        test = f"paired jackknife t test, {scorer.method(key.level)}" if a[key].terms and b[key].terms else None
        yield Comparison(key, model_a, model_b, scorer.compare(a[key], b[key]), test, rough=test and scorer.rough)

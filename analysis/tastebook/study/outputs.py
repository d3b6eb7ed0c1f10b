"""A model's scores or verdicts as numbers, in either order, and with any gaps that count as ties."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.columns import TIE, A, B
from tastebook.core.data import Dataset, Prediction
from tastebook.core.errors import InputError
from tastebook.study import labels, values
from tastebook.study.matching import images_shown
from tastebook.study.table import Log, Table


def read_outputs(table: Table, dataset: Dataset, lower_is_better: bool, log: Log) -> Floats:
    if "score" in table or "score_a" in table:
        sides = [values.numbers(table, name) for name in (["score"] if "score" in table else ["score_a", "score_b"])]
        scores = sides[0] if len(sides) == 1 else np.stack(sides, axis=-1)
        if not (finite := np.logical_and.reduce([np.isfinite(side) for side in sides])).all():
            scores = scores.copy()
            scores[~finite] = np.nan
        return -scores if lower_is_better else scores
    if lower_is_better:
        raise InputError(f"{table.name}: holds verdicts, which have no direction. Remove lower_is_better.")
    names = labels.side_names(dataset.items, *images_shown(table, dataset))
    return labels.resolve(table, names, log, verdicts=True).astype(float)


def with_swapped(prediction: Prediction, swapped: Floats) -> Prediction:
    """Add the outputs for pairs that were shown the other way round."""
    if prediction.verdicts:
        swapped = np.select([swapped == A, swapped == B], [B, A], swapped)
    orders = np.stack([prediction.values, swapped if prediction.verdicts else swapped[..., ::-1]])
    return replace(prediction, values=np.where(np.isnan(orders[0]), orders[1], orders[0]), orders=orders)


def gaps_as_ties(prediction: Prediction) -> Prediction:
    """A pair with no prediction is a tie. A rating with none gets its run's median score, and ties with the others."""
    filled, given = np.asarray(~prediction.present.all(axis=0)), prediction.values
    if not filled.any() or not np.isfinite(given).any():
        return prediction
    if prediction.verdicts or given.ndim == 4:
        absent = np.isnan(given) if prediction.verdicts else np.isnan(given).any(axis=-1, keepdims=True)
        given = np.where(absent, TIE if prediction.verdicts else np.log(0.5), given)
        orders = None if prediction.orders is None else np.where(absent, given, prediction.orders)
        return replace(prediction, values=given, orders=orders, filled=filled)
    middle = pd.DataFrame(given[:, 0]).median(axis=1).to_numpy()[:, None, None]
    return replace(prediction, values=np.where(np.isnan(given), middle, given), filled=filled)

"""Tell when a model's output is only the human answer again."""

import numpy as np

from tastebook.core.arrays import Floats, Ints, in_working_units
from tastebook.core.columns import BOTH_GOOD, TIE, A, B
from tastebook.core.data import Prediction, Rows

HANDFUL = 5


def _same_numbers(x: Floats, y: Floats) -> bool:
    """Equal, or the same on another scale."""
    if len(x) < HANDFUL or np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    copies_of_y = [y]
    if 0.1 < np.ptp(y) < 1e15:  # on other scales, one decimal keeps all of a rating or none of it
        copies_of_y.append(y.round(1))
    if any(np.mean(np.abs(x - copy) < 1e-6 * np.ptp(y)) > 0.95 for copy in copies_of_y):
        return True
    correlation = np.corrcoef(in_working_units(x), in_working_units(y))[0, 1]
    return bool(abs(correlation) > 0.9999 and (len(x) > 4 * HANDFUL or len(np.unique(y)) > 2))


def _same_labels(outputs: Floats, label: Ints) -> bool:
    """Verdicts that are the labels, or scores that only spell the labels out, as 1, 0 and 0.5 do."""
    if outputs.ndim == 1:
        return len(label) >= HANDFUL and bool((np.where(outputs == BOTH_GOOD, TIE, outputs) == label).all())
    gap, side = outputs[:, 0] - outputs[:, 1], (label == A) * 1.0 - (label == B)
    return bool(side.any() and len(label) >= HANDFUL and (np.sign(gap) == side).all() and len(np.unique(gap)) <= 3)


def copies(prediction: Prediction, rows: Rows) -> bool:
    """Whether the first run repeats the judgements that it answers, or each image's mean rating."""
    present = prediction.present[0]
    outputs, rows = (prediction.of(0), rows) if present.all() else (prediction.of(0)[present], rows.take(present))
    if "label" in rows.columns:
        wavers = prediction.orders is not None and (np.abs(np.diff(prediction.orders, axis=0)) > 0).any()
        return not wavers and _same_labels(outputs, rows["label"])
    if prediction.personalised:
        return _same_numbers(outputs, rows["rating"])
    sizes = np.bincount(rows["item"])
    x, y = (np.bincount(rows["item"], values)[sizes > 0] / sizes[sizes > 0] for values in (outputs, rows["rating"]))
    return _same_numbers(x, y)

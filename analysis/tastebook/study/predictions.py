"""Lay one model's prediction table over the rows of a data set's splits."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Floats, Ints, sort_keys
from tastebook.core.columns import TEXT, TIE, A, B
from tastebook.core.data import TRAIN, Dataset, Prediction, Rows
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io import labels, limits, values
from tastebook.io.table import Log, Table
from tastebook.io.values import Coded
from tastebook.study.matching import Matcher, images_shown, look_up, match
from tastebook.study.schema import ModelSpec


def read_outputs(table: Table, dataset: Dataset, lower_is_better: bool, log: Log) -> Floats:
    if "score" in table or "score_a" in table:
        sides = [
            values.numbers(table, name)
            for name in (["score"] if "score" in table else ["score_a", "score_b"])
        ]
        scores = sides[0] if len(sides) == 1 else np.stack(sides, axis=-1)
        if not (finite := np.logical_and.reduce([np.isfinite(side) for side in sides])).all():
            scores = scores.copy()
            scores[~finite] = np.nan
        return -scores if lower_is_better else scores
    if lower_is_better:
        raise InputError(
            f"{table.name}: holds verdicts, which have no direction. Remove lower_is_better."
        )
    names = labels.side_names(dataset.items, *images_shown(table, dataset))
    return labels.resolve(table, names, log, verdicts=True).astype(float)


def with_swapped(prediction: Prediction, swapped: Floats) -> Prediction:
    """Add the outputs for pairs that were shown the other way round."""
    if prediction.verdicts:
        swapped = np.select([swapped == A, swapped == B], [B, A], swapped)
    orders = np.stack([prediction.values, swapped if prediction.verdicts else swapped[..., ::-1]])
    return replace(
        prediction, values=np.where(np.isnan(orders[0]), orders[1], orders[0]), orders=orders
    )


def gaps_as_ties(prediction: Prediction) -> Prediction:
    """A pair with no prediction is a tie. A rating with none gets its run's median score, and ties with the others."""
    filled, given = np.asarray(~prediction.present.all(axis=0)), prediction.values
    if not filled.any() or not np.isfinite(given).any():
        return prediction
    if prediction.verdicts or given.ndim == 4:
        absent = (
            np.isnan(given) if prediction.verdicts else np.isnan(given).any(axis=-1, keepdims=True)
        )
        given = np.where(absent, TIE if prediction.verdicts else np.log(0.5), given)
        orders = None if prediction.orders is None else np.where(absent, given, prediction.orders)
        return replace(prediction, values=given, orders=orders, filled=filled)
    middle = pd.DataFrame(given[:, 0]).median(axis=1).to_numpy()[:, None, None]
    return replace(prediction, values=np.where(np.isnan(given), middle, given), filled=filled)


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
            why = "; ".join(
                f"{n:,} {reason}" for reason, n in zip(_REASONS, tally, strict=False) if n
            )
            message = f"{self.file}: {len(unused):,} of {pluralise(len(self.reasons), 'prediction')} not used: {why}."
            log.add("note", "unused_predictions", message)
        return len(self.reasons), len(self.reasons) - len(unused)


ORDINARY = -1
"""The k of a prediction that is not few-shot."""


class NoMatchError(InputError):
    """A model's predictions answer none of a data set's judgements."""


@dataclass(eq=False)
class Aligned:
    """A model's predictions by split and k. A split that it was not run on is absent.

    `shared` says that the file has a model column.
    `draws` labels the draws of few-shot predictions. `blanks` says where a key has an empty or infinite score.
    """

    source: str
    matcher: Matcher
    shared: bool
    account: Account
    splits: dict[str, dict[int, Prediction]] = field(default_factory=dict)
    draws: list[str] = field(default_factory=list)
    blanks: dict[int, str] = field(default_factory=dict)

    def check_any(self, dataset: Dataset, keys: Ints) -> None:
        """Refuse predictions that answer no judgement outside train. One for a split that was left out is not run."""
        tested = (
            rows
            for split, rows in dataset.splits.items()
            if split != TRAIN and split not in dataset.info.scored
        )
        wanted = (
            side
            for rows in tested
            for side in (*self.matcher.keys(rows), self.matcher.swapped(rows))
        )
        if self.splits or any(side is not None and np.isin(side, keys).any() for side in wanted):
            return
        first = int(self.matcher.keys(dataset.splits[dataset.info.scored[0]])[0][0])
        hint = self.matcher.hint(first)
        raise NoMatchError(
            f"{self.source}: no prediction matches {dataset.name}, which has {self.matcher.name(first)} in split "
            f"{quoted(dataset.info.scored[:1])}. {hint}"
            + (
                "Use the same IDs in both."
                if hint
                else "Is it for other rows, or another split or dimension?"
            )
        )

    def label(self, model: str) -> str:
        return f'{self.source} (the rows whose model is "{model}")' if self.shared else self.source

    def explain(self, rows: Rows, prediction: Prediction, missing: Bools) -> str:
        """Name some of the keys that lack a prediction, and the likely cause."""
        lacking = np.isnan(prediction.values).any(axis=(0, 1)).reshape(len(rows), -1)
        sides = self.matcher.keys(rows)
        keys = np.unique(
            np.concatenate([side[missing & lacking[:, i]] for i, side in enumerate(sides)])
        ).tolist()
        text = f"e.g. {'; '.join(self.matcher.name(key) for key in keys[:3])}."
        if blank := [self.blanks[key] for key in keys if key in self.blanks]:
            return f"{text} The score is empty, NaN or infinite at {'; '.join(blank[:3])}. Fix the scores"
        hint = self.matcher.hint(keys[0])
        return f"{text} {hint}{'Fix the IDs' if hint else 'Add the predictions'}"


def _optional(table: Table, column: str) -> Coded:
    if column not in table:
        return Coded(np.broadcast_to(np.int64(-1), len(table)), pd.Index([], dtype=TEXT))
    return values.code(table.frame[column], table.name)


def _shots(table: Table, dataset: Dataset) -> Ints:
    if "k" not in table:
        if "draw" in table:
            raise InputError(
                f"{table.name}: has a draw column but no k. Add k, or call repeated trainings `run`."
            )
        return np.broadcast_to(np.int64(ORDINARY), len(table))
    k = values.numbers(table, "k")
    if len(bad := np.flatnonzero((k < 0) | (k > np.floor(k)) | (k > limits.ROWS))):
        raise InputError(
            f"{table.where(bad[0])}: k must be a whole number of ratings, or empty. Correct it."
        )
    if dataset.info.kind == "pairs" or not dataset.info.has_users:
        raise InputError(
            f"{table.name}: k-shot predictions need ratings with a user_id. Remove the k column."
        )
    return np.nan_to_num(k, nan=ORDINARY).astype(np.int64)


def _parts(
    run: Ints, k: Ints, draw: Ints, usable: Bools, name: str
) -> Iterator[tuple[int, int, int, Ints | None]]:
    """Yield (run, k, draw, table rows) for each combination that occurs. None stands for every row."""
    if max(run.max(), k.max(), draw.max()) < 0:
        yield 0, ORDINARY, 0, None if usable.all() else np.flatnonzero(usable)
        return
    rows = np.flatnonzero(usable)
    groups = pd.DataFrame({"run": run[rows], "k": k[rows], "draw": draw[rows]}).clip(
        lower=[0, -1, -1], axis=1
    )
    indices = groups.groupby(["run", "k", "draw"]).indices
    limits.check(
        name,
        len(indices),
        limits.FEW_SHOT_TABLES,
        "combinations of run, k and draw",
        "Check those columns.",
    )
    for (r, shots, d), positions in indices.items():
        yield int(r), int(shots), int(d), rows[positions]


def _distinct(
    table: Table, aligned: Aligned, keys: Ints, rows: Ints | None, outputs: Floats
) -> tuple[Ints, Ints]:
    """Sort rows by key and keep one for each. Rows that share a key must agree."""
    keys, order = sort_keys(keys if rows is None else keys[rows])
    rows = order if rows is None else rows[order]
    if not len(again := np.flatnonzero(keys[1:] == keys[:-1])):
        return keys, rows
    one, other = outputs[rows[again]], outputs[rows[again + 1]]
    differ = (
        ((one != other) & ~(np.isnan(one) & np.isnan(other))).reshape(len(again), -1).any(axis=1)
    )
    if differ.any():
        at = again[differ][0]
        raise InputError(
            f"{table.where(rows[at])} and {table.where(rows[at + 1])}: {aligned.matcher.name(keys[at])} has two "
            "different predictions. Choose rows with `where`, or tell them apart with a user_id, run, model, "
            "dimension, "
            "or k and draw: as a column, or as a placeholder in the path."
        )
    aligned.account.reasons[rows[again]] = REPEATED
    return np.delete(keys, again), np.delete(rows, again)


def _taken(outputs: Floats, position: Ints) -> Floats:
    found = outputs[position]
    found[position < 0] = np.nan
    return found


def _opened(
    table: Table, dataset: Dataset, lower_is_better: bool, log: Log
) -> tuple[Aligned, Ints, Bools, Floats]:
    """Return an empty alignment, and for each table row its key, whether it can be used, and its output."""
    matcher, keys, known = match(table, dataset)
    outputs = read_outputs(table, dataset, lower_is_better, log)
    reasons = np.full(len(table), UNSCORED, np.int8)
    aligned = Aligned(
        table.name, matcher, "model" in table, Account(log.file or table.public_name, reasons)
    )
    reasons[~known] = UNKNOWN
    if "dimension" in table:
        reasons[~table.frame["dimension"].to_numpy()] = OTHER_DIMENSION
        known &= reasons != OTHER_DIMENSION
    reasons[blank := np.flatnonzero(known & np.isnan(outputs.reshape(len(table), -1)[:, 0]))] = (
        BLANK
    )
    aligned.blanks = {int(keys[row]) % matcher.size: table.where(row) for row in blank[:10_000]}
    return aligned, keys, known, outputs


def _as_declared(aligned: Aligned, table: Table, model: ModelSpec, log: Log) -> None:
    claims = None
    if "correct" in table:
        right, wrong = (
            values.among(table.frame["correct"], spellings, table.name)
            for spellings in (["true", "1"], ["false", "0"])
        )
        claims = np.select([right, wrong], [1.0, 0.0], np.nan)
    for split, by_k in aligned.splits.items():
        if ORDINARY not in by_k:
            continue
        found, ((_, _, position), *others) = (
            replace(by_k[ORDINARY], logits=model.logits),
            aligned.account.matched[split],
        )
        if claims is not None and not others and position.ndim == 1:
            found = replace(found, claimed=_taken(claims, position))
        by_k[ORDINARY] = found = gaps_as_ties(found) if model.missing else found
        if found.filled is not None:
            how = "ties" if found.verdicts or found.values.ndim == 4 else "ties at its median score"
            message = f"In split “{split}”, {found.filled.mean():.1%} of the judgements have no prediction from this model."
            log.add("warning", "missing_as_ties", f"{message} As declared, they count as {how}.")


def align(table: Table, dataset: Dataset, log: Log, model: ModelSpec) -> Aligned:
    """Return a model's predictions for each of the data set's splits."""
    with table.explaining():
        return _align(table, dataset, log, model)


def _align(table: Table, dataset: Dataset, log: Log, model: ModelSpec) -> Aligned:
    aligned, keys, known, outputs = _opened(table, dataset, model.lower_is_better, log)
    run = values.ids(table, "run") if "run" in table else _optional(table, "run")
    k, draw, split = _shots(table, dataset), _optional(table, "draw"), _optional(table, "split")
    aligned.draws, matcher = list(draw.values), aligned.matcher
    swapped: dict[str, Floats] = {}
    runs, draws = max(len(run.values), 1), max(len(draw.values), 1)
    verdicts = "score" not in table and "score_a" not in table
    prediction = partial(
        Prediction, personalised="user_id" in table, verdicts=verdicts, run_names=tuple(run.values)
    )

    # A split column tells apart two predictions for one key, but only if it speaks of this data set's splits.
    named = {values.fold(name): code for code, name in enumerate(split.values)}
    by_split = not named.keys().isdisjoint(map(values.fold, dataset.splits))
    wanted = [
        name
        for name in dataset.splits
        if name in dataset.info.scored or name == dataset.info.tie_threshold
    ]
    for names in [[name] for name in wanted] if by_split else [wanted]:
        usable = (
            known & np.isin(split.codes, [-1, named.get(values.fold(names[0]), -1)])
            if by_split
            else known
        )
        targets = {
            name: (matcher.keys(dataset.splits[name]), matcher.swapped(dataset.splits[name]))
            for name in names
        }
        for r, shots, d, part in _parts(run.codes, k, draw.codes, usable, table.name):
            given, rows = _distinct(table, aligned, keys, part, outputs)
            for name, (sides, turned) in targets.items():
                positions = [look_up(given, rows, side) for side in sides]
                position = positions[0] if len(sides) == 1 else np.stack(positions, axis=-1)
                found = _taken(outputs, position)
                if turned is not None and ((other := look_up(given, rows, turned)) >= 0).any():
                    swapped.setdefault(name, np.full((runs, 1, *found.shape), np.nan))[r, 0] = (
                        _taken(outputs, other)
                    )
                    position = np.stack([position, other], axis=-1)
                elif (position < 0).all() or (table.sparse and np.isnan(found).all()):
                    continue
                aligned.account.matched.setdefault(name, []).append((shots, d, position))
                by_k = aligned.splits.setdefault(name, {})
                shape = (runs, 1 if shots == ORDINARY else draws)
                if shape == (1, 1):
                    by_k[shots] = prediction(found[None, None])
                    continue
                if shots not in by_k:
                    by_k[shots] = prediction(np.full((*shape, *found.shape), np.nan))
                by_k[shots].values[r, slice(None) if shots == ORDINARY or d < 0 else d] = (
                    found  # no draw: every draw
                )
    for name, other_way in swapped.items():
        aligned.splits[name][ORDINARY] = with_swapped(aligned.splits[name][ORDINARY], other_way)
    _as_declared(aligned, table, model, log)
    aligned.check_any(dataset, keys[known] if not aligned.splits else keys)
    return aligned

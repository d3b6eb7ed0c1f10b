"""Lay one model's prediction table over the rows of a data set's splits.

`align` reads the model's outputs, and uses the keys from `matching` to put each at the place of the
judgement that it answers. A judgement with no prediction gets NaN, and `aligned_splits` decides
later what to do about it. An `Account` follows every row of the table, so that none is dropped
without the reader being told.

A key is one integer that packs the IDs of a judgement, such as its user and item. A "table row" is
a row of the prediction table, and never one of the judgements.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Floats, Ints, sort_keys
from tastebook.core.columns import TEXT, TIE, A, B
from tastebook.core.data import TRAIN, Dataset, Prediction, Rows, UnjudgedScores
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import labels, limits, values
from tastebook.io.table import Log, Table
from tastebook.io.values import Coded
from tastebook.study.matching import Matcher, images_shown, look_up, match
from tastebook.study.schema import ModelSpec

ORDINARY = -1
"""The k of a prediction that is not few-shot."""

# Why a row of a prediction table may go unused. The codes index `_REASONS`.
_UNSCORED, _UNKNOWN, _OTHER_DIMENSION, _REPEATED, _BLANK, _LEFT_OUT = range(6)
_REASONS = (
    "there is no matching judgement in the splits that are scored here",
    "the ID does not occur in the human judgements",
    "the dimension does not occur in the human judgements",
    "another row says the same",
    "the score is blank",
    "they predict judgements that no model is scored on, such as few-shot examples",
)
_MOST_BLANKS_KEPT = 10_000


class NoMatchError(InputError):
    """A model's predictions answer none of a data set's judgements."""


class Match(NamedTuple):
    """The table rows that answer a split's judgements, for one run, k and draw.

    `table_rows` has the row that answers each judgement, or -1. A pair has two rows if its images
    are scored one by one, or if it was shown in both orders. `draw` is -1 if the table gives none.
    """

    k: int
    draw: int
    table_rows: Ints


@dataclass(eq=False)
class Account:
    """What became of each row of a prediction table."""

    file: str
    reasons: NDArray[np.int8]
    """For each table row, the reason to give if it ends up unused."""
    matched: dict[str, list[Match]] = field(default_factory=dict)
    """By split: the table rows that answer its judgements."""
    used: dict[str, list[Ints]] = field(default_factory=dict)
    """By split: the table rows that scoring it takes."""

    def rows_answering(self, split: str, kept: Bools, draws: list[int] | None) -> list[Ints]:
        """Return the table rows that answer the kept judgements of a split.

        `kept` is draws × judgements. `draws` says where each of a few-shot model's own draws lies
        among them, and is None for any other model.
        """
        kept_in_any_draw = kept.any(axis=0)
        answering = []
        for k, draw, table_rows in self.matched.get(split, ()):
            if (k == ORDINARY) != (draws is None):
                continue  # a few-shot model's ordinary predictions are not scored
            if draws is None or draw < 0 or len(kept) == 1:
                answering.append(table_rows[kept_in_any_draw])
            else:
                answering.append(table_rows[kept[draws[draw]]])
        return answering

    def settle(self, log: Log) -> tuple[int, int]:
        """Say why rows are unused, and return how many were read and how many used."""
        n_read = len(self.reasons)
        is_used = np.zeros(n_read + 1, dtype=bool)  # the extra place takes the -1 of "no row"
        for used_by_split in self.used.values():
            for table_rows in used_by_split:
                is_used[table_rows] = True
        unused = np.flatnonzero(~is_used[:-1] | (self.reasons == _BLANK))
        if len(unused):
            verb = "was" if len(unused) == 1 else "were"
            message = (
                f"Of the model’s {pluralise(n_read, 'prediction')}, {len(unused):,} {verb} not "
                f"used. {self._count_reasons(unused)}{UNPUBLISHED}The file is {self.file}."
            )
            log.add("note", "unused_predictions", message)
        return n_read, n_read - len(unused)

    def _count_reasons(self, unused: Ints) -> str:
        """Return a sentence for each reason why rows are unused, with its count."""
        is_matched = np.zeros(len(self.reasons) + 1, dtype=bool)
        for matches in self.matched.values():
            for entry in matches:
                is_matched[entry.table_rows] = True
        reasons = self.reasons[unused]
        # A row with a score and a judgement is unused only because that judgement is not scored.
        left_out = is_matched[unused] & (reasons != _BLANK)
        counts = np.bincount(np.where(left_out, _LEFT_OUT, reasons), minlength=len(_REASONS))
        sentences: list[str] = []
        for reason, count in zip(_REASONS, counts, strict=True):
            if count == len(unused):
                return f"That is because {reason}."
            if count:
                amount = f"another {count:,}" if sentences else f"{count:,} of them"
                sentences.append(f"For {amount}, {reason}.")
        return " ".join(sentences)


@dataclass(eq=False)
class Aligned:
    """One model's predictions for one data set."""

    source: str
    matcher: Matcher
    has_model_column: bool
    account: Account
    splits: dict[str, dict[int, Prediction]] = field(default_factory=dict)
    """By split and k. A split that the model was not run on is absent."""
    draws: list[str] = field(default_factory=list)
    """The labels of the draws of few-shot predictions."""
    blanks: dict[int, str] = field(default_factory=dict)
    """By key: the place in the file where its score is empty or infinite."""
    unjudged: UnjudgedScores | None = None

    def label(self, model: str) -> str:
        """Return what an error should call these predictions."""
        if self.has_model_column:
            return f'{self.source} (the rows whose model is "{model}")'
        return self.source

    def explain(self, rows: Rows, prediction: Prediction, missing: Bools) -> str:
        """Name some of the keys that lack a prediction, the likely cause and the remedy."""
        side_is_nan = np.isnan(prediction.values).any(axis=(0, 1)).reshape(len(rows), -1)
        keys_by_side = [
            side_keys[missing & side_is_nan[:, side]]
            for side, side_keys in enumerate(self.matcher.keys(rows))
        ]
        keys = np.unique(np.concatenate(keys_by_side)).tolist()
        examples = "; ".join(self.matcher.name(key) for key in keys[:3])
        blank_at = [self.blanks[key] for key in keys if key in self.blanks]
        if blank_at:
            return (
                f"e.g. {examples}. The score is empty, NaN or infinite at "
                f"{'; '.join(blank_at[:3])}. Fix the scores"
            )
        hint = self.matcher.hint(keys[0])
        remedy = "Fix the IDs" if hint else "Add the predictions"
        return f"e.g. {examples}. {hint}{remedy}"


def align(table: Table, dataset: Dataset, log: Log, model: ModelSpec) -> Aligned:
    """Return a model's predictions for each of the data set's splits."""
    with table.explaining():
        matcher, keys, is_known = match(table, dataset)
        outputs = _read_outputs(table, dataset, model.lower_is_better, log)

        reasons = np.full(len(table), _UNSCORED, np.int8)
        reasons[~is_known] = _UNKNOWN
        if "dimension" in table:  # `datasets.rows_for` has made this column true or false
            reasons[~table.frame["dimension"].to_numpy()] = _OTHER_DIMENSION
            is_known &= reasons != _OTHER_DIMENSION
        first_output = outputs.reshape(len(table), -1)[:, 0]
        blank_rows = np.flatnonzero(is_known & np.isnan(first_output))
        reasons[blank_rows] = _BLANK

        account = Account(log.file or table.public_name, reasons)
        aligned = Aligned(table.name, matcher, "model" in table, account)
        for row in blank_rows[:_MOST_BLANKS_KEPT]:
            aligned.blanks[int(keys[row]) % matcher.size] = table.where(row)

        _Aligner(table, dataset, aligned, keys, outputs).fill(is_known)
        _apply_model_spec(aligned, table, model, log)
        if not aligned.splits:
            _refuse_unless_for_unscored_split(aligned, dataset, keys[is_known])
        return aligned


# Reading the table


def _holds_verdicts(table: Table) -> bool:
    """Return whether the table names each pair's winner, in place of giving scores."""
    return "score" not in table and "score_a" not in table


def _read_outputs(table: Table, dataset: Dataset, lower_is_better: bool, log: Log) -> Floats:
    """Return each row's score, its two scores or its verdict. Higher is better, and NaN missing."""
    if _holds_verdicts(table):
        if lower_is_better:
            raise InputError(
                f"{table.name}: holds verdicts, which have no direction. Remove lower_is_better."
            )
        names = labels.side_names(dataset.items, *images_shown(table, dataset))
        return labels.resolve(table, names, log, verdicts=True).astype(float)

    if "score" in table:
        scores = values.numbers(table, "score")
        finite = np.isfinite(scores)
    else:
        score_a = values.numbers(table, "score_a")
        score_b = values.numbers(table, "score_b")
        scores = np.stack([score_a, score_b], axis=-1)
        finite = np.isfinite(score_a) & np.isfinite(score_b)
    if not finite.all():
        scores = scores.copy()  # the array may be the user's own
        scores[~finite] = np.nan
    return -scores if lower_is_better else scores


def _optional_column(table: Table, column: str) -> Coded:
    """Code a column, which is blank throughout if the table lacks it."""
    if column not in table:
        return Coded(np.broadcast_to(np.int64(-1), len(table)), pd.Index([], dtype=TEXT))
    return values.code(table.frame[column], table.name)


def _read_k(table: Table, dataset: Dataset) -> Ints:
    """Return how many of the user's ratings each prediction was given, or `ORDINARY`."""
    if "k" not in table:
        if "draw" in table:
            raise InputError(
                f"{table.name}: has a draw column but no k. Add k, or call repeated trainings "
                "`run`."
            )
        return np.broadcast_to(np.int64(ORDINARY), len(table))
    k = values.numbers(table, "k")
    invalid = np.flatnonzero((k < 0) | (k > np.floor(k)) | (k > limits.ROWS))
    if len(invalid):
        raise InputError(
            f"{table.where(invalid[0])}: k must be a whole number of ratings, or empty. Correct it."
        )
    if dataset.info.kind == "pairs" or not dataset.info.has_users:
        raise InputError(
            f"{table.name}: k-shot predictions need ratings with a user_id. Remove the k column."
        )
    return np.nan_to_num(k, nan=ORDINARY).astype(np.int64)


# Putting each output at its judgement's place


class _Batch(NamedTuple):
    """The table rows of one run, k and draw, with one row for each key, in the keys' order."""

    run: int
    k: int
    draw: int
    keys: Ints
    table_rows: Ints

    def rows_of(self, wanted: Ints) -> Ints:
        """Return the table row of each wanted key, or -1."""
        return look_up(self.keys, self.table_rows, wanted)


class _Aligner:
    """Fills in an `Aligned` from a table, whose rows have the given `keys` and `outputs`."""

    def __init__(
        self, table: Table, dataset: Dataset, aligned: Aligned, keys: Ints, outputs: Floats
    ) -> None:
        self.table = table
        self.dataset = dataset
        self.aligned = aligned
        self.keys = keys
        self.outputs = outputs
        self.run = values.ids(table, "run") if "run" in table else _optional_column(table, "run")
        self.k = _read_k(table, dataset)
        self.draw = _optional_column(table, "draw")
        self.n_runs = max(len(self.run.values), 1)
        self.n_draws = max(len(self.draw.values), 1)
        # By split: the outputs for pairs that the model was shown the other way round.
        self.swapped_outputs: dict[str, Floats] = {}

    def fill(self, is_known: Bools) -> None:
        """Add the predictions for every split that is needed, from the rows with known IDs."""
        matcher = self.aligned.matcher
        self.aligned.draws = list(self.draw.values)
        for splits, usable in self._splits_and_their_rows(is_known):
            judged = {split: self.dataset.splits[split] for split in splits}
            keys_by_side = {split: matcher.keys(rows) for split, rows in judged.items()}
            swapped_keys = {split: matcher.swapped(rows) for split, rows in judged.items()}
            for batch in self._batches(usable):
                for split in splits:
                    self._answer(split, batch, keys_by_side[split], swapped_keys[split])
        for split, swapped in self.swapped_outputs.items():
            by_k = self.aligned.splits[split]
            by_k[ORDINARY] = _with_both_orders(by_k[ORDINARY], swapped)

    def _splits_and_their_rows(self, is_known: Bools) -> Iterator[tuple[list[str], Bools]]:
        """Yield the names of needed splits, and which table rows may answer them.

        A split column tells apart two predictions for one key, but only if it speaks of this data
        set's splits. Otherwise every row may answer every split.
        """
        info = self.dataset.info
        splits = self.dataset.splits
        needed = [name for name in splits if name in info.scored or name == info.tie_threshold]
        column = _optional_column(self.table, "split")
        code_of = {values.fold(name): code for code, name in enumerate(column.values)}
        if not any(values.fold(name) in code_of for name in splits):
            yield needed, is_known
            return
        blank = -1
        for name in needed:
            code = code_of.get(values.fold(name), blank)
            yield [name], is_known & np.isin(column.codes, [blank, code])

    def _batches(self, usable: Bools) -> Iterator[_Batch]:
        """Yield the usable rows for each combination of run, k and draw that occurs."""
        if max(self.run.codes.max(), self.k.max(), self.draw.codes.max()) < 0:
            rows = None if usable.all() else np.flatnonzero(usable)
            yield _Batch(0, ORDINARY, 0, *self._one_row_per_key(rows))
            return
        rows = np.flatnonzero(usable)
        columns = {
            "run": np.maximum(self.run.codes[rows], 0),  # a table without runs is run 0
            "k": self.k[rows],
            "draw": self.draw.codes[rows],
        }
        groups = pd.DataFrame(columns).groupby(["run", "k", "draw"]).indices
        limits.check(
            self.table.name,
            len(groups),
            limits.FEW_SHOT_TABLES,
            "combinations of run, k and draw",
            "Check those columns.",
        )
        for (run, k, draw), positions in groups.items():
            yield _Batch(int(run), int(k), int(draw), *self._one_row_per_key(rows[positions]))

    def _one_row_per_key(self, rows: Ints | None) -> tuple[Ints, Ints]:
        """Return the distinct keys of these rows, sorted, and a row for each.

        Rows that share a key must agree. None stands for every row, which spares a large copy.
        """
        if rows is None:
            keys, rows = sort_keys(self.keys)
        else:
            keys, order = sort_keys(self.keys[rows])
            rows = rows[order]
        repeated = np.flatnonzero(keys[1:] == keys[:-1])
        if not len(repeated):
            return keys, rows

        first = self.outputs[rows[repeated]]
        second = self.outputs[rows[repeated + 1]]
        unequal = (first != second) & ~(np.isnan(first) & np.isnan(second))
        conflicts = repeated[unequal.reshape(len(repeated), -1).any(axis=1)]
        if len(conflicts):
            at = conflicts[0]
            raise InputError(
                f"{self.table.where(rows[at])} and {self.table.where(rows[at + 1])}: "
                f"{self.aligned.matcher.name(keys[at])} has two different predictions. Choose rows "
                "with `where`, or tell them apart with a user_id, run, model, dimension, or k and "
                "draw: as a column, or as a placeholder in the path."
            )
        self.aligned.account.reasons[rows[repeated]] = _REPEATED
        return np.delete(keys, repeated), np.delete(rows, repeated)

    def _answer(
        self, split: str, batch: _Batch, keys_by_side: list[Ints], swapped_keys: Ints | None
    ) -> None:
        """Look up a split's judgements in a batch, and store the outputs if it answers any."""
        rows_by_side = [batch.rows_of(keys) for keys in keys_by_side]
        table_rows = rows_by_side[0] if len(rows_by_side) == 1 else np.stack(rows_by_side, axis=-1)
        outputs = _take_or_nan(self.outputs, table_rows)

        swapped_rows = None if swapped_keys is None else batch.rows_of(swapped_keys)
        if swapped_rows is not None and (swapped_rows >= 0).any():
            if split not in self.swapped_outputs:
                self.swapped_outputs[split] = np.full((self.n_runs, 1, *outputs.shape), np.nan)
            self.swapped_outputs[split][batch.run, 0] = _take_or_nan(self.outputs, swapped_rows)
            table_rows = np.stack([table_rows, swapped_rows], axis=-1)
        elif (table_rows < 0).all() or (self.table.sparse and np.isnan(outputs).all()):
            return  # the model was not run on this split

        matches = self.aligned.account.matched.setdefault(split, [])
        matches.append(Match(batch.k, batch.draw, table_rows))
        self._store(split, batch, outputs)

    def _store(self, split: str, batch: _Batch, outputs: Floats) -> None:
        """Put a batch's outputs into the split's array of runs × draws × judgements."""
        by_k = self.aligned.splits.setdefault(split, {})
        n_draws = 1 if batch.k == ORDINARY else self.n_draws
        if self.n_runs == 1 and n_draws == 1:  # the usual case, which needs no copy
            by_k[batch.k] = self._prediction(outputs[None, None])
            return
        if batch.k not in by_k:
            shape = (self.n_runs, n_draws, *outputs.shape)
            by_k[batch.k] = self._prediction(np.full(shape, np.nan))
        if batch.k == ORDINARY or batch.draw < 0:  # outputs with no draw hold for every draw
            by_k[batch.k].values[batch.run, :] = outputs
        else:
            by_k[batch.k].values[batch.run, batch.draw] = outputs

    def _prediction(self, outputs: Floats) -> Prediction:
        return Prediction(
            outputs,
            personalised="user_id" in self.table,
            verdicts=_holds_verdicts(self.table),
            run_names=tuple(self.run.values),
        )


def _take_or_nan(outputs: Floats, table_rows: Ints) -> Floats:
    """Return the outputs of these rows, with NaN where the row is -1."""
    taken = outputs[table_rows]
    taken[table_rows < 0] = np.nan
    return taken


def _with_both_orders(prediction: Prediction, swapped: Floats) -> Prediction:
    """Return the prediction with the outputs for pairs that were shown the other way round.

    Those are turned back into the judgements' order, and are scored where that order has none.
    """
    if prediction.verdicts:
        turned_back = np.select([swapped == A, swapped == B], [B, A], swapped)
    else:
        turned_back = swapped[..., ::-1]
    scored = np.where(np.isnan(prediction.values), turned_back, prediction.values)
    return replace(prediction, values=scored, orders=np.stack([prediction.values, turned_back]))


# Finishing


def _apply_model_spec(aligned: Aligned, table: Table, model: ModelSpec, log: Log) -> None:
    """Apply the model's `logits` and `missing`, and keep the file's own `correct` column."""
    claims = _claimed_correct(table)
    for split, by_k in aligned.splits.items():
        if ORDINARY not in by_k:
            continue
        prediction = replace(by_k[ORDINARY], logits=model.logits)
        matches = aligned.account.matched[split]
        one_row_per_judgement = len(matches) == 1 and matches[0].table_rows.ndim == 1
        if claims is not None and one_row_per_judgement:
            prediction = replace(prediction, claimed=_take_or_nan(claims, matches[0].table_rows))
        if model.missing:
            prediction = _with_gaps_as_ties(prediction)
        by_k[ORDINARY] = prediction
        if prediction.filled is not None:
            stand_in = "a tie" if _is_for_pairs(prediction) else "the model’s median score"
            message = (
                f"In split “{split}”, the model has no prediction for "
                f"{prediction.filled.mean():.1%} of the judgements. The study chose to fill each "
                f"gap with {stand_in}."
            )
            log.add("warning", "missing_as_ties", message)


def _claimed_correct(table: Table) -> Floats | None:
    """Return the `correct` column as 1, 0 or NaN, or None if there is none."""
    if "correct" not in table:
        return None
    right = values.among(table.frame["correct"], ["true", "1"], table.name)
    wrong = values.among(table.frame["correct"], ["false", "0"], table.name)
    return np.select([right, wrong], [1.0, 0.0], np.nan)


def _is_for_pairs(prediction: Prediction) -> bool:
    has_two_scores = prediction.values.ndim == 4  # runs × draws × rows × sides
    return prediction.verdicts or has_two_scores


def _with_gaps_as_ties(prediction: Prediction) -> Prediction:
    """Return the prediction with a tie for each pair that has none.

    A rating with no prediction gets its run's median score, and so ties with the others.
    """
    outputs = prediction.values
    filled = np.asarray(~prediction.present.all(axis=0))
    if not filled.any() or not np.isfinite(outputs).any():
        return prediction
    if not _is_for_pairs(prediction):
        median_of_run = pd.DataFrame(outputs[:, 0]).median(axis=1).to_numpy()
        outputs = np.where(np.isnan(outputs), median_of_run[:, None, None], outputs)
        return replace(prediction, values=outputs, filled=filled)

    if prediction.verdicts:
        absent = np.isnan(outputs)
        outputs = np.where(absent, TIE, outputs)
    else:
        # Any two equal scores tie. These are also valid as log-probabilities.
        absent = np.asarray(np.isnan(outputs).any(axis=-1, keepdims=True))
        outputs = np.where(absent, np.log(0.5), outputs)
    orders = None if prediction.orders is None else np.where(absent, outputs, prediction.orders)
    return replace(prediction, values=outputs, orders=orders, filled=filled)


def _refuse_unless_for_unscored_split(aligned: Aligned, dataset: Dataset, keys: Ints) -> None:
    """Refuse predictions that answer no scored split, unless they are for one that was left out.

    Then the model merely counts as not run.
    """
    matcher = aligned.matcher
    scored = dataset.info.scored
    for split, rows in dataset.splits.items():
        if split == TRAIN or split in scored:
            continue
        for wanted in (*matcher.keys(rows), matcher.swapped(rows)):
            if wanted is not None and np.isin(wanted, keys).any():
                return
    side_a_keys = matcher.keys(dataset.splits[scored[0]])[0]
    example = int(side_a_keys[0])
    hint = matcher.hint(example)
    if hint:
        advice = f"{hint}Use the same IDs in both."
    else:
        advice = "Is it for other rows, or another split or dimension?"
    raise NoMatchError(
        f"{aligned.source}: no prediction matches {dataset.name}, which has "
        f"{matcher.name(example)} in split {quoted(scored[:1])}. {advice}"
    )

"""Read labels: which side of a pair won, and which number a rating in words stands for.

A file's `labels` key is applied when that file is read (`apply_declared`). The rest is settled in
`resolve`, once the images and generators of each pair are known.

A vote is a person's label, and a verdict is the label that a model gave as a judge.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Ints
from tastebook.core.columns import BOTH_GOOD, LABELS, TEXT, TIE, UNREADABLE, A, B
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import values
from tastebook.io.table import HIDDEN, Log, Table
from tastebook.io.values import Coded

DECLARED = HIDDEN + "declared label"
"""The column that holds what `labels` says each row's label means, or "" if it says nothing."""
_SIDE_NUMBERS = ("0", "1", "2")
"""The numbers that files use for a side."""
_MOST_SHOWN = 5


class SideNames(NamedTuple):
    """Each row's image, or its generator, on either side. `kind` is "image" or "generator"."""

    kind: str
    side_a: Coded
    side_b: Coded


def side_names(items: pd.DataFrame, item_a: Ints, item_b: Ints) -> list[SideNames]:
    """Return the names of these images, and of their generators. -1 is an unknown image."""
    sides = [SideNames("image", Coded(item_a, items.index), Coded(item_b, items.index))]
    if "generator" in items:
        generator = values.code(items["generator"], "items")
        of_item = np.append(generator.codes, -1)
        generator_a = Coded(of_item[item_a], generator.values)
        generator_b = Coded(of_item[item_b], generator.values)
        sides.append(SideNames("generator", generator_a, generator_b))
    return sides


def _key(label: str) -> str:
    return values.fold(label).removesuffix(".0")


def _meanings(cells: pd.Index, declared: Mapping[str, str | float]) -> pd.Index:
    """Return what each cell is declared to mean, or "". A cell may wrap its label, as in [[C]]."""
    by_key = {_key(label): str(meaning) for label, meaning in declared.items()}
    meanings = []
    for cell in cells:
        spellings = [cell]
        wrapped = set(values.bracketed(cell))
        if len(wrapped) == 1:
            word = wrapped.pop()
            spellings += [f"[[{word}]]", word]
        matches = [by_key[values.fold(text)] for text in spellings if values.fold(text) in by_key]
        meanings.append(matches[0] if matches else "")
    return pd.Index(meanings, dtype=TEXT)


def with_numbers(
    table: Table, columns: Sequence[str], declared: Mapping[str, str | float]
) -> Table:
    """Return the table with the declared words in these columns replaced by their numbers."""
    numbers = {word: number for word, number in declared.items() if not isinstance(number, str)}
    replaced = {}
    for column in columns:
        if not numbers or table.frame[column].dtype.kind in "fiu":
            continue
        cells = values.as_typed(table.frame[column], table.name)
        meanings = _meanings(cells.values, numbers)
        spellings = meanings.where(meanings != "", cells.values)
        replaced[column] = Coded(cells.codes, spellings).text().array
    return table.having(table.frame.assign(**replaced))


def apply_declared(table: Table, declared: Mapping[str, str | float]) -> Table:
    """Return a table in tastebook's layout with its file's `labels` applied."""
    if not declared:
        return table
    table = with_numbers(table, [name for name in ("rating", "score") if name in table], declared)
    if "label" not in table:
        return table
    numbered = [word for word, meaning in declared.items() if not isinstance(meaning, str)]
    cells = values.code(table.frame["label"], table.name)
    if not set(map(_key, numbered)).isdisjoint(map(_key, cells.values)):
        raise InputError(
            f"{table.name}: holds pairs, but `labels` gives numbers to {quoted(numbered)}. "
            f"Give one of {quoted(LABELS)} for each."
        )
    meanings = _meanings(cells.values, declared)
    spellings = meanings.where(meanings.isin(LABELS), cells.values)
    columns = {
        "label": Coded(cells.codes, spellings).text().array,
        DECLARED: Coded(cells.codes, meanings).text().array,
    }
    return table.having(table.frame.assign(**columns))


def _rows_where(label: Coded, holds: Bools) -> Bools:
    """Turn a mask over the distinct labels into a mask over the rows. A blank row gets False."""
    return np.append(holds, False)[label.codes]


def _is_number(label: Coded) -> Bools:
    return np.asarray(label.values.str.lower().str.fullmatch(f"{values.NUMBER}|true|false"), bool)


def _is_name_of(label: Coded, side: Coded) -> Bools:
    """Mark the rows whose label is the name of this side."""
    as_label = np.append(label.values.get_indexer(side.values), -1)
    return (as_label[side.codes] == label.codes) & (label.codes >= 0)


def _side_or_name(place: str, label: Coded, rows: Bools, kind: str) -> str:
    """Return the question to ask of labels that could be sides or names."""
    words = label.values[np.unique(label.codes[rows])]
    as_sides = ", ".join(f"{word}: {LABELS[_likely_side(word, words)]}" for word in words)
    as_names = ", ".join(f"{word}: {kind}" for word in words)
    return (
        f"{place}: the labels {quoted(words)} could name the winning side or the winning {kind}, "
        f"and the two readings differ. Declare sides with `labels: {{{as_sides}}}`, or {kind}s "
        f"with `labels: {{{as_names}}}` (--label {words[0]}={kind}, and so on)."
    )


def _likely_side(word: str, words: pd.Index) -> int:
    """Return the side that a message offers for a label. Of numbers, the lowest is side a."""
    if word in _SIDE_NUMBERS:
        return A if word == words[0] else B
    return values.label_code(word)


def _winners_by_name(
    table: Table, label: Coded, codes: Ints, names: SideNames, *, verdicts: bool, log: Log
) -> Ints:
    """Return `codes`, with side A or B wherever a label names the winning image or generator.

    A label such as "a" or "1" could be either a side or a name. The file's other labels decide
    which. If they do not, and it matters, human votes are refused and verdicts get a warning.
    """
    names_a = _is_name_of(label, names.side_a)
    names_b = _is_name_of(label, names.side_b)
    declared = np.full(len(table), "")
    if DECLARED in table:
        declared = table.frame[DECLARED].fillna("").to_numpy()
    declared_as_name = declared == names.kind
    if not (names_a | names_b | declared_as_name).any():
        return codes

    undecided = (declared == "") & np.isin(codes, [A, B, UNREADABLE])
    named = undecided & (names_a | names_b)
    # A label such as 1 or 3 may equal an image's ID by chance. So numbers count as names only if
    # every numeric label names one of its own pair's two sides.
    numeric = undecided & _rows_where(label, _is_number(label))
    if not named[numeric].all():
        named &= ~numeric
    side_like = undecided & ((codes < TIE) | _rows_where(label, label.values.isin(_SIDE_NUMBERS)))
    # A name that both sides have does not say which of them won.
    by_name = np.select([names_a & ~names_b, names_b & ~names_a], [A, B], UNREADABLE)

    some_are_only_names = (named & ~side_like).any()
    all_could_be_names = named[side_like].all()
    readings_differ = named & side_like & ((by_name != codes) | numeric)
    # If `some_are_only_names` and `all_could_be_names` are both true, only names explain every
    # label. If both are false, only sides do.
    if some_are_only_names == all_could_be_names:
        read_as_names = bool(all_could_be_names)
    elif readings_differ.any():
        # The file does not settle it: every label fits both readings, or each fits only some.
        either = named & side_like
        if not verdicts:
            raise InputError(_side_or_name(table.where(either.argmax()), label, either, names.kind))
        question = _side_or_name(table.public_name, label, either, names.kind)
        message = f"Verdicts that could name the winning {names.kind} are not read that way."
        log.add("warning", "side_or_name", f"{message}{UNPUBLISHED}{question}")
        read_as_names = False
    else:
        read_as_names = True  # wherever a label is a side too, it is the same side
    named &= read_as_names
    return np.where(named | declared_as_name, by_name, codes)


def _commonest(label: Coded, rows: Bools) -> str:
    """List the commonest labels of these rows, with their counts."""
    counts = pd.Series(label.text()[rows]).value_counts()
    # A judge's reasoning differs each time, so count what it put in brackets.
    shortened = []
    for text in counts.index:
        wrapped = dict.fromkeys(values.bracketed(text))
        shortened.append(" ".join(f"[[{word}]]" for word in wrapped) or text)
    totals = counts.groupby(shortened).sum().nlargest(_MOST_SHOWN)
    return ", ".join(f"{quoted([text])} ({total:,})" for text, total in totals.items())


def _refuse_bare_numbers(table: Table, label: Coded, unreadable: Bools, *, verdicts: bool) -> None:
    numeric = unreadable & _rows_where(label, _is_number(label))
    numbers = label.values[np.unique(label.codes[numeric])]
    if len(numbers) and (not verdicts or len(numbers) > len(label.values) / 2):
        raise InputError(
            f"{table.name}: the labels {quoted(numbers, 5)} do not say which side won: 1 can mean "
            "the second image, or that the first is better. Declare them, as in "
            "`labels: {0: a, 1: b, 0.5: tie}` or `--label 0=a --label 1=b`."
        )


def resolve(table: Table, sides: Sequence[SideNames], log: Log, *, verdicts: bool) -> Ints:
    """Return the code of each row's label. A judge's verdict may be unreadable; a vote may not."""
    label = values.code(table.frame["label"], table.name)
    codes = np.array([*map(values.label_code, label.values), UNREADABLE])[label.codes]
    for names in sides:
        codes = _winners_by_name(table, label, codes, names, verdicts=verdicts, log=log)

    unreadable = codes == UNREADABLE
    total = int(unreadable.sum())
    if total:
        _refuse_bare_numbers(table, label, unreadable, verdicts=verdicts)
    if total and verdicts:
        log.add(
            "warning",
            "unreadable_verdicts",
            f"{total:,} of {pluralise(len(table), 'verdict')} cannot be read. An empty or "
            f"unreadable verdict counts as wrong.{UNPUBLISHED}A verdict is a, b, tie or both_bad. "
            f"The commonest unreadable ones are {_commonest(label, unreadable)}. Declare what one "
            "means with `labels:`, or as in --label 'VALUE=tie'.",
        )
    elif total:
        first = int(unreadable.argmax())
        raise InputError(
            f"{table.where(first)}: label {quoted([label.text()[first]])} is not one of "
            f"{quoted(LABELS)}, nor the name of just one of the pair's images or generators "
            f"({pluralise(total, 'row')}). The commonest such labels are "
            f"{_commonest(label, unreadable)}. Declare what one means with `labels:` or --label, "
            "or list it under `missing_values` if it is no vote."
        )
    return codes if verdicts else np.where(codes == BOTH_GOOD, TIE, codes)

"""Turn a column's cells into IDs, categories, numbers or label codes, and name the cell that is none."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tastebook.core.arrays import Bools, Floats, Ints
from tastebook.core.columns import BOTH_BAD, BOTH_GOOD, TEXT, TIE, UNREADABLE, A, B, is_ascii
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io.table import LOADERS_PAGE, SOURCE, Table

NOT_A_NUMBER = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>", "-", ".")
NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
_MOST_SCALE_WORDS = 11
_SPELLINGS = {
    A: "a left leftvote first item_a image_a model_a a>b a>>b",
    B: "b right rightvote second item_b image_b model_b b>a b>>a a<b",
    TIE: "tie tied tievote draw equal same a=b",
    BOTH_BAD: "both_bad bothbad bothbad_vote tie_(bothbad) neither a=b=bad",
    BOTH_GOOD: "both_good bothgood a=b=good",
}
_LABEL_CODES = {word: code for code, words in _SPELLINGS.items() for word in words.split()}


class Coded(NamedTuple):
    """Each row's position in `values`, which are distinct and sorted; -1 for a blank cell."""

    codes: Ints
    values: pd.Index

    def text(self) -> pd.Index:
        """Each row's value, or "" for a blank."""
        return self.values.append(pd.Index([""], dtype=TEXT))[self.codes]

    def respelt(self, spellings: pd.Index) -> "Coded":
        """Give each value a new text. Equal ones merge, and a missing one is blank."""
        recode, values = pd.factorize(spellings, sort=True)
        return Coded(np.append(recode, -1)[self.codes], values)


def _as_text(values: pd.Index) -> pd.Index:
    text = (
        values.astype(object).map(str).astype(TEXT) if values.dtype != TEXT else values
    ).str.strip()
    return text if is_ascii(text) else text.map(lambda value: unicodedata.normalize("NFC", value))


def whole(text: pd.Index) -> pd.Index:
    """A spreadsheet or a float column turns 17 into 17.0."""
    return text.str.replace(r"^(-?(?:0|[1-9]\d*))\.0+$", r"\1", regex=True)


def as_typed(column: pd.Series, place: str) -> Coded:
    """Code cells by their text, without the space around it."""
    try:
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, distinct = column.array.codes, column.cat.categories
            used = np.zeros(len(distinct) + 1, dtype=bool)
            used[codes] = True
        else:
            (codes, distinct), used = pd.factorize(column), None
    except (TypeError, pa.ArrowException):
        raise InputError(
            f'{place}: column "{column.name}" holds lists or objects. Give one value a cell, or a '
            f"`loader`. {LOADERS_PAGE}"
        ) from None
    text = _as_text(pd.Index(distinct))
    return Coded(codes, text).respelt(
        text.where((text != "") & (True if used is None else used[:-1]))
    )


def code(column: pd.Series, place: str) -> Coded:
    """Code cells so that 17 and 17.0 are one value."""
    typed = as_typed(column, place)
    return typed if (plain := whole(typed.values)).equals(typed.values) else typed.respelt(plain)


def filled(table: Table, column: str) -> Coded:
    """Code a column of names as they were typed. None may be blank."""
    cells = table.frame[column]
    if (
        cells.dtype.kind == "f"
        and (cells.abs() > 2 ** (np.finfo(cells.to_numpy().dtype).nmant + 1)).any()
    ):
        raise InputError(
            f"{table.name}: {column} is stored as floats too large to keep all digits. Store it as text."
        )
    coded = as_typed(cells, table.name)
    if len(table) and coded.codes.min() < 0:
        blank = np.flatnonzero(coded.codes < 0)
        raise InputError(
            f"{table.where(blank[0])}: {column} is empty ({pluralise(len(blank), 'row')}). Fill it in, or pass over a "
            f"note with `skip_rows`."
        )
    return coded


def ids(table: Table, column: str, known: pd.Index | None = None) -> Coded:
    """Code a column of IDs. 17.0 is the ID 17, unless one file has both, or 17.0 is among those `known`."""
    typed = filled(table, column)
    if (plain := whole(typed.values)).equals(typed.values):
        return typed
    apart = np.zeros(len(plain), dtype=bool) if known is None else typed.values.isin(known)
    if plain.has_duplicates:
        files = table.frame[SOURCE].array if SOURCE in table else ""
        used = pd.DataFrame({"file": files, "code": typed.codes}).drop_duplicates()
        apart[used["code"][used.assign(code=plain[used["code"]]).duplicated(keep=False)]] = True
    return typed.respelt(typed.values.where(apart, plain))


def among(column: pd.Series, wanted: Collection[str], place: str) -> Bools:
    """Mark the cells that spell one of `wanted`, in any case, or equal it as a number. "" stands for a blank."""
    codes, found = as_typed(column, place)
    text, asked = (
        pd.Index([*map(fold, found), ""], dtype=TEXT),
        pd.Index([*map(fold, wanted)], dtype=TEXT),
    )
    decimals = r"-?(0|[1-9]\d{0,14})?(\.\d+|,\d\d?)?"  # not 007, which is an ID
    have, want = (
        pd.to_numeric(
            side.where(side.str.fullmatch(decimals)).str.replace(",", "."), errors="coerce"
        )
        for side in (text, asked)
    )
    return (text.isin(asked) | have.isin(want.dropna()))[codes]


def fold(text: str) -> str:
    """A category's spelling without its case, spacing, character width and final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def categories(coded: Coded) -> Coded:
    """Merge values that differ only in case or spacing, under their commonest spelling."""
    uses = np.bincount(coded.codes + 1, minlength=len(coded.values) + 1)[1:]
    spelling: dict[str, str] = {}
    for value in coded.values[np.argsort(-uses, kind="stable")]:
        spelling.setdefault(fold(value), value)
    return coded.respelt(pd.Index([spelling[fold(value)] for value in coded.values], dtype=TEXT))


def _with_decimal_point(text: pd.Series, table: Table, column: str) -> pd.Series:
    """Rewrite numbers with a decimal comma or with thousands separators. Refuse what could be either."""
    text = text.str.replace("−", "-").str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True)
    commas = text.str.contains(",", regex=False)
    if not commas.any():
        return text
    english = text.str.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
    continental = text.str.fullmatch(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+(e[+-]?\d+)?")
    grouped = text.str.fullmatch(r"[+-]?[1-9]\d{0,2}(\.\d{3})+")
    points = text.str.contains(".", regex=False) & ~commas & (text != ".")
    marks = {
        ".": (english | ~commas).all(),
        ",": (continental | ~commas).all() and (grouped | ~points).all(),
    }
    possible = [mark for mark, fits in marks.items() if fits]
    if len(possible) == 2 and table.decimal is None:
        first = int(np.argmax(commas.to_numpy()))
        raise InputError(
            f'{table.where(first)}: the comma in {column} "{text.iloc[first]}" could be a decimal mark or a thousands '
            'separator. Give `decimal: ","` or `decimal: "."` for this file.'
        )
    if not possible:
        return text
    if (table.decimal if len(possible) == 2 else possible[0]) == ".":
        return text.str.replace(",", "")
    return text.str.replace(".", "").str.replace(",", ".")


def _number_text(cell: object) -> str:
    """A model's output often keeps an axis of length 1."""
    return str(cell[0] if isinstance(cell, list | np.ndarray) and len(cell) == 1 else cell)


def _not_numbers(table: Table, column: str, bad: Ints, text: pd.Series) -> InputError:
    cell, rows = table.frame[column].iloc[bad[0]], table.frame.index[bad]
    words = text.iloc[bad].drop_duplicates()
    if isinstance(cell, list | np.ndarray | dict) or re.match(r"\[.*[, ].*\]$", str(cell)):
        remedy = (
            "If it is a list of counts or probabilities, give `histogram`, and for a weighted sum "
            f"of it, `weights`. Otherwise read the file with a `loader`. {LOADERS_PAGE}"
        )
    elif text.iloc[bad].str.fullmatch(r"[-+\d.,e]+").all():
        remedy = "Write plain numbers, with one kind of decimal mark throughout."
    elif column == "rating" and len(words) <= _MOST_SCALE_WORDS and len(bad) > len(table) / 2:
        remedy = (
            f"If {quoted(words)} are a scale, give each its number with `labels:`, or as in "
            f"--label '{words.iloc[0]}=1'. If it is the wrong column, name the right one under "
            "`columns`."
        )
    elif len(bad) == len(table):
        remedy = "If it is the wrong column, name the right one under `columns`."
    elif bad[-1] == len(bad) - 1 < 3 and table.unit == "row" and not str(cell).startswith("#"):
        remedy = f"If that is a further header, pass over it with `skip_rows: {rows.tolist()}`."
    else:
        remedy = "Correct it, or list it under `missing_values` if it stands for no answer."
    return InputError(
        f"{table.where(bad[0])}: {column} {quoted([cell])} is not a number ({pluralise(len(bad), 'row')}). {remedy}"
    )


def numbers(table: Table, column: str) -> Floats:
    """Read a column of numbers. A blank cell, or one that says that it has no number, is NaN."""
    cells = table.frame[column]
    if cells.dtype.kind in "fiub":
        return cells.to_numpy(dtype=float, na_value=np.nan)
    text = (
        cells
        if cells.dtype == TEXT
        else cells.astype(object).map(_number_text, na_action="ignore").astype(TEXT)
    )
    if table.dots_group:
        text = text.mask(
            text.str.fullmatch(r"\s*[+-]?[1-9]\d{0,2}(\.\d{3})+\s*"), text.str.replace(".", "")
        )
    try:
        return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        text = _with_decimal_point(
            text.fillna("").str.normalize("NFKC").str.strip().str.lower(), table, column
        )
    absent = text.isin(NOT_A_NUMBER)
    if len(bad := np.flatnonzero(~absent & ~text.str.fullmatch(NUMBER))):
        raise _not_numbers(table, column, bad, text)
    return pa.array(text.mask(absent)).cast(pa.float64()).to_numpy(zero_copy_only=False)


def bracketed(text: str) -> list[str]:
    """Return the words in double brackets, which is how a judge marks its verdict."""
    return re.findall(r"\[\[([^\[\]]{1,20})\]\]", text)


def label_code(text: str) -> int:
    """Return the outcome that a text spells. Two different ones in brackets are no verdict."""
    words = bracketed(text) or [text]
    spelt = {re.sub(r"[ -]", "_", re.sub(r" ?([<>=]) ?", r"\1", fold(word))) for word in words}
    codes = {_LABEL_CODES.get(word, UNREADABLE) for word in spelt}
    return codes.pop() if len(codes) == 1 else UNREADABLE

"""Turn a column's cells into IDs, categories, numbers or label codes.

Files are read as text, so that an ID such as 007 keeps its zeros. The functions here convert one
column at a time, and name the first cell that does not fit. IDs and categories come back as
`Coded`, so that each distinct text is cleaned only once.
"""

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


def _label_codes() -> dict[str, int]:
    codes: dict[str, int] = {}
    for outcome, words in _SPELLINGS.items():
        codes |= dict.fromkeys(words.split(), outcome)
    return codes


_LABEL_CODES = _label_codes()


class Coded(NamedTuple):
    """Each row's position in `values`, which are distinct and sorted; -1 for a blank cell."""

    codes: Ints
    values: pd.Index

    def text(self) -> pd.Index:
        """Return each row's value, or "" for a blank."""
        return self.values.append(pd.Index([""], dtype=TEXT))[self.codes]

    def respelt(self, spellings: pd.Index) -> "Coded":
        """Give each value a new text. Equal ones merge, and a missing one is blank."""
        recode, values = pd.factorize(spellings, sort=True)
        return Coded(np.append(recode, -1)[self.codes], values)


def _as_text(values: pd.Index) -> pd.Index:
    """Return values as stripped text, with one Unicode spelling for each accented letter."""
    if values.dtype != TEXT:
        values = values.astype(object).map(str).astype(TEXT)
    text = values.str.strip()
    return text if is_ascii(text) else text.map(lambda value: unicodedata.normalize("NFC", value))


def whole(text: pd.Index) -> pd.Index:
    """Return "17" for "17.0", which is what a spreadsheet or a float column makes of it."""
    return text.str.replace(r"^(-?(?:0|[1-9]\d*))\.0+$", r"\1", regex=True)


def as_typed(column: pd.Series, place: str) -> Coded:
    """Factorise cells by their stripped text. `place` names the file in errors."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes
        distinct = column.cat.categories
        # A category may have no rows. The extra slot takes the -1 of blank cells.
        slots = np.zeros(len(distinct) + 1, dtype=bool)
        slots[codes] = True
        used = slots[:-1]
    else:
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, pa.ArrowException):
            raise InputError(
                f'{place}: column "{column.name}" holds lists or objects. Give one value a cell, '
                f"or a `loader`. {LOADERS_PAGE}"
            ) from None
        used = np.ones(len(distinct), dtype=bool)
    text = _as_text(pd.Index(distinct))
    return Coded(codes, text).respelt(text.where((text != "") & used))


def code(column: pd.Series, place: str) -> Coded:
    """Code cells so that 17 and 17.0 are one value."""
    typed = as_typed(column, place)
    spellings = whole(typed.values)
    return typed if spellings.equals(typed.values) else typed.respelt(spellings)


def filled(table: Table, column: str) -> Coded:
    """Code a column of names as they were typed, and refuse a blank."""
    cells = table.frame[column]
    if cells.dtype.kind == "f":
        largest_exact_integer = 2 ** (np.finfo(cells.to_numpy().dtype).nmant + 1)
        if (cells.abs() > largest_exact_integer).any():
            raise InputError(
                f"{table.name}: {column} is stored as floats too large to keep all digits. "
                "Store it as text."
            )
    coded = as_typed(cells, table.name)
    if len(table) and coded.codes.min() < 0:
        blank = np.flatnonzero(coded.codes < 0)
        raise InputError(
            f"{table.where(blank[0])}: {column} is empty ({pluralise(len(blank), 'row')}). "
            "Fill it in, or pass over a note with `skip_rows`."
        )
    return coded


def ids(table: Table, column: str, existing: pd.Index | None = None) -> Coded:
    """Code a column of IDs.

    "17.0" is read as the ID "17". It stays as typed if the same file also has "17", or if "17.0"
    is among the `existing` IDs.
    """
    typed = filled(table, column)
    spellings = whole(typed.values)
    if spellings.equals(typed.values):
        return typed
    keep_as_typed = np.zeros(len(spellings), dtype=bool)
    if existing is not None:
        keep_as_typed = typed.values.isin(existing)
    if spellings.has_duplicates:
        files = table.frame[SOURCE].array if SOURCE in table else ""
        uses = pd.DataFrame({"file": files, "code": typed.codes}).drop_duplicates()
        clash_in_file = uses.assign(code=spellings[uses["code"]]).duplicated(keep=False)
        keep_as_typed[uses["code"][clash_in_file]] = True
    return typed.respelt(typed.values.where(keep_as_typed, spellings))


def _as_decimals(text: pd.Index) -> pd.Index:
    """Return the number that each text spells, or NaN. 007 is an ID, and no number."""
    is_decimal = text.str.fullmatch(r"-?(0|[1-9]\d{0,14})?(\.\d+|,\d\d?)?")
    return pd.to_numeric(text.where(is_decimal).str.replace(",", "."), errors="coerce")


def among(column: pd.Series, wanted: Collection[str], place: str) -> Bools:
    """Mark the cells that spell one of `wanted`, in any case, or equal it as a number.

    In `wanted`, "" stands for a blank cell.
    """
    coded = as_typed(column, place)
    # A blank cell has the code -1, which picks the final "".
    present = pd.Index([*map(fold, coded.values), ""], dtype=TEXT)
    sought = pd.Index([*map(fold, wanted)], dtype=TEXT)
    same_text = present.isin(sought)
    same_number = _as_decimals(present).isin(_as_decimals(sought).dropna())
    return (same_text | same_number)[coded.codes]


def fold(text: str) -> str:
    """Return a spelling without its case, spacing, character width and final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def categories(coded: Coded) -> Coded:
    """Merge values that differ only in case or spacing, under their commonest spelling."""
    uses = np.bincount(coded.codes + 1, minlength=len(coded.values) + 1)[1:]
    spelling: dict[str, str] = {}
    for value in coded.values[np.argsort(-uses, kind="stable")]:
        spelling.setdefault(fold(value), value)
    return coded.respelt(pd.Index([spelling[fold(value)] for value in coded.values], dtype=TEXT))


def _with_decimal_point(text: pd.Series, table: Table, column: str) -> pd.Series:
    """Rewrite numbers with a decimal comma or thousands separators. Refuse what could be either."""
    text = text.str.replace("−", "-").str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True)
    has_comma = text.str.contains(",", regex=False)
    if not has_comma.any():
        return text
    english = text.str.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")  # 1,234.5
    continental = text.str.fullmatch(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+(e[+-]?\d+)?")
    grouped_by_points = text.str.fullmatch(r"[+-]?[1-9]\d{0,2}(\.\d{3})+")  # 1.234.567
    only_points = text.str.contains(".", regex=False) & ~has_comma & (text != ".")
    point_fits = (english | ~has_comma).all()
    comma_fits = (continental | ~has_comma).all() and (grouped_by_points | ~only_points).all()

    if point_fits and comma_fits:
        decimal_mark = table.decimal
    elif point_fits:
        decimal_mark = "."
    elif comma_fits:
        decimal_mark = ","
    else:
        return text  # the caller refuses it, and names the first bad cell
    if decimal_mark is None:
        first = int(np.argmax(has_comma.to_numpy()))
        raise InputError(
            f'{table.where(first)}: the comma in {column} "{text.iloc[first]}" could be a decimal '
            'mark or a thousands separator. Give `decimal: ","` or `decimal: "."` for this file.'
        )
    if decimal_mark == ".":
        return text.str.replace(",", "")
    return text.str.replace(".", "").str.replace(",", ".")


def _number_text(cell: object) -> str:
    """Return a cell as text. A model's output often keeps an axis of length 1, which is dropped."""
    return str(cell[0] if isinstance(cell, list | np.ndarray) and len(cell) == 1 else cell)


def _not_numbers(table: Table, column: str, bad: Ints, text: pd.Series) -> InputError:
    """Return the error for the cells at the positions `bad`, with the likeliest remedy."""
    cell = table.frame[column].iloc[bad[0]]
    rows = table.frame.index[bad]
    words = text.iloc[bad].drop_duplicates()
    only_top_rows = len(bad) <= 3 and bad[-1] == len(bad) - 1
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
    elif only_top_rows and table.unit == "row" and not str(cell).startswith("#"):
        remedy = f"If that is a further header, pass over it with `skip_rows: {rows.tolist()}`."
    else:
        remedy = "Correct it, or list it under `missing_values` if it stands for no answer."
    return InputError(
        f"{table.where(bad[0])}: {column} {quoted([cell])} is not a number "
        f"({pluralise(len(bad), 'row')}). {remedy}"
    )


def _parse_floats(text: pd.Series) -> Floats:
    return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)


def numbers(table: Table, column: str) -> Floats:
    """Read a column of numbers. A blank cell, or one that says that it has no number, is NaN."""
    cells = table.frame[column]
    if cells.dtype.kind in "fiub":
        return cells.to_numpy(dtype=float, na_value=np.nan)
    text = cells
    if cells.dtype != TEXT:
        text = cells.astype(object).map(_number_text, na_action="ignore").astype(TEXT)
    if table.dots_group:
        grouped_by_points = text.str.fullmatch(r"\s*[+-]?[1-9]\d{0,2}(\.\d{3})+\s*")
        text = text.mask(grouped_by_points, text.str.replace(".", ""))
    try:
        return _parse_floats(text)
    except pa.ArrowInvalid:
        # Cleaning is slow, so it is done only for a column that needs it.
        cleaned = text.fillna("").str.normalize("NFKC").str.strip().str.lower()
        text = _with_decimal_point(cleaned, table, column)
    absent = text.isin(NOT_A_NUMBER)
    bad = np.flatnonzero(~absent & ~text.str.fullmatch(NUMBER))
    if len(bad):
        raise _not_numbers(table, column, bad, text)
    return _parse_floats(text.mask(absent))


def bracketed(text: str) -> list[str]:
    """Return the words in double brackets, which is how a judge marks its verdict."""
    return re.findall(r"\[\[([^\[\]]{1,20})\]\]", text)


def label_code(text: str) -> int:
    """Return the outcome that a text spells. Two different ones in brackets are no verdict."""
    words = bracketed(text)
    if not words:
        words = [text]
    codes = set()
    for word in words:
        spelling = re.sub(r" ?([<>=]) ?", r"\1", fold(word))  # "a > b" is "a>b"
        spelling = re.sub(r"[ -]", "_", spelling)
        codes.add(_LABEL_CODES.get(spelling, UNREADABLE))
    return codes.pop() if len(codes) == 1 else UNREADABLE

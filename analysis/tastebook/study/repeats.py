"""Before rows with one key are merged, ask what tells them apart."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io import limits, names, values
from tastebook.io.table import HIDDEN, SOURCE, Log, Table

_REPEAT = re.compile(
    r"\b(session|sess|block|trial|wave|round|repeat|repetition|rep|retest|replicate|attempt|pass|run|presentation|visit"
    r"|occasion|phase|day|week|date|time|timestamp|order|position|batch|part|shard|chunk|page|hit|assignment)s?\b"
)
_SETTING = re.compile(r"browser|device")
_IDENTIFYING = re.compile(r"question|dimension|criteri|aspect|model|generator|seed|prompt|^task$")
_NOT_TEXT = r"[-+]?[\d.,]+([eE][-+]?\d+)?|\d+[-/:.]\d+.*"


def _words(name: str) -> str:
    return re.sub(r"[\W\d_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower()


def _could_be_key(column: str, found: pd.Index, rows: int) -> bool:
    """Whether a column holds a few words that neither count repeats nor describe the rater."""
    if column == SOURCE:
        paths = {" ".join(_words(re.sub(r"\b[0-9a-f]{8,}\b", "", name)).split()) for name in found}
        return len(paths) > 1 or not all(
            _REPEAT.search(_words(Path(name).name)) or "-of-" in Path(name).name for name in found
        )
    header, words = names.plain(column), _words(column)
    few = len(found) <= min(limits.DIMENSIONS, max(2, rows // 2))
    if header in ("prompt", "promptid", "image") or (
        few and found.str.lower().str.contains(names.QUESTIONS.pattern).all()
    ):
        return True
    if (_REPEAT.search(words) and not header.endswith("type")) or any(
        one.search(header) for one in (_SETTING, names.REMARKS)
    ):
        return False
    text = not found.str.fullmatch(_NOT_TEXT).all() and not names.ABOUT_RATERS.fullmatch(header)
    return few and (text or bool(_IDENTIFYING.search(header)))


def _could_be_code(column: str, cells: pd.Index, rows: int) -> bool:
    """Say whether a column holds a few whole numbers, under a name that does not suggest repeats."""
    header = names.plain(column)
    if (
        _REPEAT.search(_words(column))
        or _SETTING.search(header)
        or names.ABOUT_RATERS.fullmatch(header)
    ):
        return False
    few = len(cells) <= min(limits.DIMENSIONS, max(2, rows // 2))
    return few and bool(cells.str.fullmatch(r"-?\d+").all())


def _warn_of_code(table: Table, column: str, log: Log) -> None:
    name = column.removeprefix(HIDDEN)
    role = "item_a" if "item_a" in table else "item_id"
    log.add(
        "warning",
        "repeats_told_apart",
        f'Rows with the same IDs are taken for repeats, but "{name}" tells all of them apart. If '
        f"it is part of an image's ID, give `columns: {{{role}: [{name}, …]}}`; if it is a "
        f"question, `columns: {{dimension: {name}}}`. If they are repeats, give `repeats: average`.",
    )


def _refusal(table: Table, column: str, found: pd.Index, keys: int, at: int) -> InputError:
    paired, name = "item_a" in table, column.removeprefix(HIDDEN)
    unit = "pair" if paired else "item"
    opening = (
        f"{table.where(at)}: there are several rows for "
        f"{pluralise(keys, f'(user, {unit})' if 'user_id' in table else unit)}"
    )
    if column == SOURCE:
        return InputError(
            f"{opening}, in different files. Say what a file stands for with a placeholder in the path, such as "
            "{user_id}, {dimension} or {generator}, or give `repeats: average` if they are repeats."
        )
    ways = [
        f"a question: `columns: {{dimension: {name}}}`",
        f"part of an image's ID: `columns: {{{'item_a' if paired else 'item_id'}: [{name}, …]}}`",
        *([f"the prompt: `columns: {{prompt_id: {name}}}`"] if paired else []),
        *([] if "user_id" in table else [f"the rater: `columns: {{user_id: {name}}}`"]),
        f"to be read for one value: `where: {{{name}: {found[0]}}}` (--where)",
        "of no account, as between repeats: `repeats: average`",
    ]
    listed = "".join(f"\n  {way}" for way in ways)
    return InputError(
        f'{opening}, which "{name}" tells apart ({quoted(found, 4)}). Say whether it is{listed}'
    )


def refuse_unlike(
    table: Table, keys: list[np.ndarray], answer: np.ndarray, spent: Collection[str], log: Log
) -> None:
    """`keys` and `answer` have an entry for each row. `spent` are the columns that they came from."""
    if not (columns := [name for name in table.frame.columns if name not in spent]):
        return
    key = (
        pd.DataFrame(dict(enumerate(keys)))
        .groupby(list(range(len(keys))), sort=False)
        .ngroup()
        .to_numpy()
    )
    again = np.flatnonzero(np.bincount(key)[key] > 1)
    rows = pd.DataFrame({"key": key[again], "answer": answer[again]})
    repeated, answers = rows["key"].nunique(), len(rows.drop_duplicates())
    if answers == repeated:  # merging loses nothing
        return
    refusals = []
    for column in columns:
        coded = values.categories(values.code(table.frame[column].iloc[again], table.name))
        if not len(coded.values):
            continue
        if not _could_be_key(column, coded.values, len(again)):
            # Numbers more often count trials than name things, so they get only a warning.
            if _could_be_code(column, coded.values, len(again)):
                key_and_code = rows[["key"]].assign(cell=coded.codes)
                if not key_and_code.duplicated().any():
                    _warn_of_code(table, column, log)
            continue
        distinct = rows.assign(cell=coded.codes).drop_duplicates()
        cells = distinct.drop_duplicates(["key", "cell"])
        differ = cells[cells["key"].duplicated()]
        restates = (
            len(distinct) == len(cells) == answers < len(rows) - 2
        )  # as a winner's name restates a vote
        if 2 * differ["key"].nunique() >= repeated and not restates:
            refusal = _refusal(table, column, coded.values, repeated, again[differ.index[0]])
            refusals.append((column != SOURCE, len(cells), refusal))
    if refusals:
        raise max(refusals, key=lambda found: found[:2])[2]

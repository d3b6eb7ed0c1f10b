"""Check that rows with the same IDs really are repeats, before they are treated as such.

Two ratings of one image by one user may be a retest, and then their mean is right. But they may
also answer different questions, or be for two generators' images of the same name, and then a mean
would be a wrong number that looks right. So if another column tells such rows apart, and does not
look like a count of sessions or trials, the user is asked what it is.
"""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import limits, names, values
from tastebook.io.table import HIDDEN, SOURCE, Log, Table

# Words in the name of a column, or a file, that counts repeats.
_REPEAT = re.compile(
    r"\b(session|sess|block|trial|wave|round|repeat|repetition|rep|retest|replicate|attempt|pass"
    r"|run|presentation|visit|occasion|phase|day|week|date|time|timestamp|order|position|batch"
    r"|part|shard|chunk|page|hit|assignment)s?\b"
)
_EQUIPMENT = re.compile(r"browser|device")
# Headers that say what was judged or asked, even if their cells are numbers.
_IDENTIFYING = re.compile(r"question|dimension|criteri|aspect|model|generator|seed|prompt|^task$")
_NUMBER_OR_DATE = r"[-+]?[\d.,]+([eE][-+]?\d+)?|\d+[-/:.]\d+.*"
_HASH = re.compile(r"\b[0-9a-f]{8,}\b")


def refuse_unlike(
    table: Table,
    keys: list[np.ndarray],
    answer: np.ndarray,
    used_columns: Collection[str],
    log: Log,
) -> None:
    """Refuse rows with the same keys and different answers, if another column may explain them.

    `answer` and each of `keys` have an entry for each row. They came from `used_columns`.
    """
    columns = [name for name in table.frame.columns if name not in used_columns]
    if not columns:
        return
    key_columns = pd.DataFrame(dict(enumerate(keys)))
    key = key_columns.groupby(list(key_columns), sort=False).ngroup().to_numpy()
    positions = np.flatnonzero(np.bincount(key)[key] > 1)
    repeats = pd.DataFrame({"key": key[positions], "answer": answer[positions]})
    n_keys = repeats["key"].nunique()
    n_answers = len(repeats.drop_duplicates())
    if n_answers == n_keys:  # the rows of each key agree, so merging them loses nothing
        return

    refusals = []
    for column in columns:
        codes, cells = values.categories(
            values.code(table.frame[column].iloc[positions], table.name)
        )
        if not len(cells):
            continue
        rows = repeats.assign(cell=codes)
        if not _could_be_key(column, cells, len(rows)):
            # Numbers more often count trials than name things, so they get only a warning.
            if _could_be_code(column, cells, len(rows)) and _tells_all_apart(rows):
                _warn_of_code(table, column, log)
            continue
        distinct_rows = rows.drop_duplicates()
        distinct_cells = distinct_rows.drop_duplicates(["key", "cell"])
        told_apart = distinct_cells[distinct_cells["key"].duplicated()]
        tells_most_apart = 2 * told_apart["key"].nunique() >= n_keys
        # A column that changes just when the answer does only restates it, as a winner's name
        # restates a vote. With few rows that can be chance, so more than two rows must also repeat
        # an earlier row's key, answer and cell.
        follows_answer = len(distinct_rows) == len(distinct_cells) == n_answers
        restates_answer = follows_answer and len(rows) - n_answers > 2
        if tells_most_apart and not restates_answer:
            example = positions[told_apart.index[0]]
            # The error names one column. Prefer the table's own columns to the file name (SOURCE),
            # and then the column that tells the most rows apart.
            priority = (column != SOURCE, len(distinct_cells))
            refusals.append((priority, _refusal(table, column, cells, n_keys, example)))
    if refusals:
        _, refusal = max(refusals, key=lambda entry: entry[0])
        raise refusal


def _tells_all_apart(rows: pd.DataFrame) -> bool:
    """Return whether rows with the same key always differ in the column under test, `cell`."""
    return not rows.duplicated(["key", "cell"]).any()


def _words(name: str) -> str:
    """Return a name such as "trialNumber_2" as lower-case words with spaces between them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\W\d_]+", " ", spaced).lower()


def _are_few(cells: pd.Index, n_rows: int) -> bool:
    """Return whether a column's distinct cells are few enough to name questions or generators."""
    return len(cells) <= min(limits.DIMENSIONS, max(2, n_rows // 2))


def _could_be_key(column: str, cells: pd.Index, n_rows: int) -> bool:
    """Return whether a column holds a few words that neither count repeats nor describe the rater.

    `cells` are its distinct values.
    """
    if column == SOURCE:
        return not _are_numbered_files(cells)
    header = names.plain(column)
    few = _are_few(cells, n_rows)
    if header in ("prompt", "promptid", "image"):
        return True
    if few and cells.str.lower().str.contains(names.QUESTIONS.pattern).all():
        return True
    # A "trial" column counts repeats, but a "trial type" names the question.
    counts_repeats = _REPEAT.search(_words(column)) and not header.endswith("type")
    if counts_repeats or _EQUIPMENT.search(header) or names.REMARKS.search(header):
        return False
    if not few:
        return False
    if _IDENTIFYING.search(header):
        return True
    holds_words = not cells.str.fullmatch(_NUMBER_OR_DATE).all()
    return holds_words and not names.ABOUT_RATERS.fullmatch(header)


def _are_numbered_files(paths: pd.Index) -> bool:
    """Return whether paths differ only in a number or hash, as session1.csv and session2.csv do."""
    wordings = {tuple(_words(_HASH.sub("", path)).split()) for path in paths}
    if len(wordings) > 1:
        return False
    file_names = [Path(path).name for path in paths]
    return all(_REPEAT.search(_words(name)) or "-of-" in name for name in file_names)


def _could_be_code(column: str, cells: pd.Index, n_rows: int) -> bool:
    """Return whether a column holds a few whole numbers, under a name that suggests no repeats."""
    header = names.plain(column)
    if _REPEAT.search(_words(column)) or _EQUIPMENT.search(header):
        return False
    if names.ABOUT_RATERS.fullmatch(header):
        return False
    return _are_few(cells, n_rows) and bool(cells.str.fullmatch(r"-?\d+").all())


def _warn_of_code(table: Table, column: str, log: Log) -> None:
    name = column.removeprefix(HIDDEN)
    id_column = "item_a" if "item_a" in table else "item_id"
    message = (
        "Rows with the same IDs are treated as repeats, although they all differ in the column "
        f"“{name}”.{UNPUBLISHED}If it is part of an image’s ID, give `columns: {{{id_column}: "
        f"[{name}, …]}}`; if it is a question, `columns: {{dimension: {name}}}`. If they are "
        "repeats, give `repeats: average`."
    )
    log.add("warning", "repeats_told_apart", message)


def _refusal(table: Table, column: str, cells: pd.Index, n_keys: int, example: int) -> InputError:
    """Return an error that lists what the column could be, and how to declare each."""
    is_pairs = "item_a" in table
    has_users = "user_id" in table
    judged = "pair" if is_pairs else "item"
    repeated = pluralise(n_keys, f"(user, {judged})" if has_users else judged)
    opening = f"{table.where(example)}: there are several rows for {repeated}"
    if column == SOURCE:
        return InputError(
            f"{opening}, in different files. Say what a file stands for with a placeholder in the "
            "path, such as {user_id}, {dimension} or {generator}, or give `repeats: average` if "
            "they are repeats."
        )
    name = column.removeprefix(HIDDEN)
    id_column = "item_a" if is_pairs else "item_id"
    meanings = [
        f"a question: `columns: {{dimension: {name}}}`",
        f"part of an image's ID: `columns: {{{id_column}: [{name}, …]}}`",
    ]
    if is_pairs:
        meanings.append(f"the prompt: `columns: {{prompt_id: {name}}}`")
    if not has_users:
        meanings.append(f"the rater: `columns: {{user_id: {name}}}`")
    meanings.append(f"to be read for one value: `where: {{{name}: {cells[0]}}}` (--where)")
    meanings.append("of no account, as between repeats: `repeats: average`")
    listed = "".join(f"\n  {meaning}" for meaning in meanings)
    return InputError(
        f'{opening}, which "{name}" tells apart ({quoted(cells, 4)}). Say whether it is{listed}'
    )

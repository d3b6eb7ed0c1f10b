"""Warn when one of a study's own pages publishes raters' IDs.

The built-in chapters show none, but a user's notebook can show any row. An ID such as "1" or "a"
turns up on every page by chance, so how much evidence is needed depends on what an ID looks like:

- Any ID counts in a column of a table whose header says that it holds users.
- A code, such as "u017" or a long number, counts anywhere.
- Words, such as "alice", count anywhere if there are several of them.
"""

import base64
import csv
import io
import re
from collections.abc import Iterator, Mapping
from html import unescape
from pathlib import Path

from nbformat import NotebookNode

from tastebook.core.errors import pluralise
from tastebook.io import names
from tastebook.report.pages import Page
from tastebook.results.results import Results

_SHORTEST_ID = 3
_SHORTEST_NUMBER = 7
"""In digits. A shorter number may well be a count or a year."""
_FEWEST_WORDS = 3

Rows = list[list[str]]


def rater_id_warnings(
    results: Results, pages: list[Page], notebooks: Mapping[str, NotebookNode], figures: Path
) -> Iterator[str]:
    """Yield a warning for each of the study's own pages that holds raters' IDs."""
    rater_ids: set[str] = set()
    other_names = {model.name for model in results.info.models}
    other_names |= {model.label for model in results.info.models}
    for dataset in {split.dataset for split in results.engine.aligned_splits}:
        other_names.update(dataset.items.index)
        if dataset.info.has_users:
            rater_ids.update(dataset.users.index)

    for page in pages:
        if not page.own or not rater_ids:
            continue
        if page.is_notebook:
            texts, tables = _contents(notebooks[page.name], figures)
        else:
            texts = [page.path.read_text("utf-8", "replace")]
            tables = []
        published = _in_text("\n".join(texts), rater_ids - other_names)
        for rows in tables:
            published |= _in_user_columns(rows) & rater_ids
        if published:
            raters = pluralise(len(published), "rater")
            # It quotes no ID, since the log of a build that publishes a site is often public too.
            yield (
                f"Warning: {page.path.name} publishes the IDs of {raters}. Before you share the "
                "site, take them out of what the page shows, and out of any figure's `data`."
            )


def _contents(notebook: NotebookNode, figures: Path) -> tuple[list[str], list[Rows]]:
    """Return the text and the tables that a notebook publishes, with its figures' data."""
    texts = []
    markup = ""
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", ())
        if "remove-cell" in tags:
            continue
        if {"remove-input", "parameters", "injected-parameters"}.isdisjoint(tags):
            texts.append(cell.source)
        outputs = () if "remove-output" in tags else cell.get("outputs", ())
        for output in outputs:
            data = output.get("data", {})
            texts += [output.get("text", ""), data.get("text/markdown", "")]
            if "text/html" in data:
                markup += data["text/html"]
            else:
                texts.append(data.get("text/plain", ""))

    texts.append(_without_tags(markup))
    for encoded in re.findall(r'"data:image/svg\+xml;base64,([^"]+)"', markup):
        svg = base64.b64decode(encoded).decode(errors="replace")
        # matplotlib draws each label as outlines, and puts its text in a comment.
        texts += map(unescape, re.findall(r"<!-- (.*?) -->", svg))

    tables = [_rows_of(table) for table in re.findall(r"<table.*?</table>", markup, re.DOTALL)]
    for file_name in re.findall(r'href="\.\./figures/([\w-]+\.csv)"', markup):
        if (figures / file_name).is_file():
            content = (figures / file_name).read_text("utf-8")
            texts.append(content.replace(",", "\n"))
            tables.append(list(csv.reader(io.StringIO(content))))
    return texts, tables


def _without_tags(markup: str) -> str:
    return unescape(re.sub(r"<style.*?</style>|<[^>]*>", "\n", markup, flags=re.DOTALL))


def _rows_of(table: str) -> Rows:
    """Return the text of each cell of an HTML table."""
    rows = []
    for row in re.findall(r"<tr.*?</tr>", table, re.DOTALL):
        cells = re.findall(r"<t[hd]\b.*?</t[hd]>", row, re.DOTALL)
        rows.append([_without_tags(cell).strip() for cell in cells])
    return rows


def _in_user_columns(rows: Rows) -> set[str]:
    """Return the cells under any header that means a user's ID."""
    cells = set()
    # pandas puts the name of an index in a second header row.
    for row_number, header in enumerate(rows[:2]):
        for position, name in enumerate(header):
            if names.means(name, "user_id"):
                below = rows[row_number + 1 :]
                cells |= {row[position] for row in below if position < len(row)}
    return cells


def _in_text(text: str, rater_ids: set[str]) -> set[str]:
    """Return the IDs in some text that are unlikely to be there by chance."""
    # An ID may hold spaces, as a name does, or punctuation, as an address does. It may also be a
    # part of a longer word, as in a regression's "C(user_id)[T.u017]".
    candidates = {line.strip() for line in text.splitlines()}
    candidates |= {word.strip(".-") for word in re.findall(r"[\w@.+-]+", text)}
    candidates |= {part for part in re.findall(r"[\w-]+", text) if not part.isdigit()}

    codes = set()
    plain_words = set()
    for rater_id in candidates & rater_ids:
        if re.fullmatch(r"[\d.+-]+", rater_id):
            if rater_id.isdigit() and len(rater_id) >= _SHORTEST_NUMBER:
                codes.add(rater_id)
        elif len(rater_id) >= _SHORTEST_ID:
            if re.search(r"[\d@]", rater_id):
                codes.add(rater_id)
            else:
                plain_words.add(rater_id)
    return codes | plain_words if len(plain_words) >= _FEWEST_WORDS else codes

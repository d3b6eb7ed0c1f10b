"""Keep `View.describe`, `View.caption` and `View.tabulate` working, for users' older notebooks.

Those methods take rows of a table and the name of a form. `WORDINGS` says, for each, which result
object words them today. This is the only place where a string picks a function.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from tastebook.chapters import every_chapter  # noqa: F401
from tastebook.core.errors import InputError, known_names
from tastebook.render.blocks import Block, FormattedTable
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.words import plain_table
from tastebook.results import older_groups, older_models, older_pages, older_tests
from tastebook.subset import Subset

Wording = Callable[[Subset, pd.DataFrame], Any]

# The keys are the method, the table's name and the form.
WORDINGS: dict[tuple[str, str, str], Wording] = {
    **older_models.WORDINGS,
    **older_groups.WORDINGS,
    **older_tests.WORDINGS,
    **older_pages.WORDINGS,
}


def _registered(method: str, name: str, form: str) -> Wording:
    verb = {"describe": describes, "caption": captions, "tabulate": tabulates}[method]

    def word(view: Subset, table: pd.DataFrame) -> Any:
        out = []
        for function, per, kind in verb.known[name, form]:
            views = (
                [view]
                if per == "study"
                else view.scored_splits(kind)
                if per == "place"
                else view.datasets(kind)
            )
            parts = [(one, table if per == "study" else one.own_rows(table)) for one in views]
            parts = [(one, rows) for one, rows in parts if per == "study" or len(rows)]
            for one, rows in parts:
                for said in function(one, rows):
                    out.append(
                        f"{one.title}. {said}" if verb is describes and len(parts) > 1 else said
                    )
        return out if verb is tabulates else ("\n\n" if verb is describes else " ").join(out)

    return word


for _method, _verb in {"describe": describes, "caption": captions, "tabulate": tabulates}.items():
    for _name, _form in _verb.known:
        WORDINGS.setdefault((_method, _name, _form), _registered(_method, _name, _form))


def _forms(method: str, table_name: str | None) -> list[str]:
    """Return the forms in which a method can word a table."""
    return [key[2] for key in WORDINGS if key[:2] == (method, table_name)]


def _wording(method: str, table: pd.DataFrame, form: str) -> Wording:
    """Find the function that words some rows. Their `attrs` say which table they came from."""
    if not table.attrs.get("of_a_view"):
        raise InputError(
            'These rows did not come from a view. Ask for them with, say, view.table("metrics").'
        )
    name = table.attrs["table"]
    forms = _forms(method, name)
    if not forms:
        raise InputError(
            f'tastebook has no such words for the table "{name}". Pass your own text to show.'
        )
    known_names("form", form, forms)
    return WORDINGS[method, name, form]


def describe(view: Subset, table: pd.DataFrame, form: str) -> str:
    """Return what some rows mean, as plain text."""
    return _wording("describe", table, form)(view, table)


def caption(view: Subset, table: pd.DataFrame, form: str) -> str:
    """Return the caption of the plot of some rows."""
    return _wording("caption", table, form)(view, table)


def tabulate(view: Subset, table: pd.DataFrame, form: str, fold: str) -> list[Block]:
    """Return some rows as formatted tables. A table that no chapter lays out is shown as it is."""
    if form or _forms("tabulate", table.attrs.get("table")):
        blocks = list(_wording("tabulate", table, form)(view, table))
    else:
        blocks = [plain_table(table)]
    return [_folded(block, fold) for block in blocks]


def _folded(block: Block, fold: str) -> Block:
    if not isinstance(block, FormattedTable):
        return block
    if block.folded:
        return replace(block, folded=f"{fold or 'The same'}, {block.folded}")
    return replace(block, folded=fold)

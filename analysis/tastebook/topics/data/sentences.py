"""The data in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import by, records
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


@describes("splits", "overview", per="study")
def _overview(view: View, table: pd.DataFrame) -> Iterator[str]:
    totals = table.groupby(["dataset", "kind"], sort=False)["rows"].sum()
    each = [f"{count(int(rows), kind[:-1])} in {view.info.label(name)}" for (name, kind), rows in totals.items()]
    models = count(len(view.models), "model") if view.models else "no models"
    yield f"{words.capital(models)}, with {words.listed(each)}."


@describes("splits", per="dataset")
def _size(view: View, table: pd.DataFrame) -> Iterator[str]:
    dataset, total, scored = view.dataset, table["rows"].sum(), table["rows"][table["role"] != "not scored"].sum()
    divided = f" in {len(table)} splits" if len(table) > 1 else ""
    divided += f", of which {scored:,} are scored" if scored < total else ""
    yield f"{view.title} has {total:,} {dataset.kind}{divided}. {dataset.credit or ''}".strip()


@describes("splits", "ties", kind="pairs")
def _ties(place: View, table: pd.DataFrame) -> Iterator[str]:
    for row in records(table):
        yield f"People called {words.share(row.tie_share)} of the {count(row.rows, 'pair')} a tie."


@tabulates("splits", per="dataset")
def _splits(view: View, table: pd.DataFrame) -> Blocks:
    dataset = view.dataset
    sizes = {dataset.kind: "rows", "users": "users", dataset.clusters: "clusters"} | {"images": "items"}
    yield Grid(
        f"Splits are never merged. Intervals treat {'users and ' if dataset.has_users else ''}{dataset.clusters} as "
        "samples.",
        ["Split", "Role", *map(str.capitalize, sizes)],
        [
            [view.info.label(row.split), row.role, *(words.whole(getattr(row, column)) for column in sizes.values())]
            for row in records(table)
        ],
        text_columns=2,
    )


@captions("judgements", per="dataset")
def _commonest(view: View, table: pd.DataFrame) -> Iterator[str]:
    common = table.groupby("judgement")["count"].sum()
    yield (
        f"Ratings in {view.title} are most often at or near {common.idxmax()} "
        f"({words.share(common.max() / common.sum())} of n = {common.sum():,})."
    )


@tabulates("judgements", per="dataset")
def _shares(view: View, table: pd.DataFrame) -> Blocks:
    cells, labels = by(table, "split", "judgement"), table["judgement"].unique()
    yield Grid(
        f"Human labels in {view.title}, as a share of each split (n = {table['count'].sum():,}).",
        [view.title, *labels],
        [
            [view.info.label(split), *(words.share(cells[split, label].share) for label in labels)]
            for split in table["split"].unique()
        ],
    )

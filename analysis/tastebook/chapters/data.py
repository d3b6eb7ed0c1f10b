"""What is in the data?"""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, FormattedTable
from tastebook.render.plotting import prepare
from tastebook.render.rows import by, records
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Subset


def plot_judgements(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the distribution of ratings in each split.

    Parameters:
        table: Rows of the `judgements` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_judgements(tastebook.load().view().scored_splits()[0].table("judgements"))
        <Axes: ...>
    """
    table, _, ax = prepare(table, "judgements", "split position share", "dataset", None, None, ax)
    marks.curves(ax, table, x="position", value="share", series="split", colours=None, scale=100)
    ax.set_ylim(bottom=0)
    if table["split"].nunique() == 1 and (legend := ax.get_legend()):
        legend.remove()
    if table["position"].nunique() <= 12:
        points = table.drop_duplicates("position")
        ax.set_xticks(points["position"], points["judgement"])
    return marks.finish(ax, table, "Rating", "Share of the split’s ratings, %")


@describes("splits", "overview", per="study")
def _overview(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    totals = table.groupby(["dataset", "kind"], sort=False)["rows"].sum()
    each = [
        f"{pluralise(int(rows), kind[:-1])} in {view.info.label(name)}"
        for (name, kind), rows in totals.items()
    ]
    models = pluralise(len(view.models), "model") if view.models else "no models"
    yield f"{words.capital(models)}, with {words.listed(each)}."


@describes("splits", per="dataset")
def _size(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    dataset, total, scored = (
        view.dataset,
        table["rows"].sum(),
        table["rows"][table["role"] != "not scored"].sum(),
    )
    divided = f" in {len(table)} splits" if len(table) > 1 else ""
    divided += f", of which {scored:,} are scored" if scored < total else ""
    yield f"{view.title} has {total:,} {dataset.kind}{divided}. {dataset.credit or ''}".strip()


@describes("splits", "ties", kind="pairs")
def _ties(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    for row in records(table):
        yield f"People called {words.share(row.tie_share)} of the {pluralise(row.rows, 'pair')} a tie."


@tabulates("splits", per="dataset")
def _splits(view: Subset, table: pd.DataFrame) -> Blocks:
    dataset = view.dataset
    sizes = {dataset.kind: "rows", "users": "users", dataset.clusters: "clusters"} | {
        "images": "items"
    }
    yield FormattedTable(
        f"Splits are never merged. Intervals treat {'users and ' if dataset.has_users else ''}{dataset.clusters} as "
        "samples.",
        ["Split", "Role", *map(str.capitalize, sizes)],
        [
            [
                view.info.label(row.split),
                row.role,
                *(words.whole(getattr(row, column)) for column in sizes.values()),
            ]
            for row in records(table)
        ],
        text_columns=2,
    )


@captions("judgements", per="dataset")
def _commonest(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    common = table.groupby("judgement")["count"].sum()
    yield (
        f"Ratings in {view.title} are most often at or near {common.idxmax()} "
        f"({words.share(common.max() / common.sum())} of n = {common.sum():,})."
    )


@tabulates("judgements", per="dataset")
def _shares(view: Subset, table: pd.DataFrame) -> Blocks:
    cells, labels = by(table, "split", "judgement"), table["judgement"].unique()
    yield FormattedTable(
        f"Human labels in {view.title}, as a share of each split (n = {table['count'].sum():,}).",
        [view.title, *labels],
        [
            [view.info.label(split), *(words.share(cells[split, label].share) for label in labels)]
            for split in table["split"].unique()
        ],
    )

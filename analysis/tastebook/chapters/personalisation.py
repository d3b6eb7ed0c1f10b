"""How much of a model's score comes from knowing the user?"""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, FormattedTable
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Subset


def plot_personalisation(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's personalisation gain and its interval.

    Parameters:
        table: Rows of the `personalisation` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_personalisation(tastebook.load().view().scored_splits()[0].table("personalisation"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "personalisation", "split model gain", "dataset", models, colours, ax
    )
    marks.dots(
        ax,
        table,
        rows="model",
        value="gain",
        series="split",
        coloured="model",
        colours=colours,
        lines={"": 0},
    )
    return marks.finish(ax, table, value_axis(table, "personalisation gain in ")[0])


@describes("personalisation")
def _gains_found(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    tested = table.dropna(subset="p_adjusted")
    clear = tested[tested["p_adjusted"] < place.alpha]
    said = [
        f"Knowing the user {'adds to' if row.gain > 0 else 'lowers'} the {place.name_of_measure_in(table)} of {row.model}: "
        f"{words.stated(row, 'gain')}, to {words.number(row.value)} ({words.adjusted(row.p_adjusted)})."
        for row in records(clear.sort_values("gain", ascending=False))
    ]
    if not said and (table["gain"] != 0).any():
        top = max(records(table[table["gain"] != 0]), key=lambda row: row.gain)
        verdict = (
            "No gain from knowing the user is significant"
            if len(tested)
            else "The gains are untested"
        )
        said = [f"{verdict}. The largest is {words.stated(top, 'gain')}, for {top.model}."]
    yield " ".join(said) or "Each model here ranks the images alike for every user."


@captions("personalisation")
def _caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"Personalisation gain on {place.title}: each model’s {place.name_of_measure_in(table)} minus that of its own "
        "predictions "
        f"without their personal part, with paired {place.interval_name()}; n = {pluralise(int(table['n'].max()), 'user')}."
    )


@tabulates("personalisation")
def _gains(place: Subset, table: pd.DataFrame) -> Blocks:
    yield FormattedTable(
        "An unpersonalised model gains exactly 0.",
        [
            "Model",
            words.capital(place.name_of_measure_in(table)),
            "Without the personal part",
            "Gain",
        ],
        [
            [
                row.model,
                words.number(row.value),
                words.number(row.shared_value),
                words.cell(row, "gain"),
            ]
            for row in records(table)
        ],
    )

"""Models away from their training data, and away from images tuned to please them."""

import pandas as pd

from tastebook.core.files import slug
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Table, Text
from tastebook.presentation.rows import records, where
from tastebook.presentation.tabular import crosstab
from tastebook.presentation.view import View


def applies(view: View) -> bool:
    table = view.table("generalisation")
    return bool(table["native"].any() or table["dataset"].nunique() > 1 or len(view.table("optimised")))


def _featured(view: View, name: str) -> pd.DataFrame:
    """A table's rows for the featured splits, with each one's title as `place`."""
    return pd.concat([place.table(name).assign(place=place.title) for place in view.places(featured=True)])


def matrix(view: View) -> Blocks:
    for level, table in _featured(view, "generalisation").dropna(subset="value").groupby("level", sort=False):
        if table["dataset"].nunique() < 2 and not table["native"].any():
            continue
        measure = words.capital(words.measure_of(records(table)[0])) + ", in percent," * (level == "pair")
        caption = f"{measure} of each model on each data set. A dagger marks a data set that the model was trained on."
        sizes = words.listed(f"{n:,}" for n in table.groupby("place", sort=False)["n"].max())
        yield Chart(
            slug("generalisation", level),
            "generalisation",
            table.drop(columns="place"),
            f"{caption} n = {sizes}; intervals are in the figure’s data.",
        )
        marked = table.assign(mark=table["native"].map({True: "†", False: ""}))
        yield crosstab(
            marked,
            {"model": "Model"},
            "place",
            "value",
            f"{caption} Brackets hold {view.confidence} intervals.",
            "With intervals",
        )


def drops(view: View) -> Blocks:
    homes = {(place.dataset.name, place.split): place.title for place in view.places(featured=True)}
    rows = [row for row in records(_featured(view, "drops")) if (row.home_dataset, row.home_split) in homes]
    if not rows:
        yield Text(
            "No drop can be measured: it takes a model with trained_on, run beside others at home and on another "
            "data set."
        )
        return
    top = max(rows, key=lambda row: row.drop)
    yield Text(
        f"Relative to the other models, the drop of {top.model} is {words.stated(top, 'drop')} in "
        f"{words.measure_of(top)} from {homes[top.home_dataset, top.home_split]}, which it was trained on, to "
        f"{top.place}."
    )
    yield Table(
        "A lead is the model’s value minus the mean of the other models that were run on both data sets. The drop is "
        f"the lead at home minus the lead away, with an uncorrected {view.confidence} interval. Pairs are in points.",
        ["Model", "Home", "Away", "Lead at home", "Lead away", "Drop"],
        [
            [
                row.model,
                homes[row.home_dataset, row.home_split],
                row.place,
                *(words.number(lead, words.in_percent(row), signed=True) for lead in (row.home_lead, row.away_lead)),
                words.cell(row, "drop"),
            ]
            for row in rows
        ],
        text_columns=3,
    )


def optimised(view: View) -> Blocks:
    for place in view.places(featured=True):
        for target, table in place.headline("optimised").groupby("optimised_for", sort=False):
            label, percent = view.labels.get(target, target), place.dataset.kind == "pairs"
            generators = words.listed(made for made, model in place.dataset.optimised_for if model == target)
            yield Heading(place.title)
            for own in records(where(table, model=label)):
                yield Text(
                    f"{label} has {place.measure} {words.number(own.value_with_them, percent)}{'%' * percent} on all "
                    f"images, and {words.stated(own)} without those of {generators}."
                )
            yield Table(
                f"{words.capital(place.measure)} with and without the images of {generators}, optimised for {label}; "
                f"{place.intervals}.",
                ["Model", "All images", "Without them"],
                [[row.model, words.number(row.value_with_them, percent), words.cell(row)] for row in records(table)],
            )


SECTIONS = (matrix, drops, optimised)

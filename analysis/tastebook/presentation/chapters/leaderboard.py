"""Models on ratings: the user level first, splits side by side."""

from collections.abc import Iterator

import pandas as pd

from tastebook.core.columns import ACCURACY, METRICS
from tastebook.core.files import slug
from tastebook.core.study import DatasetInfo
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Table, Text
from tastebook.presentation.rows import records, where
from tastebook.presentation.standing import verdict
from tastebook.presentation.tabular import Column, grid, protocol_notes, reported, reported_note, split_spans
from tastebook.presentation.view import Place, View


def applies(view: View) -> bool:
    return any(True for _ in _boards(view))


def _boards(view: View) -> Iterator[tuple[DatasetInfo, list[Place], pd.DataFrame]]:
    """Each rated data set, its splits, and its metrics with the models in the order of the first split's ranking."""
    for dataset in view.datasets("ratings"):
        places = view.places_of(dataset)
        table = where(view.table("metrics"), dataset=dataset.name)
        if len(table):
            yield dataset, places, places[0].ordered(table)


def _sizes(rows: pd.DataFrame, unit: str) -> str:
    sizes = rows.groupby("split", sort=False)["n"].max()
    return (
        f"n = {words.listed(f'{n:,}' + (f' ({split})' if len(sizes) > 1 else '') for split, n in sizes.items())} {unit}"
    )


def headline(view: View) -> Blocks:
    for dataset, places, table in _boards(view):
        level = dataset.headline[0]
        featured = [place.split for place in view.places_of(dataset, featured=True)]
        rows = where(table[table["split"].isin(featured)], level=level, metric="srocc")
        yield Heading(dataset.name)
        if not dataset.has_users:
            yield Text("These ratings have no user IDs, so there is no user level: models are ranked on item means.")
        yield from (
            Text(f"In {place.split}, {verdict(place)}" if len(places) > 1 else verdict(place)) for place in places
        )
        if rows["value"].notna().any():
            caption = (
                f"{words.capital(places[0].measure)} of each model on {dataset.name}, with {view.intervals(rows)}; "
                f"{_sizes(rows, 'users' if dataset.has_users else 'images')}.{protocol_notes(rows)}"
            )
            crowd = where(view.table("agreement"), dataset=dataset.name, statistic="crowd_srocc").dropna(subset="value")
            thinned = where(view.table("coverage"), dataset=dataset.name, status="scored").query(
                "rows_scored < 0.9 * rows"
            )
            crowd = crowd[~crowd["split"].isin(thinned["split"])]  # it would speak of other rows than the models do
            rows = rows.assign(crowd=rows["split"].map(crowd.set_index("split")["value"]))
            if rows["crowd"].notna().any():
                caption += (
                    " The crowd reference scores each user against the mean of the others, on the whole split: about "
                    "what an ideal unpersonalised model would score, less where images have few raters, and not a "
                    "ceiling."
                )
            yield Chart(slug("leaderboard", dataset.name), "metrics", rows, caption)
        for metrics, folded in ((METRICS[:2], ""), (METRICS[2:], "Kendall’s tau-b and pairwise accuracy")):
            yield from _tables(view, dataset, table, [(level, metric) for metric in metrics], folded)
        if len(runs := rows[rows["n_runs"] > 1]):
            yield Table(
                f"The standard deviation of {places[0].measure} between training runs.",
                ["Model", "Split", "Runs", "SD"],
                [[row.model, row.split, str(row.n_runs), words.number(row.sd_runs)] for row in records(runs)],
                text_columns=2,
                folded="Variation between runs",
            )


def _tables(
    view: View, dataset: DatasetInfo, table: pd.DataFrame, measures: list[tuple[str, str]], folded: str = ""
) -> Blocks:
    """Set splits side by side, with validation splits in a table of their own."""
    tests = view.places_of(dataset, featured=True)
    others = [place for place in view.places_of(dataset) if place not in tests]
    for places, fold in ((tests, folded), (others, f"{folded or 'The same'}, on validation splits")):
        columns = [
            Column(place, level, metric, "half" if metric == ACCURACY else None)
            for place in places
            for level, metric in measures
        ]
        if columns:
            found = [column.rows("metrics") for column in columns]
            notes = protocol_notes(shown := pd.concat(found)) + reported_note(columns)
            yield Table(
                f"Values with {view.intervals(shown)}; the best in each column is bold.{notes}",
                [
                    "Model",
                    *(words.capital(words.measure(column.level, column.metric, column.ties)) for column in columns),
                ],
                grid(table, found) + reported(columns),
                split_spans(places, len(measures)),
                folded=fold,
            )


def spread(view: View) -> Blocks:
    for dataset, places, _ in _boards(view):
        rows = where(view.table("spread"), dataset=dataset.name, metric="srocc")
        if len(rows):
            rows = places[0].ordered(rows)
            first = records(rows)[0]
            yield Text(
                f"For {first.model} on {next(place.title for place in places if place.split == first.split)}, the "
                f"middle 90% of users have an SROCC from {words.number(first.p05)} to {words.number(first.p95)}."
            )
            caption = (
                f"How SROCC varies between users on {dataset.name}: the median user, on a line from the 5th to the "
                f"95th percentile; {_sizes(rows, 'users')}. The lines are not confidence intervals."
            )
            yield Chart(slug("spread", dataset.name), "spread", rows, caption)


def other_levels(view: View) -> Blocks:
    for dataset, places, table in _boards(view):
        if not dataset.has_users:
            yield Text(f"{dataset.name} has one rating an item, so its population and pooled values are the same.")
            continue
        for place in [place for place in places if len(place.ranking())][:1]:
            user = records(place.ranking())[0]
            mean = records(place.table("metrics", model=user.model, level="population", metric="srocc"))[0]
            reason = (
                "It is higher because averaging over raters removes their noise and their differences in taste, "
                "which leaves an easier target."
                if mean.value > user.value
                else "Averaging over raters usually raises it, as it removes their noise. It need not where "
                "images have few raters, or where a model’s skill is personal."
            )
            yield Text(
                f"On {place.title}, {user.model} has user SROCC {words.number(user.value)} and population SROCC "
                f"{words.number(mean.value)}. {reason} The population level says little about any one person."
            )
        yield from _tables(view, dataset, table, [("user", "srocc"), ("population", "srocc")])
        yield from _tables(
            view, dataset, table, [("population", metric) for metric in METRICS[1:]], "Population level, other metrics"
        )
        yield from _tables(view, dataset, table, [("pooled", metric) for metric in METRICS], "Pooled over all ratings")


SECTIONS = (headline, spread, other_levels)

"""The leaderboard in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid, Heading
from tastebook.render.rows import records, where
from tastebook.render.standing import verdict
from tastebook.render.tabular import (
    Column,
    dimension_columns,
    dimension_header,
    grid,
    lower_note,
    protocol_notes,
    reported,
    reported_note,
    sizes,
    split_spans,
)
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View

_MIDDLE = 3.29
"""The width of the middle 90% of a normal distribution, in standard deviations."""
_UNITS = {"user": "user", "population": "image", "pooled": "rating", "prompt": "prompt", "pair": "pair"}


@describes("metrics", per="dataset")
def _verdicts(view: View, table: pd.DataFrame) -> Iterator[str]:
    for place in (places := view.places()):
        said = verdict(place, where(table, split=place.split))
        yield f"{place.split}: {said}" if len(places) > 1 else said


@describes("metrics", "levels", per="dataset", kind="ratings")
def _why_levels_differ(view: View, table: pd.DataFrame) -> Iterator[str]:
    if not view.dataset.has_users:
        yield f"{view.dataset.name} has one rating an item, so its population and pooled values are the same."
        return
    for place in view.places():
        if len(users := view.best_first(where(table, split=place.split, level="user"))):
            user = records(users)[0]
            both = place.rows("metrics", level=["user", "population"], metric=user.metric)
            mean = records(both := where(both, model=user.model))[1]
            reason = (
                "It is better because averaging over raters removes their noise and their differences in taste, "
                "which leaves an easier target."
                if view.merit(both).diff().iloc[1] > 0
                else "Averaging over raters usually improves it, as it removes their noise. It need not where "
                "images have few raters, or where a model’s skill is personal."
            )
            said = (f"{view.called(words.measure_of(row))} {words.number(row.value)}" for row in (user, mean))
            yield (
                f"On {place.title}, {user.model} has {words.listed(said)}. {reason} The population level says little "
                "about any one person."
            )
            return


@captions("metrics", per="dataset")
def _caption(view: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"{words.capital(view.measured(table))} of each model on {view.title}, with {view.intervals(table)}; "
        f"{sizes(table, _UNITS[view.measure(table).level] + 's')}.{protocol_notes(view, table)}"
    )
    if "chance" in table and table["chance"].nunique() == 1:
        yield f"A coin flip scores {words.share(table['chance'].max())}."
    if "ceiling" in table and table["ceiling"].notna().any():
        yield "The ceiling is the PLCC that people’s own repeated ratings allow; for SROCC it is a guide."
    if "crowd" in table and table["crowd"].notna().any():
        yield (
            "The crowd reference scores each user against the mean of the others, on the whole split. An ideal "
            "unpersonalised model would score somewhat more, and it is not a ceiling."
        )


@tabulates("metrics", per="dataset", kind="ratings")
def _side_by_side(view: View, table: pd.DataFrame) -> Blocks:
    """Set splits side by side, with validation splits in a table of their own."""
    measures, tests = list(dict.fromkeys(map(words.measure_of, records(table)))), view.places(validation=False)
    others = [place for place in view.places() if place.split not in [test.split for test in tests]]
    for places, fold in ((tests, ""), (others, "on validation splits")):
        if columns := [Column(place, measure) for place in places for measure in measures]:
            found = [where(table, split=column.place.split, **column.measure._asdict()) for column in columns]
            notes = lower_note(view, table) + protocol_notes(view, shown := pd.concat(found)) + reported_note(columns)
            yield Grid(
                f"Values with {view.intervals(shown)}; the best in each column is bold.{notes}",
                ["Model", *(words.capital(view.called(column.measure)) for column in columns)],
                grid(view, table, found) + reported(columns),
                split_spans(places, len(measures)),
                folded=fold,
            )


@tabulates("metrics", "dimensions", per="study")
def _dimensions(view: View, table: pd.DataFrame) -> Blocks:
    for family, columns in dimension_columns(view).items():
        found = [where(table, dataset=one.place.dataset.name, split=one.place.split) for one in columns]
        if len(shown := pd.concat(found)):
            yield Heading(f"{family}, by dimension")
            yield Grid(
                f"{words.capital(view.measured(shown))} on each dimension of {family}, with {view.intervals(shown)}. "
                f"Each is scored by itself, and the best in each column is bold.{lower_note(view, shown)}",
                ["Model", *dimension_header(columns)],
                grid(view, shown, found),
            )


@tabulates("metrics", "ranking")
def _ranking(place: View, table: pd.DataFrame) -> Blocks:
    if ranking := records(place.best_first(table)):
        name, unit = words.capital(place.measured(table)), _UNITS[place.measure(table).level]
        yield Grid(
            f"{name} over {count(int(table['n'].max()), unit)}, with "
            f"{place.intervals(table)}.{lower_note(place, table)}",
            ["Model", name, "Rank"],
            [[row.model, words.cell(row), words.ranks(row)] for row in ranking],
        )


@tabulates("metrics", "runs", per="dataset")
def _runs(view: View, table: pd.DataFrame) -> Blocks:
    if several := records(table[table["n_runs"] > 1]):
        each = view.related(table, "runs").groupby(["model", "split"])["value"]
        values = each.agg(lambda runs: ", ".join(words.number(value, words.in_percent(several[0])) for value in runs))
        yield Grid(
            f"{words.capital(view.measured(table))} in each training run, and its standard deviation.",
            ["Model", "Split", "Runs", "SD"],
            [
                [row.model, row.split, values[row.model, row.split], words.number(row.sd_runs, words.in_percent(row))]
                for row in several
            ],
            text_columns=3,
        )


@describes("spread", per="dataset")
def _middle(view: View, table: pd.DataFrame) -> Iterator[str]:
    if words.given((first := records(table)[0]).noise_sd):
        yield (
            f"For {first.model} on {view.at(view.dataset, first.split).title}, {view.measured(table)} spans "
            f"{first.p95 - first.p05:.2f} over the middle 90% of users. Noise alone could make identical users span up "
            f"to {_MIDDLE * first.noise_sd:.2f}."
        )


@captions("spread", per="dataset")
def _spread_caption(view: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"How {view.measured(table)} varies between users on {view.title}: the median user, on a line from the 5th to "
        f"the 95th percentile; {sizes(table, 'users')}. The lines are not confidence intervals, and include each "
        "user’s noise."
    )

"""The leaderboard in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Cell, Grid, Heading
from tastebook.render.league import Listing, tested
from tastebook.render.rows import records, where
from tastebook.render.standing import RUNS_FIXED, TRAINED_ONCE, Lead, at_home, holm_family, lead, verdict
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
    caveats_made = set()
    for place in (places := view.places()):
        said = verdict(place, where(table, split=place.split))
        # A caveat that names no model is the same for every split, so it is made once.
        for caveat in (TRAINED_ONCE, RUNS_FIXED):
            if caveat in caveats_made:
                said = said.replace(f" {caveat}", "")
            elif caveat in said:
                caveats_made.add(caveat)
        yield f"For {view.info.label(str(place.split))}: {said}" if len(places) > 1 else said


@describes("metrics", "short")
def _short_verdict(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield verdict(place, table, short=True)


def _leads(view: View, table: pd.DataFrame) -> Iterator[tuple[View, Any, Lead | None]]:
    for place in view.places():
        rows = where(table, dataset=place.dataset.name, split=place.split)
        if ranking := records(place.best_first(rows)):
            yield place, ranking[0], lead(place, rows)


@describes("metrics", "wins", per="study")
def _wins(view: View, table: pd.DataFrame) -> Iterator[str]:
    won, said = defaultdict(list), []
    for place, top, ahead in _leads(view, table):
        won[top.model].append((place.title, ahead.status(place) if ahead else "the only model", at_home(place, top)))
    for model, places in won.items():
        listed = words.listed(f"{title} ({status})" for title, status, _ in places)
        if len(places) > 2:
            listed = f"{len(places)} test sets, significantly on {sum(one[1] == 'significant' for one in places)}"
        home = [title for title, _, trained in places if trained]
        said.append(f"{model} leads on {listed}{f', and was trained for {words.listed(home)}' if home else ''}.")
    if said:
        yield " ".join(said)


@tabulates("metrics", "leaders", per="study")
def _leaders(view: View, table: pd.DataFrame) -> Blocks:
    rows: list[list[Cell | str]] = []
    for place, top, ahead in _leads(view, table):
        percent, shots = words.in_percent(top), where(table, dataset=top.dataset, split=top.split)["k"].max()
        about = place.called(words.measure_of(top)) + (f", k = {int(shots)}" if words.given(shots) else "")
        value = f"{words.number(top.value, percent)}{'%' if percent else ''}"
        rows.append(
            [Cell(place.title, about), Cell(top.model, value, mark=words.TRAINED if at_home(place, top) else "")]
        )
        if ahead:
            test = words.adjusted(ahead.p).removeprefix("adjusted ") if words.given(ahead.p) else ""
            status = {"significant": "yes", "not significant": "no"}.get(ahead.status(place), "untested")
            rows[-1] += [Cell(words.size(ahead.size, top), f"over {ahead.over}"), Cell(status, test, status == "yes")]
        else:
            rows[-1] += [words.NO_VALUE] * 2
    if rows:
        home = any(isinstance(row[1], Cell) and row[1].mark for row in rows)
        caption = "Each lead is tested on the same rows, "
        caption += f"and p is Holm-corrected over {holm_family(view)}."
        caption += f" {words.TRAINED} marks a model that was trained on the data set." if home else ""
        yield Grid(caption, ["Data set", "Leader", "Lead", "Significant"], rows, text_columns=4)


@tabulates("coverage", "models", per="study")
def _models(view: View, table: pd.DataFrame) -> Blocks:
    rows: list[list[Cell | str]] = []
    for model in view.shown:
        own = where(table, model=model.label).dropna(subset="rows")
        facts = {
            "personalised" if own["personalised"].any() else "the same for everyone": len(own),
            f"{words.whole(own['n_runs'].max())} training runs": (own["n_runs"] > 1).any(),
            f"trained on {words.listed(map(view.info.label, model.trained_on))}": model.trained_on,
            "lower scores are better": model.lower_is_better,
        }
        known = ", ".join(fact for fact, holds in facts.items() if holds) or "not run"
        rows.append([model.label, Cell(model.description, known) if model.description else words.capital(known)])
    if rows:
        yield Grid("The models of this study.", ["Model", "What it is"], rows, text_columns=2)


@describes("metrics", "levels", per="dataset", kind="ratings")
def _why_levels_differ(view: View, table: pd.DataFrame) -> Iterator[str]:
    if not view.dataset.has_users:
        yield f"{view.title} has one rating an item, so its population and pooled values are the same."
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


@captions("metrics", "short")
def _short_caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    guides = {"crowd": "the mean of the other raters", "ceiling": "the PLCC that repeated ratings allow"}
    lines = [f" The {name} is {what}." for name, what in guides.items() if name in table and table[name].notna().any()]
    yield (
        f"{words.capital(place.measured(table))} on {place.title}{place.which(table)}, with {place.intervals(table)}; "
        f"{sizes(table, _UNITS[place.measure(table).level] + 's')}.{''.join(lines)}"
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
            rows, marks = tested(Listing(view, list(table["model"].unique()), None), columns, found, "not run")
            yield Grid(
                f"Values with {view.intervals(shown)}; the best in each column is bold.{marks}{notes}",
                ["Model", *(words.capital(view.called(column.measure)) for column in columns)],
                rows + reported(columns),
                split_spans(places, len(measures)),
                folded=fold,
            )


@tabulates("metrics", "dimensions", per="study")
def _dimensions(view: View, table: pd.DataFrame) -> Blocks:
    for family, columns in dimension_columns(view).items():
        found = [where(table, dataset=one.place.dataset.name, split=one.place.split) for one in columns]
        if len(shown := pd.concat(found)):
            yield Heading(f"{view.info.label(family)}, by dimension")
            yield Grid(
                f"{words.capital(view.measured(shown))} on each dimension of {view.info.label(family)}, with "
                f"{view.intervals(shown)}. "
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
                [
                    row.model,
                    view.info.label(row.split),
                    values[row.model, row.split],
                    words.number(row.sd_runs, words.in_percent(row)),
                ]
                for row in several
            ],
            text_columns=3,
        )


@describes("spread", per="dataset")
def _middle(view: View, table: pd.DataFrame) -> Iterator[str]:
    if words.given((first := records(view.subject(table))[0]).noise_sd):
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

"""Accuracy under each tie rule."""

import pandas as pd

from tastebook.core.columns import ACCURACY, TIE_RULES, Measure
from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.league import Listing, tested
from tastebook.render.rows import by, records, where
from tastebook.render.tabular import Column, grid, protocol_notes, reported, reported_note
from tastebook.render.verbs import tabulates
from tastebook.render.view import View


@tabulates("metrics", kind="pairs")
def _by_level(place: View, table: pd.DataFrame) -> Blocks:
    return (_by_rule(place, rows, level) for level, rows in table.groupby("level", sort=False))


def _by_rule(place: View, table: pd.DataFrame, level: str) -> Grid:
    chance = by(place.rows("chance"), "ties")
    rules = [rule for rule in TIE_RULES if (table["ties"] == rule).any()]
    columns, found = (
        [Column(place, Measure(level, ACCURACY, rule)) for rule in rules],
        [where(table, ties=rule) for rule in rules],
    )
    rows, marks = grid(place, table, found, percent=True, absent="n/a"), ""
    if level == "pair":
        rows, marks = tested(Listing(place, list(table["model"].unique()), None), columns, found, "n/a")
    caption = f"Accuracy in percent under each tie rule, with {place.intervals(table)}; the best is bold.{marks} "
    tuned = where(table, ties="pickapic").dropna(subset="tie_threshold")
    if tuned["tie_threshold"].nunique() == 1:
        caption += f"The pickapic rule has t = {tuned['tie_threshold'].iloc[0]:g}. "
    elif len(tuned):
        each = words.listed(f"{row.tie_threshold:g} for {row.model}" for row in records(tuned))
        caption += f"The pickapic rule has t tuned on {place.dataset.tie_threshold}: {each}. "
    if level == "user":
        caption += f"Each of {count(int(table['n'].max()), 'user')} counts equally, however many pairs they judged."
        return Grid(caption, ["Model", *rules], rows)
    rows += reported(columns)
    rows.append(["Chance (a coin flip)", *(words.number(chance[rule].value, True) for rule in rules)])
    rows.append(["Pairs counted", *(words.whole(chance[rule].n) for rule in rules)])
    return Grid(
        f"{caption}Pooled over pairs.{protocol_notes(place, table)}{reported_note(columns)}", ["Model", *rules], rows
    )

"""Accuracy on pairs under each tie rule."""

from tastebook.core.columns import ACCURACY, TIE_RULES
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Table, Text
from tastebook.presentation.rows import by, records, where
from tastebook.presentation.standing import verdict
from tastebook.presentation.tabular import Column, grid, protocol_notes, reported, reported_note
from tastebook.presentation.view import Place, View


def applies(view: View) -> bool:
    return any(len(place.table("metrics")) for place in view.places("pairs"))


def _by_rule(place: Place, level: str) -> Table:
    table, chance = place.table("metrics", level=level), by(place.table("chance"), "ties")
    table = place.ordered(table)
    rules = [rule for rule in TIE_RULES if (table["ties"] == rule).any()]
    rows = grid(table, [where(table, ties=rule) for rule in rules], percent=True, absent="n/a")
    caption = f"Accuracy in percent under each tie rule, with {place.view.intervals(table)}; the best is bold. "
    tuned = where(table, ties="pickapic").dropna(subset="tie_threshold")
    if tuned["tie_threshold"].nunique() == 1:
        caption += f"The pickapic rule has t = {tuned['tie_threshold'].iloc[0]:g}. "
    elif len(tuned):
        each = words.listed(f"{row.tie_threshold:g} for {row.model}" for row in records(tuned))
        caption += f"The pickapic rule has t tuned on {place.dataset.tie_threshold}: {each}. "
    if level == "user":
        caption += f"Each of {table['n'].max():,} users counts equally, however many pairs they judged."
        return Table(caption, ["Model", *rules], rows, folded="As a mean over users")
    columns = [Column(place, level, ACCURACY, rule) for rule in rules]
    rows += reported(columns)
    rows.append(["Chance (a coin flip)", *(words.number(chance[rule].value, True) for rule in rules)])
    rows.append(["Pairs counted", *(words.whole(chance[rule].n) for rule in rules)])
    return Table(f"{caption}Pooled over pairs.{protocol_notes(table)}{reported_note(columns)}", ["Model", *rules], rows)


def accuracy(view: View) -> Blocks:
    for place in view.places("pairs"):
        if place.table("metrics").empty:
            continue
        split, ranking = records(place.table("splits"))[0], place.ranking()
        yield Heading(place.title)
        yield Text(f"{verdict(place)} People called {words.share(split.tie_share)} of the {split.rows:,} pairs a tie.")
        if len(ranking):
            chance = place.table("chance", ties=place.dataset.ties)["value"].iloc[0]
            caption = (
                f"{words.capital(place.measure)} of each model on {place.title}, with {view.intervals(ranking)}; "
                f"n = {ranking['n'].max():,} pairs. A coin flip scores {words.share(chance)}."
            )
            yield Chart(place.name("pairs"), "metrics", place.ordered(ranking).assign(chance=chance), caption)
        yield _by_rule(place, "pair")
        if place.dataset.has_users:
            yield _by_rule(place, "user")


SECTIONS = (accuracy,)

"""How much of each model's score comes from knowing the user."""

from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Table, Text
from tastebook.presentation.rows import records, where
from tastebook.presentation.view import View


def applies(view: View) -> bool:
    return bool(len(view.table("personalisation"))) and bool(view.table("coverage")["personalised"].any())


def gains(view: View) -> Blocks:
    for place in view.places("ratings", featured=True):
        table = place.table("personalisation", metric="srocc").dropna(subset="gain")
        if table.empty:
            continue
        table, top = place.ordered(table), max(records(table), key=lambda row: row.gain)
        yield Heading(place.title)
        yield Text(
            f"{top.model} gains most from knowing the user: {words.stated(top, 'gain')} of its user SROCC of "
            f"{words.number(top.value)}."
            if top.gain > 0
            else "No model gains from knowing the user."
        )
        caption = (
            f"Personalisation gain on {place.title}: each model’s user SROCC minus that of its own predictions without "
            f"their personal part, with paired {place.intervals}; n = {top.n:,} users. Where images have few raters "
            "the gain is understated, and the intervals do not allow for that."
        )
        yield Chart(place.name("personalisation"), "personalisation", table, caption)
        yield Table(
            "An unpersonalised model gains exactly 0.",
            ["Model", "User SROCC", "Without the personal part", "Gain"],
            [
                [row.model, words.number(row.value), words.number(row.shared_value), words.cell(row, "gain")]
                for row in records(table)
            ],
        )
    yield from (Text(row.message) for row in records(where(view.table("findings"), code="no_personalisation_gain")))


SECTIONS = (gains,)

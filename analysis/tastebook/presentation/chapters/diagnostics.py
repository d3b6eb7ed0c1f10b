"""Where each model is right and wrong."""

from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Table, Text
from tastebook.presentation.rows import by, records, where
from tastebook.presentation.view import Place, View

_MODELS_IN_A_FIGURE = 6
_CAPTIONS = {
    "accuracy_by_margin": "Pairwise accuracy (half rule, mean over users) against the gap between two ratings",
    "rating_by_prediction": "The mean rating in each tenth of a model’s predictions",
    "accuracy_by_score_gap": "Accuracy (decisive rule) in each fifth of a model’s score gaps",
}


def applies(view: View) -> bool:
    return bool(len(view.table("diagnostics")))


def _curve(place: Place, diagnostic: str, opening: str) -> Blocks:
    """`opening` is a sentence about the leading model's first and last points."""
    table = place.ordered(place.table("diagnostics", diagnostic=diagnostic))
    if table.empty:
        return
    models = table["model"].unique()
    first, *_, last = records(where(table, model=models[0])) * 2
    show = words.number if diagnostic == "rating_by_prediction" else words.share
    yield Text(opening.format(model=first.model, low=show(first.value), high=show(last.value)))
    which = f", for the first {_MODELS_IN_A_FIGURE} models" * (len(models) > _MODELS_IN_A_FIGURE)
    intervals = place.intervals if table["ci_low"].notna().any() else "no intervals"
    size = int(where(table, model=models[0])["n"].sum())
    unit = "ratings" if diagnostic == "rating_by_prediction" else "pairs"
    caption = f"{_CAPTIONS[diagnostic]} on {place.title}{which}, with {intervals}; n = {size:,} {unit}."
    yield Chart(
        place.name(diagnostic), "diagnostics", table[table["model"].isin(models[:_MODELS_IN_A_FIGURE])], caption
    )


def _on_ratings(place: Place) -> Blocks:
    yield from _curve(
        place,
        "accuracy_by_margin",
        "{model} orders {low} of the closest pairs of ratings correctly, and {high} of those furthest apart.",
    )
    yield from _curve(
        place,
        "rating_by_prediction",
        "The lowest predictions of {model} are rated {low} on average, and its highest {high}.",
    )
    plain = by(place.table("metrics", level="population", metric="plcc"), "model")
    fitted = place.ordered(place.table("diagnostics", diagnostic="plcc_after_logistic_fit"))
    yield Table(
        "Population PLCC, plain and after the four-parameter logistic fit that is usual in image quality assessment. "
        "The curve is fitted on the rows that it is scored on, which flatters it. Every other PLCC in this book is "
        "plain.",
        ["Model", "PLCC", "PLCC after logistic fit"],
        [[row.model, words.number(plain[row.model].value), words.number(row.value)] for row in records(fitted)],
    )


def _on_pairs(place: Place) -> Blocks:
    yield from _curve(
        place,
        "accuracy_by_score_gap",
        "{model} is right on {low} of the pairs that it finds closest, and on {high} of those that it is surest of.",
    )
    table = place.table("diagnostics", diagnostic="first_position").dropna(subset="value")
    if len(table):
        yield Table(
            "How often each model picks the first image, in percent, with the pairs that people gave to each side "
            f"weighted equally, and {place.intervals}. A model with no favourite position is at 50.",
            ["Model", "Picks the first image"],
            [[row.model, words.cell(row, percent=True)] for row in records(table)],
        )


def curves(view: View) -> Blocks:
    for place in view.places(featured=True):
        if len(place.table("diagnostics")):
            yield Heading(place.title)
            yield from (_on_pairs if place.dataset.kind == "pairs" else _on_ratings)(place)


SECTIONS = (curves,)

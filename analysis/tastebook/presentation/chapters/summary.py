"""Which model leads, how surely, and what stands in the way of believing it."""

from tastebook.core.errors import count
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Heading, Notices, Table, Text
from tastebook.presentation.gaps import gap_sentence
from tastebook.presentation.rows import records, where
from tastebook.presentation.standing import verdict
from tastebook.presentation.view import View


def applies(view: View) -> bool:
    return True


def opening(view: View) -> Blocks:
    sizes = [
        f"{count(int(rows['rows'].sum()), kind[:-1])} in {name}"
        for (name, kind), rows in view.table("splits").groupby(["dataset", "kind"], sort=False)
    ]
    models = count(len(view.models), "model") if view.models else "no models"
    yield Text(f"{view.info.title}: {models}, with {words.listed(sizes)}.")
    yield Notices(where(view.table("findings"), severity="serious"))


def leaders(view: View) -> Blocks:
    if not view.models:
        yield Text(
            "This study has no models. The book describes the judgements, how far people agree and what they preferred."
        )
    for place in view.places():
        if (ranking := place.ranking()).empty:
            if view.models:
                yield Heading(place.title)
                yield Text(verdict(place))
            continue
        unit = {"user": "user", "population": "image", "pair": "pair"}[place.dataset.headline[0]]
        yield Heading(place.title + place.whose)
        yield Text(verdict(place))
        yield Table(
            f"{words.capital(place.measure)} over {count(int(ranking['n'].max()), unit)}, with "
            f"{view.intervals(ranking)}.",
            ["Model", words.capital(place.measure)],
            [[row.model, words.cell(row)] for row in records(ranking)],
            folded="Ranking",
        )


def gaps(view: View) -> Blocks:
    places = [place for place in view.places(featured=True) if len(place.table("subgroup_tests", unit="user"))]
    if places:
        yield Heading("Who the models fail")
        yield from (Text(f"{place.title}. {gap_sentence(place, of_users=True)}") for place in places)


def findings(view: View) -> Blocks:
    found = view.table("findings")
    sizes = found["severity"].value_counts()
    serious, warnings, notes = (int(sizes.get(severity, 0)) for severity in ("serious", "warning", "note"))
    yield Text(
        f"The checks raised {count(serious, 'serious finding')}, {count(warnings, 'warning')} and "
        f"{count(notes, 'note')}."
    )
    yield Notices(where(found, severity="warning"))
    if notes:
        rows = [
            [*(text if words.given(text) else "" for text in (row.dataset, row.model)), row.message]
            for row in records(where(found, severity="note"))
        ]
        yield Table(
            "Notes say how the data was handled.", ["Data set", "Model", "Note"], rows, text_columns=3, folded="Notes"
        )


SECTIONS = (opening, leaders, gaps, findings)

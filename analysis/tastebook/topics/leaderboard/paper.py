"""A paper's table of each rated data set, and of dimensions side by side."""

from dataclasses import replace

from tastebook.core.columns import ACCURACY, SROCC, TIE_CALIBRATED, Measure, on_ratings
from tastebook.core.files import slug
from tastebook.render import words
from tastebook.render.league import Listing, Named, each_listing, league
from tastebook.render.tabular import Column, dimension_columns, dimension_header, split_spans
from tastebook.render.view import View

_LEVELS = {
    "user": "The user level is the mean of per-user values.",
    "population": "The population level compares each image’s mean prediction with its mean rating.",
    "pooled": "The pooled level takes all ratings at once.",
    "prompt": "The prompt level compares the images of one prompt, and is the mean over prompts.",
}


def _measures(listing: Listing, view: View) -> list[Measure]:
    dataset, asked = view.dataset, listing.asked
    possible = ["user"] if dataset.has_users else []
    possible += ["population", "pooled", *(["prompt"] if dataset.by_prompt else [])]
    levels = [level for level in asked.levels or ("user", "population") if level in possible]
    measures = [
        on_ratings(level, metric)
        for level in levels
        for metric in asked.metrics or (SROCC, "plcc", *([ACCURACY] if level == levels[0] else []), *view.further)
    ]
    measures += [dataset.headline] if listing.usual else []
    return [one for one in dict.fromkeys(measures) if one.metric != TIE_CALIBRATED or one.level == "population"]


def _ratings(listing: Listing) -> Named:
    for view in listing.view.datasets("ratings", validation=False):
        places, measures = view.places(), _measures(listing, view)
        columns = [Column(place, measure) for place in places for measure in measures]
        levels = (_LEVELS[level] for level in dict.fromkeys(measure.level for measure in measures))
        opening = " ".join([f"Agreement with people’s ratings on {view.title}.", *levels])
        header = [words.capital(view.called(column.measure)) for column in columns]
        if table := league(listing, columns, header, opening):
            yield view.name("ratings"), replace(table, spans=split_spans(places, len(measures)))


def _dimensions(listing: Listing) -> Named:
    for family, columns in dimension_columns(listing.view).items():
        measure, unit = columns[0].measure, " in percent" if columns[0].measure.level == "pair" else ""
        name = listing.view.info.label(family)
        opening = f"{words.capital(listing.view.called(measure))}{unit} on each dimension of {name}."
        if listing.has(measure) and (table := league(listing, columns, dimension_header(columns), opening)):
            yield slug("dimensions", family), table


def tables(view: View) -> Named:
    yield from each_listing(view, _ratings)
    yield from each_listing(view, _dimensions)

"""A paper's table of each rated data set, and of dimensions side by side."""

from dataclasses import replace

from tastebook.core.columns import SROCC, TIE_CALIBRATED, Measure
from tastebook.core.files import slug
from tastebook.render import words
from tastebook.render.league import Listing, Named, each_listing, league
from tastebook.render.tabular import Column, dimension_columns, dimension_header, split_spans
from tastebook.render.view import View


def _ratings(listing: Listing) -> Named:
    for view in listing.view.datasets("ratings", validation=False):
        dataset, places = view.dataset, view.places()
        levels = ["user", "population"] if dataset.has_users else ["population"]
        measures = [Measure(level, metric) for level in levels for metric in (SROCC, "plcc", *view.further)]
        measures = [one for one in dict.fromkeys([*measures, dataset.headline]) if one[:2] != ("user", TIE_CALIBRATED)]
        columns = [Column(place, measure) for place in places for measure in measures]
        opening = f"{'Agreement' if view.further else 'Correlation'} with ratings on {dataset.name}."
        if dataset.has_users:
            opening += f" The user level is the mean of per-user {'values' if view.further else 'correlations'}."
        opening += " The population level compares each image’s mean prediction with its mean rating."
        if table := league(
            listing, columns, [words.capital(view.called(column.measure)) for column in columns], opening
        ):
            yield view.name("ratings"), replace(table, spans=split_spans(places, len(measures)))


def _dimensions(listing: Listing) -> Named:
    for family, columns in dimension_columns(listing.view).items():
        measure, unit = columns[0].measure, " in percent" if columns[0].measure.level == "pair" else ""
        opening = f"{words.capital(listing.view.called(measure))}{unit} on each dimension of {family}."
        if table := league(listing, columns, dimension_header(columns), opening):
            yield slug("dimensions", family), table


def tables(view: View) -> Named:
    yield from each_listing(view, _ratings)
    yield from each_listing(view, _dimensions)

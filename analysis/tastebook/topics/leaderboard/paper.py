"""The table of each rated data set in a paper."""

from dataclasses import replace

from tastebook.core.columns import SROCC, Measure
from tastebook.render import words
from tastebook.render.league import Listing, Named, each_listing, league
from tastebook.render.tabular import Column, split_spans
from tastebook.render.view import View


def _ratings(listing: Listing) -> Named:
    for view in listing.view.datasets("ratings", validation=False):
        dataset, places = view.dataset, view.places()
        levels = ["user", "population"] if dataset.has_users else ["population"]
        measures = [Measure(level, metric) for level in levels for metric in (SROCC, "plcc", *view.further)]
        columns = [Column(place, measure) for place in places for measure in measures]
        opening = f"{'Agreement' if view.further else 'Correlation'} with ratings on {dataset.name}."
        if dataset.has_users:
            opening += f" The user level is the mean of per-user {'values' if view.further else 'correlations'}."
        opening += " The population level compares each image’s mean prediction with its mean rating."
        if table := league(
            listing, columns, [words.capital(view.called(column.measure)) for column in columns], opening
        ):
            yield view.name("ratings"), replace(table, spans=split_spans(places, len(measures)))


def tables(view: View) -> Named:
    return each_listing(view, _ratings)

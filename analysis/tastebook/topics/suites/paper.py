"""A paper's table over all benchmarks, and one for each suite."""

from dataclasses import replace

from tastebook.core.files import slug
from tastebook.render.league import Listing, Named, each_listing, league
from tastebook.render.view import View
from tastebook.topics.suites.sentences import benchmark_columns, headed, suite_grids


def _benchmarks(listing: Listing) -> Named:
    header, spans = headed(columns := [one for one in benchmark_columns(listing.view) if listing.has(one.measure)])
    if columns and (table := league(listing, columns, header, "The headline measure on each data set.")):
        yield "benchmarks", replace(table, spans=spans)


def tables(view: View) -> Named:
    yield from each_listing(view, _benchmarks)
    yield from ((slug("suite", name), table) for name, table in suite_grids(view, view.table("suites")))

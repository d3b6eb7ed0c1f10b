"""The leaderboard's tables for a paper, which a build writes to `tables/` as LaTeX and Markdown.

There is one for each data set of ratings, one for each file with several dimensions, one of all the
data sets, and one for each suite. A dimension is one of several questions that a file's raters
answered, and a suite is a named set of data sets. A `Listing` says which models a table has, and
its `asked` is the table's entry in the study file.
"""

from dataclasses import replace

from tastebook.chapters.common.model_tables import (
    Column,
    Listing,
    NamedTables,
    dimension_columns,
    dimension_header,
    each_listing,
    paper_table,
    split_spans,
    title_spans,
)
from tastebook.chapters.leaderboard.sections import (
    benchmark_columns,
    benchmark_header,
    fetch_suite_means,
)
from tastebook.core.columns import ACCURACY, SROCC, TIE_CALIBRATED, Measure, on_ratings
from tastebook.core.files import slug
from tastebook.render import words
from tastebook.subset import Subset

_LEVEL_MEANINGS = {
    "user": "The user level is the mean of per-user values.",
    "population": (
        "The population level compares each image’s mean prediction with its mean rating."
    ),
    "pooled": "The pooled level takes all ratings at once.",
    "prompt": "The prompt level compares the images of one prompt, and is the mean over prompts.",
}


def tables(subset: Subset) -> NamedTables:
    """Yield the tables of each data set of ratings, and of each file's dimensions."""
    yield from each_listing(subset, _ratings_tables)
    yield from each_listing(subset, _dimension_tables)


def suite_tables(subset: Subset) -> NamedTables:
    """Yield the table of all data sets, and the table of each suite."""
    yield from each_listing(subset, _benchmark_tables)
    suites = fetch_suite_means(subset, subset.table("suites"))
    for suite, table in suites.tables_by_suite().items():
        yield slug("suite", suite), table


def _ratings_tables(listing: Listing) -> NamedTables:
    for dataset in listing.view.datasets("ratings", validation=False):
        splits = dataset.scored_splits()
        measures = _measures(listing, dataset)
        columns = []
        for split in splits:
            columns += [Column(split, measure) for measure in measures]

        opening = f"Agreement with people’s ratings on {dataset.title}."
        for level in dict.fromkeys(measure.level for measure in measures):
            opening += f" {_LEVEL_MEANINGS[level]}"
        header = [words.capital(dataset.measure_name(column.measure)) for column in columns]
        table = paper_table(listing, columns, header, opening)
        if table is not None:
            yield dataset.name("ratings"), replace(table, spans=split_spans(splits, len(measures)))


def _measures(listing: Listing, dataset: Subset) -> list[Measure]:
    """Return the measures in a table of ratings: those that the study asks for, or the usual."""
    info = dataset.dataset
    is_possible = {
        "user": info.has_users,
        "population": True,
        "pooled": True,
        "prompt": info.by_prompt,
    }
    wanted_levels = listing.asked.levels or ("user", "population")
    levels = [level for level in wanted_levels if is_possible.get(level)]

    measures = []
    for level in levels:
        if listing.asked.metrics:
            metrics = list(listing.asked.metrics)
        elif level == levels[0]:
            metrics = [SROCC, "plcc", ACCURACY, *dataset.extra_metrics]
        else:
            metrics = [SROCC, "plcc", *dataset.extra_metrics]
        measures += [on_ratings(level, metric) for metric in metrics]
    if listing.usual:
        measures.append(info.headline)

    # Tie-calibrated accuracy exists at the population level alone.
    return [
        measure
        for measure in dict.fromkeys(measures)
        if measure.metric != TIE_CALIBRATED or measure.level == "population"
    ]


def _dimension_tables(listing: Listing) -> NamedTables:
    subset = listing.view
    for family, columns in dimension_columns(subset).items():
        measure = columns[0].measure
        if not listing.has(measure):
            continue
        measure_name = words.capital(subset.measure_name(measure))
        unit = " in percent" if measure.level == "pair" else ""
        opening = f"{measure_name}{unit} on each dimension of {subset.info.label(family)}."
        table = paper_table(listing, columns, dimension_header(columns), opening)
        if table is not None:
            yield slug("dimensions", family), table


def _benchmark_tables(listing: Listing) -> NamedTables:
    columns = [column for column in benchmark_columns(listing.view) if listing.has(column.measure)]
    opening = "The headline measure on each data set."
    table = paper_table(listing, columns, benchmark_header(columns), opening)
    if table is not None:
        yield "benchmarks", replace(table, spans=title_spans(columns))

"""The leaderboard's tables for a paper, which a build writes to `tables/` as LaTeX and Markdown.

There is one for each data set of ratings, one for each file with several dimensions, one of all the
data sets, and one for each suite. A dimension is one of several questions that a file's raters
answered, and a suite is a named set of data sets. A `Listing` says which models a table has, and
its `asked` is the table's entry in the study file.
"""

from dataclasses import replace
from functools import partial

from tastebook.chapters.common.model_tables import (
    Average,
    Column,
    Listing,
    NamedTables,
    dimension_columns,
    dimension_header,
    each_listing,
    paper_table,
    requested_tables,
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
from tastebook.render.rows import where
from tastebook.subset import MetricChoice, Subset

_LEVEL_MEANINGS = {
    "user": "user metrics are computed for each user and then averaged",
    "population": "population metrics compare each image’s mean prediction with its mean rating",
    "pooled": "pooled metrics take all ratings at once",
    "prompt": "prompt metrics are computed for each prompt and then averaged",
}


def tables(subset: Subset, metric: MetricChoice = None) -> NamedTables:
    """Yield the tables of each data set of ratings, and of each file's dimensions.

    `metric` is the one that the leaderboard is drawn in, which the tables of ratings must have.
    """
    yield from each_listing(subset, partial(_ratings_tables, metric=metric))
    yield from each_listing(subset, _dimension_tables)


def suite_tables(subset: Subset) -> NamedTables:
    """Yield the table of all data sets, and the table of each suite."""
    yield from each_listing(subset, _benchmark_tables)
    suites = fetch_suite_means(subset, subset.table("suites"))
    for suite, table in suites.tables_by_suite().items():
        yield slug("suite", suite), table
    for named_table in subset.info.tables:
        if named_table.suite:
            yield from requested_tables(subset, named_table, _side_by_side)


def _side_by_side(listing: Listing) -> NamedTables:
    """Yield the field's usual table: a column for each data set of a suite, and their average."""
    subset = listing.view
    suite = str(listing.asked.suite)
    columns = []
    for info in subset.dataset_infos:
        if suite in info.suites:
            # The suite's mean is over each data set's first scored split.
            split = subset.view(dataset=info.name, split=info.scored[0]).scored_splits()[0]
            columns.append(Column(split, info.headline))

    means = where(subset.rows("suites"), suite=suite).assign(sd_runs=float("nan"))
    tests = where(subset.rows("suite_comparisons"), suite=suite)
    # A suite's tests have one correction, over all pairs, whichever model is the reference.
    tests = tests.assign(p_against_a=tests["p_adjusted"], p_against_b=tests["p_adjusted"])
    average = Average(means, tests)
    measures = list(dict.fromkeys(subset.measure_name(column.measure) for column in columns))
    header = [column.split.title for column in columns]
    if len(measures) > 1:
        header = benchmark_header(columns)
    unit = " in percent" if columns[0].measure.level == "pair" else ""
    opening = (
        f"{words.capital(words.listed(measures))}{unit} on the data sets of "
        f"{subset.info.label(suite)}, with the unweighted average of each model that was run on "
        "all of them."
    )
    table = paper_table(listing, columns, header, opening, average)
    if table is None:
        return
    if listing.reference and tests["p_adjusted"].notna().any():
        correction = " In the Average column, the correction is over all pairs of models."
        table = replace(table, caption=table.caption + correction)
    if len(measures) > 1:
        table = replace(table, spans=[*title_spans(columns), ("", 1)])
    yield slug("suite", suite), table


def _ratings_tables(listing: Listing, metric: MetricChoice) -> NamedTables:
    for dataset in listing.view.datasets("ratings", validation=False):
        splits = dataset.scored_splits()
        measures = _measures(listing, dataset)
        if metric is not None:
            drawn = splits[0].table("metrics", metric=metric)
            if len(drawn) and dataset.measure(drawn) not in measures:
                measures.insert(0, dataset.measure(drawn))
        columns = []
        for split in splits:
            columns += [Column(split, measure) for measure in measures]

        levels = dict.fromkeys(measure.level for measure in measures)
        meanings = "; ".join(_LEVEL_MEANINGS[level] for level in levels)
        opening = f"Agreement with people’s ratings on {dataset.title} ({meanings})."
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
    opening = "Each model’s score on each data set, in the measure named above the column"
    has_pairs = any(column.measure.level == "pair" for column in columns)
    opening += " (accuracy on pairs is in percent)." if has_pairs else "."
    table = paper_table(listing, columns, benchmark_header(columns), opening)
    if table is not None:
        yield "benchmarks", replace(table, spans=title_spans(columns))

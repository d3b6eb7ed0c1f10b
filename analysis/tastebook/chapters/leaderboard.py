"""How well does each model do, and how does that vary between users?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.chapters.common.model_tables import (
    Column,
    Listing,
    Named,
    dimension_columns,
    dimension_header,
    each_listing,
    grid,
    league,
    lower_note,
    protocol_notes,
    reported,
    reported_note,
    sizes,
    split_spans,
    tested,
)
from tastebook.chapters.common.verdict import (
    RUNS_FIXED,
    TRAINED_ONCE,
    Lead,
    holm_family,
    lead,
    verdict,
    versus,
    was_trained_here,
)
from tastebook.core.columns import ACCURACY, SROCC, TIE_CALIBRATED, Measure, on_ratings
from tastebook.core.errors import pluralise
from tastebook.core.files import slug
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, Cell, FormattedTable, Heading
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Selection, Source, Subset

_CROWD = 10
"""With fewer raters an image, the mean of the others is too noisy to stand for an unpersonalised model."""


def _guides(source: Source, rows: pd.DataFrame) -> dict[str, float]:
    first = records(rows)[0]
    here = {"dataset": first.dataset, "split": first.split}
    if first.ties and first.level == "pair":
        return {"chance": source.table("chance", **here, ties=first.ties)["value"].max()}
    coverage = source.table("coverage", **here, status="scored")
    thinned = (
        coverage["rows_scored"] < 0.9 * coverage["rows"]
    ).any()  # the crowd would speak of other rows
    split = records(source.table("splits", **here))[0]
    if thinned or first.level != "user":
        return {"crowd": np.nan}
    found = source.table("agreement", **here).set_index("statistic")["value"]
    guides = {
        "crowd": found.get(f"crowd_{first.metric}", np.nan)
        if split.rows >= _CROWD * split.items
        else np.nan
    }
    if first.metric in ("plcc", "srocc") and "ceiling_plcc_as_scored" in found:
        guides["ceiling"] = found["ceiling_plcc_as_scored"]
    return guides


def metrics(source: Source, *, guides: bool = False, **select: Unpack[Selection]) -> pd.DataFrame:
    """Give each model's value and interval.

    Parameters:
        source: The `Results`, or a `View`.
        guides: Whether to add the lines that `plot_metrics` draws: columns `crowd` and `ceiling` at the user level
            of ratings, and `chance` for pairs.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `metrics` table.

    Example:
        >>> tastebook.metrics(tastebook.load().view().scored_splits("pairs")[0], guides=True)["chance"].unique().tolist()
        [0.5]
    """
    table = source.table("metrics", **select)
    for _, rows in (
        table.groupby(["dataset", "split", *Measure._fields], dropna=False) if guides else ()
    ):
        for column, value in _guides(source, rows).items():
            table.loc[rows.index, column] = value
    return table


def plot_metrics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval on one data set, with a marker for each split.

    Parameters:
        table: Rows of the `metrics` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_metrics(tastebook.load().view().scored_splits()[0].table("metrics"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "metrics", "split model value ci_low", "dataset", models, colours, ax
    )
    label, scale = value_axis(table)
    lines: dict[str, float] = {}
    for column in table.columns.intersection(["crowd", "ceiling", "chance"]):
        marked = table.dropna(subset=column).groupby("split", sort=False)[column].first()
        alone = marked.nunique() == 1 and len(marked) == table["split"].nunique()
        lines |= (
            {column: marked.iloc[0]}
            if alone
            else {f"{column}, {split}": x for split, x in marked.items()}
        )
    marks.dots(
        ax,
        table,
        rows="model",
        value="value",
        series="split",
        coloured="model",
        colours=colours,
        scale=scale,
        lines=lines,
    )
    return marks.finish(ax, table, label)


def plot_spread(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot the median user's value, on a line from the 5th to the 95th percentile of users.

    Parameters:
        table: Rows of the `spread` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_spread(tastebook.load().view().scored_splits()[0].table("spread"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "spread", "split model p05 p50 p95", "dataset", models, colours, ax
    )
    ranges = table.assign(ci_low=table["p05"], ci_high=table["p95"])
    marks.dots(
        ax, ranges, rows="model", value="p50", series="split", coloured="model", colours=colours
    )
    return marks.finish(ax, table, f"{value_axis(table)[0]}: median, 5th to 95th percentile")


_MIDDLE = 3.29
"""The width of the middle 90% of a normal distribution, in standard deviations."""
_UNITS = {
    "user": "user",
    "population": "image",
    "pooled": "rating",
    "prompt": "prompt",
    "pair": "pair",
}


@describes("metrics", per="dataset")
def _verdicts(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    caveats_made = set()
    for place in (places := view.scored_splits()):
        said = verdict(place, where(table, split=place.split))
        # A caveat that names no model is the same for every split, so it is made once.
        for caveat in (TRAINED_ONCE, RUNS_FIXED):
            if caveat in caveats_made:
                said = said.replace(f" {caveat}", "")
            elif caveat in said:
                caveats_made.add(caveat)
        yield f"For {view.info.label(str(place.split))}: {said}" if len(places) > 1 else said


@describes("metrics", "short")
def _short_verdict(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield verdict(place, table, short=True)


def _leads(view: Subset, table: pd.DataFrame) -> Iterator[tuple[Subset, Any, Lead | None]]:
    for place in view.scored_splits():
        rows = where(table, dataset=place.dataset.name, split=place.split)
        if ranking := records(place.best_first(rows)):
            yield place, ranking[0], lead(place, rows)


@describes("metrics", "wins", per="study")
def _wins(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    won, said = defaultdict(list), []
    for place, top, ahead in _leads(view, table):
        won[top.model].append(
            (
                place.title,
                ahead.status(place) if ahead else "the only model",
                was_trained_here(place, top),
            )
        )
    for model, places in won.items():
        listed = words.listed(f"{title} ({status})" for title, status, _ in places)
        if len(places) > 2:
            listed = f"{len(places)} test sets, significantly on {sum(one[1] == 'significant' for one in places)}"
        home = [title for title, _, trained in places if trained]
        said.append(
            f"{model} leads on {listed}{f', and was trained for {words.listed(home)}' if home else ''}."
        )
    if said:
        yield " ".join(said)


@tabulates("metrics", "leaders", per="study")
def _leaders(view: Subset, table: pd.DataFrame) -> Blocks:
    rows: list[list[Cell | str]] = []
    for place, top, ahead in _leads(view, table):
        percent, shots = (
            words.in_percent(top),
            where(table, dataset=top.dataset, split=top.split)["k"].max(),
        )
        about = place.measure_name(words.measure_of(top)) + (
            f", k = {int(shots)}" if pd.notna(shots) else ""
        )
        value = f"{words.number(top.value, percent)}{'%' if percent else ''}"
        rows.append(
            [
                Cell(place.title, about),
                Cell(top.model, value, mark=words.TRAINED if was_trained_here(place, top) else ""),
            ]
        )
        if ahead:
            test = words.adjusted(ahead.p).removeprefix("adjusted ") if pd.notna(ahead.p) else ""
            status = {"significant": "yes", "not significant": "no"}.get(
                ahead.status(place), "untested"
            )
            rows[-1] += [
                Cell(words.size(ahead.size, top), f"over {ahead.over}"),
                Cell(status, test, status == "yes"),
            ]
        else:
            rows[-1] += [words.NO_VALUE] * 2
    if rows:
        home = any(isinstance(row[1], Cell) and row[1].mark for row in rows)
        caption = "Each lead is tested on the same rows, "
        caption += f"and p is Holm-corrected over {holm_family(view)}."
        caption += (
            f" {words.TRAINED} marks a model that was trained on the data set." if home else ""
        )
        yield FormattedTable(
            caption, ["Data set", "Leader", "Lead", "Significant"], rows, text_columns=4
        )


@tabulates("coverage", "models", per="study")
def _models(view: Subset, table: pd.DataFrame) -> Blocks:
    rows: list[list[Cell | str]] = []
    for model in view.shown_models:
        own = where(table, model=model.label).dropna(subset="rows")
        facts = {
            "personalised" if own["personalised"].any() else "the same for everyone": len(own),
            f"{words.whole(own['n_runs'].max())} training runs": (own["n_runs"] > 1).any(),
            f"trained on {words.listed(map(view.info.label, model.trained_on))}": model.trained_on,
            "lower scores are better": model.lower_is_better,
        }
        known = ", ".join(fact for fact, holds in facts.items() if holds) or "not run"
        rows.append(
            [
                model.label,
                Cell(model.description, known) if model.description else words.capital(known),
            ]
        )
    if rows:
        yield FormattedTable(
            "The models of this study.", ["Model", "What it is"], rows, text_columns=2
        )


@describes("metrics", "levels", per="dataset", kind="ratings")
def _why_levels_differ(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    if not view.dataset.has_users:
        yield f"{view.title} has one rating an item, so its population and pooled values are the same."
        return
    for place in view.scored_splits():
        if len(users := view.best_first(where(table, split=place.split, level="user"))):
            user = records(users)[0]
            both = place.rows("metrics", level=["user", "population"], metric=user.metric)
            mean = records(both := where(both, model=user.model))[1]
            reason = (
                "It is better because averaging over raters removes their noise and their differences in taste, "
                "which leaves an easier target."
                if view.signed_values(both).diff().iloc[1] > 0
                else "Averaging over raters usually improves it, as it removes their noise. It need not where "
                "images have few raters, or where a model’s skill is personal."
            )
            said = (
                f"{view.measure_name(words.measure_of(row))} {words.number(row.value)}"
                for row in (user, mean)
            )
            yield (
                f"On {place.title}, {user.model} has {words.listed(said)}. {reason} The population level says little "
                "about any one person."
            )
            return


@captions("metrics", per="dataset")
def _caption(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"{words.capital(view.name_of_measure_in(table))} of each model on {view.title}, with {view.interval_name(table)}; "
        f"{sizes(table, _UNITS[view.measure(table).level] + 's')}.{protocol_notes(view, table)}"
    )
    if "chance" in table and table["chance"].nunique() == 1:
        yield f"A coin flip scores {words.share(table['chance'].max())}."
    if "ceiling" in table and table["ceiling"].notna().any():
        yield "The ceiling is the PLCC that people’s own repeated ratings allow; for SROCC it is a guide."
    if "crowd" in table and table["crowd"].notna().any():
        yield (
            "The crowd reference scores each user against the mean of the others, on the whole split. An ideal "
            "unpersonalised model would score somewhat more, and it is not a ceiling."
        )


@captions("metrics", "short")
def _short_caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    guides = {
        "crowd": "the mean of the other raters",
        "ceiling": "the PLCC that repeated ratings allow",
    }
    lines = [
        f" The {name} is {what}."
        for name, what in guides.items()
        if name in table and table[name].notna().any()
    ]
    yield (
        f"{words.capital(place.name_of_measure_in(table))} on {place.title}{place.models_note(table)}, with {place.interval_name(table)}; "
        f"{sizes(table, _UNITS[place.measure(table).level] + 's')}.{''.join(lines)}"
    )


@tabulates("metrics", per="dataset", kind="ratings")
def _side_by_side(view: Subset, table: pd.DataFrame) -> Blocks:
    """Set splits side by side, with validation splits in a table of their own."""
    measures, tests = list(dict.fromkeys(map(words.measure_of, records(table)))), view.test_splits()
    others = [
        place for place in view.scored_splits() if place.split not in [test.split for test in tests]
    ]
    for places, fold in ((tests, ""), (others, "on validation splits")):
        if columns := [Column(place, measure) for place in places for measure in measures]:
            found = [
                where(table, split=column.place.split, **column.measure._asdict())
                for column in columns
            ]
            notes = (
                lower_note(view, table)
                + protocol_notes(view, shown := pd.concat(found))
                + reported_note(columns)
            )
            rows, marks = tested(
                Listing(view, list(table["model"].unique()), None), columns, found, "not run"
            )
            yield FormattedTable(
                f"Values with {view.interval_name(shown)}; the best in each column is bold.{marks}{notes}",
                [
                    "Model",
                    *(words.capital(view.measure_name(column.measure)) for column in columns),
                ],
                rows + reported(columns),
                split_spans(places, len(measures)),
                folded=fold,
            )


@tabulates("metrics", "dimensions", per="study")
def _dimensions(view: Subset, table: pd.DataFrame) -> Blocks:
    for family, columns in dimension_columns(view).items():
        found = [
            where(table, dataset=one.place.dataset.name, split=one.place.split) for one in columns
        ]
        if len(shown := pd.concat(found)):
            yield Heading(f"{view.info.label(family)}, by dimension")
            yield FormattedTable(
                f"{words.capital(view.name_of_measure_in(shown))} on each dimension of {view.info.label(family)}, with "
                f"{view.interval_name(shown)}. "
                f"Each is scored by itself, and the best in each column is bold.{lower_note(view, shown)}",
                ["Model", *dimension_header(columns)],
                grid(view, shown, found),
            )


@tabulates("metrics", "ranking")
def _ranking(place: Subset, table: pd.DataFrame) -> Blocks:
    if ranking := records(place.best_first(table)):
        name, unit = (
            words.capital(place.name_of_measure_in(table)),
            _UNITS[place.measure(table).level],
        )
        yield FormattedTable(
            f"{name} over {pluralise(int(table['n'].max()), unit)}, with "
            f"{place.interval_name(table)}.{lower_note(place, table)}",
            ["Model", name, "Rank"],
            [[row.model, words.cell(row), words.ranks(row)] for row in ranking],
        )


@tabulates("metrics", "runs", per="dataset")
def _runs(view: Subset, table: pd.DataFrame) -> Blocks:
    if several := records(table[table["n_runs"] > 1]):
        each = view.related(table, "runs").groupby(["model", "split"])["value"]
        values = each.agg(
            lambda runs: ", ".join(
                words.number(value, words.in_percent(several[0])) for value in runs
            )
        )
        yield FormattedTable(
            f"{words.capital(view.name_of_measure_in(table))} in each training run, and its standard deviation.",
            ["Model", "Split", "Runs", "SD"],
            [
                [
                    row.model,
                    view.info.label(row.split),
                    values[row.model, row.split],
                    words.number(row.sd_runs, words.in_percent(row)),
                ]
                for row in several
            ],
            text_columns=3,
        )


@describes("spread", per="dataset")
def _middle(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    if pd.notna((first := records(view.focus_rows(table))[0]).noise_sd):
        yield (
            f"For {first.model} on {view.only_split(view.dataset, first.split).title}, {view.name_of_measure_in(table)} spans "
            f"{first.p95 - first.p05:.2f} over the middle 90% of users. Noise alone could make identical users span up "
            f"to {_MIDDLE * first.noise_sd:.2f}."
        )


@captions("spread", per="dataset")
def _spread_caption(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"How {view.name_of_measure_in(table)} varies between users on {view.title}: the median user, on a line from the 5th to "
        f"the 95th percentile; {sizes(table, 'users')}. The lines are not confidence intervals, and include each "
        "user’s noise."
    )


_LEVELS = {
    "user": "The user level is the mean of per-user values.",
    "population": "The population level compares each image’s mean prediction with its mean rating.",
    "pooled": "The pooled level takes all ratings at once.",
    "prompt": "The prompt level compares the images of one prompt, and is the mean over prompts.",
}


def _measures(listing: Listing, view: Subset) -> list[Measure]:
    dataset, asked = view.dataset, listing.asked
    possible = ["user"] if dataset.has_users else []
    possible += ["population", "pooled", *(["prompt"] if dataset.by_prompt else [])]
    levels = [level for level in asked.levels or ("user", "population") if level in possible]
    measures = [
        on_ratings(level, metric)
        for level in levels
        for metric in asked.metrics
        or (SROCC, "plcc", *([ACCURACY] if level == levels[0] else []), *view.extra_metrics)
    ]
    measures += [dataset.headline] if listing.usual else []
    return [
        one
        for one in dict.fromkeys(measures)
        if one.metric != TIE_CALIBRATED or one.level == "population"
    ]


def _ratings(listing: Listing) -> Named:
    for view in listing.view.datasets("ratings", validation=False):
        places, measures = view.scored_splits(), _measures(listing, view)
        columns = [Column(place, measure) for place in places for measure in measures]
        levels = (_LEVELS[level] for level in dict.fromkeys(measure.level for measure in measures))
        opening = " ".join([f"Agreement with people’s ratings on {view.title}.", *levels])
        header = [words.capital(view.measure_name(column.measure)) for column in columns]
        if table := league(listing, columns, header, opening):
            yield view.name("ratings"), replace(table, spans=split_spans(places, len(measures)))


def _dimensions_paper(listing: Listing) -> Named:
    for family, columns in dimension_columns(listing.view).items():
        measure, unit = (
            columns[0].measure,
            " in percent" if columns[0].measure.level == "pair" else "",
        )
        name = listing.view.info.label(family)
        opening = f"{words.capital(listing.view.measure_name(measure))}{unit} on each dimension of {name}."
        if listing.has(measure) and (
            table := league(listing, columns, dimension_header(columns), opening)
        ):
            yield slug("dimensions", family), table


def tables(view: Subset) -> Named:
    yield from each_listing(view, _ratings)
    yield from each_listing(view, _dimensions_paper)


def plot_checkpoints(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value against its step on one split, and ring the step that was chosen.

    Parameters:
        table: Rows of the `checkpoints` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 5]})
        >>> mine = pd.DataFrame({"item_id": list("abcabc"), "step": [1, 1, 1, 2, 2, 2], "score": [2, 1, 3, 1, 2, 3]})
        >>> tastebook.plot_checkpoints(tastebook.evaluate(gold, {"mine": mine}).checkpoints)
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "checkpoints", "model step chosen", "dataset split", models, colours, ax
    )
    (label, scale), chosen = value_axis(table), table[table["chosen"]]
    marks.curves(ax, table, x="step", value="value", series="model", colours=colours, scale=scale)
    ax.scatter(
        chosen["step"],
        scale * chosen["value"],
        s=90,
        facecolors="none",
        edgecolors="black",
        zorder=4,
    )
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return marks.finish(ax, table, "Training step", label)


@captions("checkpoints")
def _caption_checkpoints(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"{words.capital(place.name_of_measure_in(table))} at each checkpoint on {place.title}, with {place.interval_name()}; n = "
        f"{table['n'].max():,}. The ringed one stands for its model everywhere else."
    )


def benchmark_columns(view: Subset) -> list[Column]:
    """Each test split's headline, where there are several data sets that are not one file's dimensions."""
    places = view.test_splits()
    several = len({place.dataset.family or place.dataset.name for place in places}) > 1
    return [Column(place, place.dataset.headline) for place in places] if several else []


def headed(columns: list[Column]) -> tuple[list[str], list[tuple[str, int]]]:
    measures = [
        words.capital(one.place.measure_name(one.measure))
        + (", %" if one.measure.level == "pair" else "")
        for one in columns
    ]
    return measures, [("", 1), *((one.place.title, 1) for one in columns)]


@tabulates("metrics", "benchmarks", per="study")
def _benchmarks(view: Subset, table: pd.DataFrame) -> Blocks:
    columns = benchmark_columns(view)
    found = [where(table, dataset=one.place.dataset.name, split=one.place.split) for one in columns]
    if columns and len(shown := pd.concat(found)):
        header, spans = headed(columns)
        caption = (
            f"Each data set’s headline, with {view.confidence} intervals. The best in each column is bold, and a "
            f"dash means not run."
        )
        yield Heading("All data sets")
        yield FormattedTable(
            caption + lower_note(view, shown) + protocol_notes(view, shown),
            ["Model", *header],
            grid(view, shown, found, absent=words.NO_VALUE),
            spans,
        )


@describes("suites", per="study")
def _leaders_suites(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    for suite, rows in view.best_first(table).groupby("suite", sort=False):
        top, *rest = records(rows)
        said = (
            f"Over the {top.n} data sets of {view.info.label(suite)}, {top.model} has the best mean, "
            f"{words.stated(top)}"
        )
        tests = by(
            versus(view.rows("suite_comparisons", suite=suite), top.model).dropna(
                subset="p_adjusted"
            ),
            "model_a",
        )
        if rest and (test := tests.get(rest[0].model)):
            low, high = sorted(
                -view.source.metric(top.metric).sign * end for end in (test.ci_low, test.ci_high)
            )
            said += (
                f", {words.span(abs(test.difference), low, high, top)} ahead of {test.model_a} "
                f"({words.adjusted(test.p_adjusted)})"
            )
        yield f"{said}."


def suite_grids(view: Subset, table: pd.DataFrame) -> Iterator[tuple[str, FormattedTable]]:
    for suite, rows in view.best_first(table).groupby("suite", sort=False):
        members = words.listed(
            view.only_split(one, one.scored[0]).title
            for one in view.info.datasets
            if suite in one.suites
        )
        unit = ", in percent" if words.in_percent(records(rows)[0]) else ""
        caption = (
            f"The plain mean of the headline values on {members}{unit}, and the mean rank, for the models that ran "
            f"on all."
        )
        cells = [
            [*row, f"{rank:.1f}"]
            for row, rank in zip(grid(view, rows, [rows]), rows["mean_rank"], strict=True)
        ]
        yield (
            suite,
            FormattedTable(caption + lower_note(view, rows), ["Model", "Mean", "Mean rank"], cells),
        )


@tabulates("suites", per="study")
def _means(view: Subset, table: pd.DataFrame) -> Blocks:
    return (found for _, found in suite_grids(view, table))


def _benchmarks_suites(listing: Listing) -> Named:
    header, spans = headed(
        columns := [one for one in benchmark_columns(listing.view) if listing.has(one.measure)]
    )
    if columns and (
        table := league(listing, columns, header, "The headline measure on each data set.")
    ):
        yield "benchmarks", replace(table, spans=spans)


def tables_suites(view: Subset) -> Named:
    yield from each_listing(view, _benchmarks_suites)
    yield from (
        (slug("suite", name), table) for name, table in suite_grids(view, view.table("suites"))
    )

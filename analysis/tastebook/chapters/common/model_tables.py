"""Lay out tables that have a row for each model, for the book and for a paper.

The best value in a column is bold, and a mark shows a significant difference. The tests come from
the result tables: nothing is tested here. A function whose name ends in `_note` returns a
sentence for a caption, with a space before it, or "" where it does not apply.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from tastebook.chapters.common.phrases import place_of, split_phrase
from tastebook.chapters.common.verdict import rough_note, ruled_out, versus
from tastebook.core.columns import TIE_CALIBRATED, Measure
from tastebook.core.data import ALL
from tastebook.core.errors import pluralise
from tastebook.core.files import slug
from tastebook.core.study import NamedTable, Published
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import by, records, where
from tastebook.subset import Subset

TableRow = list[Cell | str]
NamedTables = Iterator[tuple[str, FormattedTable]]
"""Tables under their file names."""

# What `n` counts at each level.
UNIT_OF_LEVEL = {
    "user": "user",
    "population": "image",
    "pooled": "rating",
    "prompt": "prompt",
    "pair": "pair",
}


@dataclass(frozen=True)
class RequestedTable(FormattedTable):
    """A table that the study file asks for under `tables`, where it has the name `request`."""

    request: str = ""


def requested_as(table: FormattedTable) -> str:
    """Return the name under which the study asks for a table, or "" for one of the usual tables."""
    return table.request if isinstance(table, RequestedTable) else ""


# What a table has in its columns and rows


@dataclass(frozen=True)
class Column:
    """One measure on one split."""

    split: Subset
    measure: Measure

    def fetch(self, name: str) -> pd.DataFrame:
        """Return this column's rows of the result table with this name."""
        return self.split.rows(name, **self.measure._asdict())

    def select(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return this column's rows of a table that is already at hand."""
        return where(self.split.own_rows(table), **self.measure._asdict())

    def published(self) -> list[Published]:
        """Return the values for this column that the study quotes from other papers."""
        here = (self.split.dataset.name, self.split.split, *self.measure)
        return [
            quote
            for quote in self.split.info.published
            if (quote.dataset, quote.split, quote.level, quote.metric, quote.ties) == here
        ]


class Listing(NamedTuple):
    """The models that a table lists and the reference that it tests them against, by their labels.

    `asked` is the table's entry under `tables` in the study file. For a table that the study
    does not name, it is an empty entry, which restricts nothing.
    """

    view: Subset
    models: Sequence[str]
    reference: str | None
    asked: NamedTable = NamedTable("", (), None, (), "")

    @property
    def usual(self) -> bool:
        """Whether the study leaves the choice of levels and metrics to tastebook."""
        return not (self.asked.levels or self.asked.metrics)

    def has(self, measure: Measure) -> bool:
        """Return whether the table may show a measure."""
        has_level = not self.asked.levels or measure.level in self.asked.levels
        has_metric = not self.asked.metrics or measure.metric in self.asked.metrics
        return has_level and has_metric


def fetch_comparisons(subset: Subset, values: pd.DataFrame) -> pd.DataFrame:
    """Return the paired tests for every metric in some rows of the `metrics` table."""
    if values.empty:
        return pd.DataFrame()
    return subset.rows("comparisons", metric=list(values["metric"].unique()))


def dimension_columns(subset: Subset) -> dict[str, list[Column]]:
    """Return, for each file with several dimensions, a column for each dimension and test split.

    A dimension is one thing that was judged, such as realism. Each is a data set of its own, whose
    `family` names the data set that it came from. That is not a family of tests.
    """
    columns_of: dict[str, list[Column]] = {}
    for split in subset.test_splits():
        family = split.dataset.family
        if family:
            columns_of.setdefault(family, []).append(Column(split, split.dataset.headline))

    several = {}
    for family, columns in columns_of.items():
        dimensions = {column.split.dataset.name for column in columns}
        if len(dimensions) > 1:
            several[family] = columns
    return several


# Headers


def dimension_header(columns: Sequence[Column]) -> list[str]:
    """Return each column's title, without the name of the file that all of them share."""
    header = []
    for column in columns:
        family = column.split.info.label(str(column.split.dataset.family))
        header.append(column.split.title.removeprefix(f"{family}/"))
    return header


def split_spans(splits: Sequence[Subset], width: int) -> list[tuple[str, int]]:
    """Return the header row above one data set's splits, which have `width` columns each."""
    if splits[0].dataset.scored == (ALL,):
        return []
    spans = [("", 1)]
    for split in splits:
        label = split.info.label(str(split.split))
        if label.endswith(" users"):  # Any other label is the study's own, and keeps its case.
            label = words.capital(label)
        spans.append((label + split.unseen_note, width))
    return spans


def title_spans(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """Return a header row that has each column's data set and split above it."""
    return [("", 1), *((column.split.title, 1) for column in columns)]


# Rows


def best(subset: Subset, table: pd.DataFrame, *within: str) -> pd.Series:
    """Return whether each row has the best value among those that share the columns `within`."""
    signed = subset.signed_values(table)
    groups = [table[column] for column in within]
    return signed == signed.groupby(groups).transform("max")


def value_rows(
    subset: Subset,
    models: Iterable[str],
    values_by_column: Sequence[pd.DataFrame],
    *,
    percent: bool | None = None,
    absent: str = "not run",
    decimals: int | None = None,
) -> list[TableRow]:
    """Return a row for each model: its name, and then its value and interval in each column."""
    cells_by_column = [_cells(subset, values, percent, decimals) for values in values_by_column]
    rows: list[TableRow] = []
    for model in models:
        rows.append([model, *(cells.get(model, absent) for cells in cells_by_column)])
    return rows


def _number(value: float, percent: bool, decimals: int | None, *, signed: bool = False) -> str:
    """Write a value as `words.number` does, or else with so many decimals."""
    if decimals is None or pd.isna(value):
        return words.number(value, percent, signed=signed)
    text = f"{100 * value if percent else value:+z.{decimals}f}"
    if not signed or float(text) == 0:
        text = text.removeprefix("+")
    return text.replace("-", "−")


def _cell(row: Any, percent: bool | None, decimals: int | None) -> Cell:
    """Return a row's value over its interval."""
    if decimals is None:
        return words.cell(row, percent=percent)
    if percent is None:
        percent = words.in_percent(row)
    text = _number(row.value, percent, decimals)
    if pd.isna(row.ci_low):
        return Cell(text)
    low = _number(row.ci_low, percent, decimals)
    high = _number(row.ci_high, percent, decimals)
    return Cell(text, detail=f"[{low}, {high}]", interval=(low, high))


def _cells(
    subset: Subset, values: pd.DataFrame, percent: bool | None, decimals: int | None
) -> dict[str, Cell]:
    """Return each model's cell, with the best unrounded value in bold.

    Values that print as the best does look tied, so they are bold too, unless a test has shown
    that they are worse.
    """
    cells = {model: _cell(row, percent, decimals) for model, row in by(values, "model").items()}
    ranked = subset.best_first(values)["model"]
    if ranked.empty:
        return cells
    leader = ranked.iloc[0]
    bold = {model for model, cell in cells.items() if cell.text == cells[leader].text}
    if "in_best_set" in values and leader not in ruled_out(values):
        bold -= ruled_out(values)
    return {model: replace(cell, bold=model in bold) for model, cell in cells.items()}


def marked_rows(
    listing: Listing,
    values_by_column: Sequence[pd.DataFrame],
    tests_by_column: Sequence[pd.DataFrame],
    absent: str,
) -> tuple[list[TableRow], str]:
    """Return `value_rows` with significant differences marked, and a note that explains a mark."""
    subset = listing.view
    all_values = pd.concat(values_by_column)
    scored = set(all_values["model"])
    models = [model for model in listing.models if model in scored]
    rows = value_rows(
        subset, models, values_by_column, absent=absent, decimals=listing.asked.decimals
    )

    mark = words.DIFFERS if listing.reference else words.BEHIND_BEST
    columns = zip(values_by_column, tests_by_column, strict=True)
    for position, (values, tests) in enumerate(columns, start=1):
        marked = _significantly_different(listing, values, tests) if len(models) > 1 else set()
        marked_as_worse = (
            marked & _behind_reference(listing, values) if listing.reference else marked
        )
        suffixes = _suffixes(listing, values)
        for model, row in zip(models, rows, strict=True):
            cell = row[position]
            if isinstance(cell, Cell):
                cell_mark = mark if model in marked else ""
                bold = cell.bold and model not in marked_as_worse
                row[position] = replace(cell, bold=bold, mark=cell_mark, after=suffixes[model])

    if all_values["ci_low"].isna().all():
        return rows, " Differences are untested."
    if len(models) < 2:
        return rows, ""
    # A model that was not run here is not hidden, so it counts as listed.
    note = _mark_note(listing, len(listing.models))
    return rows, note + rough_note(pd.concat(tests_by_column))


def _behind_reference(listing: Listing, values: pd.DataFrame) -> set[str]:
    """Return the models that rank below the reference."""
    ranked = list(listing.view.best_first(values)["model"])
    if listing.reference not in ranked:
        return set()
    return set(ranked[ranked.index(listing.reference) + 1 :])


def _significantly_different(
    listing: Listing, values: pd.DataFrame, comparisons: pd.DataFrame
) -> set[str]:
    """Return the models that differ significantly from the reference, or else from the best."""
    ranked = listing.view.best_first(values)["model"]
    if ranked.empty:
        return set()
    if not listing.reference:
        return ruled_out(values)
    tests = versus(comparisons, listing.reference)
    # This is corrected over all of the study's comparisons with the reference, so that
    # leaving a model out of a table cannot make another one significant.
    return set(tests["model_a"][tests["p_against_b"] < listing.view.alpha]) & set(ranked)


def _suffixes(listing: Listing, values: pd.DataFrame) -> dict[str, str]:
    """Return what follows each model's value: its SD over runs and its gap to the reference."""
    row_of = by(values, "model")
    reference_row = row_of.get(listing.reference)
    decimals = listing.asked.decimals
    suffixes = {}
    for model, row in row_of.items():
        percent = words.in_percent(row)
        parts = []
        if listing.asked.sd and pd.notna(row.sd_runs):
            parts.append(f"± {_number(row.sd_runs, percent, decimals)}")
        if listing.asked.difference and reference_row is not None and model != listing.reference:
            difference = row.value - reference_row.value
            parts.append(f"({_number(difference, percent, decimals, signed=True)})")
        suffixes[model] = " ".join(parts)
    return suffixes


def reported_rows(columns: Sequence[Column], decimals: int | None = None) -> list[TableRow]:
    """Return a row for each model that another paper reports a value of, in any of the columns."""
    texts_of: dict[str, list[str]] = {}
    for position, column in enumerate(columns):
        for quote in column.published():
            name = f"{quote.model} (reported by {quote.citation})"
            texts = texts_of.setdefault(name, [""] * len(columns))
            texts[position] = _number(quote.value, quote.level == "pair", decimals)
    return [[name, *texts] for name, texts in texts_of.items()]


# Notes for captions


def behind_best_note(subset: Subset, model_count: int) -> str:
    """Explain the mark of a model that is ruled out as the best, in a table of so many models."""
    best_of = "the best"
    if model_count < len(subset.info.models):
        best_of = "the best of all the study’s models"
    return (
        f" {words.BEHIND_BEST} marks a value that is significantly worse than {best_of} (paired "
        f"jackknife tests at the {100 * subset.alpha:g}% level, corrected for the number of models "
        "unless one model wins every test)."
    )


def _mark_note(listing: Listing, model_count: int) -> str:
    subset = listing.view
    if not listing.reference:
        return behind_best_note(subset, model_count)
    family = "the comparisons with it"
    if model_count < len(subset.info.models):
        family += ", including any of the study’s models that are not shown"
    test = f"paired jackknife test at the {100 * subset.alpha:g}% level"
    return (
        f" {words.DIFFERS} marks a value that differs significantly from {listing.reference} "
        f"({test}, Holm-corrected over {family})."
    )


def reported_note(columns: Sequence[Column]) -> str:
    """Say that the rows of `reported_rows` are only quoted."""
    if not reported_rows(columns):
        return ""
    return " Reported values are quoted from their sources: not recomputed, ranked or tested."


def lower_note(subset: Subset, table: pd.DataFrame) -> str:
    """Say which of a table's metrics are better when lower."""
    metrics = [subset.source.metric(name) for name in table["metric"].unique()]
    labels = [metric.label for metric in metrics if metric.lower_is_better]
    return f" Lower is better for {words.listed(labels)}." if labels else ""


def protocol_notes(subset: Subset, table: pd.DataFrame) -> str:
    """Say where rows of `metrics` rest on few-shot query rows, tuned ties or several runs."""
    notes = []
    for k, rows in table.dropna(subset="k").groupby("k", sort=False):
        if table["dataset"].nunique() > 1:
            places = [place_of(subset, row.dataset, row.split) for row in records(rows)]
        else:
            places = [split_phrase(subset, split) for split in rows["split"]]
        notes.append(
            f"few-shot models see k = {k} ratings from each person "
            f"({words.listed(dict.fromkeys(places))}), and no model is scored on those ratings"
        )

    tuned = records(where(table, metric=TIE_CALIBRATED))
    if tuned:
        thresholds = words.listed(f"{row.tie_threshold:.3g} for {row.model}" for row in tuned)
        notes.append(
            f"tie calibration tunes ε on the scored data, which flatters it ({thresholds})"
        )

    run_counts = table[table["n_runs"] > 1].groupby("model", sort=False)["n_runs"].max()
    if len(run_counts):
        runs = words.listed(
            f"{count} training runs of {model}" for model, count in run_counts.items()
        )
        if subset.settings.runs == "fixed":
            treatment = "ignore the variation between them"
        elif run_counts.min() == 2:
            treatment = "allow cautiously for the variation between them"
        else:
            treatment = "allow for the variation between them"
        notes.append(f"we average over {runs}, and the intervals {treatment}")
    return f" {words.capital('; '.join(notes))}." if notes else ""


# The findings that flatter a value, by their codes. A paper's table must carry them with it.
_CAVEATS = {
    "home_advantage": "{model} was trained on {dataset}",
    "optimised_images": "{dataset} has images optimised for {model}",
    "missing_as_ties": "the missing scores of {model} on {dataset} count as ties",
}


def _caveats_note(subset: Subset, values: pd.DataFrame, findings: pd.DataFrame) -> str:
    in_table = by(values, "dataset", "model")
    caveats = []
    for finding in records(findings):
        if finding.code in _CAVEATS and (finding.dataset, finding.model) in in_table:
            dataset = subset.info.label(finding.dataset)
            caveat = _CAVEATS[finding.code].format(model=finding.model, dataset=dataset)
            if caveat not in caveats:
                caveats.append(caveat)
    return f" Note that {_join_clauses(caveats)}." if caveats else ""


def _join_clauses(clauses: Sequence[str]) -> str:
    """Join whole clauses. The comma before "and" keeps one from running into the next."""
    *others, last = clauses
    return f"{', '.join(others)}, and {last}" if others else last


def sample_sizes(subset: Subset, rows: pd.DataFrame, unit: str) -> str:
    """Return, say, "n = 120 users", or "n = 120 seen users and 40 new users" for two splits."""
    n_by_split = rows.groupby("split", sort=False)["n"].max()
    if unit == "users" and len(n_by_split) == 1:
        split = n_by_split.index[0]
        if subset.dataset.over(subset.settings, split) == "clusters":
            # The raters are taken as fixed, so the interval rests on the prompts or images.
            n_clusters = where(subset.rows("splits"), split=split)["clusters"].iloc[0]
            raters = pluralise(int(n_by_split.iloc[0]), "rater")
            return f"n = {raters} and {n_clusters:,} {subset.dataset.clusters}"

    counts = []
    for split, n in n_by_split.items():
        label = subset.info.label(split)
        if len(n_by_split) == 1:
            counts.append(f"{n:,} {unit}")
        elif label in (f"seen {unit}", f"new {unit}"):
            counts.append(f"{n:,} {label}")
        else:
            counts.append(f"{n:,} {unit} {split_phrase(subset, split)}")
    return f"n = {words.listed(counts)}"


# Whole tables


def crosstab(
    table: pd.DataFrame,
    labels: Mapping[str, str],
    across: str,
    value: str,
    caption: str,
    folded: str = "",
) -> FormattedTable:
    """Pivot a tidy table: a row for each combination of `labels`, a column for each of `across`.

    `labels` maps the columns that name a row to their headers. `value` is the column to print.
    A `bold` or `mark` column in the table styles its cells.
    """
    record_at = by(table, *labels, across)
    column_names = list(table[across].unique())
    row_keys = dict.fromkeys(key[:-1] for key in record_at)

    rows = []
    for row_key in row_keys:
        row: TableRow = [name if isinstance(name, str) else words.whole(name) for name in row_key]
        for column_name in column_names:
            row.append(_styled_cell(record_at.get((*row_key, column_name)), value))
        rows.append(row)
    header = [*labels.values(), *column_names]
    return FormattedTable(caption, header, rows, text_columns=len(labels), folded=folded)


def _styled_cell(record: Any, column: str) -> Cell | str:
    if record is None:
        return words.NO_VALUE
    cell = words.cell(record, column, bold=getattr(record, "bold", False))
    return replace(cell, mark=getattr(record, "mark", ""))


class Average(NamedTuple):
    """A table's last column: one suite's rows of `suites`, and of `suite_comparisons`."""

    values: pd.DataFrame
    tests: pd.DataFrame


def paper_table(
    listing: Listing,
    columns: Sequence[Column],
    header: Sequence[str],
    opening: str,
    average: Average | None = None,
) -> FormattedTable | None:
    """Fetch and lay out a paper's table of models. Return None if none of them has a value in it.

    The caption begins with `opening`, and goes on to say all that is needed to read it alone.
    """
    subset = listing.view
    values_by_column = []
    for column in columns:
        values = column.fetch("metrics")
        values_by_column.append(values[values["model"].isin(listing.models)])
    if all(values.empty for values in values_by_column):
        return None

    all_values = pd.concat(values_by_column)
    tests_by_column = [column.fetch("comparisons") for column in columns]
    quoted_rows = reported_rows(columns, listing.asked.decimals)
    if average is not None:
        values_by_column.append(average.values[average.values["model"].isin(listing.models)])
        tests_by_column.append(average.tests)
        header = [*header, "Average"]
        quoted_rows = [[*row, ""] for row in quoted_rows]
    rows, mark_note = marked_rows(listing, values_by_column, tests_by_column, words.NO_VALUE)

    key = _key_sentence(listing, all_values, rows)
    if ", and " not in key and mark_note.strip().startswith((words.BEHIND_BEST, words.DIFFERS)):
        key = key.removesuffix(".") + ", and"  # so that the caption has room for a caveat
    caption = f"{opening} {key}{mark_note}"
    # These apply to few tables, but such a table would mislead without them.
    caption += protocol_notes(subset, all_values)
    caption += _caveats_note(subset, all_values, subset.rows("findings"))
    caption += reported_note(columns)
    return FormattedTable(caption, ["Model", *header], rows + quoted_rows)


def _key_sentence(listing: Listing, values: pd.DataFrame, rows: Sequence[TableRow]) -> str:
    """Say in one sentence what bold, a dash, ± and parentheses mean in a table."""
    clauses = ["The best value in each column is bold"]
    lower_is_better = lower_note(listing.view, values).strip(" .")
    if lower_is_better:
        clauses.append(lower_is_better[0].lower() + lower_is_better[1:])
    if any(words.NO_VALUE in row for row in rows):
        clauses.append("a dash means that the model was not run")
    if listing.asked.sd and values["sd_runs"].notna().any():
        clauses.append("± is the standard deviation over training runs")
    if listing.asked.difference:
        clauses.append(f"parentheses hold the difference from {listing.reference}")
    return f"{_join_clauses(clauses)}."


def each_listing(subset: Subset, tables: Callable[[Listing], NamedTables]) -> NamedTables:
    """Yield `tables` of the subset's models, and again for each table that the study names.

    A named table with a `suite` is left out, since it stands for one table only.
    """
    labels = [model.label for model in subset.shown_models]
    reference = subset.reference if subset.reference in labels else None
    yield from tables(Listing(subset, labels, reference))

    for named_table in subset.info.tables:
        if not named_table.suite:
            yield from requested_tables(subset, named_table, tables)


def requested_tables(
    subset: Subset, named_table: NamedTable, tables: Callable[[Listing], NamedTables]
) -> NamedTables:
    """Yield `tables` for one entry of the study file, under its name and with its caption."""
    for name, table in tables(_named_listing(subset, named_table)):
        fields: dict[str, Any] = dict(vars(table))
        fields["caption"] = f"{named_table.caption} {table.caption}".strip()
        yield f"{slug(named_table.name)}-{name}", RequestedTable(**fields, request=named_table.name)


def _named_listing(subset: Subset, named_table: NamedTable) -> Listing:
    """Return the listing of a table that the study names. It may have models that are hidden."""
    every_model = [replace(model, label=subset.labels[model.name]) for model in subset.info.models]
    chosen = Subset(subset.source, every_model).view(
        dataset=named_table.datasets or None, split=named_table.splits or None
    )

    reference = named_table.reference
    if not reference and named_table.difference:
        reference = subset.settings.reference
    names = list(named_table.models or subset.models)
    if reference:
        names.append(reference)
    labels = [subset.labels[name] for name in dict.fromkeys(names)]
    return Listing(chosen, labels, subset.labels.get(reference or ""), named_table)

"""A file that asks several questions is a data set for each."""

from dataclasses import replace

import numpy as np

from tastebook.core.errors import count, quoted
from tastebook.study import limits, values
from tastebook.study.schema import DatasetSpec
from tastebook.study.table import Judgements, Log, Table


def _describes_items(table: Table) -> bool:
    """Whether each image, or each pair, has one value in `dimension`. Numbers may also count one rater's trials."""
    units = ["item_a", "item_b"] if "item_b" in table else ["item_id"]
    if "user_id" in table and values.code(table.frame["dimension"], table.name).values.str.isdigit().all():
        units.append("user_id")
    rows = table.frame[[]].assign(
        **{name: values.code(table.frame[name], table.name).codes for name in (*units, "dimension")}
    )
    return not rows.drop_duplicates().duplicated(units).any()


def by_dimension(judgements: Judgements, spec: DatasetSpec, log: Log) -> dict[str | None, Judgements]:
    table, header = judgements.table, judgements.presumed
    if "dimension" not in table:
        return {None: judgements}
    codes, found = values.categories(values.as_typed(table.frame["dimension"], table.name))
    named = {*spec.attributes, *(name for names in spec.intersections for name in names)}
    if header is not None and (
        header.strip() in named or not len(found) or (len(found) > 1 and _describes_items(table))
    ):
        if header.strip() not in named and len(found):
            message = (
                f'"{header}" tells no repeated judgements apart, so it is an attribute, and all are scored together. '
                f"If they are "
                f"different questions, declare `columns: {{dimension: {header}}}`."
            )
            log.add("warning", "dimensions_pooled", message)
        return {
            None: replace(judgements, table=table.having(table.frame.rename(columns={"dimension": header.strip()})))
        }
    values.filled(table, "dimension")
    limits.check(table.name, len(found), limits.DIMENSIONS, "dimensions", "Choose some with `where`.")
    if len(found) > 1:
        log.add("note", "dimensions", f"The {count(len(found), 'dimension')} are scored apart: {quoted(found)}.")
    rest = table.frame.drop(columns="dimension")
    return {name: replace(judgements, table=table.having(rest[codes == code])) for code, name in enumerate(found)}


def _key(name: str) -> str:
    return values.fold(name.replace("_", " ")).removesuffix(".0")


def rows_for(table: Table, dimension: str | None, others: list[str]) -> Table:
    """The predictions that are not for one of the `others`. Their `dimension` becomes whether they are for this one."""
    if "dimension" not in table:
        return table
    codes, found = values.as_typed(table.frame["dimension"], table.name)
    cells = np.array([*map(_key, found), ""])[codes]
    own = np.isin(cells, [_key(dimension), ""]) if dimension else np.ones(len(table), dtype=bool)
    return table.having(table.frame.assign(dimension=own)[own | ~np.isin(cells, list(map(_key, others)))])

"""Find the tables whose numbers are all in another table, so that a paper prints them once."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tastebook.chapters.common.model_tables import requested_as
from tastebook.render.blocks import Cell, FormattedTable

_NUMBER = re.compile(r"[+−]?\d+(\.\d+)?")


class _Printed(NamedTuple):
    """A number as a table prints it, and the labels of its row."""

    row: tuple[Cell | str, ...]
    value: float
    decimals: int

    def matches(self, other: "_Printed") -> bool:
        """Return whether the two could be one number of one row, rounded differently."""
        if self.row != other.row:
            return False
        if self.decimals == other.decimals:
            return self.value == other.value
        rounding = (10.0**-self.decimals + 10.0**-other.decimals) / 2
        return abs(self.value - other.value) <= rounding


def _numbers(table: FormattedTable) -> list[_Printed]:
    """Return a table's estimates. Counts, ranks and quoted values are text, and not a `Cell`."""
    numbers = []
    for row in table.rows:
        labels = tuple(row[: table.text_columns])
        for cell in row[table.text_columns :]:
            if isinstance(cell, Cell) and _NUMBER.fullmatch(cell.text):
                value = float(cell.text.replace("−", "-"))
                numbers.append(_Printed(labels, value, len(cell.text.partition(".")[2])))
    return numbers


def _holds(larger: list[_Printed], smaller: list[_Printed]) -> bool:
    """Return whether each number of one table is also in another."""
    return all(any(map(number.matches, larger)) for number in smaller)


def is_covered(table: FormattedTable, others: Iterable[FormattedTable]) -> bool:
    """Return whether some other tables, taken together, have all of a table's numbers."""
    printed = []
    for other in others:
        printed += _numbers(other)
    return _holds(printed, _numbers(table))


def repeated_tables(tables: Mapping[str, FormattedTable]) -> dict[str, str]:
    """Return the name of each table that another makes needless, with the name of that other.

    A request is an entry under `tables` in the study file. A requested table is dropped only if
    another table from the same entry has all its numbers.
    """
    numbers = {name: _numbers(table) for name, table in tables.items()}

    def precedence(name: str) -> tuple[int, bool]:
        """Put the largest first, and among equals those that the study names."""
        return -len(numbers[name]), not requested_as(tables[name])

    kept: list[str] = []
    shown_in = {}
    for name in sorted(tables, key=precedence):
        request = requested_as(tables[name])
        rivals = [other for other in kept if not request or requested_as(tables[other]) == request]
        holders = [other for other in rivals if _holds(numbers[other], numbers[name])]
        if holders and numbers[name]:
            shown_in[name] = holders[0]
        else:
            kept.append(name)
    return shown_in

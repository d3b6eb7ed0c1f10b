"""Decide which column plays which role, and report it. Where two could be meant, ask."""

import re
from collections.abc import Collection, Iterable

from tastebook.core.errors import InputError, quoted, suggest
from tastebook.study.readers import names
from tastebook.study.schema import File
from tastebook.study.table import SOURCE, Log, Table

_INDEX = re.compile(r"column 1|Unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0")


def is_index(column: str) -> bool:
    """Whether a column is one that pandas or R wrote for the row labels."""
    return bool(_INDEX.fullmatch(column))


class Columns:
    """Gives out a table's columns to roles, each column once. `barred` ones can be had only by declaring them."""

    def __init__(self, table: Table, file: File, flag: str, barred: Collection[str] = ()) -> None:
        self.table, self._flag, self._barred = table, flag, barred
        self.roles: dict[str, str] = {}
        for role, column in file.columns.items():
            if role not in names.ROLES:
                raise InputError(f'{table.name}: "{role}" in `columns` is not a role. {suggest(role, names.ROLES)}')
            self.roles[role] = self.find(column)
        if len(set(self.roles.values())) < len(self.roles):
            raise InputError(f"{table.name}: `columns` gives one column two roles. Name each column once.")
        self.set_aside = {self.find(column) for column in (*file.ignore, *file.attributes)}
        self._ignored = {self.find(column) for column in file.ignore}

    def find(self, column: str) -> str:
        close = [name for name in self.table.columns if names.plain(name) == names.plain(column)]
        if column in self.table or len(close) == 1:
            return column if column in self.table else close[0]
        raise InputError(f'{self.table.name}: has no column "{column}". {suggest(column, self.table.columns)}')

    @property
    def free(self) -> list[str]:
        taken = {*self.roles.values(), *self.set_aside, *self._barred}
        return [column for column in self.table.columns if column not in taken]

    def how_to_name(self, role: str, column: str = "NAME") -> str:
        return f"`columns: {{{role}: {column}}}` in the study file, or --column {self._flag}{role}={column}"

    def ask(self, role: str, candidates: list[str]) -> InputError:
        return InputError(
            f"{self.table.name}: {role} could be any of {quoted(candidates)}. "
            f"Say which, with {self.how_to_name(role, candidates[0])}."
        )

    def offers(self, role: str, depth: int | None = None) -> bool:
        """Whether `role` has a column, or could take one."""
        spellings = frozenset().union(*names.tiers(role)[:depth])
        return role in self.roles or any(names.plain(column) in spellings for column in self.free)

    def take(self, role: str, *, called: str | None = None, depth: int | None = None) -> bool:
        """Give `role` a column by its names, or by those of the role `called`, from the first `depth` tiers."""
        for tier in () if role in self.roles else names.tiers(called or role)[:depth]:
            found = [column for column in self.free if names.plain(column) in tier]
            if len(found) > 1:
                raise self.ask(role, found)
            if found:
                self.roles[role] = found[0]
                break
        return role in self.roles

    def take_sides(self, kind: str) -> bool:
        """Find the two sides' items, or their scores."""
        a, b = f"{kind}_a", f"{kind}_b"
        free = {names.plain(column): column for column in self.free}
        found = [(free[left], free[right]) for left, right in names.sided(kind) if left in free and right in free]
        if found and a not in self.roles and b not in self.roles:
            if len(found) > 1 and names.plain(found[0][0]) != names.plain(a):
                raise self.ask(a, [left for left, _ in found])
            self.roles[a], self.roles[b] = found[0]
        return a in self.roles and b in self.roles

    def take_index(self, role: str) -> bool:
        """Use unnamed row labels as IDs, unless they are numbers: those may be mere positions."""
        for column in [column for column in self.free if is_index(column)][:1] if role not in self.roles else ():
            if not self.table.frame[column].head(100).astype("str").str.fullmatch(r"\s*[\d.]+\s*").all():
                self.roles[role] = column
        return role in self.roles

    def require(self, *roles: str, hint: str = "") -> None:
        if lacking := [role for role in roles if role not in self.roles]:
            raise InputError(
                f"{self.table.name}: has no column for {' or '.join(lacking)}. Its columns are "
                f"{quoted(self.table.columns)}. If it is the right file, name the column with "
                f"{self.how_to_name(lacking[0])}.{hint}"
            )

    def renamed(self, log: Log, others: Iterable[str] = ()) -> Table:
        """The roles' columns under their roles' names, and any `others` that can be attributes."""
        frame, kept = self.table.frame, {column: role for role, column in self.roles.items()}
        for column in others:
            if column not in kept and column not in self._ignored and not is_index(column):
                shown = column.strip()
                kept[column] = f"{shown} (unused)" if shown in kept.values() else shown
        if mapped := [
            f'"{column}" as {role}' for role, column in self.roles.items() if names.plain(column) != names.plain(role)
        ]:
            log.add("note", "columns", f"{log.file}: read {', '.join(mapped)}.")
        return self.table.having(frame[[*kept, *[SOURCE] * (SOURCE in self.table)]].rename(columns=kept))

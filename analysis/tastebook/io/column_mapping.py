"""Decide which column plays which role, and report it. Where two could be meant, ask."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import pandas as pd

from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, quoted, suggest
from tastebook.io import names, values
from tastebook.io.file_spec import File
from tastebook.io.table import HIDDEN, LOADERS_PAGE, SOURCE, Log, Table

_INDEX = re.compile(r"column 1|Unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0")
_IDS = (
    "user_id",
    "item_id",
    "item_a",
    "item_b",
    "pair_id",
    "prompt_id",
    "ranking_id",
    "model",
    "run",
    "split",
)
_SIDE_BY_SIDE = ("rating", "label", "dimension")
_SUMMED = ("rating", "score", "score_a", "score_b")
ABOUT_ITEMS = ("prompt_id", "prompt", "generator")
"""The roles that a part of an ID may also play."""


class Columns:
    """Gives out a table's columns to roles, each column once. `barred` ones can be had only by declaring them.

    `several` holds the roles that were given a list of columns: the parts of an ID, or answers side by side.
    """

    def __init__(self, table: Table, file: File, flag: str, barred: Collection[str] = ()) -> None:
        self.table, self._flag, self._barred = table, flag, barred
        self._summed = _SUMMED if file.combined_by else ()
        self._headers = table.columns
        self.roles: dict[str, str] = {}
        self.several: dict[str, list[str]] = {}
        for role, listed in file.columns.items():
            if role not in names.ROLES:
                raise InputError(
                    f'{table.name}: "{role}" in `columns` is not a role. {suggest(role, names.ROLES)}'
                )
            parts = listed[0].split("+") if len(listed) == 1 and listed[0] not in table else listed
            self.give(role, list(dict.fromkeys(map(table.find, parts))))
        if len(set(self.roles.values())) < len(self.roles):
            raise InputError(
                f"{table.name}: `columns` gives one column two roles. Name each column once."
            )
        self._ignored = set(map(table.find, file.ignore))
        self.set_aside = self._ignored | set(map(table.find, file.attributes))

    def give(self, role: str, found: list[str]) -> None:
        if len(found) == 1:
            self.roles[role] = found[0]
            return
        if role not in (*_IDS, *_SIDE_BY_SIDE, *self._summed):
            remedy = "Name one."
            if role in _SUMMED:
                remedy = "Name one, or say how they combine, with `weights` or `histogram`."
            raise InputError(
                f"{self.table.name}: {role} takes one column, not {quoted(found)}. {remedy}"
            )
        self.several[role] = found
        if role in _IDS:
            parts = pd.DataFrame({name: values.ids(self.table, name).text() for name in found})
            joined = parts[found[0]].str.cat(parts[found[1:]], sep="/")
            if len(clashes := (distinct := joined[~parts.duplicated()])[distinct.duplicated()]):
                raise InputError(
                    f"{self.table.where(clashes.index[0])}: other values of {quoted(found)} also join to "
                    f"{quoted(clashes[:1])}. Take the / out of them."
                )
            self.add(role, "+".join(found), joined.array)

    def add(self, role: str, column: str, cells: object) -> None:
        self.table, self.roles[role] = (
            self.table.having(self.table.frame.assign(**{column: cells})),
            column,
        )

    def number_rows(self, role: str) -> None:
        self.add(role, "row number", "row " + self.table.frame.index.astype(TEXT))

    def is_index(self, column: str) -> bool:
        """Whether a column is one that pandas or R wrote for the row labels."""
        return not self.table.headless and bool(_INDEX.fullmatch(column))

    def holds_numbers(self, column: str) -> bool:
        cells = self.table.frame[column]
        if cells.dtype.kind in "fiu":
            return bool(cells.notna().any())
        sample = cells.dropna().astype(object) if cells.dtype != TEXT else cells[cells != ""]
        text = sample.head(200).map(str).astype(TEXT).str.strip()
        return bool(len(text)) and text.str.fullmatch(r"[-+−]?[\d.,]+([eE][-+]?\d+)?").mean() > 0.5

    @property
    def free(self) -> list[str]:
        taken = {*self.roles.values(), *self.set_aside, *self._barred}.union(*self.several.values())
        return [column for column in self.table.columns if column not in taken]

    @property
    def cells(self) -> list[str]:
        """The free columns that could hold ratings or scores."""
        return [
            column
            for column in self.free
            if not self.is_index(column) and column not in self.table.given
        ]

    @property
    def parts(self) -> list[str]:
        """The parts of IDs that say something by themselves, as a generator's name does."""
        parts = dict.fromkeys(
            name for role in ("item_id", "item_a", "item_b") for name in self.several.get(role, ())
        )
        return [
            name
            for name in parts
            if name not in self.roles.values() and not names.means(name, "item_id")
        ]

    def how_to_name(self, role: str, *columns: str) -> str:
        listed = f"[{', '.join(columns)}]" if len(columns) > 1 else "".join(columns) or "NAME"
        flag = f"--column {self._flag}{role}={'+'.join(columns) or 'NAME'}"
        return f"`columns: {{{role}: {listed}}}` in the study file, or {flag}"

    def ask(self, role: str, candidates: list[str]) -> InputError:
        return InputError(
            f"{self.table.name}: {role} could be any of {quoted(candidates)}. "
            f"Say which, with {self.how_to_name(role, candidates[0])}."
        )

    def offers(self, role: str, depth: int | None = None) -> bool:
        """Whether `role` has a column, or could take one."""
        return (
            role in self.roles
            or role in self.several
            or any(names.means(one, role, depth) for one in self.free)
        )

    def take(self, role: str, *, called: str | None = None, depth: int | None = None) -> bool:
        """Give `role` a column by its names, or by those of the role `called`, from the first `depth` tiers."""
        columns = [*self.free, *self.parts] if role in ABOUT_ITEMS else self.free
        for tier in (
            ()
            if role in self.roles or role in self.several
            else names.tiers(called or role)[:depth]
        ):
            found = [column for column in columns if names.plain(column) in tier]
            if len(found) > 1:
                raise self.ask(role, found)
            if found:
                self.roles[role] = found[0]
                break
        return role in self.roles or role in self.several

    def take_sides(self, kind: str) -> bool:
        """Find the two sides' items, or their scores."""
        a, b = f"{kind}_a", f"{kind}_b"
        free = {names.plain(column): column for column in self.free}
        for tier in () if a in self.roles or b in self.roles else names.sided(kind):
            found = list(
                dict.fromkeys((free[x], free[y]) for x, y in tier if x in free and y in free)
            )
            if len(found) > 1 and names.plain(found[0][0]) != names.plain(a):
                raise self.ask(a, [left for left, _ in found])
            if found:
                self.roles[a], self.roles[b] = found[0]
                break
        return a in self.roles and b in self.roles

    def winner_first(self, kind: str) -> bool:
        """Whether the sides are named for who won, as `chosen` and `rejected` are."""
        headers = (self.roles.get(f"{kind}_{side}", "") for side in "ab")
        return all(
            word in names.plain(header) for word, header in zip(names.WINNERS, headers, strict=True)
        )

    def take_index(self, role: str) -> bool:
        """Use unnamed row labels as IDs, unless they are numbers: those may be mere positions."""
        for column in (
            list(filter(_INDEX.fullmatch, self.free))[:1] if role not in self.roles else ()
        ):
            if (
                not self.table.frame[column]
                .head(100)
                .astype(TEXT)
                .str.fullmatch(r"\s*[-+]?[\d.,e-]+\s*")
                .all()
            ):
                self.roles[role] = column
        return role in self.roles

    def take_item(self) -> bool:
        """A bare `name` is the last resort, since it is as often a rater's or a model's."""
        return self.take("item_id", depth=4) or self.take_index("item_id") or self.take("item_id")

    def take_name_and_value(self, role: str) -> None:
        """Read two columns with no header, such as `a.png,3.5`."""
        bare = self.cells if self.table.headless else []
        if len(bare) == 2 and self.holds_numbers(bare[1]) and self.take_index("item_id"):
            self.roles[role] = bare[1]

    def option(self, key: str, value: str) -> str:
        shown = f"[{value.replace(',', ', ')}]" if "," in value else value
        return f"`{key}: {shown}` (--option {self._flag}{key}={value})"

    def _taken(self) -> dict[str, list[str]]:
        """Return the file's own columns that each role has."""
        taken = {role: [column] for role, column in self.roles.items() if column in self._headers}
        return taken | self.several

    def _others(self) -> list[str]:
        taken = set().union(*self._taken().values())
        return [column for column in (*self.table.opaque, *self._headers) if column not in taken]

    def explain(self) -> str:
        """Return the sentences that say which column was taken for what, and list the others."""
        taken = [f"{quoted(headers, 5)} as {role}" for role, headers in self._taken().items()]
        others = quoted(self._others(), 30)
        if not taken:
            return f"Its columns are {others}."
        return f"It took {', '.join(taken)}." + (
            f" The other columns are {others}." if others else ""
        )

    def require(self, *roles: str, hint: str = "", otherwise: str = "") -> None:
        """Refuse a table that lacks a role.

        `hint` is a likelier remedy than naming a column, and `otherwise` a less likely one.
        """
        if not (
            lacking := [
                role for role in roles if role not in self.roles and role not in self.several
            ]
        ):
            return
        table, own = (
            self.table,
            [column for column in self.table.columns if column not in self.table.given],
        )
        first = (
            f"{'' if table.headless else own[0]}{table.frame[own[0]].iloc[0]}"
            if len(own) == 1
            else ""
        )
        if mark := re.search(r"[=:~^#@!&]| (?=[-\d.]+$)", first):
            name = mark[0].strip() or "space"
            hint = f"If {name} stands between its cells, give {self.option('separator', name)}."
        elif table.headless:
            raise InputError(
                f"{table.name}: has no header. "
                + (
                    hint
                    or f"Name its {len(own)} columns with {self.option('header', ','.join([*roles, '…']))}."
                )
            )
        elif table.opaque and not any(map(self.holds_numbers, self.cells)):
            hint = (
                f"For nested data, as in {quoted(table.opaque)}, give `loader: module:function`. "
            )
            hint += LOADERS_PAGE
        remedy = hint or f"Name the column with {self.how_to_name(lacking[0])}."
        raise InputError(
            f"{table.name}: tastebook recognises no column for {' or '.join(lacking)}. "
            f"{self.explain()} {remedy} {otherwise}".rstrip()
        )

    def renamed(self, log: Log, others: Iterable[str] = (), hidden: Iterable[str] = ()) -> Table:
        """The roles' columns under their roles' names, and any `others` that can be attributes."""
        frame, kept = self.table.frame, {column: role for role, column in self.roles.items()}
        for column in others:
            if column not in kept and column not in self._ignored and not self.is_index(column):
                shown = column.strip()
                kept[column] = (
                    f"{shown} (unused)" if shown in (*kept.values(), *self.several) else shown
                )
        kept |= {column: HIDDEN + column for column in hidden if column not in kept}
        if mapped := [
            f'"{column}" as {role}'
            for role, column in self.roles.items()
            if names.plain(column) != names.plain(role)
        ]:
            log.add("note", "columns", f"{log.file}: read {', '.join(mapped)}.")
        frame = frame[[*kept, *[SOURCE] * (SOURCE in self.table)]].rename(columns=kept)
        slashes = {role: len(parts) - 1 for role, parts in self.several.items()}
        # Where every column is named for its role, there was nothing to get wrong.
        explanation = self.explain() if mapped or self._others() else ""
        return replace(self.table, frame=frame, slashes=slashes, explanation=explanation)

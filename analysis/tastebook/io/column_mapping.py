"""Decide which of a file's columns plays which role, and report it.

A role is one of tastebook's own columns, such as `user_id` or `rating`. It gets the column that
the user declared, or else one with a usual header for it (see `names`). Where two columns could
be meant, the file is refused with a question. `judged` and `predicted` decide which roles to fill.

A role's usual headers come in tiers, from the surest to the least sure. `depth=2` tries only the
first two tiers, and no `depth` tries them all.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import pandas as pd

from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, quoted, suggest
from tastebook.io import names, values
from tastebook.io.file_spec import File
from tastebook.io.table import HIDDEN, LOADERS_PAGE, SOURCE, Log, Table

# The headers that pandas and R give to row labels. "column 1" is our name for a blank header.
_INDEX = re.compile(r"column 1|Unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0")
_NUMBER = r"[-+−]?[\d.,]+([eE][-+]?\d+)?"
_POSITION = r"\s*[-+]?[\d.,e-]+\s*"
_UNUSUAL_SEPARATOR = re.compile(r"[=:~^#@!&]| (?=[-\d.]+$)")

# Three kinds of role may have several columns: IDs that are joined from parts, answers that stand
# side by side, and numbers that `weights` or `histogram` combines.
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
"""The roles that a column may play even while it is one part of a joined image ID."""


class Columns:
    """A table's column mapping while it is being built. Each column gets at most one role.

    `roles` has the column of each role. `several` has the roles that were given a list of columns.
    `set_aside` columns are declared as attributes or as ignored, and play no role. `barred` ones
    are never recognised by their headers, though the user may declare a role for them.
    `flag` is how the command line refers to this file, such as "pred.".
    """

    def __init__(self, table: Table, file: File, flag: str, barred: Collection[str] = ()) -> None:
        self.table = table
        self._flag = flag
        self._barred = barred
        self._summed = _SUMMED if file.combined_by else ()
        self._headers = table.columns
        self.roles: dict[str, str] = {}
        self.several: dict[str, list[str]] = {}
        for role, listed in file.columns.items():
            if role not in names.ROLES:
                raise InputError(
                    f'{table.name}: "{role}" in `columns` is not a role. '
                    f"{suggest(role, names.ROLES)}"
                )
            # The command line writes a list of columns as a+b.
            parts = listed[0].split("+") if len(listed) == 1 and listed[0] not in table else listed
            self.give(role, list(dict.fromkeys(map(table.find, parts))))
        if len(set(self.roles.values())) < len(self.roles):
            raise InputError(
                f"{table.name}: `columns` gives one column two roles. Name each column once."
            )
        self._ignored = set(map(table.find, file.ignore))
        self.set_aside = self._ignored | set(map(table.find, file.attributes))

    # What the table has

    def has(self, role: str) -> bool:
        """Say whether a role has its column, or its columns."""
        return role in self.roles or role in self.several

    def offers(self, role: str, depth: int | None = None) -> bool:
        """Say whether a role has a column, or could `take` one at this `depth`."""
        return self.has(role) or any(names.means(column, role, depth) for column in self.free)

    @property
    def free(self) -> list[str]:
        """The columns that could still be given a role."""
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

    def numeric_cells(self) -> list[str]:
        """Return those of `cells` that hold numbers."""
        return [column for column in self.cells if self.holds_numbers(column)]

    @property
    def parts(self) -> list[str]:
        """The parts of image IDs that say something by themselves, as a generator's name does."""
        parts: list[str] = []
        for role in ("item_id", "item_a", "item_b"):
            parts += self.several.get(role, [])
        return [
            column
            for column in dict.fromkeys(parts)
            if column not in self.roles.values() and not names.means(column, "item_id")
        ]

    def is_index(self, column: str) -> bool:
        """Say whether a column is one that pandas or R wrote for the row labels."""
        return not self.table.headless and bool(_INDEX.fullmatch(column))

    def holds_numbers(self, column: str) -> bool:
        """Say whether most of a column's first filled cells are numbers."""
        cells = self.table.frame[column]
        if cells.dtype.kind in "fiu":
            return bool(cells.notna().any())
        filled = cells[cells != ""] if cells.dtype == TEXT else cells.dropna().astype(object)
        sample = filled.head(200).map(str).astype(TEXT).str.strip()
        return len(sample) > 0 and sample.str.fullmatch(_NUMBER).mean() > 0.5

    def winner_first(self, kind: str) -> bool:
        """Say whether the sides are named for who won, as `chosen` and `rejected` are."""
        chosen, rejected = names.WINNERS
        header_a = names.plain(self.roles.get(f"{kind}_a", ""))
        header_b = names.plain(self.roles.get(f"{kind}_b", ""))
        return chosen in header_a and rejected in header_b

    # Giving columns their roles. Each `take` method says whether the role has a column afterwards.

    def give(self, role: str, headers: list[str]) -> None:
        """Give a role these columns. Refuse several, unless the role can have them."""
        if len(headers) == 1:
            self.roles[role] = headers[0]
            return
        if role not in (*_IDS, *_SIDE_BY_SIDE, *self._summed):
            remedy = "Name one."
            if role in _SUMMED:
                remedy = "Name one, or say how they combine, with `weights` or `histogram`."
            raise InputError(
                f"{self.table.name}: {role} takes one column, not {quoted(headers)}. {remedy}"
            )
        self.several[role] = headers
        if role in _IDS:
            self.add(role, "+".join(headers), self._joined_ids(headers).array)

    def _joined_ids(self, headers: list[str]) -> pd.Series:
        """Return each row's parts joined by slashes. Refuse a clash like a/b + c and a + b/c."""
        parts = pd.DataFrame({name: values.ids(self.table, name).text() for name in headers})
        joined = parts[headers[0]].str.cat(parts[headers[1:]], sep="/")
        of_distinct_parts = joined[~parts.duplicated()]
        clashes = of_distinct_parts[of_distinct_parts.duplicated()]
        if len(clashes):
            raise InputError(
                f"{self.table.where(clashes.index[0])}: other values of {quoted(headers)} also "
                f"join to {quoted(clashes[:1])}. Take the / out of them."
            )
        return joined

    def add(self, role: str, column: str, cells: object) -> None:
        """Add a column that the file does not have, and give it a role."""
        self.table = self.table.having(self.table.frame.assign(**{column: cells}))
        self.roles[role] = column

    def number_rows(self, role: str) -> None:
        """Use the row numbers as IDs."""
        self.add(role, "row number", "row " + self.table.frame.index.astype(TEXT))

    def take(self, role: str, *, called: str | None = None, depth: int | None = None) -> bool:
        """Give a role the free column that has one of its usual names.

        `called` borrows another role's names, and `depth` tries only so many tiers of them.
        """
        if self.has(role):
            return True
        available = self.free
        if role in ABOUT_ITEMS:
            available += self.parts
        for tier in names.tiers(called or role)[:depth]:
            candidates = [column for column in available if names.plain(column) in tier]
            if len(candidates) > 1:
                raise self.ask(role, candidates)
            if candidates:
                self.roles[role] = candidates[0]
                return True
        return False

    def take_sides(self, kind: str) -> bool:
        """Map both sides of a pair: their images if `kind` is "item", or their "score"."""
        role_a = f"{kind}_a"
        role_b = f"{kind}_b"
        if role_a in self.roles or role_b in self.roles:
            return role_a in self.roles and role_b in self.roles
        free = {names.plain(column): column for column in self.free}
        for tier in names.sided(kind):
            side_b_of = {free[a]: free[b] for a, b in tier if a in free and b in free}
            if not side_b_of:
                continue
            # Our own names come first in their tier, and win over any others.
            column_a = next(iter(side_b_of))
            if len(side_b_of) > 1 and names.plain(column_a) != names.plain(role_a):
                raise self.ask(role_a, list(side_b_of))
            self.roles[role_a] = column_a
            self.roles[role_b] = side_b_of[column_a]
            return True
        return False

    def take_index(self, role: str) -> bool:
        """Use unnamed row labels as IDs, unless they are numbers: those may be mere positions."""
        row_labels = [column for column in self.free if _INDEX.fullmatch(column)]
        if row_labels and role not in self.roles:
            sample = self.table.frame[row_labels[0]].head(100).astype(TEXT)
            if not sample.str.fullmatch(_POSITION).all():
                self.roles[role] = row_labels[0]
        return role in self.roles

    def take_item(self) -> bool:
        """Map the image IDs. A bare `name` comes last, as it is as often a rater's or a model's."""
        return self.take("item_id", depth=4) or self.take_index("item_id") or self.take("item_id")

    def take_name_and_value(self, role: str) -> None:
        """Read two columns with no header, such as `a.png,3.5`, as `item_id` and this role."""
        if not self.table.headless or len(self.cells) != 2:
            return
        second = self.cells[1]
        if self.holds_numbers(second) and self.take_index("item_id"):
            self.roles[role] = second

    # Messages

    def how_to_name(self, role: str, *columns: str) -> str:
        """Return how to declare a role's columns, in a study file and on the command line."""
        in_file = "".join(columns) or "NAME"
        if len(columns) > 1:
            in_file = f"[{', '.join(columns)}]"
        flag = f"--column {self._flag}{role}={'+'.join(columns) or 'NAME'}"
        return f"`columns: {{{role}: {in_file}}}` in the study file, or {flag}"

    def option(self, key: str, value: str) -> str:
        """Return how to give a key of this file, in a study file and on the command line."""
        in_file = f"[{value.replace(',', ', ')}]" if "," in value else value
        return f"`{key}: {in_file}` (--option {self._flag}{key}={value})"

    def ask(self, role: str, candidates: list[str]) -> InputError:
        """Return the error that asks which of several columns plays a role."""
        return InputError(
            f"{self.table.name}: {role} could be any of {quoted(candidates)}. "
            f"Say which, with {self.how_to_name(role, candidates[0])}."
        )

    def _taken(self) -> dict[str, list[str]]:
        """Return the file's own columns that each role has."""
        taken = {role: [column] for role, column in self.roles.items() if column in self._headers}
        return taken | self.several

    def _others(self) -> list[str]:
        """Return the file's own columns that have no role."""
        taken = set().union(*self._taken().values())
        return [column for column in (*self.table.opaque, *self._headers) if column not in taken]

    def explain(self) -> str:
        """Return the sentences that say which column was taken for what, and list the others."""
        taken = [f"{quoted(headers, 5)} as {role}" for role, headers in self._taken().items()]
        others = quoted(self._others(), 30)
        if not taken:
            return f"Its columns are {others}."
        explanation = f"It took {', '.join(taken)}."
        if others:
            explanation += f" The other columns are {others}."
        return explanation

    def require(self, *roles: str, hint: str = "", otherwise: str = "") -> None:
        """Refuse a table that lacks a role.

        `hint` is a likelier remedy than naming a column, and `otherwise` a less likely one.
        """
        lacking = [role for role in roles if not self.has(role)]
        if not lacking:
            return
        table = self.table
        in_file = [column for column in table.columns if column not in table.given]
        separator = self._unusual_separator(in_file)
        if separator:
            option = self.option("separator", separator)
            hint = f"If {separator} stands between its cells, give {option}."
        elif table.headless:
            if not hint:
                option = self.option("header", ",".join([*roles, "…"]))
                hint = f"Name its {len(in_file)} columns with {option}."
            raise InputError(f"{table.name}: has no header. {hint}")
        elif table.opaque and not self.numeric_cells():
            hint = (
                f"For nested data, as in {quoted(table.opaque)}, give `loader: module:function`. "
                f"{LOADERS_PAGE}"
            )
        elif not hint:
            hint = f"Name the column with {self.how_to_name(lacking[0])}."
        raise InputError(
            f"{table.name}: tastebook recognises no column for {' or '.join(lacking)}. "
            f"{self.explain()} {hint} {otherwise}".rstrip()
        )

    def _unusual_separator(self, in_file: list[str]) -> str | None:
        """Return what may separate the cells of a file that was read as a single column."""
        if len(in_file) != 1:
            return None
        header = "" if self.table.headless else in_file[0]
        first_cell = self.table.frame[in_file[0]].iloc[0]
        match = _UNUSUAL_SEPARATOR.search(f"{header}{first_cell}")
        if match is None:
            return None
        return "space" if match[0] == " " else match[0]

    # The result

    def renamed(self, log: Log, others: Iterable[str] = (), hidden: Iterable[str] = ()) -> Table:
        """Return the table with each mapped column under the name of its role.

        `others` are kept as attributes, and `hidden` ones only to tell rows apart.
        """
        new_names = {column: role for role, column in self.roles.items()}
        for column in others:
            if column in new_names or column in self._ignored or self.is_index(column):
                continue
            name = column.strip()
            if name in new_names.values() or name in self.several:
                name = f"{name} (unused)"
            new_names[column] = name
        for column in hidden:
            new_names.setdefault(column, HIDDEN + column)

        mapped = [
            f'"{column}" as {role}'
            for role, column in self.roles.items()
            if names.plain(column) != names.plain(role)
        ]
        if mapped:
            log.add("note", "columns", f"In {log.file}, we read {', '.join(mapped)}.")

        kept = list(new_names)
        if SOURCE in self.table:
            kept.append(SOURCE)
        frame = self.table.frame[kept].rename(columns=new_names)
        slashes = {role: len(parts) - 1 for role, parts in self.several.items()}
        # Where every column is named for its role, there was nothing to get wrong.
        explanation = self.explain() if mapped or self._others() else ""
        return replace(self.table, frame=frame, slashes=slashes, explanation=explanation)

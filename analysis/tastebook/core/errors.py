"""The errors that a user is meant to read, and helpers for wording them.

An `InputError` names the place in the input and the remedy, so it needs no traceback.
"""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_LONGEST_QUOTE = 120


class InputError(ValueError):
    """Bad input. It is a `ValueError`.

    Parameters:
        problems: Each names a place and a remedy. They are also its attribute `problems`.

    Returns:
        An exception whose text lists them.

    Example:
        >>> try:
        ...     tastebook.evaluate("absent.csv")
        ... except tastebook.InputError as error:
        ...     print(error.problems[0])
        absent.csv: no such file. Check the path.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class BuildError(RuntimeError):
    """A notebook, a predictor or the renderer failed. The message says where."""


class Problems:
    """Gathers input errors, so that one run reports all of them."""

    def __init__(self) -> None:
        self._problems: list[str] = []

    def add(self, problem: str) -> None:
        self._problems.append(problem)

    @contextmanager
    def gather(self) -> Iterator[None]:
        """Record an `InputError` from the block, and carry on after it."""
        try:
            yield
        except InputError as error:
            self._problems.extend(error.problems)

    def raise_any(self) -> None:
        """Raise one `InputError` with every distinct problem, if there are any."""
        if self._problems:
            raise InputError(*dict.fromkeys(self._problems))


def _quote(value: object) -> str:
    text = str(value).replace("\r", "\\r").replace("\n", "\\n")
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 3] + "…"
    return f'"{text}"'


def quoted(values: Iterable[object], most: int = 12) -> str:
    """List values in quotes, on one line, cut short where they are long or many."""
    values = list(values)
    shown = ", ".join(_quote(value) for value in values[:most])
    if len(values) > most:
        return f"{shown} and {len(values) - most:,} more"
    return shown


def suggest(word: object, options: Iterable[str]) -> str:
    """Return a sentence that names the option nearest to a wrong word, or else lists them."""
    options = list(options)
    if not options:
        return "There are none to choose from."
    close = difflib.get_close_matches(str(word), options, n=1)
    if close:
        return f'Did you mean "{close[0]}"?'
    return f"Choose from {quoted(options, 30)}."


def pluralise(number: int, noun: str) -> str:
    """Return "1 rater" or "2,513 raters"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_list(value: Any) -> list[Any]:
    """Return one value or several as a list. A string is one value."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]


def known_names(choice: str, value: Any, options: Iterable[str]) -> list[str]:
    """Return the distinct names in `value`, which is one name or several, if all are options.

    `choice` is the parameter's name, for the error message.
    """
    # A notebook's parameter may arrive as a number, but names are text.
    names = list(dict.fromkeys(map(str, as_list(value))))
    options = list(dict.fromkeys(options))
    for name in names:
        if name not in options:
            raise InputError(f'{choice}: there is no "{name}". {suggest(name, options)}')
    return names

"""Errors that are the input's fault, and the words that go into them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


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
        self._found: list[str] = []

    def add(self, problem: str) -> None:
        self._found.append(problem)

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._found.extend(error.problems)

    def raise_any(self) -> None:
        if self._found:
            raise InputError(*dict.fromkeys(self._found))


def quoted(values: Iterable[object], most: int = 12) -> str:
    """List values in quotes, on one line, cut short where they are long or many."""
    texts = [str(value).replace("\r", "\\r").replace("\n", "\\n") for value in values]
    shown = ", ".join(
        f'"{text}"' if len(text) <= 120 else f'"{text[:117]}…"' for text in texts[:most]
    )
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def suggest(word: object, known: Iterable[str]) -> str:
    """Name the nearest known word, or else list the known ones."""
    choices = list(known)
    if close := difflib.get_close_matches(str(word), choices, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from {quoted(choices, 30)}." if choices else "There are none to choose from."


def pluralise(number: int, noun: str) -> str:
    """Return "1 rater" or "2,513 raters"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def known_names(choice: str, value: Any, known: Iterable[str]) -> list[str]:
    """Check one name or several. A notebook's parameter may arrive as a number, but names are text."""
    names, known = list(dict.fromkeys(map(str, as_list(value)))), list(dict.fromkeys(known))
    for name in names:
        if name not in known:
            raise InputError(f'{choice}: there is no "{name}". {suggest(name, known)}')
    return names

"""What a reader should know about a result before trusting it."""

from typing import Literal, NamedTuple

Severity = Literal["serious", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "warning", "note")
UNPUBLISHED = " Not in the book: "
"""In a message, what follows this is for the author alone."""


class Finding(NamedTuple):
    """A message is published with the book up to any `UNPUBLISHED`. That part holds no rater's data and no path."""

    severity: Severity
    code: str
    dataset: str | None
    model: str | None
    message: str


def finding(severity: Severity, code: str, message: str, model: str | None = None) -> Finding:
    """A finding as a check yields it. The engine adds the data set."""
    return Finding(severity, code, None, model, message)

"""What a reader should know about a result before trusting it."""

from typing import Literal, NamedTuple

Severity = Literal["serious", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "warning", "note")


class Finding(NamedTuple):
    """A message is published with the book, so it holds no rater's ID or attributes and no local path."""

    severity: Severity
    code: str
    dataset: str | None
    model: str | None
    message: str


def finding(severity: Severity, code: str, message: str, model: str | None = None) -> Finding:
    """A finding as a check yields it. The engine adds the data set."""
    return Finding(severity, code, None, model, message)

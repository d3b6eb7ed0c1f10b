"""What a reader should know about a result before trusting it."""

from typing import Literal, NamedTuple

from tastebook.core.columns import Row

Severity = Literal["serious", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "warning", "note")


class Finding(NamedTuple):
    """A message is published with the book, so it holds no rater's ID or attributes and no local path."""

    severity: Severity
    code: str
    dataset: str | None
    model: str | None
    message: str


def finding(severity: Severity, code: str, message: str) -> Row:
    """A finding as an analysis yields it. Whoever runs the analysis adds the data set and the model."""
    return {"severity": severity, "code": code, "message": message}

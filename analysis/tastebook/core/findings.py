"""What a reader should know about a result before trusting it."""

from typing import Literal, NamedTuple

Severity = Literal["serious", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "warning", "note")
UNPUBLISHED = " Not in the book: "
"""In a message, what follows this is for the author alone."""


class Finding(NamedTuple):
    """One thing that a check noticed, such as a leak or a small sample.

    The message is published with the book, up to any `UNPUBLISHED`. That public part must hold no
    rater's data and no path.
    """

    severity: Severity
    code: str
    dataset: str | None
    model: str | None
    message: str


def finding(severity: Severity, code: str, message: str, model: str | None = None) -> Finding:
    """Return a finding with no data set yet. The engine adds that to whatever a check yields."""
    return Finding(severity, code, None, model, message)

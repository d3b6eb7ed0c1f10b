"""What every chapter's result object has in common.

A chapter's public function fetches the tables that it needs, and returns a `Result` that holds
them. Its `summary()`, `plot()` and `table()` then only read those tables: they compute nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self, TypeVar

import pandas as pd

from tastebook.analyses.requirements import NEEDS
from tastebook.core.errors import InputError, quoted
from tastebook.core.study import Kind
from tastebook.render import html
from tastebook.render.blocks import Block, Text
from tastebook.subset import Subset

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, with the file name and the caption that `show` gives it. Edit it through `ax`."""

    ax: "Axes"
    name: str
    caption: str
    on_page: bool = True
    """False for a figure that `show` exports, but does not display."""

    def __repr__(self) -> str:
        return self.caption


class Tables(list[Block]):
    """Formatted tables, for `show`. In Jupyter they display themselves."""

    def __init__(self, blocks: Iterable[Block | None], subset: Subset) -> None:
        super().__init__(block for block in blocks if block is not None)
        self.simulated = subset.info.simulated

    def _repr_html_(self) -> str:
        return html.standalone(self, simulated=self.simulated)


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """The answer to one question, about the data sets, splits and models in `subset`.

    `values` is its main table. A subclass adds a field for each further table that it words.
    """

    subset: Subset
    values: pd.DataFrame

    @abstractmethod
    def summary(self) -> str:
        """Return the answer in words, or "" if there is nothing to say."""

    @abstractmethod
    def table(self) -> Tables:
        """Return the answer as formatted tables, of which there may be none."""

    def plot(self) -> Plot | None:
        """Return the answer as a figure, or None if there is nothing to draw."""
        return None

    def each_split(self, kind: Kind | None = None) -> list[Self]:
        """Return a result for each split that has rows in `values`."""
        return self._parts(self.subset.scored_splits(kind))

    def each_dataset(self, kind: Kind | None = None) -> list[Self]:
        """Return a result for each data set that has rows in `values`."""
        return self._parts(self.subset.datasets(kind))

    def single_split(self) -> Self | None:
        """Return the result for the one split that a figure can show, or None if none has rows."""
        return _single(self.each_split(), "split")

    def single_dataset(self) -> Self | None:
        """Return the result for the one data set that a figure shows, or None if none has rows."""
        return _single(self.each_dataset(), "data set")

    def _parts(self, subsets: Iterable[Subset]) -> list[Self]:
        """Cut every table of this result down to each subset's rows."""
        parts = []
        for subset in subsets:
            tables = {}
            for field in fields(self):
                content = getattr(self, field.name)
                if isinstance(content, pd.DataFrame):
                    tables[field.name] = subset.own_rows(content)
            if len(tables["values"]):
                parts.append(replace(self, subset=subset, **tables))
        return parts

    def _nothing_to_report(self) -> str:
        """Return the words for a result with no summary. With no rows, they say what it needs."""
        name = self.values.attrs.get("table")
        if len(self.values) or name not in NEEDS:
            return "There is nothing to report here."
        # The study may lack nothing, since a result holds only what its view shows.
        return (
            f"There is nothing to report here. This analysis needs {NEEDS[name]}. "
            "It covers only the chosen splits and models, and only what may be published."
        )

    def _labelled_summary(self) -> str:
        summary = self.summary() or self._nothing_to_report()
        return f"Simulated data. {summary}" if self.subset.info.simulated else summary

    def __repr__(self) -> str:
        return self._labelled_summary()

    def _repr_html_(self) -> str:
        blocks = [Text(self._labelled_summary()), *self.table()]
        return html.standalone(blocks, simulated=self.subset.info.simulated)


Part = TypeVar("Part", bound=Result)


def _single(parts: Sequence[Part], noun: str) -> Part | None:
    if len(parts) > 1:
        titles = quoted(part.subset.title for part in parts)
        raise InputError(
            f"This figure shows one {noun}, and the result has {titles}. Pass the analysis a view "
            "of one, as in results.view(dataset=..., split=...)."
        )
    return parts[0] if parts else None


def paragraphs(parts: Sequence[Part], describe: Callable[[Part], str]) -> str:
    """Describe each part. Where there are several, each paragraph begins with its part's title."""
    texts = []
    for part in parts:
        text = describe(part)
        if text:
            texts.append(f"{part.subset.title}. {text}" if len(parts) > 1 else text)
    return "\n\n".join(texts)

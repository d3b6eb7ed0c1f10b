"""The public face of a subset, with the older names that users' notebooks still call."""

import re

import pandas as pd

from tastebook.core.metric import Metric
from tastebook.core.study import Kind
from tastebook.render.blocks import Block
from tastebook.subset import Subset


class View(Subset):
    """Some of a study's data sets, splits and models, as a reader sees them.

    Its tables have display names, the best model first, and nothing that may not be published.
    `results.view()` makes one. It has a `title`, and its `models` by name. Pass it to an analysis,
    such as `compare_groups`.

    Parameters:
        source: The results.
        models: The models to show.
        keep_order: Whether to keep them in that order.

    Returns:
        A view, which computes nothing until it is asked for a table.

    Example:
        >>> test_split = tastebook.load().view().test_splits("ratings")[0]
        >>> test_split.title
        '..., seen users'
        >>> test_split.table("metrics", metric="plcc")["metric"].unique().tolist()
        ['plcc']
    """

    def __repr__(self) -> str:
        return f"View({self.title})"

    # Everything below is an older name. The built-in notebooks use none of them, but notebooks that
    # users copied from earlier releases do.

    @property
    def key(self) -> str:
        """The name of the one data set."""
        return self.dataset.name

    @property
    def further(self) -> list[str]:
        """The names of the study's extra metrics."""
        return self.extra_metrics

    def places(self, kind: Kind | None = None, *, validation: bool = True) -> list["View"]:
        """Return `scored_splits`, or without `validation`, `test_splits`."""
        return self.scored_splits(kind) if validation else self.test_splits(kind)

    def validation(self, kind: Kind | None = None) -> list["View"]:
        """Return `validation_splits`."""
        return self.validation_splits(kind)

    def anchor(self, metric: str | Metric | None = None) -> str | None:
        """Name the reference model if it ran here, or else the leader."""
        return self.reference_or_leader(metric)

    def leaders(self, most: int) -> list[str]:
        """Name the best models, best first."""
        return self.best_models(most)

    def first(
        self,
        table: pd.DataFrame,
        *,
        models: int | None = None,
        groups: int | None = None,
        named: str = "",
    ) -> pd.DataFrame:
        """Return as much of a table as one figure can show.

        `models` and `groups` are the most to keep. `named` is a text, such as a summary, and any
        model that it mentions is kept.
        """
        mentioned = []
        if models is not None:
            for model in table["model"].dropna().unique():
                if re.search(rf"(?<!\w){re.escape(model)}(?!\w)", named):
                    mentioned.append(model)
        return self.for_figure(table, max_models=models, max_groups=groups, keep=mentioned)

    # `compat` imports every chapter, and so matplotlib. It waits until one of these is called.

    def describe(self, table: pd.DataFrame, form: str = "") -> str:
        """Say what some rows from this view's `table` mean."""
        from tastebook.results import compat

        return compat.describe(self, table, form)

    def caption(self, table: pd.DataFrame, form: str = "") -> str:
        """Caption the plot of some rows from this view's `table`."""
        from tastebook.results import compat

        return compat.caption(self, table, form)

    def tabulate(self, table: pd.DataFrame, form: str = "", *, fold: str = "") -> list[Block]:
        """Lay out some rows from this view's `table` for `show`, folded away under `fold`."""
        from tastebook.results import compat

        return compat.tabulate(self, table, form, fold)

"""The first page of the book: what is this study, which model leads, and how surely?

`overview` says what the study is, and gives the verdict for one featured split. Its figure sets
seen and new users side by side, and its table has the leader on every test split. The verdict and
the figure are the leaderboard's, in their short forms.

A *verdict* is the few sentences that say which model leads, and whether its lead is significant.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from tastebook.chapters.common.model_tables import TableRow
from tastebook.chapters.common.phrases import place, split_phrase
from tastebook.chapters.common.result import Plot, Result, Tables
from tastebook.chapters.common.verdict import (
    Ranking,
    Verdict,
    fetch_ranking,
    fetch_verdict,
)
from tastebook.chapters.leaderboard.comparison import (
    metrics,
    plot_metrics,
    short_metrics_caption,
)
from tastebook.core.data import ALL
from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records
from tastebook.subset import MetricChoice, Source, Subset

# A sentence counts the data sets, and does not name them, if there are more than this.
_MAX_NAMES = 4


def overview(source: Source, *, metric: MetricChoice = None) -> "Overview":
    """Say which model leads on each test split, with a verdict and a figure for one of them.

    Parameters:
        source: The `Results`, or a `View`.
        metric: A metric for ratings, such as `"plcc"` or `"rmse"`. By default, the headline.

    Returns:
        A result with `summary()`, `plot()` and `table()`, and `about()` for what the study is. Its
        `values` are the test splits' rows of the `metrics` table.

    Example:
        >>> tastebook.overview(tastebook.load()).summary()
        '... user SROCC ...'
    """
    subset = source.view()
    values = subset.table("metrics", metric=metric, validation=False)
    rankings = fetch_rankings(subset, values)

    featured = None
    split = _split_to_feature(subset, rankings)
    if split is not None:
        featured = fetch_verdict(split, metrics(split, metric=metric, guides=True))
    return Overview(subset, values, metric, rankings, featured)


def fetch_rankings(subset: Subset, values: pd.DataFrame) -> list[Ranking]:
    """Return the ranking on each split that has rows in `values`."""
    rankings = []
    for split in subset.scored_splits():
        rows = split.own_rows(values)
        if len(rows):
            rankings.append(fetch_ranking(split, rows))
    return rankings


def _split_to_feature(subset: Subset, rankings: Sequence[Ranking]) -> Subset | None:
    """Return the first split on which the study's focus model was run, or else the first."""
    for ranking in rankings:
        if subset.focus in set(ranking.values["model"]):
            return ranking.subset
    return rankings[0].subset if rankings else None


@dataclass(frozen=True, eq=False, repr=False)
class Overview(Result):
    """The ranking on each test split, and the verdict on the `featured` one."""

    metric: MetricChoice
    rankings: Sequence[Ranking]
    featured: Verdict | None

    def about(self) -> str:
        """Say what the study is: its title and description, its models, its raters and images."""
        info = self.subset.info
        judgements = "simulated judgements" if info.simulated else "people’s judgements"
        n_models = len(self.subset.models)
        if n_models:
            verb = "predicts" if n_models == 1 else "predict"
            aim = f"tests how well {pluralise(n_models, 'model')} {verb} {judgements} of images"
        else:
            aim = f"describes {judgements} of images"
        sentences = [f"The study “{info.title}” {aim}."]

        datasets = [f"“{dataset.title}”" for dataset in self.subset.datasets()]
        if len(datasets) > _MAX_NAMES:
            sentences.append(f"It uses {len(datasets)} data sets.")
        elif len(datasets) > 1:
            sentences.append(f"It uses the data sets {words.listed(datasets)}.")

        main_split = self.featured.subset if self.featured else self.subset.test_splits()[0]
        sentences += [_describe_size(split) for split in self._with_counterpart(main_split)]
        return "\n\n".join(filter(None, [" ".join(sentences), info.description.strip()]))

    def summary(self) -> str:
        """Say which model leads on the featured split, and whether its lead is significant."""
        if self.featured is None:
            return (
                "This study has no models. The book describes the judgements, how far people "
                "agree and what they preferred."
            )
        where = place(self.featured.subset) if len(self.rankings) > 1 else ""
        return self.featured.text(short=True, place=where)

    def plot(self, *, max_models: int = 8) -> Plot | None:
        """Draw the best models, and any that `summary()` names, for seen and for new users."""
        if self.featured is None:
            return None
        splits = self._with_counterpart(self.featured.subset)
        shown = self.subset.view(
            dataset=self.featured.subset.dataset.name, split=[str(part.split) for part in splits]
        )
        values = metrics(shown, metric=self.metric, guides=True)

        # Each split's leader is in the table below, so a reader will look for it here.
        named = list(self.featured.named_models(short=True))
        for split in splits:
            named += list(split.best_first(split.own_rows(values))["model"][:1])
        drawn = shown.for_figure(values, max_models=max_models, keep=named)
        if drawn.empty:
            return None
        if drawn["split"].nunique() == 1:
            shown = shown.only_split(shown.dataset, drawn["split"].iloc[0])
        return Plot(plot_metrics(drawn), "summary", short_metrics_caption(shown, drawn))

    def _with_counterpart(self, split: Subset) -> list[Subset]:
        """Return a split with its data set's test split of the other kind of users, seen first."""
        dataset = split.dataset
        users_are_new = split.split in dataset.unseen
        for other in self.subset.test_splits():
            is_other_kind = (other.split in dataset.unseen) != users_are_new
            if other.dataset.name == dataset.name and is_other_kind:
                return [other, split] if users_are_new else [split, other]
        return [split]

    def table(self) -> Tables:
        """Lay out the leader on each test split, its lead, and whether that is significant."""
        return Tables([leaders_table(self.subset, self.rankings)], self.subset)

    def validation(self) -> "ValidationVerdicts":
        """Return the verdicts on the validation splits, which the rest of this leaves out."""
        values = self.subset.table("metrics", metric=self.metric)
        on_validation = pd.Series(False, index=values.index)
        verdicts = []
        for split in self.subset.validation_splits():
            rows = split.own_rows(values)
            if len(rows):
                on_validation[rows.index] = True
                verdicts.append(fetch_verdict(split, rows))
        return ValidationVerdicts(self.subset, values[on_validation], verdicts)


def _describe_size(split: Subset) -> str:
    """Return a sentence with the numbers of judgements, images and raters in one split."""
    (size,) = records(split.table("splits"))
    judgements = pluralise(int(size.rows), split.dataset.kind.removesuffix("s"))
    text = f"“{split.info.label(split.dataset.name)}” has {judgements}"
    if split.split not in (None, ALL):
        text = f"{words.capital(split_phrase(split, str(split.split)))}, {text}"
    if split.dataset.kind == "ratings":
        text += f" of {pluralise(int(size.items), 'image')}"
    else:
        text += f" made from {pluralise(int(size.items), 'image')}"
    if split.dataset.has_users:
        text += f", judged by {pluralise(int(size.users), 'rater')}"
    return f"{text}."


@dataclass(frozen=True, eq=False, repr=False)
class ValidationVerdicts(Result):
    """The validation splits' rows of `metrics`, and the verdict on each of those splits."""

    verdicts: Sequence[Verdict]

    def summary(self) -> str:
        """Say which model leads on each validation split."""
        return "\n\n".join(
            verdict.text(short=True, place=place(verdict.subset)) for verdict in self.verdicts
        )

    def table(self) -> Tables:
        """Lay out the leader on each validation split."""
        return Tables([leaders_table(self.subset, self.verdicts)], self.subset)


def leaders_table(subset: Subset, rankings: Sequence[Ranking]) -> FormattedTable | None:
    """Return a table with a row for each ranking that has a leader, or None if none has."""
    rankings = [ranking for ranking in rankings if ranking.ranked]
    if not rankings:
        return None
    rows: list[TableRow] = [
        [_split_cell(ranking), _leader_cell(ranking), *_lead_cells(ranking)] for ranking in rankings
    ]
    caption = (
        "The model with the best score on each data set, and its lead over the runner-up. We call "
        "a lead significant if the leader beats every rival in a paired test."
    )
    if any(ranking.leader_was_trained_here for ranking in rankings):
        caption += f" {words.TRAINED} marks a model that was trained on data from the same source."
    header = ["Data set", "Leader", "Lead", "Significant"]
    return FormattedTable(caption, header, rows, text_columns=4)


def _split_cell(ranking: Ranking) -> Cell:
    detail = ranking.subset.measure_name(words.measure_of(ranking.leader))
    k = ranking.values["k"].max()
    if pd.notna(k):
        detail += f", k = {int(k)}"
    return Cell(ranking.subset.title, detail)


def _leader_cell(ranking: Ranking) -> Cell:
    leader = ranking.leader
    if words.in_percent(leader):
        value = f"{words.number(leader.value, percent=True)}%"
    else:
        value = words.number(leader.value)
    mark = words.TRAINED if ranking.leader_was_trained_here else ""
    return Cell(leader.model, value, mark=mark)


def _lead_cells(ranking: Ranking) -> TableRow:
    """Return the cells for the size of the lead, and for whether it is significant."""
    lead = ranking.lead()
    if lead is None:
        return [words.NO_VALUE, words.NO_VALUE]
    size = Cell(words.size(lead.size, ranking.leader), f"over {lead.over}")
    return [size, _significance_cell(ranking)]


def _significance_cell(ranking: Ranking) -> Cell:
    """Return whether the leader beats every other model, or how many could be the best."""
    status = ranking.status()
    if status == "untested":
        return Cell("untested")
    if ranking.leader_is_best:
        # The leader must pass every test, so the weakest of them decides.
        largest_p = ranking.tests_against_leader["p_value"].max()
        return Cell("yes", words.p_clause(largest_p), bold=True)
    if status == "significant":
        return Cell("yes", "among the models shown", bold=True)
    n_contenders = len(ranking.contenders)
    return Cell("no", f"(any of {n_contenders} could be best)" if n_contenders > 1 else "")

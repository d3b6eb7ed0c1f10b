"""Write the sentences of a paper's results section, and the macros that they cite.

A sentence holds a macro in place of each number, so that an author can copy it into a paper and
a rerun still updates its numbers. A macro's name starts with "tb", the data set and the split. If
the study file sets `parameters` for a chapter, "Chosen" comes next. So a name without "Chosen"
always refers to the headline measure.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.chapters.common.verdict import Ranking, fetch_ranking
from tastebook.chapters.paper.chosen import Chosen
from tastebook.chapters.paper.macros import (
    Macros,
    estimate_macros,
    few_shot_macros,
    k_word,
    leader_macros,
    model_words,
    prefixes,
    suite_prefixes,
)
from tastebook.chapters.paper.prose import setting_of
from tastebook.core.columns import ACCURACY
from tastebook.render import words
from tastebook.render.latex import escape
from tastebook.render.rows import records, where
from tastebook.subset import Subset


class ResultsText:
    """The paragraphs of each subsection, as LaTeX, and the plain text of their macros."""

    def __init__(self, chosen: Chosen) -> None:
        self.chosen = chosen
        self.macros = {"tbConfidence": chosen.view.confidence}
        self.comparison: list[str] = []
        self.few_shot: list[str] = []
        self.groups: list[str] = []
        self.group_figures: list[str] = []
        """The names of the figures that the paragraphs on groups are about."""
        self._settings_without_gap: dict[str, list[str]] = defaultdict(list)
        """The splits that have no significant gap, by the phrase for what was compared."""

        for prefix, split in prefixes(chosen.view).items():
            ranked_in = "pairwise" if split.dataset.kind == "pairs" else "leaderboard"
            subsections = [
                (ranked_in, self._leader_sentences, self.comparison),
                ("kshot", self._few_shot_sentences, self.few_shot),
                ("subgroups", self._group_sentences, self.groups),
            ]
            for chapter, write, paragraphs in subsections:
                shown = chosen.test_split(chapter, split)
                if shown is None:
                    continue
                infix = "Chosen" if chosen.parameters.get(chapter) else ""
                paragraph = " ".join(write(prefix + infix, shown))
                if paragraph:
                    paragraphs.append(paragraph)
        self.comparison += self._suite_paragraphs()
        if self._settings_without_gap:
            self.groups.append(" ".join(self._no_gap_sentences()))

    def _define(self, prefix: str, macros: Macros | list[tuple[str, str]]) -> None:
        for name, text in macros:
            self.macros[prefix + name] = text

    def _cite(self, name: str, unit: str = "", *, with_p: bool = False) -> str:
        """Return the LaTeX that prints a number, its unit, and any interval and adjusted p."""
        text = f"\\{name}{{}}{unit}"
        if self.macros[f"{name}Low"] == words.NO_VALUE:
            return text
        test = f", adjusted \\{name}P{{}}" if with_p else ""
        return f"{text} (\\tbConfidence{{}} interval \\{name}Low{{}} to \\{name}High{{}}{test})"

    def _leader_sentences(self, prefix: str, split: Subset) -> Iterator[str]:
        """Say which model scores best on a split, and whether the tests single it out."""
        ranking = self.chosen.ranking(split)
        if ranking.empty:
            return
        setting = _opening(split)
        ks = ranking["k"].dropna()
        if len(ks):
            self._define(prefix, [("K", words.whole(ks.max()))])
            setting += f", with $k = \\{prefix}K$ examples from each user"
        tested = fetch_ranking(split, ranking)
        measure = escape(split.name_of_measure_in(ranking))
        yield from self._ranking_sentences(prefix, tested, setting, measure)
        if len(tested.ranked) > 1 and tested.leader_was_trained_here:
            leader = f"\\{prefix}Leader{{}}"
            yield f"{leader} was trained on this data set, which may give it an advantage."

    def _suite_paragraphs(self) -> Iterator[str]:
        """Say which model has the best average over each suite of data sets."""
        view = self.chosen.selected("leaderboard")
        means = view.table("suites").dropna(subset="value")
        infix = "Chosen" if self.chosen.parameters.get("leaderboard") else ""
        for prefix, suite in suite_prefixes(means["suite"].unique()).items():
            comparisons = where(view.rows("suite_comparisons"), suite=suite)
            ranking = Ranking(view, where(means, suite=suite), comparisons)
            members = [info.name for info in view.info.datasets if suite in info.suites]
            setting = f"Over {escape(words.listed(map(view.info.label, members)))} together"
            yield " ".join(
                self._ranking_sentences(prefix + infix, ranking, setting, "average score")
            )

    def _ranking_sentences(
        self, prefix: str, ranking: Ranking, setting: str, measure: str
    ) -> Iterator[str]:
        """Give the leader's value and its lead. `setting` and `measure` are LaTeX."""
        self._define(prefix, leader_macros(ranking))
        percent = words.in_percent(ranking.leader)
        leader = f"\\{prefix}Leader{{}}"
        best = self._cite(f"{prefix}Best", r"\%" if percent else "")
        if len(ranking.ranked) == 1:
            yield f"{setting}, the {measure} of {leader} is {best}."
            return

        runner_up = f"\\{prefix}RunnerUp{{}}"
        if ranking.ranked[0].value == ranking.ranked[1].value:
            yield f"{setting}, {leader} ties with {runner_up} for the best {measure}, at {best}."
        else:
            lead = self._cite(f"{prefix}Lead", " points" if percent else "")
            yield f"{setting}, {leader} has the best {measure}, at {best}."
            yield f"It is ahead of the runner-up, {runner_up}, by {lead}."
        yield from _significance_sentences(prefix, ranking)

    def _few_shot_sentences(self, prefix: str, split: Subset) -> Iterator[str]:
        """Say whether each few-shot model gains from its smallest k to its largest."""
        if split.dataset.kind == "pairs":
            return
        curves = where(self.chosen.curves(split).values, few_shot=True)
        word_of = model_words(split)
        self._define(prefix, few_shot_macros(curves, word_of))
        setting = f"{_opening(split)}, "
        for model in curves["model"].unique():
            curve = records(where(curves, model=model).sort_values("k"))
            first = curve[0]
            last = curve[-1]
            if pd.isna(last.gain):
                continue
            name = prefix + word_of[model]
            self._define(name, [("FirstK", words.whole(first.k)), ("LastK", words.whole(last.k))])
            at_last = name + k_word(last.k)
            measure = escape(split.measure_name(words.measure_of(last)))
            change = self._cite(f"{at_last}Gain", with_p=pd.notna(last.p_adjusted))
            yield f"{setting}{escape(model)} {_response_to_examples(split, last)}."
            yield (
                f"Its {measure} goes from \\{name}{k_word(first.k)}{{}} at $k = \\{name}FirstK$ "
                f"to \\{at_last}{{}} at $k = \\{name}LastK$, a change of {change}."
            )
            excludes_zero = last.gain_low > 0 or last.gain_high < 0
            if excludes_zero and last.p_adjusted >= split.alpha:
                yield (
                    "This interval excludes zero, but unlike the test it does not allow for trying "
                    "several values of $k$."
                )
            setting = ""

    def _group_sentences(self, prefix: str, split: Subset) -> Iterator[str]:
        """State a split's clearest gap between groups of users, or else of images."""
        members = "users"
        tests = self.chosen.groups(split, "users").tests.dropna(subset="p_over_models")
        if tests.empty:
            members = "pairs" if split.dataset.kind == "pairs" else "images"
            tests = self.chosen.groups(split, "images").tests.dropna(subset="p_over_models")
        if tests.empty:
            return
        self.group_figures.append(split.name("subgroups", members))

        rows = records(tests.sort_values("p_value", kind="stable"))
        significant = [row for row in rows if row.p_over_models < split.alpha]
        clearest = (significant or rows)[0]
        measure = escape(split.measure_name(words.measure_of(clearest)))
        if not significant:
            compared = f"in {measure} between groups of {members}"
            self._settings_without_gap[compared].append(escape(setting_of(split)))
            return

        gap = significant[0]
        self._define(f"{prefix}Gap", _gap_macros(gap, len(significant)))
        name = f"\\{prefix}Gap"
        attribute = f"{name}Attribute{{}}"
        direction = "higher" if split.source.metric(gap.metric).lower_is_better else "lower"
        size = self._cite(f"{prefix}Gap", " points" if words.in_percent(gap) else "", with_p=True)
        yield (
            f"{_opening(split)}, {name}Model{{}} does worse for {members} whose {attribute} is "
            f"``{name}WorseGroup{{}}'' than for those whose {attribute} is "
            f"``{name}BetterGroup{{}}''."
        )
        yield f"Its {measure} for ``{name}WorseGroup{{}}'' is {direction} by {size}."
        # Unequal numbers of ratings can fake a gap in a correlation.
        if gap.uneven_counts and gap.metric != ACCURACY:
            yield "These groups gave unequal numbers of ratings, which alone can cause such a gap."
        if len(significant) > 1:
            yield (
                f"This is the clearest of {name}Count{{}} significant gaps in this split, over "
                "all models and attributes."
            )

    def _no_gap_sentences(self) -> Iterator[str]:
        """Name together all the splits on which no gap between groups is significant."""
        for compared, settings in self._settings_without_gap.items():
            setting = words.capital(words.listed(settings))
            yield f"{setting}, we find no significant gap {compared}."
        yield "A gap may still exist there, and be too small for these data to show."


def _opening(split: Subset) -> str:
    """Return the LaTeX that begins a sentence about a split, as in "For seen users on London"."""
    return escape(words.capital(setting_of(split)))


def _significance_sentences(prefix: str, ranking: Ranking) -> Iterator[str]:
    """Say whether the tests single out the leader, and otherwise which models could be the best."""
    if ranking.status() == "untested":
        yield "We did not test the differences between the models."
        return
    verdict = f"\\{prefix}Leader{{}} is \\{prefix}LeaderIs{{}}"
    margin = ranking.lead()
    if margin and margin.low > 0:
        lower_end = words.number(margin.low, words.in_percent(ranking.leader))
        if set(lower_end) <= set("0."):
            yield "The lower end of that interval is just above zero before rounding."
    if ranking.leader_is_best:
        yield f"{verdict}."
        return
    if margin and margin.low > 0:
        yield f"That interval excludes zero, but it concerns only one rival, and {verdict}."
    elif margin and margin.size > 0:
        yield f"However, {verdict}."
    if len(ranking.contenders) > 1:
        yield f"The models that could be the best are \\{prefix}BestSet{{}}."
    elif ranking.contenders:
        yield f"Of the models shown, only \\{prefix}BestSet{{}} could be the best."


def _response_to_examples(split: Subset, row: Any) -> str:
    """Say what the test of a k-shot gain shows, to follow a model's name."""
    examples = "as it sees more of a user's ratings"
    if pd.isna(row.p_adjusted):
        return f"was scored {examples}, but its change was not tested"
    if row.p_adjusted < split.alpha:
        has_improved = row.gain * split.source.metric(row.metric).sign > 0
        return f"improves {examples}" if has_improved else f"gets worse {examples}"
    return f"does not change significantly {examples}"


def _gap_macros(gap: Any, n_significant: int) -> Macros:
    """Yield the macros of a row of `subgroup_tests`."""
    percent = words.in_percent(gap)
    yield from estimate_macros(
        "", gap.pair_gap, gap.pair_low, gap.pair_high, percent, gap.p_over_models
    )
    yield "Model", gap.model
    yield "Attribute", gap.attribute
    yield "WorseGroup", gap.low_group
    yield "BetterGroup", gap.high_group
    yield "Count", words.whole(n_significant)

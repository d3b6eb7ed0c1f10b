"""Write the sentences of a paper's results section, and the macros that they cite.

A sentence holds a macro in place of each number, so that an author can copy it into a paper and
a rerun still updates its numbers. A macro's name starts with "tb", the data set and the split. If
the study file sets `parameters` for a chapter, "Chosen" comes next. So a name without "Chosen"
always refers to the headline measure.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.chapters.common.verdict import fetch_ranking
from tastebook.chapters.paper.chosen import Chosen
from tastebook.chapters.paper.macros import (
    Macros,
    estimate_macros,
    few_shot_macros,
    k_word,
    leader_macros,
    model_words,
    prefixes,
)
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
        self._define(prefix, leader_macros(split, ranking))
        percent = words.in_percent(records(ranking)[0])
        setting = f"On {escape(split.title)}"
        ks = ranking["k"].dropna()
        if len(ks):
            self._define(prefix, [("K", words.whole(ks.max()))])
            setting += f", given $k = \\{prefix}K$ of each user's ratings"
        leader = f"\\{prefix}Leader{{}}"
        measure = escape(split.name_of_measure_in(ranking))
        best = self._cite(f"{prefix}Best", r"\%" if percent else "")
        if f"{prefix}Lead" not in self.macros:
            yield f"{setting}, the {measure} of {leader} is {best}."
            return

        lead = self._cite(f"{prefix}Lead", " points" if percent else "")
        yield f"{setting}, {leader} has the best {measure}, at {best}."
        yield f"Its lead over \\{prefix}RunnerUp{{}} is {lead}."
        if self.macros[f"{prefix}LeaderIs"] == "untested":
            yield "The difference was not tested."
            return
        tested = fetch_ranking(split, ranking)
        verdict = f"{leader} is \\{prefix}LeaderIs{{}}"
        margin = tested.lead()
        if not tested.leader_is_best and margin and margin.low > 0:
            yield f"Although that interval excludes zero, it concerns one rival only: {verdict}."
        else:
            yield f"In paired tests, {verdict}."
        if not tested.leader_is_best and tested.contenders:
            yield f"Allowing for the number of models, \\{prefix}BestSet{{}} could be the best."

    def _few_shot_sentences(self, prefix: str, split: Subset) -> Iterator[str]:
        """Say whether each few-shot model gains from its smallest k to its largest."""
        if split.dataset.kind == "pairs":
            return
        curves = where(self.chosen.curves(split).values, few_shot=True)
        word_of = model_words(split)
        self._define(prefix, few_shot_macros(curves, word_of))
        setting = f"On {escape(split.title)}, "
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

        setting = f"On {escape(split.title)}"
        rows = records(tests.sort_values("p_value", kind="stable"))
        significant = [row for row in rows if row.p_over_models < split.alpha]
        if not significant:
            yield f"{setting}, no gap between groups of {members} is significant for any model."
            yield "That does not show that the groups are served equally well."
            return

        gap = significant[0]
        self._define(f"{prefix}Gap", _gap_macros(gap, len(significant)))
        name = f"\\{prefix}Gap"
        measure = escape(split.measure_name(words.measure_of(gap)))
        direction = "higher" if split.source.metric(gap.metric).lower_is_better else "lower"
        size = self._cite(f"{prefix}Gap", " points" if words.in_percent(gap) else "", with_p=True)
        yield (
            f"{setting}, {name}Model{{}} scores worse for {members} whose {name}Attribute{{}} is "
            f"``{name}WorseGroup{{}}'' than for those in the group ``{name}BetterGroup{{}}''."
        )
        yield f"Its {measure} is {direction} by {size}."
        # Unequal numbers of ratings can fake a gap in a correlation.
        if gap.uneven_counts and gap.metric != ACCURACY:
            yield "These groups gave unequal numbers of ratings, which alone can cause such a gap."
        if len(significant) > 1:
            yield f"This is the clearest of {name}Count{{}} significant gaps."


def _response_to_examples(split: Subset, row: Any) -> str:
    """Say what the test of a k-shot gain shows, to follow a model's name."""
    examples = "as it sees more of a new user's ratings"
    if pd.isna(row.p_adjusted):
        return f"was scored {examples}, but its change was not tested"
    if row.p_adjusted < split.alpha:
        has_improved = row.gain * split.source.metric(row.metric).sign > 0
        return f"improves {examples}" if has_improved else f"gets worse {examples}"
    if row.gain_low > 0 or row.gain_high < 0:
        return (
            f"does not change significantly {examples}, once the test allows for the several "
            "values of $k$, which the interval does not"
        )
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

"""Say which model leads on a split, by how much, and whether it is shown to be the best.

A `Ranking` holds the models' values on one split, and the paired tests between them. A `Verdict`
adds what is needed to put the ranking into words. The `fetch_` functions read the tables, and the
sentences then read only those objects. The book, the terminal and the paper's macros all use this.
Which model is best is decided in `stats/best_set.py`, and read here from two columns of `metrics`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pandas as pd

from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.rows import by, records, where
from tastebook.subset import Subset

TRAINED_ONCE = (
    "Only one training run of each model was scored, so another run could change this order."
)
RUNS_FIXED = (
    "The tests ignore the variation between training runs, so another run could change this order."
)

# A sentence counts models, in place of naming them, if there are more than this.
_MAX_NAMED = 4


def holm_family(subset: Subset) -> str:
    """Name the tests that a comparison's `p_adjusted` is corrected over, to follow "over"."""
    if not subset.reference:
        return "all pairs of models"
    return (
        f"the comparisons with {subset.reference} where that is one of the two models, "
        "and otherwise over all pairs of models"
    )


def rough_note(comparisons: pd.DataFrame) -> str:
    """Return a warning if some tests rest on too few users or images, and otherwise ""."""
    small_samples = comparisons["rough"].dropna().unique()
    if len(small_samples) == 0:
        return ""
    return f" With only {words.listed(small_samples)}, the tests are rough."


def ruled_out(values: pd.DataFrame) -> set[str]:
    """Return the models that are significantly worse than the best. An untested one is not."""
    return set(values["model"][~values["in_best_set"].fillna(True)])


def versus(comparisons: pd.DataFrame, model: str) -> pd.DataFrame:
    """Return the comparisons with `model`, each as another model (`model_a`) minus that one."""
    as_a = comparisons[comparisons["model_a"] == model]
    as_b = comparisons[comparisons["model_b"] == model]
    swapped = as_a.assign(
        model_a=as_a["model_b"],
        model_b=as_a["model_a"],
        difference=-as_a["difference"],
        ci_low=-as_a["ci_high"],
        ci_high=-as_a["ci_low"],
    )
    if "p_against_a" in comparisons:
        swapped = swapped.assign(p_against_a=as_a["p_against_b"], p_against_b=as_a["p_against_a"])
    both = pd.concat([swapped, as_b])
    return both.sort_values("difference", ascending=False, kind="stable")


def lead_interval(test: Any, sign: float) -> tuple[float, float]:
    """Turn the interval of a row of `versus` into that of a lead, where positive is better.

    The row has the other model minus the leader, so the interval is negated.
    `sign` is 1 for a metric that is better when higher, and −1 for one that is better when lower.
    """
    low, high = sorted([-sign * test.ci_low, -sign * test.ci_high])
    return low, high


class Lead(NamedTuple):
    """How far the leader is ahead of the model `over`, with an interval.

    `p` is Holm-corrected, and `p_unadjusted` is not.
    """

    over: str
    size: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    p_unadjusted: float = math.nan

    def status(self, subset: Subset) -> str:
        """Return "significant", "not significant" or "untested", after Holm's correction."""
        if math.isnan(self.p):
            return "untested"
        return "significant" if self.p < subset.alpha else "not significant"


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Rows of the `metrics` table for one measure on one split, and their `comparisons`."""

    subset: Subset
    values: pd.DataFrame
    comparisons: pd.DataFrame

    @cached_property
    def ranked(self) -> list[Any]:
        """The rows that have a value, from the best to the worst."""
        return records(self.subset.best_first(self.values))

    @property
    def leader(self) -> Any:
        """The best row."""
        return self.ranked[0]

    @property
    def sign(self) -> float:
        """1 if the metric is better when higher, and −1 if it is better when lower."""
        return self.subset.source.metric(self.leader.metric).sign

    @cached_property
    def tests_against_leader(self) -> pd.DataFrame:
        """The comparisons with the leader that could be tested. `model_a` is the other model."""
        return versus(self.comparisons, self.leader.model).dropna(subset="p_adjusted")

    @property
    def leader_is_best(self) -> bool:
        """Whether the leader is significantly better than every other model of the study."""
        return bool(pd.notna(self.leader.is_best) and self.leader.is_best)

    @property
    def contenders(self) -> list[str]:
        """The models here that have not been ruled out as the study's best, from the first down."""
        excluded = ruled_out(self.values)
        return [row.model for row in self.ranked if row.model not in excluded]

    def status(self) -> str:
        """Return "significant" if the leader beats all here, or "not significant" or "untested"."""
        tests = self.tests_against_leader
        if tests.empty:
            return "untested"
        # If some models are hidden, the leader may beat all that are shown and not be the best.
        # The choice of what to show was not tested, so that claim takes Holm's correction.
        beaten = tests["model_a"][tests["p_adjusted"] < self.subset.alpha]
        beats_all_shown = set(beaten) >= {row.model for row in self.ranked[1:]}
        return "significant" if self.leader_is_best or beats_all_shown else "not significant"

    @property
    def leader_was_trained_here(self) -> bool:
        """Whether the leader was trained on this data set, which gives it an advantage."""
        return any(
            model.label == self.leader.model and self.leader.dataset in model.trained_on
            for model in self.subset.shown_models
        )

    def lead(self, over: str | None = None) -> Lead | None:
        """Return the lead over a model, by default the runner-up. A lone model has none."""
        row_of = {row.model: row for row in self.ranked}
        if len(row_of) < 2:
            return None
        other = row_of[over] if over else self.ranked[1]
        size = abs(self.leader.value - other.value)
        test = by(self.tests_against_leader, "model_a").get(other.model)
        if test is None:
            return Lead(other.model, size)
        low, high = lead_interval(test, self.sign)
        return Lead(other.model, size, low, high, test.p_adjusted, test.p_value)


class Sentence(NamedTuple):
    """A sentence, and the models that it names. A figure beside it must draw those models."""

    text: str
    models: Sequence[str] = ()


def who_is_best(ranking: Ranking, *, short: bool = False) -> Sentence:
    """Say that the leader is the best, or else which models could be. There are two or more.

    The short sentence counts those models if there are many.
    """
    leader, *others = [row.model for row in ranking.ranked]
    on_top = _who_is_on_top(ranking)
    status = ranking.status()
    if status == "untested":
        return on_top._replace(text=f"{on_top.text}, but the differences are untested.")

    named = others if len(others) <= _MAX_NAMED else []
    all_others = words.listed(named) if named else f"all {len(others)} other models"
    if ranking.leader_is_best:
        text = f"{leader} is the best model, and is significantly better than {all_others}."
        return Sentence(text, [leader, *named])

    contenders = ranking.contenders
    if leader not in contenders:  # Only a model with a better value can rule it out.
        hidden = "a model that is not shown is significantly better"
    else:
        hidden = "a model that is not shown could be the best"
    if status == "significant":
        text = (
            f"{on_top.text} of the models shown. It is significantly better than {all_others}, "
            f"but {hidden}."
        )
        return Sentence(text, [leader, *named])
    if leader not in contenders:
        return on_top._replace(text=f"{on_top.text} of the models shown, but {hidden}.")
    if len(contenders) == 1:
        text = (
            f"{on_top.text}, and the tests rule out every other model here as the best. Even so, "
            f"{leader} is not significantly better than every other model in a direct test."
        )
        return on_top._replace(text=text)

    rivals = [model for model in contenders if model not in on_top.models]
    if not rivals:
        return on_top._replace(text=f"{on_top.text}, so the result is too close to call.")
    is_close = "are too close" if len(on_top.models) > 1 else "is too close"
    if short and len(rivals) > _MAX_NAMED:
        text = f"{on_top.text}, but {is_close} to {len(rivals)} other models to call."
        return on_top._replace(text=text)
    return Sentence(f"{on_top.text}, but {is_close} to {words.listed(rivals)} to call.", contenders)


def _who_is_on_top(ranking: Ranking) -> Sentence:
    """Return, say, "A scores highest", with no full stop. Models that tie exactly are all named."""
    models = [row.model for row in ranking.ranked if row.value == ranking.leader.value]
    if len(models) > 1:
        return Sentence(f"{words.listed(models)} share the best score", models)
    if ranking.sign < 0:
        label = ranking.subset.source.metric(ranking.leader.metric).label
        return Sentence(f"{models[0]} has the lowest {label}", models)
    return Sentence(f"{models[0]} scores highest", models)


def value_in_words(subset: Subset, row: Any) -> str:
    """Write a row's value for a sentence, as "65.2% (95% interval 63.0 to 67.4)"."""
    unit: Literal["", "%"] = "%" if words.in_percent(row) else ""
    return words.with_interval(row.value, row.ci_low, row.ci_high, subset.confidence, unit)


def lead_in_words(ranking: Ranking, lead: Lead) -> str:
    """Write the size of a lead, its interval and its test, to follow "ahead by" or "behind by"."""
    subset = ranking.subset
    unit: Literal["", " points"] = " points" if words.in_percent(ranking.leader) else ""
    size = words.with_interval(lead.size, lead.low, lead.high, subset.confidence, unit)
    if math.isnan(lead.p):
        return size
    if ranking.leader_is_best:
        # The test that names a best model needs no correction, so its own p is given.
        return f"{size}, with {words.p_clause(lead.p_unadjusted)}"
    if lead.low > 0 and lead.p_unadjusted < subset.alpha <= lead.p:
        return (
            f"{size}. That interval excludes zero, but the gap is not significant once the test "
            f"is corrected for the number of models ({words.adjusted(lead.p)})"
        )
    return f"{size}, which is {lead.status(subset)} ({words.adjusted(lead.p)})"


def describe_lead(ranking: Ranking) -> list[Sentence]:
    """Say how far the leader is ahead of the runner-up, unless it is alone or they tie exactly."""
    lead = ranking.lead()
    if lead is None or lead.size == 0:
        return []
    # Unless the leader is the best, the sentences before this one are about its rivals too.
    subject = "It" if ranking.leader_is_best else ranking.leader.model
    text = f"{subject} is ahead of {lead.over} by {lead_in_words(ranking, lead)}."
    return [Sentence(text, [lead.over])]


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Ranking):
    """A ranking in words.

    `coverage` says which models are personalised. `zero_shot` has the few-shot models' rows of the
    `kshot` table at k = 0. Each is empty unless the sentences need it.
    """

    coverage: pd.DataFrame
    zero_shot: pd.DataFrame

    def text(self, *, short: bool = False, place: str = "") -> str:
        """Return the verdict. The short one leaves out equivalence and training runs.

        `place` names the split in the first sentence, as in "for seen users on London".
        """
        return " ".join(sentence.text for sentence in self.sentences(short=short, place=place))

    def named_models(self, *, short: bool = False) -> set[str]:
        """Return the models that `text` names."""
        named: set[str] = set()
        for sentence in self.sentences(short=short):
            named.update(sentence.models)
        return named

    def sentences(self, *, short: bool = False, place: str = "") -> list[Sentence]:
        """Return the sentences of `text`."""
        if self.values.empty:
            return [Sentence(f"No model was run {place or 'here'}.")]
        measure_name = self.subset.name_of_measure_in(self.values)
        if not self.ranked:
            return [Sentence(f"No model has a value of {measure_name} {place or 'here'}.")]

        # The answer comes first, in words, and the numbers follow.
        if len(self.ranked) == 1:
            only = self.leader.model
            sentences = [Sentence(f"{only} is the only model.", [only])]
        else:
            sentences = [who_is_best(self, short=short)]
        if place:
            opening = f"{words.capital(place)}, {sentences[0].text}"
            sentences[0] = sentences[0]._replace(text=opening)
        sentences.append(self._score_of_leader(measure_name, after=sentences[0]))
        if len(self.ranked) > 1:
            sentences += describe_lead(self)
            sentences += self._rank_of_focus()
            sentences += self._small_sample_caveat()
            if not short:
                sentences += self._tests()
        sentences += self._on_new_users()
        if self.leader_was_trained_here:
            leader = self.leader.model
            text = f"{leader} was trained on data from the same source, which may favour it."
            sentences.append(Sentence(text))
        return sentences

    def _score_of_leader(self, measure_name: str, after: Sentence) -> Sentence:
        score = value_in_words(self.subset, self.leader)
        if self.sign < 0:
            score += ", where lower is better"
        # After a sentence that ends with a rival, "its" could be read as the rival's.
        if len(after.models) == 1 or self.leader_is_best:
            subject = f"its {measure_name}"
        else:
            subject = f"the {measure_name} of {self.leader.model}"
        text = words.capital(f"{self._k_clause()}{subject} is {score}.")
        return Sentence(text, [self.leader.model])

    def _rank_of_focus(self) -> list[Sentence]:
        """Say where the focus (the author's own model) ranks, unless it is first or second."""
        for rank, row in enumerate(self.ranked[2:], start=3):
            if row.model != self.subset.focus:
                continue
            lead = self.lead(over=row.model)
            assert lead is not None
            text = (
                f"{row.model} ranks {rank} of {len(self.ranked)}, with "
                f"{value_in_words(self.subset, row)}. It is behind {self.leader.model} by "
                f"{lead_in_words(self, lead)}."
            )
            return [Sentence(text, [row.model])]
        return []

    # Significance

    def _small_sample_caveat(self) -> list[Sentence]:
        note = rough_note(self.tests_against_leader).strip()
        return [Sentence(note)] if note else []

    def _who_is_ruled_out(self) -> list[Sentence]:
        """Name the models that cannot be the best, where several others still could be."""
        contenders = self.contenders
        behind = [row.model for row in self.ranked if row.model not in contenders]
        if len(contenders) < 2 or not behind:
            return []
        if len(behind) > _MAX_NAMED:
            return [Sentence(f"The tests rule out the other {len(behind)} models as the best.")]
        return [Sentence(f"The tests rule out {words.listed(behind)} as the best model.", behind)]

    def _tests(self) -> list[Sentence]:
        """Say who is ruled out, whom the leader is equivalent to, and what the tests leave out."""
        sentences = self._who_is_ruled_out()
        tests = self.tests_against_leader
        if tests.empty:
            return sentences

        beaten = list(tests["model_a"][tests["p_adjusted"] < self.subset.alpha])
        # The reference was chosen in advance, so its test stands whichever model is best.
        reference = self.subset.reference
        if reference in beaten and self.status() != "significant":
            text = (
                f"{self.leader.model} is significantly better than {reference}, the reference "
                "that was chosen in advance."
            )
            sentences.append(Sentence(text, [str(reference)]))

        equivalent = list(tests["model_a"][tests["equivalent"].fillna(False)])
        if equivalent:
            margin = words.size(self.subset.settings.margin or 0, self.leader)
            rivals = words.listed(equivalent)
            text = f"{self.leader.model} is equivalent to {rivals}, within ±{margin}."
            sentences.append(Sentence(text, equivalent))
        behind = {*beaten, *ruled_out(self.values)} - {self.leader.model}
        if behind:
            sentences += self._training_caveat(behind)
        return sentences

    def _training_caveat(self, beaten: set[str]) -> list[Sentence]:
        """Say for which models a significant lead leaves out the variation between runs."""
        if all(row.n_runs == 1 for row in self.ranked):
            return [Sentence(TRAINED_ONCE)]
        if self.subset.settings.runs == "fixed":
            return [Sentence(RUNS_FIXED)]

        compared = {self.leader.model, *beaten}
        one_run = [row.model for row in self.ranked if row.model in compared and row.n_runs == 1]
        if not one_run:
            return []
        if len(one_run) == 1:
            caveat = "was scored, so another run could change its place"
            return [Sentence(f"Only one training run of {one_run[0]} {caveat}.", one_run)]
        if len(one_run) == 2:
            caveat = "was scored, so other runs could change their places"
            text = f"Only one training run each of {words.listed(one_run)} {caveat}."
            return [Sentence(text, one_run)]
        # The sentences before this one have listed those models already.
        several_runs = [row.model for row in self.ranked if row.n_runs > 1]
        text = (
            f"Apart from {words.listed(several_runs)}, each model was scored on only one training "
            "run, so another run could change this order."
        )
        return [Sentence(text, several_runs)]

    # New users. A value on them means little without k, the ratings that a model was shown.

    def _leader_is_personalised(self) -> bool:
        return bool(where(self.coverage, model=self.leader.model)["personalised"].any())

    def _k_clause(self) -> str:
        """Return, say, "With 5 ratings from each new user (k = 5), ", or "" if k is not known."""
        k = _largest_k(self.values)
        if k is None:
            if not _rated_by_new_users(self) or self._leader_is_personalised():
                return ""
            k = 0
        if k == 0:
            return "With no ratings from a new user (k = 0), "
        return f"With {pluralise(k, 'rating')} from each new user (k = {k}), "

    def _on_new_users(self) -> list[Sentence]:
        """Say how the leader does at k = 0, or that its k is not known."""
        k = _largest_k(self.values)
        if k is None and _rated_by_new_users(self) and self._leader_is_personalised():
            text = (
                f"{self.leader.model} makes its predictions for each new user separately. We "
                "cannot check whether it saw any of their ratings."
            )
            return [Sentence(text)]
        if k and self.leader.level == "user":
            return [self._at_zero_shot()]
        return []

    def _at_zero_shot(self) -> Sentence:
        """Say how the leader stands at k = 0, against whichever other model is best at that k."""
        leader = self.leader
        zero_shot = by(self.zero_shot.dropna(subset="value"), "model")
        values = {}
        for row in self.ranked:
            if pd.isna(row.k):  # It takes no examples, so its value is the same at every k.
                values[row.model] = row.value
            elif row.model in zero_shot:
                values[row.model] = zero_shot[row.model].value
        if leader.model not in values:
            return Sentence(f"{leader.model} has no result at k = 0.")

        opening = f"With no ratings from a new user (k = 0), {leader.model}"
        leader_value = values.pop(leader.model)
        if not values:
            return Sentence(f"{opening} scores {words.number(leader_value)}.")

        rival = max(values, key=lambda model: self.sign * values[model])
        advantage = self.sign * (leader_value - values[rival])
        if advantage == 0:
            position = "level with"
        elif advantage < 0:
            position = f"{words.size(advantage, leader)} behind"
        else:
            position = f"{words.size(advantage, leader)} ahead of"
        which = "the best other model, " if len(self.ranked) > 2 else ""
        return Sentence(f"{opening} is {position} {which}{rival}.", [rival])


def _largest_k(values: pd.DataFrame) -> int | None:
    """Return the k at which the few-shot models were scored, or None if there are none."""
    ks = values["k"].dropna()
    return int(ks.max()) if len(ks) else None


def _rated_by_new_users(ranking: Ranking) -> bool:
    leader = ranking.leader
    return leader.split in ranking.subset.dataset.unseen and leader.level != "pair"


# Fetching the tables. Each function takes one split, and its rows of `metrics` for one measure.


def fetch_ranking(subset: Subset, values: pd.DataFrame) -> Ranking:
    """Return the ranking of some rows, with the paired tests between their models."""
    comparisons = pd.DataFrame()
    if values.dropna(subset="value")["model"].nunique() > 1:
        comparisons = subset.related(values, "comparisons")
    return Ranking(subset, values, comparisons)


def fetch_verdict(subset: Subset, values: pd.DataFrame) -> Verdict:
    """Return the verdict on some rows, with every table that its sentences read."""
    ranking = fetch_ranking(subset, values)
    coverage = pd.DataFrame()
    zero_shot = pd.DataFrame()
    if ranking.ranked:
        if _rated_by_new_users(ranking):
            coverage = subset.rows("coverage")
        if _largest_k(values) and ranking.leader.level == "user":
            zero_shot = where(subset.rows("kshot", metric=ranking.leader.metric), k=0)
    return Verdict(subset, values, ranking.comparisons, coverage, zero_shot)


def verdict(subset: Subset, table: pd.DataFrame, *, short: bool = False) -> str:
    """Say which model leads in some rows, by how much, and whether it is the best."""
    return fetch_verdict(subset, table).text(short=short)

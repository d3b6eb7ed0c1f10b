"""The numbers behind the pairwise chapter, beyond accuracy, which is in the `metrics` table.

`chance` is what a coin would earn under each tie rule. `judges` counts the habits of models that
give verdicts. `calibration` and `reliability` say whether a model's probabilities can be believed.
The checks at the end explain why an accuracy here may differ from one that was published.

A *verdict* is an answer such as "a", "b" or "tie", which a *judge* gives in place of two scores. A
*tie rule* says what an answer earns (its *credit*) where people or the model call a tie.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints
from tastebook.core.columns import TIE, UNREADABLE, A, B, Value
from tastebook.core.errors import pluralise
from tastebook.core.findings import UNPUBLISHED, Finding, Severity, finding
from tastebook.engine.item_means import withheld_bins
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.table_spec import check, table
from tastebook.io.benchmarks import is_arena
from tastebook.stats import means, pairs
from tastebook.stats.estimate import Estimate, Scale, average, variance
from tastebook.stats.inference import Contrast


def _runs_and_draws(scorer: PairScorer, model: str) -> list[tuple[int, int]]:
    """Return every (run, draw) in which a model is scored."""
    return list(chain.from_iterable(scorer.run_draw_pairs(model)))


# Chance


class Chance(NamedTuple):
    ties: str
    value: float
    n: int


@table("chance", rows=Chance, sees="split", publish="whole", kind="pairs")
def chance(scorer: PairScorer) -> Iterator[Chance]:
    """The accuracy of a coin toss, under each tie rule."""
    both_picks = np.array([[A], [B]])
    for rule in scorer.rules(verdicts=True):
        accuracies = []
        for draw, (_, rows) in enumerate(scorer.draws):
            expected_credit = pairs.credit(both_picks, rows["label"], rule).mean(axis=0)
            accuracies.append(scorer.accuracy(expected_credit, rule, draw=draw))
        estimate = average(accuracies)
        yield Chance(rule, estimate.value, estimate.n)


# Judges


class Habits(NamedTuple):
    unreadable_share: float
    tie_share: float
    first_share: float
    consistency: float
    filled_share: float
    n: int


@table("judges", rows=Habits, sees="model", publish="whole", kind="pairs")
def judges(scorer: PairScorer, model: str) -> Iterator[Habits]:
    """How often each model that names a winner gave each kind of answer.

    For each model that gives verdicts, or was asked in both orders: shares of its `n` answers.

    `first_share` is among those that take a side, and `consistency` among the pairs that were
    asked both ways.
    """
    prediction = scorer.aligned_split.predictions[model]
    if not prediction.verdicts and prediction.orders is None:
        return

    # These arrays have a row for each order of showing, and a column for each pair.
    answers = [scorer.answers(model, run, draw) for run, draw in _runs_and_draws(scorer, model)]
    choices = np.hstack([answer.choices for answer in answers])
    was_asked = np.hstack([answer.shares for answer in answers]) > 0
    unreadable = choices == UNREADABLE
    took_a_side = choices < TIE
    tied = ~took_a_side & ~unreadable
    # Side a was shown first in row 0, and side b in row 1. A choice of a is also coded 0, and one
    # of b 1, so a choice that equals its row's index is for the side that was shown first.
    side_shown_first = np.arange(len(choices))[:, None]
    picked_first = choices == side_shown_first

    asked_both_ways = was_asked.sum(axis=0) == 2
    same_both_ways = (choices[0] == choices[-1]) & ~unreadable[0]
    yield Habits(
        unreadable_share=_share(unreadable[was_asked]),
        tie_share=_share(tied[was_asked]),
        first_share=_share(picked_first[was_asked & took_a_side]),
        consistency=_share(same_both_ways[asked_both_ways]),
        filled_share=0.0 if prediction.filled is None else float(prediction.filled.mean()),
        n=int(was_asked.sum()),
    )


def _share(flags: Bools) -> float:
    return float(flags.mean()) if len(flags) else np.nan


# Calibration. Here `p` is a model's probability that side a wins, and `a_won` is 1 or 0. Only
# decisive pairs count: those that people did not call a tie.

_BIN_COUNT = 10
# A miss counts as at most this, so that a sure and wrong answer has a finite log loss.
_LARGEST_MISS = 1 - 1e-15

PairFunction = Callable[[Floats, Floats], Floats]
"""Takes `p` and `a_won`, and returns a value for each pair."""


class _Binned(NamedTuple):
    """For each pair: the probability of the side that the model favours, and whether it won."""

    confidence: Floats
    correct: Floats
    bin_index: Ints


def _bin_by_confidence(p: Floats, a_won: Floats) -> _Binned:
    confidence = np.maximum(p, 1 - p)
    # A model that favours neither side gets half credit.
    correct = np.where(p == 0.5, 0.5, (p > 0.5) == a_won)
    bin_index = np.minimum(confidence * _BIN_COUNT, _BIN_COUNT - 1).astype(np.int64)
    return _Binned(confidence, correct, bin_index)


def _brier_scores(p: Floats, a_won: Floats) -> Floats:
    return (p - a_won) ** 2


def _log_losses(p: Floats, a_won: Floats) -> Floats:
    miss = np.minimum(np.abs(p - a_won), _LARGEST_MISS)
    return -np.log1p(-miss)


def _calibration_errors(p: Floats, a_won: Floats) -> Floats:
    """Return each pair's part in the expected calibration error (ECE), which is their mean.

    The ECE adds up the absolute value of each bin's total miss. Giving each pair's miss the sign of
    its bin's total turns that into a plain mean over pairs, which the jackknife can take.
    """
    confidence, correct, bin_index = _bin_by_confidence(p, a_won)
    misses = confidence - correct
    sign_of_bin = np.sign(np.bincount(bin_index, misses))
    return sign_of_bin[bin_index] * misses


_LOSSES: dict[str, PairFunction] = {
    "brier": _brier_scores,
    "log_loss": _log_losses,
    "ece": _calibration_errors,
}


def _has_probabilities(scorer: PairScorer, model: str) -> bool:
    return all(
        scorer.probabilities(model, run, draw) is not None
        for run, draw in _runs_and_draws(scorer, model)
    )


def _probabilities_and_labels(
    scorer: PairScorer, model: str, run: int, draw: int
) -> tuple[Floats, Ints]:
    """Return `p` and people's choice for each pair, for a model that has probabilities."""
    p = scorer.probabilities(model, run, draw)
    assert p is not None
    _, rows = scorer.draws[draw]
    return p, rows["label"]


def _mean_on_decisive(
    scorer: PairScorer, model: str, function: PairFunction, scale: Scale
) -> Estimate:
    """Return the mean of a function over decisive pairs. Where it is NaN, a pair is not counted."""

    def estimate(run: int, draw: int) -> Estimate:
        p, label = _probabilities_and_labels(scorer, model, run, draw)
        decisive = label < TIE
        values = np.full(len(label), np.nan)
        values[decisive] = function(p[decisive], (label[decisive] == A) * 1.0)
        weights = np.isfinite(values) * 1.0
        return means.mean(np.nan_to_num(values), weights, scorer.layouts[draw], scorer.over, scale)

    return scorer.across(model, estimate)


class Calibration(NamedTuple):
    statistic: str
    value: Value


@table("calibration", rows=Calibration, sees="model", publish="whole", kind="pairs")
def calibration(scorer: PairScorer, model: str) -> Iterator[Calibration]:
    """How well each model's confidence matches its accuracy, on pairs that have a winner.

    Noise alone adds to the calibration error, so its interval reaches further down than up.
    """
    if not _has_probabilities(scorer, model):
        return
    for name, loss in _LOSSES.items():
        # A pair's part in the calibration error can be negative, and a loss cannot.
        scale: Scale = "plain" if name == "ece" else "positive"
        value = scorer.value(_mean_on_decisive(scorer, model, loss, scale))
        low = value.ci_low
        if name == "ece" and low > 0:
            low -= _calibration_error_from_noise(scorer, model)
        yield Calibration(name, value._replace(ci_low=float(np.maximum(low, 0))))


def _calibration_error_from_noise(scorer: PairScorer, model: str) -> float:
    """Return the calibration error that noise alone would give a perfectly calibrated model.

    The error adds up the absolute value of each bin's total miss. For such a model that total is
    about normal around 0, so its absolute value averages √(2/π) standard errors. These allow for
    shared users and images, since many votes on one pair tend to miss together.
    """
    summed_errors = []
    for run, draw in _runs_and_draws(scorer, model):
        p, label = _probabilities_and_labels(scorer, model, run, draw)
        decisive = (label < TIE).astype(float)
        if not decisive.any():
            continue
        confidence, correct, bin_of_pair = _bin_by_confidence(p, (label == A) * 1.0)
        summed_error = 0.0
        for bin_index in np.unique(bin_of_pair):
            misses = np.where(bin_of_pair == bin_index, confidence - correct, 0.0)
            mean_miss = means.mean(misses, decisive, scorer.layouts[draw], scorer.over, "plain")
            variance_and_df = variance(mean_miss)
            if variance_and_df is None:
                return np.nan
            miss_variance, _ = variance_and_df
            summed_error += np.sqrt(miss_variance)
        summed_errors.append(summed_error)
    return float(np.sqrt(2 / np.pi) * np.mean(summed_errors))


def _mean_loss(scorer: PairScorer, model: str, name: str) -> Estimate:
    return _mean_on_decisive(scorer, model, _LOSSES[name], "plain")


class LossDifference(NamedTuple):
    statistic: str
    contrast: Contrast


@table(
    "calibration_comparisons",
    rows=LossDifference,
    sees="pair",
    publish="whole",
    kind="pairs",
    holm=["dataset", "split", "statistic"],
)
def calibration_comparisons(
    scorer: PairScorer, model_a: str, model_b: str
) -> Iterator[LossDifference]:
    """Tests of whether one model's probabilities are better than another's.

    They compare Brier score and log loss. `difference` is a − b, and lower is better.
    """
    if not all(scorer.remembered(_has_probabilities, model) for model in (model_a, model_b)):
        return
    for name in ("brier", "log_loss"):
        loss_a = scorer.remembered(_mean_loss, model_a, name)
        loss_b = scorer.remembered(_mean_loss, model_b, name)
        yield LossDifference(name, scorer.compare(loss_a, loss_b))


class Reliability(NamedTuple):
    confidence: float
    value: Value


@table("reliability", rows=Reliability, sees="model", publish="whole", kind="pairs")
def reliability(scorer: PairScorer, model: str, *, for_site: bool = False) -> Iterator[Reliability]:
    """How often the image that a model favoured won, at each level of its confidence."""
    if not _has_probabilities(scorer, model):
        return
    withheld = np.zeros(_BIN_COUNT, dtype=bool)
    if for_site:
        # A bin of very few people's choices would show what those people chose.
        withheld = withheld_bins(scorer, model, partial(_bin_of_pairs, scorer, model), _BIN_COUNT)

    # The favoured side has a probability of at least a half, so the lower bins are empty.
    for bin_index in range(_BIN_COUNT // 2, _BIN_COUNT):
        confidence = _mean_on_decisive(
            scorer, model, partial(_confidence_in_bin, bin_index), "proportion"
        )
        correct = _mean_on_decisive(
            scorer, model, partial(_correct_in_bin, bin_index), "proportion"
        )
        if correct.n and not withheld[bin_index]:
            yield Reliability(confidence.value, scorer.value(correct))


def _bin_of_pairs(scorer: PairScorer, model: str, run: int, draw: int) -> Ints:
    """Return each pair's bin of confidence, or −1 where people called a tie."""
    p, label = _probabilities_and_labels(scorer, model, run, draw)
    binned = _bin_by_confidence(p, (label == A) * 1.0)
    return np.where(label < TIE, binned.bin_index, -1)


def _confidence_in_bin(bin_index: int, p: Floats, a_won: Floats) -> Floats:
    binned = _bin_by_confidence(p, a_won)
    return np.where(binned.bin_index == bin_index, binned.confidence, np.nan)


def _correct_in_bin(bin_index: int, p: Floats, a_won: Floats) -> Floats:
    binned = _bin_by_confidence(p, a_won)
    return np.where(binned.bin_index == bin_index, binned.correct, np.nan)


# Checks

_SAME_WHEN_PRINTED = 5e-5  # as a percentage with two decimals
# A threshold that ties more of the pairs than this does not suit the scale of the scores.
_MOSTLY_TIED = 0.4
# A model that ties on fewer pairs than this loses too little by the hpd rule to mention.
_RARELY_TIED = 0.005


def _against_genai_bench(scorer: PairScorer, model: str, claimed: Floats) -> Iterator[Finding]:
    """Yield why a judge's value differs from GenAI-Bench's, which is the mean of `correct`."""
    credit = scorer.answers(model).credit(scorer.aligned_split.rows["label"], "exact")
    headline = scorer.scores(model).estimates[scorer.headline].value
    # Compare pair by pair too, since the two means can agree by accident. A judge that always says
    # [[Tie]] can score 0 both in the file and on our headline, though the exact rule credits it
    # wherever people called a tie.
    differs = credit != claimed
    if not differs.any() and abs(claimed.mean() - headline) < _SAME_WHEN_PRINTED:
        return

    sentences = [
        f"In split “{scorer.aligned_split.split}”, the file's own `correct` column gives "
        f"{claimed.mean():.2%}, which is the figure that GenAI-Bench publishes.",
        "That column counts every pair, as the exact rule does.",
        f"The exact rule gives {credit.mean():.2%} here.",
    ]
    right_only_here = int((credit > claimed).sum())
    if right_only_here:
        sentences.append(
            "GenAI-Bench's code compares literal strings, so verdicts such as `[[Tie]]` and "
            "`[[A > B]]` count as wrong there, whereas we can read them. This affects "
            f"{pluralise(right_only_here, 'pair')}."
        )
    right_only_there = int((credit < claimed).sum())
    if right_only_there:
        sentences.append(
            f"The column credits {pluralise(right_only_there, 'pair')} where the verdict does "
            "not match the human vote."
        )
    if scorer.info.ties != "exact":
        sentences.append(f"The {scorer.info.ties} rule gives {headline:.2%}.")
    severity: Severity = "warning" if differs.any() else "note"
    yield finding(severity, "correct_column_differs", " ".join(sentences), model)


def _against_nearest_rule(scorer: PairScorer, model: str, claimed: Floats) -> Iterator[Finding]:
    """Yield the tie rule that comes nearest to a `correct` column whose code is not known."""
    headline = scorer.scores(model).estimates[scorer.headline].value
    if abs(claimed.mean() - headline) < _SAME_WHEN_PRINTED:
        return
    answers = scorer.answers(model)
    rules = scorer.rules(scorer.aligned_split.predictions[model].verdicts)
    credits = {
        rule: answers.credit(scorer.aligned_split.rows["label"], rule)
        for rule in reversed(rules)
        if rule in ("exact", "strict", "pickapic", "hpd")
    }
    nearest = min(credits, key=lambda rule: np.count_nonzero(credits[rule] != claimed))
    differing = int(np.count_nonzero(credits[nearest] != claimed))
    cause = f"The column counts every pair, as the {nearest} rule does"
    if differing:
        cause += f". That rule gives {credits[nearest].mean():.2%} here"
        cause += f", and scores {pluralise(differing, 'pair')} differently"
    message = (
        f"In split “{scorer.aligned_split.split}”, the file's own `correct` column gives "
        f"{claimed.mean():.2%}, and the {scorer.info.ties} rule gives {headline:.2%}. {cause}."
    )
    yield finding("warning" if differing else "note", "correct_column_differs", message, model)


@check("model", "pairs")
def own_correct_column(scorer: PairScorer, model: str) -> Iterator[Finding]:
    """Explain any gap between our accuracy and a `correct` column in the predictions' file."""
    # `claimed` holds that column: the credit that the file gives itself on each pair.
    prediction = scorer.aligned_split.predictions[model]
    if prediction.claimed is None or np.isnan(prediction.claimed).any():
        return
    if prediction.verdicts and is_arena(scorer.aligned_split.dataset.items.index):
        yield from _against_genai_bench(scorer, model, prediction.claimed)
    else:
        yield from _against_nearest_rule(scorer, model, prediction.claimed)


@check("model", "pairs")
def threshold_needs_logits(scorer: PairScorer, model: str) -> Iterator[Finding]:
    """Warn if the pickapic rule's threshold is applied to scores that do not look like logits."""
    prediction = scorer.aligned_split.predictions[model]
    threshold = scorer.thresholds(model)[0]
    if prediction.verdicts or prediction.logits or not threshold:
        return
    scores = scorer.outputs(model, 0, 0)
    has_probabilities = scorer.probabilities(model) is not None
    if has_probabilities and (scores <= 0).all():  # logarithms of probabilities are logits
        return

    choices = scorer.answers(model, threshold=threshold).choices[0]
    tied_share = float((choices == TIE).mean())
    if has_probabilities or tied_share > _MOSTLY_TIED:
        message = (
            f"In split “{scorer.aligned_split.split}”, the pickapic rule calls {tied_share:.0%} of "
            f"the pairs a tie for this model. Its threshold of {threshold:g} is meant for logits, "
            f"and the model's scores do not seem to be logits.{UNPUBLISHED}Give logits, or declare "
            "`logits: true` if the scores already are."
        )
        yield finding("warning", "not_logits", message, model)


@check("model", "pairs")
def hpd_breaks_ties(scorer: PairScorer, model: str) -> Iterator[Finding]:
    """Note that HPD v2's own code would give a higher figure to a model that often ties."""
    if not scorer.info.ranked or scorer.aligned_split.predictions[model].verdicts:
        return
    tied_share = scorer.tied_share(model)
    if tied_share > _RARELY_TIED:
        message = (
            f"In split “{scorer.aligned_split.split}”, the model ties on {tied_share:.1%} of the "
            "pairs, which the hpd rule counts as wrong. HPD v2's own code breaks a model's ties "
            "by position, and gives a higher figure."
        )
        yield finding("note", "hpd_ties", message, model)

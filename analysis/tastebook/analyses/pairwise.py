"""How often does each model pick the image that people picked, under each tie rule?"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import TIE, UNREADABLE, A, B, Value
from tastebook.core.errors import pluralise
from tastebook.core.findings import Finding, Severity, finding
from tastebook.engine.item_means import withheld_bins
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.table_spec import check, table
from tastebook.io.benchmarks import is_arena
from tastebook.stats import means, pairs
from tastebook.stats.estimate import Estimate, Scale, average, variance
from tastebook.stats.inference import Contrast


class Chance(NamedTuple):
    ties: str
    value: float
    n: int


@table("chance", rows=Chance, sees="split", publish="whole", kind="pairs")
def chance(scorer: PairScorer) -> Iterator[Chance]:
    """What a coin that picks a or b would earn under each tie rule."""
    for rule in scorer.rules(verdicts=True):
        credits = (
            pairs.credit(np.array([[A], [B]]), rows["label"], rule).mean(axis=0)
            for _, rows in scorer.draws
        )
        estimate = average(
            [scorer.accuracy(credit, rule, draw=draw) for draw, credit in enumerate(credits)]
        )
        yield Chance(rule, estimate.value, estimate.n)


_BINS, _SUREST = 10, 1 - 1e-15


class Habits(NamedTuple):
    unreadable_share: float
    tie_share: float
    first_share: float
    consistency: float
    filled_share: float
    n: int


@table("judges", rows=Habits, sees="model", publish="whole", kind="pairs")
def judges(scorer: PairScorer, model: str) -> Iterator[Habits]:
    """For each model that gives verdicts, or was asked in both orders: shares of its `n` answers.

    `first_share` is among those that take a side, and `consistency` among the pairs that were asked both ways.
    """
    prediction = scorer.aligned_split.predictions[model]
    if not prediction.verdicts and prediction.orders is None:
        return
    answers = [scorer.answers(model, *one) for one in chain(*scorer.run_draw_pairs(model))]
    choices, asked = (
        np.hstack([one.choices for one in answers]),
        np.hstack([one.shares for one in answers]) > 0,
    )
    first, both = choices == np.arange(len(choices))[:, None], asked.sum(axis=0) == 2
    alike = (choices[0] == choices[-1]) & (choices[0] != UNREADABLE)
    shares = (
        (choices == UNREADABLE)[asked],
        ((choices >= TIE) & (choices != UNREADABLE))[asked],
        first[asked & (choices < TIE)],
        alike[both],
    )
    filled = 0.0 if prediction.filled is None else float(prediction.filled.mean())
    yield Habits._make(
        [*(float(one.mean()) if len(one) else np.nan for one in shares), filled, int(asked.sum())]
    )


def _confidence(p: Floats, won: Floats) -> tuple[Floats, Floats, Ints]:
    """How sure the model is of the side that it favours, whether that side won, and the bin of the first."""
    sure = np.maximum(p, 1 - p)
    return (
        sure,
        np.where(p == 0.5, 0.5, (p > 0.5) == won),
        np.minimum(sure * _BINS, _BINS - 1).astype(np.int64),
    )


def _calibration_errors(p: Floats, won: Floats) -> Floats:
    """Each pair's part in the calibration error: its miss, signed as its bin's are on the whole."""
    sure, right, place = _confidence(p, won)
    return np.sign(np.bincount(place, sure - right))[place] * (sure - right)


_LOSSES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "brier": lambda p, won: (p - won) ** 2,
    "log_loss": lambda p, won: -np.log1p(-np.minimum(np.abs(p - won), _SUREST)),
    "ece": _calibration_errors,
}


def _mean(
    scorer: PairScorer, model: str, function: Callable[[Floats, Floats], Floats], scale: Scale
) -> Estimate:
    """Average a function of side a's probability and of whether it won, over decisive pairs. NaN is not counted."""

    def estimate(run: int, draw: int) -> Estimate:
        p, label = scorer.probabilities(model, run, draw), scorer.draws[draw][1]["label"]
        assert p is not None
        values = np.full(len(label), np.nan)
        values[label < TIE] = function(p[label < TIE], (label[label < TIE] == A) * 1.0)
        return means.mean(
            np.nan_to_num(values),
            np.isfinite(values) * 1.0,
            scorer.layouts[draw],
            scorer.over,
            scale,
        )

    return scorer.across(model, estimate)


def _calibration_error_from_noise(scorer: PairScorer, model: str) -> float:
    """Return the calibration error that noise alone would give a perfectly calibrated model.

    The error adds up the absolute value of each bin's total miss. For such a model that total is
    about normal around 0, so its absolute value averages √(2/π) standard errors. These allow for
    shared users and images, since many votes on one pair tend to miss together.
    """
    summed_errors = []
    for run, draw in chain(*scorer.run_draw_pairs(model)):
        p = scorer.probabilities(model, run, draw)
        assert p is not None
        label = scorer.draws[draw][1]["label"]
        decisive = (label < TIE) * 1.0
        if not decisive.any():
            continue
        confidence, correct, bin_of_pair = _confidence(p, (label == A) * 1.0)
        summed_error = 0.0
        for bin_index in np.unique(bin_of_pair):
            misses = np.where(bin_of_pair == bin_index, confidence - correct, 0.0)
            mean_miss = means.mean(misses, decisive, scorer.layouts[draw], scorer.over, "plain")
            spread = variance(mean_miss)
            if spread is None:
                return np.nan
            summed_error += np.sqrt(spread[0])
        summed_errors.append(summed_error)
    return float(np.sqrt(2 / np.pi) * np.mean(summed_errors))


def _has_probabilities(scorer: PairScorer, model: str) -> bool:
    return all(
        scorer.probabilities(model, *one) is not None
        for one in chain(*scorer.run_draw_pairs(model))
    )


class Calibration(NamedTuple):
    statistic: str
    value: Value


@table("calibration", rows=Calibration, sees="model", publish="whole", kind="pairs")
def calibration(scorer: PairScorer, model: str) -> Iterator[Calibration]:
    """Brier score, log loss and calibration error on decisive pairs.

    Noise alone adds to the calibration error, so its interval reaches further down than up.
    """
    if not _has_probabilities(scorer, model):
        return
    for name, loss in _LOSSES.items():
        value = scorer.value(_mean(scorer, model, loss, "plain" if name == "ece" else "positive"))
        low = value.ci_low
        if name == "ece" and low > 0:
            low -= _calibration_error_from_noise(scorer, model)
        yield Calibration(name, value._replace(ci_low=float(np.maximum(low, 0))))


def _mean_loss(scorer: PairScorer, model: str, name: str) -> Estimate:
    return _mean(scorer, model, _LOSSES[name], "plain")


class Difference(NamedTuple):
    statistic: str
    contrast: Contrast


@table(
    "calibration_comparisons",
    rows=Difference,
    sees="pair",
    publish="whole",
    kind="pairs",
    holm=["dataset", "split", "statistic"],
)
def calibration_comparisons(scorer: PairScorer, model_a: str, model_b: str) -> Iterator[Difference]:
    """Paired tests of Brier score and log loss. `difference` is a − b, and lower is better."""
    if not all(scorer.remembered(_has_probabilities, model) for model in (model_a, model_b)):
        return
    for name in ("brier", "log_loss"):
        loss_a = scorer.remembered(_mean_loss, model_a, name)
        loss_b = scorer.remembered(_mean_loss, model_b, name)
        yield Difference(name, scorer.compare(loss_a, loss_b))


class Reliability(NamedTuple):
    confidence: float
    value: Value


@table("reliability", rows=Reliability, sees="model", publish="whole", kind="pairs")
def reliability(scorer: PairScorer, model: str, *, for_site: bool = False) -> Iterator[Reliability]:
    """How often the favoured side won, in each tenth of the model's confidence in it."""

    def in_bin(which: int, place: int, p: Floats, won: Floats) -> Floats:
        found = _confidence(p, won)
        return np.where(found[2] == place, found[which], np.nan)

    def bins(run: int, draw: int) -> Ints:
        p = scorer.probabilities(model, run, draw)
        assert p is not None
        label = scorer.draws[draw][1]["label"]
        return np.where(label < TIE, _confidence(p, (label == A) * 1.0)[2], -1)

    if not _has_probabilities(scorer, model):
        return
    withheld = np.zeros(_BINS, dtype=bool)
    if for_site:
        withheld = withheld_bins(scorer, model, bins, _BINS)
    for place in range(_BINS // 2, _BINS):
        sure, right = (
            _mean(scorer, model, partial(in_bin, which, place), "proportion") for which in (0, 1)
        )
        if right.n and not withheld[place]:
            yield Reliability(sure.value, scorer.value(right))


_MOSTLY_TIED = 0.4
_SAME_WHEN_PRINTED = 5e-5  # as a percentage with two decimals


def _against_genai_bench(scorer: PairScorer, model: str, claimed: Floats) -> Iterator[Finding]:
    """Yield why a judge's value differs from GenAI-Bench's, which is the mean of `correct`."""
    credit = scorer.answers(model).credit(scorer.aligned_split.rows["label"], "exact")
    headline = scorer.scores(model).estimates[scorer.headline].value
    # Equal headlines are not enough: a judge that always says [[Tie]] has 0 for both, and
    # more under the exact rule.
    differs = credit != claimed
    if not differs.any() and abs(claimed.mean() - headline) < _SAME_WHEN_PRINTED:
        return

    sentences = [
        f"In split “{scorer.aligned_split.split}”, the file's own `correct` column gives "
        f"{claimed.mean():.2%}, which is the figure that GenAI-Bench publishes.",
        f"It counts every pair, as the exact rule does, which gives {credit.mean():.2%} here.",
    ]
    right_only_here = int((credit > claimed).sum())
    if right_only_here:
        sentences.append(
            "GenAI-Bench's code compares literal strings, so verdicts such as `[[Tie]]` and "
            "`[[A > B]]` are wrong there and read here. That is the difference on "
            f"{pluralise(right_only_here, 'pair')}."
        )
    right_only_there = int((credit < claimed).sum())
    if right_only_there:
        sentences.append(
            f"The column credits {pluralise(right_only_there, 'pair')} where the verdict does not match the human vote."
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
    cause = f"It counts every pair, as the {nearest} rule does"
    if differing:
        cause += f", which gives {credits[nearest].mean():.2%} here"
        cause += f", but marks {pluralise(differing, 'pair')} otherwise"
    message = (
        f"In split “{scorer.aligned_split.split}”, the file's own `correct` column gives "
        f"{claimed.mean():.2%}, and the {scorer.info.ties} rule gives {headline:.2%}. {cause}."
    )
    yield finding("warning" if differing else "note", "correct_column_differs", message, model)


@check("model", "pairs")
def own_correct_column(scorer: PairScorer, model: str) -> Iterator[Finding]:
    prediction = scorer.aligned_split.predictions[model]
    if prediction.claimed is None or np.isnan(prediction.claimed).any():
        return
    if prediction.verdicts and is_arena(scorer.aligned_split.dataset.items.index):
        yield from _against_genai_bench(scorer, model, prediction.claimed)
    else:
        yield from _against_nearest_rule(scorer, model, prediction.claimed)


@check("model", "pairs")
def threshold_needs_logits(scorer: PairScorer, model: str) -> Iterator[Finding]:
    prediction, threshold = scorer.aligned_split.predictions[model], scorer.thresholds(model)[0]
    if prediction.verdicts or prediction.logits or not threshold:
        return
    scores, probabilities = scorer.outputs(model, 0, 0), scorer.probabilities(model)
    if probabilities is not None and (scores <= 0).all():  # logarithms of probabilities are logits
        return
    tied = float((scorer.answers(model, threshold=threshold).choices[0] == TIE).mean())
    if probabilities is not None or tied > _MOSTLY_TIED:
        message = (
            f"In split “{scorer.aligned_split.split}”, the pickapic rule's threshold of {threshold:g} presumes logits, which "
            f"these scores do not seem to be: it calls {tied:.0%} of the pairs a tie. Give logits, or declare "
            "`logits: true` if they are."
        )
        yield finding("warning", "not_logits", message, model)


@check("model", "pairs")
def hpd_breaks_ties(scorer: PairScorer, model: str) -> Iterator[Finding]:
    if (
        scorer.info.ranked
        and not scorer.aligned_split.predictions[model].verdicts
        and (tied := scorer.tied_share(model)) > 0.005
    ):
        message = (
            f"In split “{scorer.aligned_split.split}”, the model ties on {tied:.1%} of the pairs, which the hpd rule counts "
            "as wrong. HPD v2's own code breaks a model's ties by position, and gives a higher figure."
        )
        yield finding("note", "hpd_ties", message, model)

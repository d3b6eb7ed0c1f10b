"""Findings about one model on a split, and about the ranking."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from tastebook.core.arrays import Floats, count_distinct, standard_deviation
from tastebook.core.columns import ACCURACY, SROCC, TIE, Measure, on_ratings
from tastebook.core.data import copies
from tastebook.core.errors import pluralise, quoted
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.core.study import MIN_UNITS
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check
from tastebook.stats import curves, means
from tastebook.stats.estimate import Estimate
from tastebook.stats.metrics import CORE_METRICS, ERRORS, LOGISTIC

_HEAVY_TIES = 0.1
_EVIDENT = 1.96
_MOVES = 0.01
_BEYOND_LUCK = 30


@check("model")
def no_interval(scorer: Scorer, model: str) -> Iterator[Finding]:
    bare = [
        key.level
        for key, estimate in scorer.scores(model).estimates.items()
        if not estimate.replicates
    ]
    if scorer.settings.intervals and bare:
        rows = scorer.aligned_split.rows
        if scorer.info.kind == "ratings" and np.ptp(rows["rating"]) == 0:
            message = f"In split “{scorer.aligned_split.split}”, every rating is tied, so there is nothing to rank."
            yield finding(
                "warning", "no_interval", f"{message} Is the rating column the right one?"
            )
            return
        sizes = f"{count_distinct(rows['cluster']):,} {scorer.info.clusters}"
        sizes += (
            f" and {pluralise(count_distinct(rows['user']), 'user')}"
            if scorer.info.has_users
            else ""
        )
        message = (
            f"In split “{scorer.aligned_split.split}”, there is no interval or test at level {quoted(dict.fromkeys(bare))}. "
            "They need "
            f"{MIN_UNITS} or more users and clusters that can be scored and are not all tied, and the split has "
            f"{sizes}. Add data, or a "
            "prompt_id."
        )
        yield finding("warning", "no_interval", message)


@check("model")
def heavy_ties(scorer: Scorer, model: str) -> Iterator[Finding]:
    if (share := scorer.tied_share(model)) >= _HEAVY_TIES:
        what = {"pairs": "pairs are called a tie", "ratings": "scores tie with another image's"}[
            scorer.info.kind
        ]
        message = f"In split “{scorer.aligned_split.split}”, {share:.0%} of the {what}, so the result depends on the tie rule."
        if not scorer.aligned_split.predictions[
            model
        ].verdicts:  # a judge's ties are what it answered
            message += (
                " If the scores were rounded or stored as float16, save them at full precision."
            )
        yield finding("warning", "heavy_ties", message, model)


def _reversed(
    scorer: Scorer, model: str, value: float, high: float, n: int, shown: str
) -> Iterator[Finding]:
    """`value` and `high` are correlations. With no interval, `n` independent units must show it."""
    plainly = value * np.sqrt(max(n - 1, 0)) < -_EVIDENT or (
        value < -0.95 and len(scorer.aligned_split.rows) > 4 and n > 2
    )
    if high < 0 or (np.isnan(high) and plainly):
        remedy = "If a lower score is better, declare lower_is_better (--lower-is-better)"
        message = (
            f"In split “{scorer.aligned_split.split}”, the model looks reversed: {shown}. Is the direction right? "
            f"{'Check which side is a' if scorer.aligned_split.predictions[model].verdicts else remedy}; nothing was flipped "
            "for you."
        )
        yield finding("serious", "looks_reversed", message, model)


@check("model", "ratings")
def reversed_on_ratings(scorer: Scorer, model: str) -> Iterator[Finding]:
    found, images = (
        scorer.value(scorer.scores(model).estimates[scorer.headline]),
        count_distinct(scorer.aligned_split.rows["item"]),
    )
    return _reversed(
        scorer, model, found.value, found.ci_high, images, f"its SROCC is {found.value:.3f}"
    )


@check("model", "pairs")
def reversed_on_pairs(scorer: PairScorer, model: str) -> Iterator[Finding]:
    def estimate(run: int, draw: int) -> Estimate:
        answers, label = scorer.answers(model, run, draw), scorer.draws[draw][1]["label"]
        sided = answers.mean(
            (answers.choices < TIE) & (label < TIE)
        )  # ties and unreadable verdicts have no direction
        right = np.divide(answers.credit(label, "decisive"), sided, out=0 * sided, where=sided > 0)
        return means.mean(right, sided, scorer.layouts[draw], scorer.over, "proportion")

    found = scorer.value(scorer.across(model, estimate))
    shown = f"it is right on {found.value:.0%} of the {pluralise(found.n, 'pair')} where both it and people took a side"
    return _reversed(
        scorer,
        model,
        2 * found.value - 1,
        2 * found.ci_high - 1,
        found.n if found.n > 4 else 0,
        shown,
    )


@check("panel", "ratings")
def light_users(scorer: RatingScorer) -> Iterator[Finding]:
    if not scorer.info.has_users or not (scored := scorer.rankable[2]).any():
        return
    counts, moved = np.bincount(scorer.aligned_split.rows["user"], minlength=len(scored)), []
    light = scored & (counts < np.median(counts[scored]) / 4)
    for model in scorer.aligned_split.predictions if light.any() else ():
        users = scorer.scores(model).users
        assert users is not None
        everyone, rest = (
            users.mean(group, replicates=False)[SROCC].value for group in (None, ~light)
        )
        if abs(everyone - rest) > _MOVES:
            moved.append(f"{model} has {everyone:.3f} with them and {rest:.3f} without")
    if moved:
        message = (
            f"In split “{scorer.aligned_split.split}”, leaving out the {pluralise(int(light.sum()), 'user')} with under a quarter "
            f"of the median number of ratings moves the user SROCC of {pluralise(len(moved), 'model')} by over {_MOVES}. "
            f"Each user counts equally, however few their ratings.{UNPUBLISHED}{'; '.join(moved)}."
        )
        yield finding("warning", "light_users", message)


@check("model")
def equal_to_gold(scorer: Scorer, model: str) -> Iterator[Finding]:
    prediction, estimates = scorer.aligned_split.predictions[model], scorer.scores(model).estimates
    ranks = [on_ratings(level, ACCURACY) for level in ("user", "pooled") if prediction.personalised]
    perfect = any(estimates[key].value > 0.999 for key in ranks if key in estimates)
    perfect = perfect and len(scorer.draws[0][1]) >= _BEYOND_LUCK
    if decisive := estimates.get(Measure("pair", ACCURACY, "decisive")):
        perfect = decisive.value > 0.999 and decisive.n >= _BEYOND_LUCK
    if perfect or copies(prediction, scorer.aligned_split.rows):
        yield finding(
            "serious",
            "predictions_equal_gold",
            f"In split “{scorer.aligned_split.split}”, the predictions repeat the human answers, or follow their order "
            "perfectly. People do not agree with themselves that well, so the answers have probably leaked. Check "
            "which column was saved, and that the model never saw these rows.",
            model,
        )


def _on_other_scales(scores: Floats, ratings: Floats) -> bool:
    rating_sd = standard_deviation(ratings)
    shifted = abs(scores.mean() - ratings.mean()) > rating_sd
    return bool(shifted or standard_deviation(scores) > 2 * rating_sd)


@check("model", "ratings", further=True)
def metric_applies(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    if scorer.metrics == CORE_METRICS:
        return
    (metric,), (keep, rows), users = scorer.metrics, scorer.draws[0], scorer.scores(model).users
    x, y = scorer.aligned_split.predictions[model].of(0)[keep], rows["rating"]
    if metric in ERRORS and len(y) and _on_other_scales(x, y):
        message = (
            f"In split “{scorer.aligned_split.split}”, the scores (mean {x.mean():.3g}, "
            f"SD {standard_deviation(x):.3g}) are not on the scale of the ratings "
            f"(mean {y.mean():.3g}, SD {standard_deviation(y):.3g}), so RMSE and MAE mostly measure "
            "that. Map the scores to the rating scale with training data, or compare correlations."
        )
        yield finding("warning", "off_scale", message, model)
    if users is not None and (lost := int((scorer.rankable[2] & ~users.scored).sum())):
        message = (
            f"In split “{scorer.aligned_split.split}”, {metric.label} has no value for {pluralise(lost, 'user')}, so its user "
            f"level is over the other {int(users.scored.sum()):,}. Compare models on it only where they have one n."
        )
        if not users.scored.any():
            message = (
                f"In split “{scorer.aligned_split.split}”, {metric.label} has no value for any of the "
                f"{pluralise(lost, 'user')}, so it has no user level."
            )
        if metric == LOGISTIC:
            message += (
                f" A user needs {curves.FEWEST_TO_AVERAGE} ratings, because a curve that is fitted "
                "to fewer flatters the model. Plain PLCC has no such bias."
            )
        yield finding("warning", "metric_undefined", message, model)
    if metric == LOGISTIC and scorer.aligned_split.split in scorer.info.by_prompt:
        prompt_of_image = scorer.item_means(model, 0, 0)[2]
        images = np.unique(prompt_of_image, return_counts=True)[1]
        small_prompts = int((images < curves.FEWEST_TO_AVERAGE).sum())
        if small_prompts:
            message = (
                f"In split “{scorer.aligned_split.split}”, the prompt level of {metric.label} leaves out "
                f"{small_prompts:,} of {pluralise(len(images), 'prompt')}. A prompt needs "
                f"{curves.FEWEST_TO_AVERAGE} images, because a curve that is fitted to fewer "
                "flatters the model."
            )
            yield finding("note", "metric_undefined", message, model)


@check("model", "ratings", further=True)
def logistic_fit_flatters(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    """Say why the user level has no interval, where the bias of each user's fit is too large."""
    if scorer.metrics != (LOGISTIC,):
        return
    scores = scorer.scores(model)
    if scores.users is None or not scores.users.scored.any():
        return
    scored = scores.users.scored
    ratings = np.max([layout.user_sizes for layout in scorer.layouts], axis=0)
    values = scores.users.of(LOGISTIC.name)[0]
    bias = curves.logistic_bias(values[scored], ratings[scored]).mean()
    if scorer.over and scores.users.over is None:
        message = (
            f"In split “{scorer.aligned_split.split}”, fitting a curve to each user's own ratings adds "
            f"about {bias:.3f} to the user level of {LOGISTIC.label}. An interval would lie "
            "too high, so that level has no intervals or tests. Plain PLCC has no such bias."
        )
        yield finding("warning", "logistic_fit_flatters", message, model)


def _flip(scorer: Scorer, one: str, other: str) -> tuple[str, str, str, str] | None:
    """Two models that two levels order oppositely, with their values at each. One of the differences is significant."""
    levels = [
        {
            model: scorer.scores(model).estimates[on_ratings(level, SROCC)]
            for model in scorer.aligned_split.predictions
        }
        for level in (one, other)
    ]
    (first, second), flips = levels, []
    alpha = (1 - scorer.settings.confidence_level) / max(len(first) * (len(first) - 1), 1)
    for a, b in permutations(first, 2):
        if (
            margin := min(first[a].value - first[b].value, second[b].value - second[a].value)
        ) >= _MOVES:
            p_values = [scorer.compare(level[a], level[b]).p_value for level in levels]
            if np.isnan(p_values).all() or np.nanmin(p_values) < alpha:
                flips.append((margin, a, b))
    if not flips:
        return None
    _, a, b = max(flips)
    here, there = (f"{level[a].value:.3f} against {level[b].value:.3f}" for level in levels)
    return a, b, here, there


@check("panel", "ratings")
def ranking_flips(scorer: Scorer) -> Iterator[Finding]:
    split = scorer.aligned_split.split
    if scorer.headline.level == "user" and (flip := _flip(scorer, "user", "population")):
        message = (
            'the observed ranking flips between levels: "{}" is ahead of "{}" for individual users (SROCC {}) but '
            "behind on item means ({}). Say which level a claim is about; individual taste is the user level."
        )
        yield finding("warning", "ranking_flips", f"In {split} {message.format(*flip)}")
    if split in scorer.info.by_prompt and (flip := _flip(scorer, "prompt", "population")):
        message = (
            'the observed ranking within a prompt is not that across prompts: "{}" is ahead of "{}" within (SROCC {}) '
            "but behind across ({}). For picking among one prompt's images, use the prompt level."
        )
        yield finding(
            "warning", "prompt_ranking_differs", f"In split “{split}”, {message.format(*flip)}"
        )


@check("panel")
def rough_tests(scorer: Scorer) -> Iterator[Finding]:
    if scorer.rough and len(scorer.aligned_split.predictions) > 1:
        message = (
            f"In split “{scorer.aligned_split.split}”, many raters share only {scorer.rough}, so paired tests are rough: a 95% "
            "interval may hold the true difference only about 90% of the time. More images would help."
        )
        yield finding("warning", "rough_tests", message)

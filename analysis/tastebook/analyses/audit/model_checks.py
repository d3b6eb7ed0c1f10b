"""Checks on the models: their predictions on one split, and the ranking that they give.

Each function under `@check` looks for one mistake, and yields a finding that says what it means
and what to do. They are listed in `analyses/catalogue.py`, and `tables.py` gathers their findings.

The decorator says what a check is given: "model" means one model on one split, and "panel" all of
a split's models. With `further=True`, it is also run for each extra metric that the study asks for.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, count_distinct, standard_deviation
from tastebook.core.columns import ACCURACY, SROCC, TIE, Measure, on_ratings
from tastebook.core.data import copies
from tastebook.core.errors import pluralise, quoted
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.core.metric import Metric
from tastebook.core.study import MIN_UNITS
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check
from tastebook.stats import curves, means
from tastebook.stats.estimate import Estimate
from tastebook.stats.metrics import CORE_METRICS, ERRORS, LOGISTIC

# From this share of tied predictions up, the tie rule has a visible effect on the result.
_HEAVY_TIES = 0.1
# The normal quantile of a two-sided test at 5%.
_CRITICAL_Z = 1.96
# A correlation below this looks reversed even on a sample that is too small for that test.
_NEARLY_MINUS_ONE = -0.95
# Fewer rows than this say nothing of a model's direction.
_MIN_ROWS_FOR_DIRECTION = 5
# The least difference in SROCC that is worth a warning.
_NOTABLE_DIFFERENCE = 0.01
# An accuracy above this counts as perfect, given enough rows that it cannot be luck.
_PERFECT_ACCURACY = 0.999
_MIN_ROWS_FOR_PERFECT = 30


@check("model")
def no_interval(scorer: Scorer, model: str) -> Iterator[Finding]:
    """Say why some of a model's values have no interval, although the study asks for intervals."""
    estimates = scorer.scores(model).estimates
    levels = [measure.level for measure, estimate in estimates.items() if not estimate.replicates]
    if not scorer.settings.intervals or not levels:
        return

    split = scorer.aligned_split.split
    rows = scorer.aligned_split.rows
    if scorer.info.kind == "ratings" and np.ptp(rows["rating"]) == 0:
        message = (
            f"In split “{split}”, every rating is tied, so there is nothing to rank."
            f"{UNPUBLISHED}Is the rating column the right one?"
        )
        yield finding("warning", "no_interval", message)
        return

    sizes = f"{count_distinct(rows['cluster']):,} {scorer.info.clusters}"
    if scorer.info.has_users:
        sizes += f" and {pluralise(count_distinct(rows['user']), 'user')}"
    level_names = quoted(dict.fromkeys(levels))
    message = (
        f"In split “{split}”, there is no interval or test at level {level_names}. An interval "
        f"needs {MIN_UNITS} or more users, and as many {scorer.info.clusters}, whose judgements "
        f"can be scored and are not all tied. The split has {sizes}.{UNPUBLISHED}Add data, or a "
        "prompt_id."
    )
    yield finding("warning", "no_interval", message)


@check("model")
def heavy_ties(scorer: Scorer, model: str) -> Iterator[Finding]:
    """Warn of a model that ties so often that its result depends on how ties are counted."""
    share = scorer.tied_share(model)
    if np.isnan(share) or share < _HEAVY_TIES:
        return
    if scorer.info.kind == "pairs":
        ties = f"the model calls {share:.0%} of the pairs a tie"
    else:
        ties = (
            "the model often gives different images the same score "
            f"({share:.0%} of its scores are tied with at least one other)"
        )
    message = (
        f"In split “{scorer.aligned_split.split}”, {ties}. Its results therefore depend on how "
        "ties are counted."
    )
    # A judge's ties are what it answered, and do not come from rounding.
    if not scorer.aligned_split.predictions[model].verdicts:
        message += (
            f"{UNPUBLISHED}If the scores were rounded or stored as float16, save them at full "
            "precision."
        )
    yield finding("warning", "heavy_ties", message, model)


# Models whose scores run the wrong way


@check("model", "ratings")
def reversed_on_ratings(scorer: Scorer, model: str) -> Iterator[Finding]:
    """Warn of a model whose headline correlation is clearly negative."""
    headline = scorer.value(scorer.scores(model).estimates[scorer.headline])
    images = count_distinct(scorer.aligned_split.rows["item"])
    if _clearly_negative(scorer, headline.value, headline.ci_high, images):
        yield _looks_reversed(scorer, model, f"its SROCC is {headline.value:.3f}")


@check("model", "pairs")
def reversed_on_pairs(scorer: PairScorer, model: str) -> Iterator[Finding]:
    """Warn of a model that clearly takes the wrong side more often than the right one."""

    def accuracy_where_both_chose(run: int, draw: int) -> Estimate:
        answers = scorer.answers(model, run, draw)
        _, rows = scorer.draws[draw]
        labels = rows["label"]
        # Ties and unreadable verdicts have no direction, so they get no weight.
        weights = answers.mean((answers.choices < TIE) & (labels < TIE))
        credit = answers.credit(labels, "decisive")
        correct = np.divide(credit, weights, out=0 * weights, where=weights > 0)
        return means.mean(correct, weights, scorer.layouts[draw], scorer.over, "proportion")

    accuracy = scorer.value(scorer.across(model, accuracy_where_both_chose))
    # Twice an accuracy less 1 runs from −1 to 1, and is 0 by chance, as a correlation is.
    correlation = 2 * accuracy.value - 1
    ci_high = 2 * accuracy.ci_high - 1
    sample_size = accuracy.n if accuracy.n >= _MIN_ROWS_FOR_DIRECTION else 0
    if _clearly_negative(scorer, correlation, ci_high, sample_size):
        evidence = (
            f"it is right on {accuracy.value:.0%} of the {pluralise(accuracy.n, 'pair')} "
            "where both it and people took a side"
        )
        yield _looks_reversed(scorer, model, evidence)


def _clearly_negative(scorer: Scorer, correlation: float, ci_high: float, sample_size: int) -> bool:
    """Say whether a correlation is below 0 by more than chance would put it."""
    if not np.isnan(ci_high):
        return ci_high < 0
    # With no interval, use a z test: by chance, a rank correlation has a variance of 1 / (n − 1).
    z = correlation * np.sqrt(max(sample_size - 1, 0))
    if z < -_CRITICAL_Z:
        return True
    enough_rows = len(scorer.aligned_split.rows) >= _MIN_ROWS_FOR_DIRECTION
    # Any two images have a correlation of 1 or −1, so it takes three to show anything.
    return correlation < _NEARLY_MINUS_ONE and enough_rows and sample_size > 2


def _looks_reversed(scorer: Scorer, model: str, evidence: str) -> Finding:
    if scorer.aligned_split.predictions[model].verdicts:
        remedy = "Check which side is a"
    else:
        remedy = "If a lower score is better, declare lower_is_better (--lower-is-better)"
    message = (
        f"In split “{scorer.aligned_split.split}”, the model looks reversed: {evidence}."
        f"{UNPUBLISHED}Is the direction right? {remedy}; nothing was flipped for you."
    )
    return finding("serious", "looks_reversed", message, model)


# Leaked answers


@check("model")
def equal_to_gold(scorer: Scorer, model: str) -> Iterator[Finding]:
    """Warn of predictions that are the human answers, or are in exactly their order."""
    prediction = scorer.aligned_split.predictions[model]
    if _orders_perfectly(scorer, model) or copies(prediction, scorer.aligned_split.rows):
        message = (
            f"In split “{scorer.aligned_split.split}”, the predictions repeat the human answers, "
            "or follow their order perfectly. People do not agree with themselves that well, so "
            f"the answers have probably leaked.{UNPUBLISHED}Check which column was saved, and "
            "that the model never saw these rows."
        )
        yield finding("serious", "predictions_equal_gold", message, model)


def _orders_perfectly(scorer: Scorer, model: str) -> bool:
    """Say whether a model gets every pair of images right, on too many rows for luck."""
    estimates = scorer.scores(model).estimates
    on_pairs = estimates.get(Measure("pair", ACCURACY, "decisive"))
    if on_pairs is not None:
        return on_pairs.value > _PERFECT_ACCURACY and on_pairs.n >= _MIN_ROWS_FOR_PERFECT

    _, rows = scorer.draws[0]
    personalised = scorer.aligned_split.predictions[model].personalised
    if not personalised or len(rows) < _MIN_ROWS_FOR_PERFECT:
        return False
    measures = [on_ratings("user", ACCURACY), on_ratings("pooled", ACCURACY)]
    accuracies = [estimates[measure].value for measure in measures if measure in estimates]
    return any(accuracy > _PERFECT_ACCURACY for accuracy in accuracies)


# Extra metrics, each of which has a scorer of its own


@check("model", "ratings", further=True)
def metric_applies(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    """Say where an extra metric is misleading for a model, or has no value for part of the data."""
    if scorer.metrics == CORE_METRICS:
        return
    (metric,) = scorer.metrics
    if metric in ERRORS:
        yield from _off_scale(scorer, model)
    yield from _users_without_value(scorer, model, metric)
    if metric == LOGISTIC and scorer.aligned_split.split in scorer.info.by_prompt:
        yield from _prompts_too_small_to_fit(scorer, model)


def _off_scale(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    scored_rows, rows = scorer.draws[0]
    scores = scorer.aligned_split.predictions[model].of(0)[scored_rows]
    ratings = rows["rating"]
    if len(ratings) and _on_different_scales(scores, ratings):
        message = (
            f"In split “{scorer.aligned_split.split}”, the model’s scores (mean "
            f"{scores.mean():.3g}, SD {standard_deviation(scores):.3g}) are not on the scale of "
            f"the ratings (mean {ratings.mean():.3g}, SD {standard_deviation(ratings):.3g}). RMSE "
            f"and MAE mostly measure this mismatch.{UNPUBLISHED}Map the scores to the rating "
            "scale with training data, or compare correlations."
        )
        yield finding("warning", "off_scale", message, model)


def _on_different_scales(scores: Floats, ratings: Floats) -> bool:
    """Say whether scores are shifted from the ratings by an SD, or spread over twice as widely."""
    rating_sd = standard_deviation(ratings)
    shifted = abs(scores.mean() - ratings.mean()) > rating_sd
    return bool(shifted or standard_deviation(scores) > 2 * rating_sd)


def _users_without_value(scorer: RatingScorer, model: str, metric: Metric) -> Iterator[Finding]:
    users = scorer.scores(model).users
    if users is None:
        return
    _, _, rankable = scorer.rankable  # marks the users whose ratings allow a rank correlation
    without_value = int((rankable & ~users.scored).sum())
    if not without_value:
        return

    message = f"In split “{scorer.aligned_split.split}”, {metric.label} has no value for "
    if users.scored.any():
        message += (
            f"{pluralise(without_value, 'user')}, so its user level is over the other "
            f"{int(users.scored.sum()):,}. Two models can be compared on it only if they are "
            "scored on the same users."
        )
    else:
        message += f"any of the {pluralise(without_value, 'user')}, so it has no user level."
    if metric == LOGISTIC:
        message += (
            f" A user needs {curves.FEWEST_TO_AVERAGE} ratings, because a curve that is fitted "
            "to fewer flatters the model. Plain PLCC has no such bias."
        )
    yield finding("warning", "metric_undefined", message, model)


def _prompts_too_small_to_fit(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    _, _, prompt_of_image = scorer.item_means(model, 0, 0)
    _, images_per_prompt = np.unique(prompt_of_image, return_counts=True)
    small_prompts = int((images_per_prompt < curves.FEWEST_TO_AVERAGE).sum())
    if small_prompts:
        message = (
            f"In split “{scorer.aligned_split.split}”, the prompt level of {LOGISTIC.label} "
            f"leaves out {small_prompts:,} of {pluralise(len(images_per_prompt), 'prompt')}. "
            f"A prompt needs {curves.FEWEST_TO_AVERAGE} images, because a curve that is fitted to "
            "fewer flatters the model."
        )
        yield finding("note", "metric_undefined", message, model)


@check("model", "ratings", further=True)
def logistic_fit_flatters(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    """Say why the user level has no interval, where the bias of each user's fit is too large."""
    if scorer.metrics != (LOGISTIC,):
        return
    users = scorer.scores(model).users
    if users is None or not users.scored.any():
        return
    interval_withheld = scorer.over is not None and users.over is None
    if not interval_withheld:
        return

    ratings_per_user = np.max([layout.user_sizes for layout in scorer.layouts], axis=0)
    values = users.of(LOGISTIC.name)[0]
    bias = curves.logistic_bias(values[users.scored], ratings_per_user[users.scored]).mean()
    message = (
        f"In split “{scorer.aligned_split.split}”, fitting a curve to each user's own ratings "
        f"adds about {bias:.3f} to the user level of {LOGISTIC.label}. An interval would lie "
        "too high, so that level has no intervals or tests. Plain PLCC has no such bias."
    )
    yield finding("warning", "logistic_fit_flatters", message, model)


# Checks on all of a split's models together


@check("panel", "ratings")
def light_users(scorer: RatingScorer) -> Iterator[Finding]:
    """Warn where users with few ratings, whose scores are noisy, move a model's mean over users."""
    if not scorer.info.has_users:
        return
    _, _, rankable = scorer.rankable
    if not rankable.any():
        return
    ratings_per_user = np.bincount(scorer.aligned_split.rows["user"], minlength=len(rankable))
    light = rankable & (ratings_per_user < np.median(ratings_per_user[rankable]) / 4)
    if not light.any():
        return

    moved_models = []
    for model in scorer.aligned_split.predictions:
        users = scorer.scores(model).users
        assert users is not None
        with_them = users.mean(None, replicates=False)[SROCC].value
        without_them = users.mean(~light, replicates=False)[SROCC].value
        if abs(with_them - without_them) > _NOTABLE_DIFFERENCE:
            moved_models.append(
                f"{model} has {with_them:.3f} with them and {without_them:.3f} without"
            )
    if moved_models:
        # The two means are not published, since their difference may be one user's score.
        message = (
            f"In split “{scorer.aligned_split.split}”, {pluralise(int(light.sum()), 'user')} gave "
            "less than a quarter as many ratings as the median user. Their scores are noisy, yet "
            "they count as much as anyone else in the mean over users. Leaving them out moves the "
            f"user SROCC of {pluralise(len(moved_models), 'model')} by more than "
            f"{_NOTABLE_DIFFERENCE}.{UNPUBLISHED}{'; '.join(moved_models)}."
        )
        yield finding("warning", "light_users", message)


class _Flip(NamedTuple):
    """Two models that swap places between some level and the population level."""

    leader: str
    """The model that is ahead at that level, and behind at the population level."""
    rival: str
    at_level: str
    """Their SROCCs, as in "0.451 against 0.402"."""
    at_population: str


@check("panel", "ratings")
def ranking_flips(scorer: Scorer) -> Iterator[Finding]:
    """Warn where the better of two models depends on the level at which they are scored."""
    split = scorer.aligned_split.split
    if scorer.headline.level == "user":
        flip = _largest_flip(scorer, "user")
        if flip is not None:
            message = (
                f"In split “{split}”, the order of two models depends on what they are asked to "
                f"predict. {flip.leader} is ahead of {flip.rival} for individual users (SROCC "
                f"{flip.at_level}). It is behind for each image’s mean rating "
                f"({flip.at_population}).{UNPUBLISHED}Say which level a claim is about; "
                "individual taste is the user level."
            )
            yield finding("warning", "ranking_flips", message)
    if split in scorer.info.by_prompt:
        flip = _largest_flip(scorer, "prompt")
        if flip is not None:
            message = (
                f"In split “{split}”, the order of two models depends on which images are "
                f"compared. {flip.leader} is ahead of {flip.rival} among the images of one prompt "
                f"(SROCC {flip.at_level}). It is behind across all images ({flip.at_population}). "
                "The first matters more if a model is to pick the best image for a prompt."
            )
            yield finding("warning", "prompt_ranking_differs", message)


def _largest_flip(scorer: Scorer, level: str) -> _Flip | None:
    """Find the two models that `level` and the population level most clearly order oppositely.

    Close models swap by chance, so one of the two differences must be significant, if there is a
    test. Return None if no two models qualify.
    """
    models = list(scorer.aligned_split.predictions)
    at_level = {model: _srocc(scorer, model, level) for model in models}
    at_population = {model: _srocc(scorer, model, "population") for model in models}
    # Bonferroni's correction: there are two tests for every two models.
    test_count = max(len(models) * (len(models) - 1), 1)
    alpha = (1 - scorer.settings.confidence_level) / test_count

    flips = []
    for leader, rival in permutations(models, 2):
        lead = at_level[leader].value - at_level[rival].value
        deficit = at_population[rival].value - at_population[leader].value
        margin = min(lead, deficit)
        if margin >= _NOTABLE_DIFFERENCE:
            p_values = [
                scorer.compare(at_level[leader], at_level[rival]).p_value,
                scorer.compare(at_population[leader], at_population[rival]).p_value,
            ]
            if np.isnan(p_values).all() or np.nanmin(p_values) < alpha:
                flips.append((margin, leader, rival))
    if not flips:
        return None

    _, leader, rival = max(flips)
    return _Flip(
        leader,
        rival,
        at_level=f"{at_level[leader].value:.3f} against {at_level[rival].value:.3f}",
        at_population=f"{at_population[leader].value:.3f} against {at_population[rival].value:.3f}",
    )


def _srocc(scorer: Scorer, model: str, level: str) -> Estimate:
    return scorer.scores(model).estimates[on_ratings(level, SROCC)]


@check("panel")
def rough_tests(scorer: Scorer) -> Iterator[Finding]:
    """Warn where paired tests rest on so few images that their intervals are a little narrow."""
    if scorer.small_sample_warning and len(scorer.aligned_split.predictions) > 1:
        message = (
            f"In split “{scorer.aligned_split.split}”, many raters share only "
            f"{scorer.small_sample_warning}, so the tests between models are rough. A 95% interval "
            "may hold the true difference only about 90% of the time. More images would help."
        )
        yield finding("warning", "rough_tests", message)

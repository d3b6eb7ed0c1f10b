"""Findings about one model on a split, and about the ranking. Each says what it means and what to do."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from tastebook.analyses.describe import tied_share
from tastebook.analyses.diagnostics import first_position
from tastebook.analyses.generalisation import optimised_rows
from tastebook.analyses.personalisation import MIN_RATERS, separable
from tastebook.analyses.scoring import Key, Scorer, rating_key
from tastebook.core.arrays import count_distinct
from tastebook.core.columns import ACCURACY, TIE, Row
from tastebook.core.errors import count, quoted
from tastebook.core.findings import finding
from tastebook.core.study import ModelInfo
from tastebook.stats import means
from tastebook.stats.estimate import MIN_UNITS

_HEAVY_TIES = 0.1
_CLEARLY_NEGATIVE = -0.1
_FLIP = 0.01
_BEYOND_LUCK = 30
_POSITION_BIAS = 0.05


def model_findings(scorer: Scorer, model: str) -> Iterator[Row]:
    split, scores = scorer.panel.split, scorer.scores(model)
    if scorer.settings.intervals and (bare := [key.level for key, e in scores.estimates.items() if not e.terms]):
        rows = scorer.panel.rows
        sizes = f"{count_distinct(rows['cluster']):,} {scorer.info.clusters}"
        sizes += f" and {count(count_distinct(rows['user']), 'user')}" if scorer.info.has_users else ""
        message = (
            f"In split “{split}”, there is no interval or test at level {quoted(dict.fromkeys(bare))}. They need "
            f"{MIN_UNITS} or more users and clusters that can be scored, and the split has {sizes}. Add data, or a "
            "prompt_id."
        )
        yield {**finding("warning", "no_interval", message), "model": None}
    if (share := tied_share(scorer, model)) >= _HEAVY_TIES:
        what = "pairs are called a tie" if scorer.info.kind == "pairs" else "scores tie with another image's"
        yield finding(
            "warning",
            "heavy_ties",
            f"In split “{split}”, {share:.0%} of the {what}, so the result depends on the tie rule. "
            "If the scores were rounded or stored as float16, save them at full precision.",
        )
    yield from _direction(scorer, model)
    yield from _optimised_images(scorer, model)
    if scorer.info.kind == "pairs":
        yield from _perfect_on_pairs(scorer, model)
    if scorer.panel.predictions[model].verdicts:
        yield from _position_bias(scorer, model)
    elif scorer.info.kind == "ratings" and scorer.panel.predictions[model].personalised:
        yield from _personalised(scorer, model)


def _personalised(scorer: Scorer, model: str) -> Iterator[Row]:
    split, (keep, rows) = scorer.panel.split, scorer.draws[0]
    x, y = scorer.panel.predictions[model].of(0)[keep], rows["rating"]
    equal = np.count_nonzero(np.abs(x - y) < 1e-6)
    estimates = scorer.scores(model).estimates
    ranked = any(estimates[rating_key(level, ACCURACY)].value > 0.999 for level in ("user", "pooled"))
    if equal > 0.95 * len(x) or (ranked and len(rows) >= _BEYOND_LUCK):
        yield finding(
            "serious",
            "predictions_equal_gold",
            f"In split “{split}”, the predictions all but equal the ratings, or follow their order perfectly. People "
            "do not repeat their own ratings that well, so the answers have probably leaked. Check which column was "
            "saved, and that the model never saw these rows.",
        )
    if not separable(scorer):
        message = (
            f"In split “{split}”, the median image has fewer than {MIN_RATERS} raters, too few to tell a model's "
            "personal part from its shared part. No personalisation gain is reported; compare with an unpersonalised "
            "model."
        )
        yield {**finding("note", "no_personalisation_gain", message), "model": None}


def _perfect_on_pairs(scorer: Scorer, model: str) -> Iterator[Row]:
    decisive = scorer.scores(model).estimates[Key("pair", ACCURACY, "decisive")]
    if decisive.value > 0.999 and decisive.n >= _BEYOND_LUCK:
        message = (
            f"In split “{scorer.panel.split}”, the model agrees with every decisive human label, which people do not."
        )
        yield finding("serious", "predictions_equal_gold", f"{message} Check that it is not a copy of the labels.")


def _position_bias(scorer: Scorer, model: str) -> Iterator[Row]:
    first = scorer.cells(first_position(scorer, model))
    if abs(first["value"] - 0.5) > _POSITION_BIAS and (first["ci_low"] > 0.5 or first["ci_high"] < 0.5):
        yield finding(
            "warning",
            "position_bias",
            f"In split “{scorer.panel.split}”, the judge picks the first image {first['value']:.0%} of the time, "
            "where one with no favourite position would pick it 50%. Ask it in both orders, and combine the answers.",
        )


def _optimised_images(scorer: Scorer, model: str) -> Iterator[Row]:
    if (marked := optimised_rows(scorer, model)).any():
        values = scorer.scores(model).estimates, scorer.within(~marked).headline_level(model)
        name, style = (f"{scorer.info.ties} accuracy", ".1%") if scorer.info.kind == "pairs" else ("SROCC", ".3f")
        with_them, without = (
            "undefined" if np.isnan(found[scorer.headline].value) else format(found[scorer.headline].value, style)
            for found in values
        )
        yield finding(
            "serious",
            "optimised_images",
            f"In split “{scorer.panel.split}”, {marked.mean():.0%} of the {scorer.info.kind} involve images from a "
            f"generator that was optimised for this model, so it is no neutral judge of them. Its {name} is "
            f"{with_them} with them and {without} without. Report both.",
        )


def study_findings(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Row]:
    names = dict.fromkeys(scorer.info.name for scorer in scorers)
    for model in models:
        for name in model.trained_on:
            rivals = {other for scorer in scorers if scorer.info.name == name for other in scorer.panel.predictions}
            if name not in names:
                message = f'The model was trained on "{name}", which is not among the data sets here: {quoted(names)}.'
                yield {
                    **finding("note", "trained_elsewhere", f"{message} If it is one, match the name."),
                    "model": model.name,
                }
            elif model.name in rivals and any(
                other.name in rivals and name not in other.trained_on for other in models
            ):
                message = (
                    "The model was trained on this data set and some of its rivals were not, so it has a home "
                    "advantage. Rank it on a data set that no model was trained on."
                )
                yield {**finding("warning", "home_advantage", message), "dataset": name, "model": model.name}


def _direction(scorer: Scorer, model: str) -> Iterator[Row]:
    if scorer.info.kind == "pairs":  # ties and unreadable verdicts have no direction
        choice, label = scorer.choices(model, 0), scorer.panel.rows["label"]
        sided = ((choice < TIE) & (label < TIE)).astype(float)
        cells = scorer.cells(
            means.mean((choice == label) * 1.0, sided, scorer.layouts[0], scorer.settings.over, "proportion")
        )
        value, high = 2 * cells["value"] - 1, 2 * cells["ci_high"] - 1
        shown = f"it is right on {cells['value']:.0%} of the pairs where both it and people took a side"
    else:
        cells = scorer.cells(scorer.scores(model).estimates[scorer.headline])
        value, high, shown = cells["value"], cells["ci_high"], f"its SROCC is {cells['value']:.3f}"
    if value <= _CLEARLY_NEGATIVE or high < 0:
        remedy = "If a lower score is better, declare lower_is_better (--lower-is-better)"
        yield finding(
            "warning" if high >= 0 else "serious",
            "looks_reversed",
            f"In split “{scorer.panel.split}”, the model looks reversed: {shown}. Is the direction right? "
            f"{'Check which side is a' if scorer.panel.predictions[model].verdicts else remedy}; nothing was flipped "
            "for you.",
        )


def ranking_findings(scorer: Scorer) -> Iterator[Row]:
    if scorer.headline.level != "user":
        return
    user, population = (
        {model: scorer.scores(model).estimates[rating_key(level, "srocc")].value for model in scorer.panel.predictions}
        for level in ("user", "population")
    )
    margins = [(user[a] - user[b], population[b] - population[a], a, b) for a, b in permutations(user, 2)]
    if flips := [(min(one, other), a, b) for one, other, a, b in margins if one >= _FLIP and other >= _FLIP]:
        _, a, b = max(flips)
        yield finding(
            "warning",
            "ranking_flips",
            f'In {scorer.panel.split} the ranking flips between levels: "{a}" beats "{b}" for individual users (SROCC '
            f"{user[a]:.3f} against {user[b]:.3f}) but trails on item means ({population[a]:.3f} against "
            f"{population[b]:.3f}). Say which level a claim is about; individual taste is the user level.",
        )

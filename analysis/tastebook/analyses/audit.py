"""Findings about a split, about one model on it, and about its ranking. Each says what it means and what to do."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from tastebook.analyses.describe import tied_share
from tastebook.analyses.scoring import Key, Scorer, rating_key
from tastebook.core.arrays import count_distinct
from tastebook.core.columns import ACCURACY, Row
from tastebook.core.errors import count, quoted
from tastebook.core.findings import Severity
from tastebook.core.study import MIN_RATINGS
from tastebook.stats.estimate import MIN_UNITS

_HEAVY_TIES = 0.1
_CLEARLY_NEGATIVE = -0.1
_FLIP = 0.01


def finding(severity: Severity, code: str, message: str) -> Row:
    return {"severity": severity, "code": code, "message": message}


def split_findings(scorer: Scorer) -> Iterator[Row]:
    if scorer.info.kind == "ratings" and scorer.info.has_users:
        yield from _users_left_out(scorer)
    yield from _sample_sizes(scorer)


def _users_left_out(scorer: Scorer) -> Iterator[Row]:
    """A user counts if any draw gives them enough ratings that differ."""
    present, enough, varied = np.zeros((3, len(scorer.panel.dataset.users)), dtype=bool)
    for (_, rows), layout in zip(scorer.draws, scorer.layouts, strict=True):
        sizes, rating = layout.user_sizes, rows["rating"]
        starts, differ = layout.user_starts[:-1][sizes > 0], np.zeros(len(sizes), dtype=bool)
        differ[sizes > 0] = np.minimum.reduceat(rating, starts) < np.maximum.reduceat(rating, starts)
        present |= sizes > 0
        enough |= sizes >= MIN_RATINGS
        varied |= differ & (sizes >= MIN_RATINGS)
    reasons = {
        f"had fewer than {MIN_RATINGS} ratings": present & ~enough,
        "gave one rating throughout": enough & ~varied,
    }
    if said := [f"{count(int(users.sum()), 'user')} {reason}" for reason, users in reasons.items() if users.any()]:
        yield finding(
            "note" if varied.any() else "warning",
            "users_left_out",
            f"In {scorer.panel.split}, {' and '.join(said)}. They give nothing to rank, so the user level leaves "
            f"them out for every model and keeps {int(varied.sum()):,}. The other levels use all of their ratings.",
        )


def _sample_sizes(scorer: Scorer) -> Iterator[Row]:
    sizes = np.bincount(scorer.panel.rows["cluster"])
    clusters, effective = np.count_nonzero(sizes), sizes.sum() ** 2 / (sizes**2).sum()
    if scorer.settings.over == "two-way" and clusters >= MIN_UNITS and effective < 10:
        yield finding(
            "warning",
            "few_clusters",
            f"In {scorer.panel.split}, the judgements rest on about {effective:.0f} {scorer.info.clusters} of equal "
            "weight. Intervals are calibrated from about a dozen up, so treat these as rough, or add prompts.",
        )


def model_findings(scorer: Scorer, model: str) -> Iterator[Row]:
    split, scores = scorer.panel.split, scorer.scores(model)
    if scorer.settings.intervals and (bare := [key.level for key, e in scores.estimates.items() if not e.terms]):
        rows = scorer.panel.rows
        sizes = f"{count_distinct(rows['cluster']):,} {scorer.info.clusters}"
        sizes += f" and {count(count_distinct(rows['user']), 'user')}" if scorer.info.has_users else ""
        message = (
            f"In {split} there is no interval or test at level {quoted(dict.fromkeys(bare))}. They need {MIN_UNITS} "
            f"or more users and clusters that can be scored, and the split has {sizes}. Add data, or a prompt_id."
        )
        yield {**finding("warning", "no_interval", message), "model": None}
    if (share := tied_share(scorer, model)) >= _HEAVY_TIES:
        what = "pairs are called a tie" if scorer.info.kind == "pairs" else "scores tie with another image's"
        yield finding(
            "warning",
            "heavy_ties",
            f"In {split}, {share:.0%} of the {what}, so the result depends on the tie rule. "
            "If the scores were rounded or stored as float16, save them at full precision.",
        )
    yield from _direction(scorer, model)


def _direction(scorer: Scorer, model: str) -> Iterator[Row]:
    pairs = scorer.info.kind == "pairs"
    cells = scorer.cells(scorer.scores(model).estimates[Key("pair", ACCURACY, "half") if pairs else scorer.headline])
    value, high = (2 * cells[name] - 1 if pairs else cells[name] for name in ("value", "ci_high"))
    if value <= _CLEARLY_NEGATIVE or high < 0:
        shown = f"accuracy is {cells['value']:.1%}" if pairs else f"SROCC is {value:.3f}"
        yield finding(
            "warning" if high >= 0 else "serious",
            "looks_reversed",
            f"In {scorer.panel.split} the model looks reversed: its {shown}, worse than chance. Is the direction "
            "right? If a lower score is better, declare lower_is_better (--lower-is-better); nothing was flipped for "
            "you.",
        )


def ranking_findings(scorer: Scorer) -> Iterator[Row]:
    if scorer.headline.level != "user":
        return
    user, population = (
        {model: scorer.scores(model).estimates[rating_key(level, "srocc")].value for model in scorer.panel.predictions}
        for level in ("user", "population")
    )
    flips = [(min(user[a] - user[b], population[b] - population[a]), a, b) for a, b in permutations(user, 2)]
    if flips := [flip for flip in flips if flip[0] >= _FLIP]:
        _, a, b = max(flips)
        yield finding(
            "warning",
            "ranking_flips",
            f'In {scorer.panel.split} the ranking flips between levels: "{a}" beats "{b}" for individual users (SROCC '
            f"{user[a]:.3f} against {user[b]:.3f}) but trails on item means ({population[a]:.3f} against "
            f"{population[b]:.3f}). Say which level a claim is about; individual taste is the user level.",
        )

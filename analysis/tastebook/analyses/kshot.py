"""User-level metrics against the number of examples, on one query set."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tastebook.analyses.scoring import Scorer
from tastebook.analyses.subgroups import attributes
from tastebook.core.columns import METRICS, Row
from tastebook.core.episodes import draw_episodes
from tastebook.stats.users import UserScores


def _curve(scorer: Scorer, model: str) -> dict[int, UserScores]:
    """Per-user scores at each k. A model that takes no examples has the same ones throughout."""
    panel, settings = scorer.panel, scorer.settings
    if model in panel.curves:
        return {k: scorer.by_user(prediction) for k, prediction in panel.curves[model].items()}
    if panel.queries is None:
        if scorer.headline.level != "user" or panel.split not in scorer.info.unseen:
            return {}
        kept = np.isin(panel.dataset.splits[panel.split]["source"], panel.rows["source"])
        scorer = Scorer(
            replace(panel, queries=draw_episodes(panel.dataset, panel.split, settings).queries[:, kept]), settings
        )
    flat = scorer.by_user(panel.predictions[model])
    return dict.fromkeys(panel.ks or settings.ks, flat) if flat.scored.any() else {}


def kshot(scorer: Scorer, model: str) -> Iterator[Row]:
    """The gain is paired, and over the model's smallest k."""
    if not (curve := _curve(scorer, model)):
        return
    start, few_shot = curve[min(curve)], model in scorer.panel.curves
    before = start.mean()
    for k, scores in curve.items():
        for m, (metric, estimate) in enumerate(scores.mean().items()):
            row = {"k": k, "metric": metric, **scorer.cells(estimate), "few_shot": few_shot}
            if few_shot and k > min(curve) and estimate.n:
                gain, low, high, p = scorer.compare(estimate, before[metric])
                worse = float(np.mean((scores.values[m] < start.values[m] - 1e-12)[scores.scored]))
                row |= {"gain": gain, "gain_low": low, "gain_high": high, "p_value": p, "worse_share": worse}
            yield row


def kshot_subgroups(scorer: Scorer, model: str) -> Iterator[Row]:
    if model not in scorer.panel.curves:
        return
    curve = _curve(scorer, model)
    for attribute in (attribute for attribute in attributes(scorer) if attribute.unit == "user"):
        for code, group in enumerate(attribute.groups):
            for k, scores in curve.items():
                means = scores.mean(attribute.codes == code)
                for metric in METRICS if means["srocc"].n >= scorer.settings.min_group_size else ():
                    yield {
                        "attribute": attribute.name,
                        "group": group,
                        "k": k,
                        "metric": metric,
                        **scorer.cells(means[metric]),
                    }

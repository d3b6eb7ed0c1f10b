"""A model that is judged on its own ground."""

from collections.abc import Iterator, Sequence

import numpy as np

from tastebook.core.errors import quoted
from tastebook.core.findings import Finding, finding
from tastebook.core.study import ModelInfo
from tastebook.engine.declare import check
from tastebook.engine.scoring import Scorer
from tastebook.topics.generalisation.tables import optimised_rows


@check("model")
def optimised_images(scorer: Scorer, model: str) -> Iterator[Finding]:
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
            model,
        )


@check("study")
def home_advantage(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Finding]:
    names = dict.fromkeys(scorer.info.name for scorer in scorers)
    for model in models:
        for name in model.trained_on:
            rivals = {other for scorer in scorers if scorer.info.name == name for other in scorer.panel.predictions}
            if name not in names:
                message = f'The model was trained on "{name}", which is not among the data sets here: {quoted(names)}.'
                yield finding("note", "trained_elsewhere", f"{message} If it is one, match the name.", model.name)
            elif model.name in rivals and any(
                other.name in rivals and name not in other.trained_on for other in models
            ):
                message = (
                    "The model was trained on this data set and some of its rivals were not, so it has a home "
                    "advantage. Rank it on a data set that no model was trained on."
                )
                yield Finding("warning", "home_advantage", name, model.name, message)

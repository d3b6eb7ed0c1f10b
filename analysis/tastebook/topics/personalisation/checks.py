"""Say where no personalisation gain can be given."""

from collections.abc import Iterator

from tastebook.core.findings import Finding, finding
from tastebook.engine.declare import check
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.stats.shared_taste import LEAST_SHARED
from tastebook.topics.personalisation.tables import MIN_RATERS, mostly_personal, separable

_INSTEAD = "No personalisation gain is reported; compare with an unpersonalised model, such as its own backbone."


@check("model", "ratings")
def no_personalisation_gain(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    if not scorer.panel.predictions[model].personalised:
        return
    if not separable(scorer):
        message = (
            f"In split “{scorer.panel.split}”, the median image has fewer than {MIN_RATERS} raters, too few to tell a "
            f"model's personal part from its shared part. {_INSTEAD}"
        )
        yield finding("note", "no_personalisation_gain", message)
    elif mostly_personal(scorer, model):
        message = (
            f"In split “{scorer.panel.split}”, users' predictions have under {LEAST_SHARED:.0%} of their variance in "
            f"common, too little to find the model's shared part. {_INSTEAD}"
        )
        yield finding("note", "no_personalisation_gain", message, model)

"""A model that favours its own generator, and strengths that do not exist."""

from collections.abc import Iterator

from tastebook.core.errors import quoted
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.engine.declare import check
from tastebook.engine.scoring import Scorer
from tastebook.topics.selection.generators import Field
from tastebook.topics.selection.published import publishable_generators


@check("model")
def optimised_inversion(scorer: Scorer, model: str) -> Iterator[Finding]:
    if not (tuned := {made.casefold() for made, target in scorer.info.optimised_for if target == model}):
        return
    field = Field(scorer)
    if (people := field.people()) and (own := field.by_model(model)):
        for i, j in (pair for pair in field.inversions(people, own) if field.names[pair[0]].casefold() in tuned):
            unit = "mean rating" if scorer.info.kind == "ratings" else "log-strength"
            gap = f"by {people.values[j] - people.values[i]:.2f} in {unit}"
            # Beside the other generator's mean, the gap would give one that the site withholds.
            is_public = {field.names[i], field.names[j]} <= publishable_generators(scorer)
            public_gap = f", {gap}" if is_public else ""
            message = (
                f'In split “{scorer.panel.split}”, the model ranks "{field.names[i]}", which was optimised for it, '
                f'above "{field.names[j]}", and people rank them the other way{public_gap}. '
                "Both are significant. Do not judge that generator by this model."
            )
            if not is_public:
                message += f"{UNPUBLISHED}people's ranking differs {gap}."
            yield finding("serious", "optimised_inversion", message, model)


@check("panel", "pairs")
def no_strengths(scorer: Scorer) -> Iterator[Finding]:
    if not (field := Field(scorer)).names:
        return
    opening = f"In split “{scorer.panel.split}”,"
    if (people := field.people(intervals=False)) is None:
        message = (
            f"{opening} the pairs do not connect all generators, so they have no strengths. Add pairs between them."
        )
        yield finding("note", "generators_not_connected", message)
        return
    fits = {"people": people} | {model: field.by_model(model, intervals=False) for model in scorer.panel.predictions}
    if unbounded := [name for name, found in fits.items() if not (found and found.bounded)]:
        message = (
            f"{opening} a generator never loses, never wins or has no verdict by {quoted(unbounded)}, which leaves "
            f"at most ranks and no strengths."
        )
        yield finding("note", "generator_never_loses", message)

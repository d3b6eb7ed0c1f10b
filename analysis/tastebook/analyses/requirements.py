"""What a study must have for each built-in table to have rows, to explain one that is empty."""

_JUDGEMENTS = "a split with judgements"
_MODEL = "a model with predictions for a scored split"
_TWO_MODELS = "two models with predictions for the same split"
_USER_LEVEL = "a model, and raters' IDs (`user_id`) with enough judgements to score each rater"
_PROBABILITIES = "whose scores are probabilities or their logarithms, or are declared `logits`"
_FEW_SHOT = "ratings with raters' IDs, and a few-shot model, whose predictions have a `k`"
_ATTRIBUTE = "an attribute of the users, images or judgements"
_TWO_GROUPS = f"{_ATTRIBUTE} with two groups of at least `min_group_size`"
_BASELINE = "a model to compare it with (`baseline`, or the study's `reference`)"
_CANDIDATES = (
    "ratings or rankings of several images for most prompts (a `prompt_id` or `prompt` for each "
    "image)"
)
_GENERATORS = (
    "judgements of images from at least two generators (the items' `generator`, or a pair's "
    "`model_a` and `model_b`)"
)
_SUITE = "a suite of data sets (`suites`, or a file with several dimensions)"
_EARLIER_BUILD = "an earlier build to compare with (`--since`)"

# Each text completes the sentence "The table needs ...".
NEEDS = {
    "agreement": "images or pairs that were judged more than once",
    "calibration": f"pairs, and a model {_PROBABILITIES}",
    "calibration_comparisons": f"pairs, and two models {_PROBABILITIES}",
    "chance": "a data set of pairs or rankings",
    "changes": _EARLIER_BUILD,
    "checkpoints": "a model whose predictions have a `step` column",
    "comparisons": _TWO_MODELS,
    "coverage": "a model",
    "diagnostics": _MODEL,
    "downloads": "a table that a build writes",
    "drops": (
        "two data sets, a model that was `trained_on` just one of them and ran on both, and "
        "another that ran on both and was trained on both or on neither"
    ),
    "events": f"{_EARLIER_BUILD}, and something that has changed since",
    "favourites": "ratings with raters' IDs, and a rater whose images others rated too",
    "findings": "a check that found something to report, and none did",
    "flagged": "a model, raters' IDs, and a scored rater who is flagged in `rater_flags`",
    "gallery": "rated images, or pairs that a model with scores got wrong",
    "generalisation": _MODEL,
    "generator_agreement": f"{_GENERATORS}, and a model that ranks them",
    "generator_comparisons": _GENERATORS,
    "generators": _GENERATORS,
    "inputs": "an input file",
    "item_values": f"ratings, and {_MODEL}",
    "judgements": _JUDGEMENTS,
    "judges": "pairs, and a model that gives verdicts or was asked in both orders",
    "kshot": _FEW_SHOT,
    "kshot_leads": f"{_FEW_SHOT}, a model that takes no examples, and a user-level headline",
    "kshot_subgroups": f"{_FEW_SHOT}, and a group of at least `min_group_size` users",
    "metrics": f"{_MODEL}, of the kind that was asked for (ratings or pairs)",
    "optimised": "a model, and scored images from a generator that is declared `optimised_for` one",
    "personalisation": (
        "ratings with a user-level headline, at least 3 raters of the median image, and a model "
        "whose predictions are at least partly shared between users"
    ),
    "plan": "a model with an interval, so `intervals` must be on and the split not tiny",
    "preferences": "an attribute of the images, such as `generator`, with at least two values",
    "rater_flags": "raters' IDs (`user_id`)",
    "raters": "raters' IDs (`user_id`)",
    "regression": (
        "ratings, a model, an attribute of the users with two groups of at least "
        "`min_group_size`, and enough users for the number of groups"
    ),
    "reliability": f"pairs, and a model {_PROBABILITIES}",
    "runs": "a model with several training runs (a `run` column, or `seeds`)",
    "selection": f"{_CANDIDATES}, and a model that scores them",
    "selection_comparisons": f"{_CANDIDATES}, and two models that score them",
    "settings": "a study",
    "splits": _JUDGEMENTS,
    "spread": _USER_LEVEL,
    "subgroup_gain_tests": f"a model, {_BASELINE}, and {_TWO_GROUPS}",
    "subgroup_gains": f"a model, {_BASELINE}, and {_ATTRIBUTE}",
    "subgroup_tests": f"a model, and {_TWO_GROUPS}",
    "subgroups": (
        f"a model, and {_ATTRIBUTE}. The level `prompt` also needs several images for a prompt, "
        "and an attribute that is constant within each prompt"
    ),
    "suite_comparisons": f"{_SUITE}, and two models that ran on all of them",
    "suites": f"{_SUITE}, and a model that ran on all of them",
    "taste": "ratings with raters' IDs, and images that several people rated",
    "user_values": _USER_LEVEL,
    "versions": "installed software",
}


def why_empty(name: str) -> str:
    """Return two sentences: that a built-in table is empty, and what it needs."""
    return f'The table "{name}" is empty. It needs {NEEDS[name]}.'

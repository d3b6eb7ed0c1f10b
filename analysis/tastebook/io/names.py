"""What people call the columns of their files.

A role is what a column means to tastebook, whatever its header.
Each role, such as `user_id`, has tiers of usual headers, from the surest to the least sure. An
earlier tier beats a later one, and a `depth` of 2 means the first two tiers. Headers are compared
by their `plain` form, without case, spaces and punctuation.
"""

import re
from functools import cache

# A bar separates the tiers.
_TIERS = {
    "user_id": (
        "user_id "
        "| user participant_id participant rater_id rater annotator_id annotator worker_id worker "
        "subject_id respondent_id respondent user_hash reviewer_id voter_id observer_id observer "
        "prolific_pid prolific_id labeler_id labeller_id "
        "| subject uid "
        "| subj subj_id"
    ),
    "item_id": (
        "item_id "
        "| item image_id img_id stimulus_id stimuli_id stimulus image_uid sample_id photo_id "
        "| image img image_name image_path img_path filename file_name file path "
        "| id "
        "| name fname img_name"
    ),
    "rating": (
        "rating "
        "| human_rating human_score original_score mos gold ground_truth gt y_true true_rating "
        "mean_rating "
        "| gt_score true_score gt_mos "
        "| score "
        "| truth"
    ),
    "truth": "truth",
    "score": (
        "score prediction pred predicted predicted_score pred_score predicted_rating y_pred reward "
        "model_score"
    ),
    "pair_id": "pair_id | comparison_id battle_id | ranking_id idx id",
    "id": "id",
    "label": "label | human_label winner choice preference preferred vote human_vote",
    "verdict": (
        "label verdict model_vote prediction pred predicted_label | winner choice preference vote"
    ),
    "split": "split | subset partition data_split",
    "prompt_id": "prompt_id | caption_id text_id",
    "prompt": "prompt | caption",
    "image": "image | image_path img_path file_name filename path file",
    "ranking_id": "ranking_id",
    "generator": "generator",
    "dimension": "dimension | rating_type | question",
    "model": "model | model_name",
    "run": "run | run_id",
    "k": "k | shots n_shots k_shot",
    "draw": "draw",
    "step": "step | global_step",
    "correct": "correct is_correct",
    "embedding": "embedding | embeddings features vector",
}
_SIDES = (("a", "b"), ("left", "right"), ("0", "1"), ("1", "2"))
GENERATOR_COLUMNS = (("generator_a", "generator_b"), ("model_a", "model_b"))
WINNERS = ("chosen", "rejected")
_SIDED = {  # the star is replaced by a side's word: image* gives image_a and image_b
    "item": "item* image* img* path* image_id* | image*path img*path image_path* image*id",
    "score": "score* reward* pred* logit* | prob* probability* image*score",
}
_PERSONAL = re.compile(
    r"(^|[_ -])([pu]?id|ip|login|username|phone|address|postcode|zip)$|e-?mail"
    r"|^((first|last|full|sur|rater|annotator|worker|user|participant|reviewer|subject)[_ ]?)?name$"
)
# Headers of free text that a rater typed.
REMARKS = re.compile(
    r"comment|^notes?$|notes$|feedback|remark|reason|justification|explanation|rationale|freetext"
)
ABOUT_RATERS = re.compile(
    r"(rater|user|participant)?(age|gender|sex|education|timestamp|duration.*|nationality|country)"
)
INCIDENTAL = re.compile(
    r"(^|[_ ])"
    r"(std|sd|sigma|var|variance|ci|n|count|latency|time|seconds|ms|tokens|cost|width|height"
    r"|position|order)"
    r"([_ ]|$)"
)
"""Columns that come with a model's output, and are not it."""
# Headers that may say which image of a pair was shown first.
ORDERS = re.compile(r"order|swap|flip|revers", re.IGNORECASE)
# Words for what raters were asked to judge.
QUESTIONS = re.compile(
    "quality|align|appeal|aesthetic|beauty|realis|fidelity|authentic|correspond|faithful|coheren"
    "|overall|valence|arousal"
)
NUMBERED_RATER = re.compile(
    r"(annotator|rater|user|worker|judge|subj(ect)?|participant|vote|label|rating|score|r|p|s)\d+"
)
TIERED = tuple(_TIERS)
ROLES = (
    *(role for role in _TIERS if role not in ("verdict", "id", "truth")),
    "item_a",
    "item_b",
    "score_a",
    "score_b",
)


def plain(name: object) -> str:
    """Return a header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@cache
def tiers(role: str) -> list[frozenset[str]]:
    """Return the plain headers of a role, tier by tier."""
    return [frozenset(map(plain, tier.split())) for tier in _TIERS[role].split("|")]


def _header_pairs(forms: list[str], *sides: tuple[str, str]) -> list[tuple[str, str]]:
    """Return the plain headers that result from putting each pair of words in each form's star."""
    pairs = []
    for form in forms:
        for word_a, word_b in sides:
            pairs.append((plain(form.replace("*", word_a)), plain(form.replace("*", word_b))))
    return pairs


@cache
def sided(kind: str) -> list[list[tuple[str, str]]]:
    """Return, tier by tier, the pairs of headers for the two sides' "item" or "score"."""
    usual_forms, rarer_forms = _SIDED[kind].split("|")
    usual = usual_forms.split()
    rarer = rarer_forms.split()
    side_first = ["*" + form.removesuffix("*") for form in usual]  # as in left_image
    if kind == "item":
        side_first.append("*")  # as in left

    first_tier = _header_pairs(usual, *_SIDES) + _header_pairs(side_first, ("left", "right"))
    if kind == "item":
        first_tier += _header_pairs(["image*uid"], ("0", "1"))  # as in Pick-a-Pic
    return [
        first_tier,
        _header_pairs(rarer, *_SIDES),
        _header_pairs(usual + rarer + side_first, WINNERS),
    ]


def means(column: str, role: str, depth: int | None = None) -> bool:
    """Say whether a header is among the first `depth` tiers of a role's names."""
    return any(plain(column) in tier for tier in tiers(role)[:depth])


def is_answer(column: str) -> bool:
    """Say whether a header is one for people's ratings, and not for a model's."""
    return means(column, "rating") and not means(column, "score")


def without_score_words(column: str) -> str:
    """Return what a header such as `pred_quality` or `quality_score` is about."""
    return re.sub(r"^(pred(icted|iction)?|score)|(pred(icted|iction)?|score)$", "", plain(column))


def is_personal(column: str) -> bool:
    """Say whether a header suggests that its cells identify people."""
    return bool(_PERSONAL.search(column.lower())) or means(column, "user_id")


@cache
def known() -> frozenset[str]:
    """Return every plain header that tastebook recognises."""
    headers = {"age", "gender"}
    for role in _TIERS:
        headers.update(*tiers(role))
    for kind in _SIDED:
        for pairs in sided(kind):
            headers.update(*pairs)
    return frozenset(headers)

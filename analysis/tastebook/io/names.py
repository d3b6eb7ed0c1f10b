"""What people call the columns. Within a role, an earlier tier of names beats a later one."""

import re
from functools import cache

_TIERS = {
    "user_id": "user_id | user participant_id participant rater_id rater annotator_id annotator worker_id worker "
    "subject_id respondent_id respondent user_hash reviewer_id voter_id observer_id observer prolific_pid "
    "prolific_id labeler_id labeller_id | subject uid | subj subj_id",
    "item_id": "item_id | item image_id img_id stimulus_id stimuli_id stimulus image_uid sample_id photo_id "
    "| image img image_name image_path img_path filename file_name file path | id | name fname img_name",
    "rating": "rating | human_rating human_score original_score mos gold ground_truth gt y_true true_rating "
    "mean_rating | gt_score true_score gt_mos | score | truth",
    "truth": "truth",
    "score": "score prediction pred predicted predicted_score pred_score predicted_rating y_pred reward model_score",
    "pair_id": "pair_id | comparison_id battle_id | ranking_id idx id",
    "id": "id",
    "label": "label | human_label winner choice preference preferred vote human_vote",
    "verdict": "label verdict model_vote prediction pred predicted_label | winner choice preference vote",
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
_SIDED = {  # a side's word stands in for the star
    "item": "item* image* img* path* image_id* | image*path img*path image_path* image*id",
    "score": "score* reward* pred* logit* | prob* probability* image*score",
}
_PERSONAL = re.compile(
    r"(^|[_ -])([pu]?id|ip|login|username|phone|address|postcode|zip)$|e-?mail"
    r"|^((first|last|full|sur|rater|annotator|worker|user|participant|reviewer|subject)[_ ]?)?name$"
)
REMARKS = re.compile(
    r"comment|^notes?$|notes$|feedback|remark|reason|justification|explanation|rationale|freetext"
)
ABOUT_RATERS = re.compile(
    r"(rater|user|participant)?(age|gender|sex|education|timestamp|duration.*|nationality|country)"
)
INCIDENTAL = re.compile(
    r"(^|[_ "
    r"])(std|sd|sigma|var|variance|ci|n|count|latency|time|seconds|ms|tokens|cost|width|height|position|order)([_ ]|$)"
)
"""Columns that come with a model's output, and are not it."""
ORDERS = re.compile(r"order|swap|flip|revers", re.IGNORECASE)
QUESTIONS = re.compile(
    "quality|align|appeal|aesthetic|beauty|realis|fidelity|authentic|correspond|faithful|coheren|overall|valence|arousal"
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
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@cache
def tiers(role: str) -> list[frozenset[str]]:
    return [frozenset(map(plain, tier.split())) for tier in _TIERS[role].split("|")]


@cache
def sided(kind: str) -> list[list[tuple[str, str]]]:
    """The pairs of headers that name the two sides' items, or their scores, in tiers."""
    usual, rarer = (tier.split() for tier in _SIDED[kind].split("|"))
    before = [f"*{form[:-1]}" for form in usual]

    def spelt(forms: list[str], *sides: tuple[str, str]) -> list[tuple[str, str]]:
        return [
            (plain(form.replace("*", a)), plain(form.replace("*", b)))
            for form in forms
            for a, b in sides
        ]

    bare, uids = (["*"], ["image*uid"]) if kind == "item" else ([], [])
    first = (
        spelt(usual, *_SIDES) + spelt(before + bare, ("left", "right")) + spelt(uids, ("0", "1"))
    )
    return [first, spelt(rarer, *_SIDES), spelt(usual + rarer + before + bare, WINNERS)]


def means(column: str, role: str, depth: int | None = None) -> bool:
    """Whether a header is among the first `depth` tiers of a role's names."""
    return any(plain(column) in tier for tier in tiers(role)[:depth])


def is_answer(column: str) -> bool:
    """Whether a header is one for people's ratings, and not for a model's."""
    return means(column, "rating") and not means(column, "score")


def without_score_words(column: str) -> str:
    """What a header such as `pred_quality` or `quality_score` is about."""
    return re.sub(r"^(pred(icted|iction)?|score)|(pred(icted|iction)?|score)$", "", plain(column))


def is_personal(column: str) -> bool:
    """Whether a header suggests that its cells identify people."""
    return bool(_PERSONAL.search(column.lower())) or means(column, "user_id")


@cache
def known() -> frozenset[str]:
    sides = [name for kind in _SIDED for tier in sided(kind) for pair in tier for name in pair]
    return frozenset([*sides, "age", "gender"]).union(
        *(tier for role in _TIERS for tier in tiers(role))
    )

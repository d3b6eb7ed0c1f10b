"""What people call the columns. Within a role, an earlier tier of names beats a later one."""

import re
from functools import cache

_TIERS = {
    "user_id": "user_id | user participant_id participant rater_id rater annotator_id annotator worker_id worker "
    "subject_id respondent_id respondent user_hash reviewer_id voter_id observer_id observer prolific_pid "
    "prolific_id labeler_id labeller_id | subject uid",
    "item_id": "item_id | item image_id img_id stimulus_id stimuli_id stimulus image_uid sample_id photo_id "
    "| image img image_name image_path img_path filename file_name file path | id",
    "rating": "rating | human_rating human_score original_score mos gold ground_truth gt y_true true_rating "
    "mean_rating | score",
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
    "model": "model | model_name",
    "run": "run | run_id",
    "k": "k | shots n_shots k_shot",
    "draw": "draw",
    "embedding": "embedding | embeddings features vector",
}
_SIDES = (("a", "b"), ("left", "right"), ("0", "1"), ("1", "2"))
_STEMS = {"item": ("item", "image", "img", "path", "image_id"), "score": ("score", "reward", "pred", "logit")}
ROLES = (*(role for role in _TIERS if role not in ("verdict", "id")), "item_a", "item_b", "score_a", "score_b")


def plain(name: object) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@cache
def tiers(role: str) -> list[frozenset[str]]:
    return [frozenset(map(plain, tier.split())) for tier in _TIERS[role].split("|")]


@cache
def sided(kind: str) -> list[tuple[str, str]]:
    """The pairs of headers that name the two sides' items, or their scores."""
    stems = _STEMS[kind]
    names = [(f"{stem}{a}", f"{stem}{b}") for stem in stems for a, b in _SIDES]
    names += [(f"left{stem}", f"right{stem}") for stem in stems]
    names += [("left", "right"), ("image0uid", "image1uid")] * (kind == "item")
    return [(plain(a), plain(b)) for a, b in names]


@cache
def known() -> frozenset[str]:
    sides = [name for kind in _STEMS for pair in sided(kind) for name in pair]
    return frozenset([*sides, "age", "gender"]).union(*(tier for role in _TIERS for tier in tiers(role)))

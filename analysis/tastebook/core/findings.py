"""What a reader should know about a result before trusting it."""

from typing import Literal, NamedTuple

Severity = Literal["serious", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "warning", "note")
UNPUBLISHED = " Not in the book: "
"""In a message, what follows this is for the author alone."""

# Headings for the codes that do not explain themselves.
_TITLES = {
    "answer_set_aside": "a column that was not scored",
    "attribute_skipped": "an attribute that is not used",
    "baseline_not_run": "a baseline that could not be run",
    "context_predicted": "a model may have chosen its own examples",
    "copied_votes": "the votes may have been copied",
    "correct_column_differs": "the file’s own marking of right and wrong answers",
    "dimensions_pooled": "different questions may be scored together",
    "few_clusters": "few prompts or images",
    "heavy_ties": "many tied predictions",
    "home_advantage": "a model was trained on data from this source",
    "ids_alike": "IDs that are nearly the same",
    "images_in_train": "test images are also in the training split",
    "k_too_large": "the examples leave little to score",
    "light_users": "users with few ratings",
    "logistic_fit_flatters": "the logistic fit inflates a score",
    "looks_reversed": "a model’s scores seem to run the wrong way",
    "matched_by_position": "predictions were matched by row order",
    "metric_undefined": "a metric has no value for part of the data",
    "missing_as_ties": "missing predictions were filled in",
    "no_annotator_ids": "the voters are not known",
    "no_user_level": "the ratings may be averages",
    "not_logits": "scores that may not be logits",
    "not_run": "a model was not run on a split",
    "off_scale": "scores are not on the rating scale",
    "one_output_as_models": "one model may have been read as several",
    "optimised_images": "some images were tuned to please a model",
    "optimised_inversion": "a model favours the generator that was tuned for it",
    "own_protocol": "a model’s examples were chosen outside this study",
    "own_splits": "each run has its own test rows",
    "position_bias": "a model favours one position in a pair",
    "predictions_equal_gold": "predictions repeat the human answers",
    "prompt_ranking_differs": "the ranking changes within a prompt",
    "query_rows": "some judgements serve as examples, and are not scored",
    "questions_as_raters": "questions may have been read as raters",
    "ranking_flips": "the ranking changes with the level",
    "raters_exposed": "individual raters can be recognised",
    "repeated_pairs": "repeated votes",
    "repeats_told_apart": "repeats that may be different judgements",
    "rough_tests": "the tests rest on few images",
    "rows_chosen": "only some rows were read",
    "seen_and_unseen_mixed": "seen and new users share a split",
    "side_or_name": "verdicts that can be read in two ways",
    "step_chosen_on_test": "a checkpoint was chosen on the test data",
    "step_without_scores": "a checkpoint has no scores",
    "steps_on_different_rows": "checkpoints were scored on different rows",
    "test_rows_in_train": "test judgements are also in the training split",
    "too_few_for_episodes": "users with too few ratings to give examples",
    "train_like_split": "training data may have been scored",
    "two_splittings": "several sets of splits were merged",
    "unseen_users_in_train": "new users are also in the training split",
    "unused_predictions": "some predictions were not used",
    "users_left_out": "some users have no score of their own",
    "vote_counts": "counts of votes may have been read as ratings",
}


class Finding(NamedTuple):
    """One thing that a check noticed, such as a leak or a small sample.

    The message is published with the book, up to any `UNPUBLISHED`. That public part must hold no
    rater's data and no path.
    """

    severity: Severity
    code: str
    dataset: str | None
    model: str | None
    message: str


def finding(severity: Severity, code: str, message: str, model: str | None = None) -> Finding:
    """Return a finding with no data set yet. The engine adds that to whatever a check yields."""
    return Finding(severity, code, None, model, message)


def title_of(code: str) -> str:
    """Return a few plain words that can head the findings with this code."""
    return _TITLES.get(code, code.replace("_", " "))

"""The ceiling, careless raters, and the rules that leave raters out."""

import numpy as np
import pandas as pd
import pytest

from calibration_fits import inconsistent_raters
from helpers import codes, global_model, gold_of, one, ratings, run_chapters, select
from tastebook import InputError, evaluate, rater_agreement
from tastebook.stats.agreement import stable_parts
from truths import coverage_case, long


def twice(users=60, images=60):
    """Ten raters guess, and ten have a taste all of their own.

    One more repeats one answer, and another stops at once.
    """
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=images), rng.normal(size=(users, images))
    stable = shared + own
    stable[:10], stable[10:20] = 0, 1.4 * own[10:20]
    rating = np.tile(stable, 2) + rng.normal(size=(users, 2 * images))
    rating[20, 3:] = 3
    gold = long(np.tile(range(images), (users, 2)), rating=rating)
    return gold[(gold["user_id"] != 21) | (gold["item_id"] < 4)], pd.DataFrame(
        {"item_id": range(images), "score": shared}
    )


def test_careless_raters_are_flagged_and_unusual_ones_are_not():
    gold, model = twice()
    results = evaluate(gold, {"m": model})
    flag = results.raters.set_index(results.raters["user_id"].astype(int))["flag"].sort_index()
    assert (flag[:10] == "inconsistent").sum() >= 8
    assert flag[20:22].tolist() == ["one_answer", "few_ratings"]
    assert flag.drop([*range(10), 20, 21]).isna().all()
    flagged = flag.dropna().index.astype(str).tolist()
    without = evaluate(gold, {"m": model}, exclude_users=flagged)
    assert one(results.flagged).value == pytest.approx(
        one(without.metrics, level="user", metric="srocc").value
    )
    assert one(results.metrics, level="user", metric="srocc").n == 60
    assert "1 gave the same answer" in run_chapters(results, "agreement").html
    assert "raters" not in [table.name for table in results.engine.downloads()]


def test_honest_raters_on_a_hard_task_are_seldom_flagged():
    rates = coverage_case((inconsistent_raters, 0.3), 30)
    assert rates["false flags", "value"][0] <= 0.065


def test_guessers_are_flagged_among_reliable_raters():
    rates = coverage_case((inconsistent_raters, 0.6, 3), 20)
    assert rates["share of guessers flagged", "value"][0] >= 0.75


def test_the_report_says_when_consistency_could_not_be_checked():
    results = evaluate(gold_of(ratings()))
    assert one(results.rater_flags, flag="inconsistent").checked == 0
    assert "Nobody could be checked for inconsistency" in run_chapters(results, "agreement").html
    view = evaluate(twice()[0]).view()
    assert "Only 59 raters could be checked" in view.describe(view.table("rater_flags"))


def test_the_ceiling_and_the_individual_share_hold_their_planted_values():
    gold, model = twice()
    results = evaluate(gold[gold["user_id"] > 21], {"m": model})
    for statistic, truth in {
        "ceiling_plcc": (2 / 3) ** 0.5,
        "ceiling_plcc_as_scored": 0.8**0.5,
        "individual_share": 0.5,
    }.items():
        found = one(results.agreement, statistic=statistic)
        assert found.ci_low < truth < found.ci_high < found.ci_low + 0.3
    assert "ceiling" in run_chapters(results, "leaderboard").figures["leaderboard-data"]


@pytest.mark.parametrize(
    ("users", "images", "repeated"), [(200, 100, 4), (60, 80, 8), (25, 20, 20)]
)
def test_the_shared_variance_is_unbiased_however_few_images_each_user_repeats(
    users, images, repeated
):
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(users), repeated)
    estimates = []
    for _ in range(400):
        item = np.concatenate([rng.choice(images, repeated, replace=False) for _ in range(users)])
        # The user's offset, the shared taste, their own taste and the noise each have variance 1.
        stable = rng.normal(size=users)[user] + rng.normal(size=images)[item]
        stable += rng.normal(size=len(user))
        both = stable[:, None] + rng.normal(size=(len(user), 2))
        repeats = np.full(len(user), 2)
        spread = both.var(axis=1, ddof=1)
        estimates.append(stable_parts(both.mean(axis=1), repeats, spread, user, item))

    stable_variance, noise_variance, shared_variance = np.mean(estimates, axis=0)
    assert stable_variance == pytest.approx(2, abs=0.05)
    assert noise_variance == pytest.approx(1, abs=0.05)
    assert shared_variance == pytest.approx(1, abs=0.05)


def test_copied_rows_give_no_ceiling():
    gold = gold_of(ratings())
    assert select(evaluate(pd.concat([gold, gold])).agreement, statistic="ceiling_plcc").empty


def test_agreement_over_all_splits_together():
    gold = gold_of(ratings())
    apart, whole = (
        evaluate(gold.assign(split=np.where(gold.index % 3, "train", "test"))),
        evaluate(gold),
    )
    assert one(apart.table("agreement", split="all"), statistic="icc_2_1").value == pytest.approx(
        one(whole.agreement, statistic="icc_2_1").value
    )


def test_rules_leave_raters_out_and_say_so():
    world = ratings()
    gold, models = gold_of(world).drop(range(5, 30)), {"m": global_model(world)}
    results = evaluate(gold, models, min_ratings=6, exclude_users=["u001"])
    pd.testing.assert_frame_equal(
        results.metrics, evaluate(gold[gold["user_id"] > "u001"], models).metrics
    )
    assert "users_excluded" in codes(results)
    assert "u001" not in "".join(
        results.published(name).to_csv() for name in ("findings", "settings")
    )
    with pytest.raises(InputError, match='"u999", whom no data set has'):
        evaluate(gold, exclude_users=["u999"])


def test_the_result_words_the_ceiling_and_the_flags():
    gold, model = twice()
    agreement = rater_agreement(evaluate(gold, {"m": model}))
    assert "no model could predict a single rating with a PLCC above" in agreement.summary()
    flagged = agreement.flagged_raters()
    assert "1 gave the same answer at least nine times in ten" in flagged.summary()
    (table,) = flagged.table()
    assert table.header == ["Model", "All raters", "Without flagged raters"]

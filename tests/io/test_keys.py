"""The keys for reading a file, dimensions, repeats, and the account of every row."""

import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

import tastebook
from helpers import (
    codes,
    global_model,
    gold_of,
    one,
    pairs,
    personal_model,
    ratings,
    run_chapters,
    select,
    write_study,
)
from tastebook import InputError, evaluate
from tastebook.io import limits

WORLD, OTHER = ratings(users=6, items=12), ratings(users=6, items=12, seed=5)
GOLD, MODEL = gold_of(WORLD), global_model(WORLD)
LONG = pd.concat([GOLD.assign(question="appeal"), gold_of(OTHER).assign(question="quality")])
PAIRS, SCORES = pairs(60, users=0)


def srocc(gold, model):
    both = gold.merge(model)
    return np.mean(
        [spearmanr(rows["rating"], rows["score"])[0] for _, rows in both.groupby("user_id")]
    )


def headline(results, **where):
    return one(results.metrics, level="user", metric="srocc", **where).value


def accuracy(gold, model):
    return one(evaluate(gold, {"m": model}).metrics, level="pair", ties="decisive").value


@pytest.mark.parametrize(
    "gold",
    [
        LONG,
        {"path": LONG.rename(columns={"question": "aspect"}), "columns": {"dimension": "aspect"}},
        {
            "path": GOLD.rename(columns={"rating": "appeal"}).assign(quality=OTHER["rating"]),
            "columns": {"dimension": ["appeal", "quality"]},
        },
    ],
)
def test_each_dimension_is_scored_by_itself(gold):
    second = global_model(OTHER)
    models = {
        "for all": MODEL,
        "long": pd.concat([MODEL.assign(dimension="Appeal"), second.assign(dimension="quality")]),
        "wide": MODEL.rename(columns={"score": "pred_appeal"}).assign(quality=second["score"]),
        "one": second.assign(dimension="quality"),
    }
    results = evaluate(gold, models, models={"one": {"trained_on": "data"}})
    for model in ("for all", "long", "wide"):
        assert headline(results, dataset="data/appeal", model=model) == pytest.approx(
            srocc(GOLD, MODEL)
        )
    for model in ("long", "wide", "one"):
        assert headline(results, dataset="data/quality", model=model) == pytest.approx(
            srocc(gold_of(OTHER), second)
        )
    assert select(results.metrics, dataset="data/appeal", model="one").empty
    assert one(results.generalisation, model="one").native
    assert len(results.table("metrics", dataset="data")) == len(results.metrics)


def test_dimensions_stand_side_by_side():
    rated = evaluate(LONG, {"m": MODEL})
    assert re.search(r"\| Model \| appeal \| quality \|", rated.to_markdown("dimensions-data"))
    assert "data, by dimension" in run_chapters(rated, "leaderboard").html
    votes = PAIRS.rename(columns={"label": "looks"}).assign(
        fit=PAIRS["label"].replace({"a": "b", "b": "a"})
    )
    paired = evaluate({"path": votes, "columns": {"dimension": ["looks", "fit"]}}, {"m": SCORES})
    found = select(paired.metrics, ties="decisive")["value"].tolist()
    assert found == pytest.approx([1 - accuracy(PAIRS, SCORES), accuracy(PAIRS, SCORES)])
    assert "data, by dimension" in run_chapters(paired, "pairwise").html


def test_a_question_that_belongs_to_the_image_stays_an_attribute():
    results = evaluate(
        GOLD.assign(question=np.where(GOLD["item_id"] < "i006", "count", "colour")), {"m": MODEL}
    )
    assert headline(results, dataset="data") == pytest.approx(srocc(GOLD, MODEL))
    assert "dimensions_pooled" in codes(results)


def test_rows_that_a_column_tells_apart_are_not_merged():
    rated = LONG.rename(columns={"question": "kind"})
    votes = pd.concat([PAIRS.assign(kind="looks"), PAIRS.assign(kind="fit", label="a")])
    for gold in (rated, rated.drop(columns="user_id"), votes, votes.assign(user_id="u")):
        with pytest.raises(
            InputError, match=r'(?s)"kind" tells apart.*dimension.*where.*repeats: average'
        ):
            evaluate(gold)
        assert len(evaluate({"path": gold, "repeats": "average"}).splits) == 1
    with pytest.raises(InputError, match='"kind" tells apart'):
        evaluate(both := rated.assign(prediction=1.0), {"m": both})
    for harmless in ("Session", "testWave", "comment"):
        named = LONG.rename(columns={"question": harmless})
        assert "repeated_ratings" in codes(
            evaluate(named.replace({"appeal": "early", "quality": "late"}))
        )
        with pytest.raises(
            InputError, match="tells apart"
        ):  # whatever its name, it holds questions
            evaluate(named)


def test_files_that_tell_rows_apart_need_a_placeholder(tmp_path):
    for name, rows in LONG.groupby("question"):
        rows.drop(columns="question").to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.raises(InputError, match="placeholder"):
        evaluate(tmp_path)
    results = evaluate(tmp_path / "{dimension}.csv", {"m": MODEL}, dataset="d")
    assert headline(results, dataset="d/appeal") == pytest.approx(srocc(GOLD, MODEL))


def test_placeholders_give_models_and_runs(cli, tmp_path):
    GOLD.to_csv(tmp_path / "gold.csv")
    runs = {
        "own": [personal_model(WORLD, seed=seed) for seed in (1, 2)],
        "shared [v2]": [MODEL, MODEL],
    }
    for model, tables in runs.items():
        (tmp_path / "runs" / model).mkdir(parents=True)
        for seed, table in enumerate(tables):
            table.to_csv(tmp_path / "runs" / model / f"seed{seed}.csv")
    out = cli("eval", "--gold", "gold.csv", "--pred", "runs/{model}/seed{run}.csv", "--json")[1]
    for model, tables in runs.items():
        found = one(
            pd.DataFrame(json.loads(out)["metrics"]), model=model, level="user", metric="srocc"
        )
        assert (found.value, found.n_runs) == (
            pytest.approx(np.mean([srocc(GOLD, table) for table in tables])),
            2,
        )


def test_an_id_of_several_columns_is_made_the_same_way_in_predictions():
    def apart(table):
        number = table["item_id"].str[1:].astype(int)
        return table.drop(columns="item_id").assign(
            model=(number % 2).map("gen{}".format), name=number // 2
        )

    results = evaluate(
        {"path": apart(GOLD), "columns": {"item_id": ["model", "name"]}}, {"m": apart(MODEL)}
    )
    assert headline(results) == pytest.approx(srocc(GOLD, MODEL))


def test_ids_that_would_collide_are_refused():
    model = pd.concat([MODEL.assign(item_id=folder + MODEL["item_id"]) for folder in ("a/", "b\\")])
    with pytest.raises(InputError, match='would all be "i000"'):
        evaluate(GOLD, {"m": {"path": model, "ids": "name"}})


def test_a_loader_reads_anything_and_check_does_not_run_it(cli, tmp_path):
    GOLD.to_pickle(tmp_path / "gold.pkl")
    (tmp_path / "mine.py").write_text(
        "import pandas\nopen('ran', 'w').close()\nread = pandas.read_pickle\n"
    )
    models = {"m": {"predictions": {"d": "m.csv"}}}
    study = write_study(
        tmp_path, {"m.csv": MODEL}, datasets={"d": {"ratings": "gold.pkl"}}, models=models
    )
    assert re.search("pickle.*loader", cli("eval", study)[2])
    write_study(
        tmp_path,
        {},
        datasets={"d": {"ratings": {"path": "gold.pkl", "loader": "mine:read"}}},
        models=models,
    )
    status, out, _ = cli("check", study)
    assert (status, "not run" in out, (tmp_path / "ran").exists()) == (0, True, False)
    assert headline(tastebook.load(study)) == pytest.approx(srocc(GOLD, MODEL))


@pytest.mark.parametrize("keys", [["item_a", "item_b"], ["pair_id", "item_a", "item_b"]])
def test_pairs_match_in_either_order_and_both_orders_count(keys):
    straight = PAIRS[keys].assign(score_a=SCORES["score_a"], score_b=SCORES["score_b"])
    turned = straight.rename(
        columns={"item_a": "item_b", "item_b": "item_a", "score_a": "score_b", "score_b": "score_a"}
    )
    assert accuracy(PAIRS, pd.concat([straight[::2], turned[1::2]])) == accuracy(PAIRS, SCORES)
    results = evaluate(PAIRS, {"m": pd.concat([straight, turned])[keys].assign(label="a")})
    assert one(results.metrics, ties="decisive").value == 0.5
    assert one(results.diagnostics, diagnostic="first_position").value == 1
    assert one(results.coverage)[["rows_read", "rows_used"]].tolist() == [120, 120]


def test_probabilities_meet_the_threshold_as_their_logits_do():
    first = 1 / (1 + np.exp(SCORES["score_b"] - SCORES["score_a"]))
    models = {
        "logits": SCORES,
        "probabilities": SCORES[["pair_id"]].assign(prob_0=first, prob_1=1 - first),
    }
    assert (
        select(evaluate(PAIRS, models, tie_threshold=0.3).metrics, ties="pickapic")[
            "value"
        ].nunique()
        == 1
    )


def test_scores_for_chosen_and_rejected_are_not_taken_for_sides():
    with pytest.raises(InputError, match="chosen and the rejected"):
        evaluate(
            PAIRS, {"m": SCORES.set_axis(["pair_id", "score_chosen", "score_rejected"], axis=1)}
        )


def test_a_model_that_matches_nothing_is_an_error():
    gold = GOLD.assign(
        split=np.select(
            [GOLD["item_id"] < "i004", GOLD["item_id"] < "i008"], ["train", "val"], "test"
        )
    )
    with pytest.raises(InputError, match="no prediction matches"):
        evaluate(gold, {"m": MODEL[:4]})
    assert "not_run" in codes(evaluate(gold, {"m": MODEL[4:8]}, splits=["test"]))


def test_the_human_answer_is_never_a_model():
    means = GOLD.groupby("item_id", as_index=False)["rating"].mean()
    for copy in (
        MODEL.assign(y=means["rating"].array / 5),
        personal_model(WORLD).assign(y=GOLD["rating"]),
    ):
        results = tastebook.load(
            {
                "datasets": {
                    "d": {"ratings": GOLD, "predictions": copy.rename(columns={"score": "net"})}
                }
            }
        )
        assert results.metrics["model"].nunique() == 1
        assert headline(results) == pytest.approx(srocc(GOLD, copy))
        assert one(results.findings, code="answer_set_aside").severity == "note"
    for gold, copy in (
        (means[:6], means.rename(columns={"rating": "y"})),
        (PAIRS[:6], PAIRS[["pair_id", "label"]]),
    ):
        assert (
            one(evaluate(gold, {"m": copy}).findings, code="predictions_equal_gold").severity
            == "serious"
        )


def test_lists_that_look_like_vote_counts_are_noticed():
    rng = np.random.default_rng(0)
    for lists, expected in (
        (rng.multinomial(50, [0.1, 0.2, 0.4, 0.2, 0.1], 12), True),
        (rng.integers(0, 101, (12, 5)), False),
    ):
        assert (
            "vote_counts" in codes(evaluate(MODEL[["item_id"]].assign(rating=lists.tolist())))
        ) == expected


def test_raters_alike_are_named_to_the_author_alone():
    results = evaluate(GOLD.replace({"u000": "Ann Lee", "u001": "Ann\xa0Lee"}))
    assert "Ann" in one(results.findings, code="ids_alike").message
    assert "Ann" not in one(results.view().table("findings"), code="ids_alike").message


def test_survey_placeholders_are_not_given():
    gold = GOLD.assign(sex=np.where(GOLD["user_id"] < "u002", "CONSENT_REVOKED", "Female"))
    assert set(evaluate(gold, {"m": MODEL}).subgroups["group"]) == {"Female", "(not given)"}


def test_a_compressed_table_is_counted_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 50)
    (tmp_path / "g.csv.gz").write_bytes(gzip.compress(GOLD.to_csv().encode()))
    with pytest.raises(InputError, match="more than 50 rows"):
        evaluate(tmp_path / "g.csv.gz")


def test_means_that_are_equal_on_paper_tie():
    gold = pd.DataFrame(
        {"user_id": ["u", "v"] * 3, "item_id": list("aabbcc"), "rating": [0.1, 0.2, 0.3, 0, 1, 1]}
    )
    for rows in (gold, gold.drop(columns="user_id")):
        results = evaluate(rows, {"m": pd.DataFrame({"item_id": list("abc"), "score": [1, 2, 3]})})
        assert one(results.metrics, level="population", metric="srocc").value == pytest.approx(
            3**0.5 / 2
        )


def test_only_validation_splits_count_as_such():
    splits = np.array(["valence", "arousal", "val_seen", "Validation"])[GOLD.index % 4]
    assert [
        place.split for place in evaluate(GOLD.assign(split=splits)).places(validation=False)
    ] == [
        "arousal",
        "valence",
    ]


def test_refusals_name_their_remedy(tmp_path):
    np.save(tmp_path / "m.npy", np.ones((len(GOLD), 2)))
    with pytest.raises(InputError, match=r"Choose with `columns: \{score: column 1\}`"):
        evaluate(GOLD, {"m": {"path": tmp_path / "m.npy", "order": "gold"}})
    with pytest.raises(InputError, match="pandas DataFrame"):
        evaluate(GOLD, users={"user_id": ["u000"], "age": [30]})
    with pytest.raises(InputError, match=r"dimension: \[appeal, quality\]"):
        evaluate(GOLD.rename(columns={"rating": "appeal"}).assign(quality=1))


def counted(results, code, pattern):
    return sum(
        int(re.search(pattern, message)[1])
        for message in select(results.findings, code=code)["message"]
    )


@settings(max_examples=25)
@given(
    st.sets(
        st.sampled_from(
            [
                "where",
                "missing",
                "skip",
                "header",
                "separator",
                "ids",
                "parts",
                "lower",
                "twice",
                "strays",
                "gaps",
            ]
        )
    )
)
def test_with_any_keys_every_row_is_used_or_counted(tmp_path_factory, chosen):
    gold, model, clean, keys = GOLD.copy(), personal_model(WORLD), GOLD, {}
    if "lower" in chosen:
        gold["rating"], keys["lower_is_better"] = 6 - gold["rating"], True
    if "missing" in chosen:
        gold.loc[::7, "rating"], clean, keys["missing_values"] = 99, GOLD[GOLD.index % 7 > 0], [99]
    if "where" in chosen:
        gold, keys["where"] = (
            pd.concat([gold.assign(task="x"), gold_of(OTHER).assign(task="y")]),
            {"task": "x"},
        )
    if "ids" in chosen:
        gold["item_id"], keys["ids"] = "C:\\pictures\\" + gold["item_id"] + ".png", "stem"
    if "parts" in chosen:
        gold["site"], keys["columns"] = "lab", {"user_id": ["site", "user_id"]}
    text = gold.to_csv(
        index=False, header="header" not in chosen, sep="~" if "separator" in chosen else ","
    )
    keys |= {
        key: value
        for key, value in {"header": list(gold), "separator": "~"}.items()
        if key in chosen
    }
    if "skip" in chosen:
        text, keys["skip_rows"] = text.replace("\n", "\na note\n", 1), [2]
    (path := tmp_path_factory.mktemp("keys") / "gold.txt").write_text(text)
    shared = model[5:] if "gaps" in chosen else model
    extra = {"twice": shared[:9], "strays": model[:4].assign(item_id="elsewhere")}
    mine = pd.concat([model, *(rows for key, rows in extra.items() if key in chosen)])
    models = {
        name: rows.assign(site="lab") for name, rows in {"mine": mine, "other": shared}.items()
    }

    results = evaluate({"path": path, **keys}, models, missing="intersect", intervals=False)
    scored = clean.merge(shared)
    assert headline(results, model="mine") == pytest.approx(srocc(clean, shared))
    coverage = one(results.coverage, model="mine")
    assert coverage[["rows_read", "rows_used", "rows_scored"]].tolist() == [
        len(mine),
        len(scored),
        len(scored),
    ]
    unused = counted(results, "unused_predictions", r"(\d+) (?:was|were) not used")
    assert (
        unused == len(mine) + len(shared) - 2 * len(scored) == results.coverage["rows_unused"].sum()
    )
    left_out = {
        "rows_chosen": r"other (\d+)",
        "missing_values": r"out (\d+)",
        "missing_predictions": r"(\d+) of",
    }
    assert len(scored) + sum(counted(results, *entry) for entry in left_out.items()) == len(gold)
    assert ("rows_skipped" in codes(results)) == ("skip" in chosen)


def test_human_columns_named_after_dimensions_are_set_aside():
    means = LONG.pivot_table("rating", "item_id", "question").reset_index().merge(MODEL)
    assert headline(evaluate(LONG, {"m": means}), dataset="data/appeal") == pytest.approx(
        srocc(GOLD, MODEL)
    )
    with pytest.raises(InputError, match='score could be any of "score", "quality"'):
        evaluate(LONG, {"m": MODEL.assign(quality=range(12))})


def test_an_incidental_column_is_not_taken_for_the_model():
    judge = MODEL.rename(columns={"score": "rating"}).assign(latency=range(12))
    assert headline(evaluate(GOLD, {"m": judge})) == pytest.approx(srocc(GOLD, MODEL))
    verdicts = PAIRS[["pair_id"]].assign(
        verdict=np.where(SCORES["score_a"] > SCORES["score_b"], "a", "b")
    )
    human = {
        "human_a": (PAIRS["label"] == "a") * 1,
        "human_b": (PAIRS["label"] == "b") * 1,
        "width_a": 1,
        "width_b": 2,
    }
    assert accuracy(PAIRS, verdicts.assign(**human)) == accuracy(PAIRS, SCORES)


def test_names_that_only_sound_like_roles_are_read_as_before():
    position = np.random.default_rng(0).permuted(np.tile(range(12), (6, 1)), axis=1).ravel()
    flagged = GOLD.rename(columns={"rating": "score"}).assign(truth=GOLD.index % 2)
    for gold in (GOLD.assign(question=position), GOLD.assign(question="How good?"), flagged):
        assert headline(evaluate(gold, {"m": MODEL.assign(question="Rate it")})) == pytest.approx(
            srocc(GOLD, MODEL)
        )


def test_a_swap_that_the_images_do_not_show_is_asked_about():
    first = PAIRS[["pair_id", "item_a", "item_b"]].assign(label="a")
    second = first.rename(columns={"item_a": "item_b", "item_b": "item_a"}).assign(
        pair_id=first["pair_id"] + "_swap"
    )
    assert accuracy(PAIRS, pd.concat([first, second])) == 0.5
    with pytest.raises(InputError, match="other way round"):
        evaluate(
            PAIRS,
            {
                "m": pd.concat([first.assign(order="ab"), first.assign(order="ba")])[
                    ["pair_id", "order", "label"]
                ]
            },
        )


def test_a_sides_generator_does_not_tell_two_orders_of_a_pair_apart():
    votes = pd.DataFrame(
        {"user_id": "u", "item_a": ["p", "q"] * 3, "item_b": ["q", "p"] * 3, "label": "a"}
    )
    votes = votes.assign(
        user_id=list("uuvvww"), generator_a=["flux", "sdxl"] * 3, generator_b=["sdxl", "flux"] * 3
    )
    assert evaluate(votes).splits["rows"].tolist() == [6]


def test_text_that_looks_like_one_number_stays_apart(tmp_path):
    (tmp_path / "g.csv").write_text("item_id,rating\n1,1\n1.0,2\na,3\n")
    (tmp_path / "m.csv").write_text(
        "model,item_id,score\n" + "".join(f"{m},1,1\n{m},1.0,2\n{m},a,3\n" for m in ("2.0", "2.1"))
    )
    results = tastebook.load(
        {"datasets": {"d": {"gold": tmp_path / "g.csv", "predictions": tmp_path / "m.csv"}}}
    )
    assert set(results.metrics["model"]) == {"2.0", "2.1"}
    assert set(select(results.metrics, level="population", metric="srocc")["n"]) == {3}


def test_counts_of_one_are_singular():
    gold = pd.concat([GOLD, GOLD[:1], GOLD[:1].assign(item_id="new", rating=99)], ignore_index=True)
    model = pd.concat([MODEL[1:], pd.DataFrame({"item_id": ["stray"], "score": [1.0]})])
    results = evaluate(gold, {"m": model}, missing="intersect", exclude_users=["u001"])
    said = " ".join([*results.findings["message"], str(results)])
    assert len(re.findall(r"(?<![\d.,])1 [a-z]", said)) >= 3
    assert not re.findall(
        r"(?<![\d.,])(?<!of )1 (?:(?!is|has|was)[a-z]+s|[a-z]+ (?:are|were|have))\b", said
    )


@pytest.mark.parametrize("extra", [{}, {"label": ["a", "b"]}, {"side": ["left", "right"]}])
@pytest.mark.parametrize("images", [["left", "right"], ["a", "b"], ["cat", "dog"]])
def test_scores_of_images_may_stand_beside_words_that_look_like_verdicts(images, extra):
    gold = pd.DataFrame({"item_a": images[0], "item_b": images[1], "label": list("abbb")})
    scores = pd.DataFrame({"item_id": images, "score": [0.0, 1.0], **extra})
    metrics = tastebook.evaluate(gold, {"m": scores}, intervals=False).metrics
    assert metrics.query("ties == 'decisive'")["value"].tolist() == [0.75]

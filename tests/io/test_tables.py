"""Tables as people save them give the clean result, or a message that names the cause."""

import csv
import functools
import gzip
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import codes, global_model, gold_of, one, pairs, personal_model, ratings, select
from tastebook import InputError, evaluate
from tastebook.io import limits
from tastebook.io.sources import decode
from tastebook.io.table import Log
from tastebook.study.reading import splits_by_name, warn_of_two_splittings

WORLD = ratings(users=6, items=12, keep=0.9)
WORLD["item_id"] = WORLD["item_id"].str.replace("i", "é")
WORLD["rating"] += 0.25 * (WORLD.index % 3)
GOLD, MODEL, PLAIN = gold_of(WORLD), personal_model(WORLD).round(4), global_model(WORLD).round(4)
NAMES = {
    "user_id": ["participant_id", "rater", " USER_ID "],
    "item_id": ["image_id", "Item ID", "imageId"],
    "rating": ["Rating", "human_score"],
    "score": ["prediction", "SCORE"],
}


def numbers(gold, models, **options):
    return evaluate(gold, models, intervals=False, **options).metrics.drop(columns="dataset")


@functools.cache
def clean_numbers():
    return numbers(GOLD, {"m": MODEL})


def assert_clean(gold=GOLD, model=MODEL, like=MODEL):
    expected = clean_numbers() if like is MODEL else numbers(GOLD, {"m": like})
    pd.testing.assert_frame_equal(numbers(gold, {"m": model}), expected)


def save(
    table,
    path,
    *,
    sep=",",
    comma=False,
    encoding="utf-8",
    newline="\n",
    title=False,
    blanks=False,
    index=False,
    quote=False,
    packed=False,
    rename=None,
):
    if rename is not None:
        table = table.rename(
            columns={name: options[rename % len(options)] for name, options in NAMES.items()}
        )
    quoting = csv.QUOTE_ALL if quote else csv.QUOTE_MINIMAL
    lines = table.to_csv(
        sep=sep, decimal="," if comma else ".", index=index, quoting=quoting, lineterminator="\n"
    ).splitlines()
    if blanks:
        lines = [*lines[:3], "", sep * lines[0].count(sep), *lines[3:], "", ""]
    lines = ["Study export, wave 2", "", *lines] if title else lines
    content = newline.join(lines).encode(encoding)
    path.write_bytes(gzip.compress(content) if packed else content)
    return path


FORMS = {
    "sep": [",", ";", "\t", "|"],
    "encoding": ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"],
    "newline": ["\n", "\r\n", "\r"],
    "rename": [None, 0, 1, 2],
    **{flag: [False, True] for flag in ("comma", "title", "blanks", "index", "quote", "packed")},
}
forms = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in FORMS.items()})


@pytest.mark.parametrize(
    "form", [{key: value} for key, values in FORMS.items() for value in values[1:]], ids=str
)
def test_each_form(tmp_path, form):
    assert_clean(save(GOLD, tmp_path / "g.csv", **form), save(MODEL, tmp_path / "m.csv", **form))


@pytest.mark.slow
@settings(max_examples=80)
@given(forms, forms)
def test_any_mix_of_forms(tmp_path_factory, gold_form, model_form):
    folder = tmp_path_factory.mktemp("mix")
    assert_clean(
        save(GOLD, folder / "g.csv", **gold_form), save(MODEL, folder / "m.csv", **model_form)
    )


WRITERS = {
    "a.parquet": lambda table, path: table.to_parquet(path),
    "groups.parquet": lambda table, path: table.to_parquet(path, row_group_size=7),
    "indexed.parquet": lambda table, path: table.set_index(["user_id", "item_id"]).to_parquet(path),
    "a.xlsx": lambda table, path: table.to_excel(path, startrow=2, startcol=1, index=False),
    "indexed.xlsx": lambda table, path: table.to_excel(path),
    "a.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "a.json.gz": lambda table, path: table.to_json(path, orient="records"),
    "a.csv.zip": lambda table, path: table.to_csv(path, index=False),
    "spaces.txt": lambda table, path: table.to_csv(path, index=False, sep=" "),
    "hinted.csv": lambda table, path: path.write_text(
        "sep=;\n" + table.to_csv(index=False, sep=";")
    ),
    "joined.csv": lambda table, path: path.write_text(
        table[:9].to_csv(index=False) + table[9:].to_csv(index=False)
    ),
    "columns_of_lists.json": lambda table, path: path.write_text(json.dumps(table.to_dict("list"))),
    **{
        f"{orient}.json": lambda table, path, orient=orient: table.to_json(path, orient=orient)
        for orient in ("columns", "split", "index", "table")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(tmp_path, name):
    for prefix, table in (("g", GOLD), ("m", MODEL)):
        WRITERS[name](table, tmp_path / f"{prefix}{name}")
    assert_clean(tmp_path / f"g{name}", tmp_path / f"m{name}")


def test_integer_ids_match_however_they_are_stored(tmp_path):
    gold, model = (
        table.assign(item_id=table["item_id"].str[1:].astype(int) + 1) for table in (GOLD, PLAIN)
    )
    gold.to_json(tmp_path / "g.json", orient="records")
    gold.to_parquet(tmp_path / "g.parquet")
    for name, kind in (("g.json", int), ("g.parquet", float)):
        assert_clean(
            tmp_path / name, save(model.astype({"item_id": kind}), tmp_path / "m.csv"), PLAIN
        )


def test_the_mapping_is_reported(tmp_path):
    results = evaluate(save(GOLD, tmp_path / "g.csv", rename=0))
    assert (
        '"participant_id" as user_id, "image_id" as item_id'
        in one(results.findings, code="columns").message
    )


def test_two_candidates_are_asked_about_and_can_be_named(cli, tmp_path):
    flags = [
        "eval",
        "--gold",
        save(GOLD, tmp_path / "g.csv"),
        "--pred",
        f"m={save(MODEL.assign(prediction=-MODEL['score']), tmp_path / 'm.csv')}",
        "--json",
    ]
    status, _, err = cli(*flags)
    assert status == 2
    assert '"score", "prediction"' in err
    assert json.loads(cli(*flags, "--column", "score=Prediction")[1])["metrics"][0][
        "value"
    ] == pytest.approx(-numbers(GOLD, {"m": MODEL})["value"][0])


def test_a_split_under_another_name_is_not_scored_as_one():
    with pytest.raises(InputError, match='"phase" looks like the split'):
        evaluate(GOLD.assign(phase=np.where(GOLD.index % 2, "train", "test")))


def test_a_comma_that_could_be_either_is_refused(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text('item_id,score\na,"1,234"\nb,5\nc,"2,500"\n')
    gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 3, 2]})
    with pytest.raises(InputError, match=r'row 2: the comma in score "1,234"'):
        evaluate(gold, {"m": path})
    assert [numbers(gold, {"m": {"path": path, "decimal": mark}})["value"][0] for mark in ",."] == [
        1,
        -0.5,
    ]


@pytest.mark.parametrize("words", [("A", "B", "Tie"), ("left", "right", "tie"), ("0", "1", "0.5")])
def test_labels(cli, tmp_path, words):
    gold, model = pairs(30)
    path = save(
        gold.assign(label=gold["label"].map(dict(zip(["a", "b", "tie"], words, strict=True)))),
        tmp_path / "g.csv",
    )
    flags = ["eval", "--gold", path, "--pred", save(model, tmp_path / "m.csv"), "--json"]
    if words[0] == "0":
        assert "do not say which side won" in cli(*flags)[2]
        flags += ["--label", "0=a", "--label", "1=b", "--label", "0.5=tie"]
    assert [row["value"] for row in json.loads(cli(*flags)[1])["metrics"]] == pytest.approx(
        numbers(gold, {"m": model})["value"]
    )


def matrix(table, value):
    return table.pivot(index="user_id", columns="item_id", values=value)


def test_a_survey_matrix_with_rater_attributes(tmp_path):
    wide = matrix(GOLD, "rating").assign(Age=[20, 30] * 3, job=["x", "y"] * 3)
    wide.to_csv(path := tmp_path / "g.csv")
    with pytest.raises(InputError, match="attributes"):
        evaluate(path)
    with pytest.raises(InputError, match='"Age" do not look like ratings'):
        evaluate({"path": path, "attributes": ["job"]})
    declared = {"path": path, "attributes": ["age", "job"]}
    assert_clean(declared)
    assert set(evaluate(declared, {"m": MODEL}).subgroups["attribute"]) == {"Age", "job"}


@pytest.mark.parametrize("layout", ["users_by_items", "items_by_users"])
def test_a_matrix_with_no_corner_needs_its_orientation(tmp_path, layout):
    for name, table, value in (("g.csv", GOLD, "rating"), ("m.csv", MODEL, "score")):
        wide = matrix(table, value).rename_axis(index=None, columns=None)
        (wide if layout == "users_by_items" else wide.T).to_csv(tmp_path / name)
    with pytest.raises(InputError, match="layout"):
        evaluate(tmp_path / "g.csv")
    assert_clean(*({"path": tmp_path / name, "layout": layout} for name in ("g.csv", "m.csv")))


def test_one_column_for_each_model(cli, tmp_path):
    wide = save(
        PLAIN.rename(columns={"score": "m"}).assign(n=-PLAIN["score"]), tmp_path / "wide.csv"
    )
    found = json.loads(
        cli(
            "eval",
            "--gold",
            save(GOLD, tmp_path / "g.csv"),
            "--pred",
            wide,
            "--lower-is-better",
            "n",
            "--json",
        )[1]
    )
    assert {row["difference"] for row in found["comparisons"]} == {0}
    assert_clean(model=wide, like=PLAIN)
    with pytest.raises(InputError, match="model_columns"):
        evaluate(GOLD, {"other": wide})


@pytest.mark.parametrize("names", [{}, {"rating": "score", "score": "prediction"}])
def test_gold_and_predictions_in_one_file(tmp_path, names):
    path = save(GOLD.merge(MODEL).rename(columns=names), tmp_path / "both.csv")
    assert_clean(path, path)
    assert evaluate(path, {"m": path}).subgroups.empty


def test_an_object_of_id_to_score(tmp_path):
    (tmp_path / "m.json").write_text(PLAIN.set_index("item_id")["score"].to_json())
    assert_clean(model=tmp_path / "m.json", like=PLAIN)
    (tmp_path / "m.json").write_text('{"a": 1, "a": 2}')
    with pytest.raises(InputError, match="occurs twice"):
        evaluate(GOLD, {"m": tmp_path / "m.json"})


def test_shards(tmp_path):
    (folder := tmp_path / "job [1]").mkdir()
    for i in range(3):
        save(MODEL[i::3], folder / f"part-{i}.csv", rename=i)
    save(MODEL[:0], folder / "part-3.csv")
    (folder / "_SUCCESS").touch()
    assert_clean(model=folder)
    assert_clean(model=folder / "part-*.csv")
    save(MODEL[:1].assign(score="oops"), folder / "part-3.csv")
    with pytest.raises(InputError, match=r'part-3\.csv, row 2: score "oops"'):
        evaluate(GOLD, {"m": folder})


def test_files_named_for_their_splits_are_not_merged(tmp_path):
    save(GOLD[::2], tmp_path / "train.csv")
    save(GOLD[1::2], tmp_path / "test.csv")
    assert set(numbers(tmp_path, {"m": MODEL})["split"]) == {"test"}


def test_several_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "g.xlsx") as book:
        GOLD[:5].to_excel(book, sheet_name="pilot", index=False)
        GOLD.to_excel(book, sheet_name="main", index=False)
    with pytest.raises(InputError, match='"pilot", "main"'):
        evaluate(path)
    assert_clean({"path": path, "sheet": "main"})


@pytest.mark.parametrize("name", ["m.npy", "m.json", "m.txt"])
def test_an_array_is_used_only_when_declared(tmp_path, name):
    scores = MODEL["score"].to_numpy()
    np.save(tmp_path / "m.npy", scores)
    np.savetxt(tmp_path / "m.txt", scores)
    (tmp_path / "m.json").write_text(json.dumps(scores.tolist()))
    with pytest.raises(InputError, match="order: gold"):
        evaluate(GOLD, {"m": tmp_path / name})
    assert_clean(model={"path": tmp_path / name, "order": "gold"})
    with pytest.raises(InputError, match="needs one for every row"):
        evaluate(GOLD[1:], {"m": {"path": tmp_path / name, "order": "gold"}})


class Bomb:
    def __reduce__(self):
        return open, ("exploded", "w")


def as_bytes(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


BOTH = GOLD.merge(MODEL)
BAD_FILES = {
    "empty": b"",
    "blank": b"\xef\xbb\xbf\n \n",
    "header only": b"user_id,item_id,rating,score\n",
    "binary": bytes(range(256)) * 4,
    "png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "html": b"<!DOCTYPE html><html></html>",
    "prose": b"This folder holds the ratings.\nAsk for access.\n",
    "other table": b"name,city\nAda,London\n",
    "lfs pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "pickle": pickle.dumps(Bomb()),
    "object array": as_bytes(lambda file: np.save(file, np.array([Bomb()]))),
    "cut csv": BOTH.to_csv(index=False).encode().rsplit(b",", 2)[0],
    "open quote": b'user_id,item_id,rating,score\nu,"a,1,1\nu,b,2,2\n',
    "long row": b"user_id,item_id,rating,score\nu,a,1,5,2\nu,b,2,2\n",
    "no header": b"u000,i000,0.5\nu000,i001,0.7\n",
    "twice": b"item_id,rating,score,item_id\na,1,1,b\n",
    "cut json": BOTH.to_json(orient="records").encode()[:-20],
    "cut jsonl": BOTH.to_json(orient="records", lines=True).encode()[:-20],
    "cut parquet": BOTH.to_parquet()[:-20],
    "cut gzip": gzip.compress(BOTH.to_csv().encode())[:-20],
    "cut xlsx": as_bytes(BOTH.to_excel)[:-40],
    "cut utf-16": BOTH.to_csv().encode("utf-16")[:-1],
    "deep json": b"[" * 100_000 + b"]" * 100_000,
    **{
        f"json {text}": text.encode()
        for text in ("[]", "{}", "[[]]", "[{}]", '[1, {"a": 2}]', "null", '{"a": {"b": [1]}}')
    },
    "nested ids": b'[{"item_id": [1], "rating": 1, "score": 1}]',
}


@pytest.mark.parametrize("role", ["--gold", "--pred", "--users"])
@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named(cli, tmp_path, name, role):
    (tmp_path / "bad.dat").write_bytes(BAD_FILES[name])
    files = {
        "--gold": save(GOLD, tmp_path / "g.csv"),
        "--pred": save(MODEL, tmp_path / "m.csv"),
        role: "bad.dat",
    }
    status, out, err = cli("eval", *(part for flag in files.items() for part in flag))
    assert (status, out) == (2, "")
    assert "bad.dat" in err
    assert not (tmp_path / "exploded").exists()


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize(
    ("word", "encoding"), [("España", "utf-8"), ("中国", "gbk"), ("Россия", "cp1251")]
)
def test_a_mixed_or_foreign_encoding_is_never_read_silently(tmp_path, word, encoding, rows):
    path, plain = tmp_path / "g.csv", "".join(f"i{i},3,France\n" for i in range(rows))
    content = f"item_id,rating,country\n{plain}a,1,{word}\n".encode(encoding)
    path.write_bytes(content + "b,2,Perú\n".encode("cp1252"))
    warning = one(evaluate(path).findings, code="encoding", severity="warning")
    assert "Windows-1252" in warning.message
    assert "`encoding`" in warning.message
    path.write_bytes(content)
    assert word in set(evaluate({"path": path, "encoding": encoding}).preferences["group"])


@pytest.mark.parametrize("word", ["€5", "∃"])
def test_sound_utf_8_is_never_taken_for_another_encoding(tmp_path, word):
    (tmp_path / "g.csv").write_text(f"item_id,rating,price\na,1,{word}\nb,2,free\n", "utf-8")
    assert word in set(evaluate(tmp_path / "g.csv").preferences["group"])


def test_an_accent_far_into_a_file_is_seen():
    text = "a,1\n" * 100_000 + "é,2\n"
    assert decode(text.encode("utf-8"), "g.csv")[0] == text
    assert decode(text.encode("cp1252"), "g.csv")[0] == text


@pytest.mark.parametrize("line", ["{} {}\n", "{}   {} \r\n", " {} {}\n\n"])
def test_lines_of_a_name_and_a_number_need_no_header(tmp_path, line):
    text = "".join(line.format(*row) for row in PLAIN.to_numpy())
    (tmp_path / "m.txt").write_bytes(text.encode())
    assert_clean(model=tmp_path / "m.txt", like=PLAIN)


def test_a_space_in_a_name_is_no_separator(tmp_path):
    (tmp_path / "g.csv").write_text("photo 1,3.5\nphoto 2,1.5\nphoto 3,2.5\n")
    model = pd.DataFrame({"item_id": ["photo 1", "photo 2", "photo 3"], "score": [3, 1, 2]})
    assert (
        one(numbers(tmp_path / "g.csv", {"m": model}), level="population", metric="srocc").value
        == 1
    )


def test_gold_is_not_taken_for_predictions(tmp_path):
    path = save(GOLD, tmp_path / "g.csv")
    with pytest.raises(InputError, match="no column for score"):
        evaluate(path, {"m": path})
    assert (
        one(evaluate(path, {"m": GOLD}).findings, code="predictions_equal_gold").severity
        == "serious"
    )


def test_limits(tmp_path, monkeypatch, cli):
    path = save(GOLD, tmp_path / "g.csv")
    with zipfile.ZipFile(tmp_path / "g.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "g.csv")
    for limit, value, file in (
        ("ROWS", 10, path),
        ("UNPACKED_BYTES", 600, tmp_path / "g.zip"),
        ("UNPACKED_BYTES", 600, save(GOLD, tmp_path / "g.gz", packed=True)),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, value)
            with pytest.raises(InputError, match="which is the limit"):
                evaluate(file)
    with pytest.raises(InputError, match="more than 200 models"):
        evaluate(GOLD, {"m": pd.concat([PLAIN.assign(model=i) for i in range(201)])})
    many = gold_of(ratings())
    assert "attribute_skipped" in codes(
        evaluate(many.assign(comment=[f"c{i}" for i in many.index]))
    )
    laughs = "a0: &a0 [x]\n" + "".join(
        f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)
    )
    for text in (laughs, "a: " + "[" * 5000, "a: &a [*a]"):
        (tmp_path / "s.yml").write_text(text)
        assert "which is the limit" in cli("check", "s.yml")[2]


def test_names_in_a_zip_are_never_paths(tmp_path):
    (folder := tmp_path / "inner").mkdir()
    with zipfile.ZipFile(folder / "g.zip", "w") as archive:
        archive.writestr("../evil.csv", GOLD.to_csv(index=False))
        archive.writestr("g.csv", GOLD.to_csv(index=False))
    assert len(select(evaluate(folder / "g.zip").table("splits"), rows=len(GOLD))) == 1
    assert [path.name for path in tmp_path.rglob("*.*")] == ["g.zip"]


def test_each_file_has_its_own_label_codes(tmp_path):
    gold, model = pairs(40)
    waves = [
        (gold[:20], {"a": "0", "b": "1", "tie": "2"}),
        (gold[20:], {"a": "1", "b": "0", "tie": "2"}),
    ]
    files = [
        {
            "path": save(rows.replace({"label": code}), tmp_path / f"wave{i}.csv"),
            "labels": {v: k for k, v in code.items()},
        }
        for i, (rows, code) in enumerate(waves)
    ]
    pd.testing.assert_frame_equal(numbers(files, {"m": model}), numbers(gold, {"m": model}))


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["Training Set.csv", "Testing Set.csv"], ["train", "testing"]),
        (["train/a/r.csv", "test/a/r.csv"], ["train", "test"]),
        (["train/a/r.csv", "train/b/r.csv", "test/r.csv"], ["train", "train", "test"]),
        (["train-0.csv", "train-1.csv", "test-0.csv"], ["train", "train", "test"]),
        (["test-seen.csv", "test-unseen.csv"], ["test_seen", "test_unseen"]),
        (["test.csv", "test_unseen.csv"], ["test", "test_unseen"]),
        (["dev_study_train.csv", "dev_study_test.csv"], ["train", "test"]),
        (
            ["train-00000-of-00001-0a1b2c3d4e.parquet", "test-00000-of-00001-ffeeddccbb.parquet"],
            ["train", "test"],
        ),
        (["test-0.csv", "test-1.csv"], [None, None]),
        (["ada.csv", "bo.csv"], [None, None]),
    ],
)
def test_splits_from_file_names(names, splits):
    assert splits_by_name(names) == splits
    log = Log()
    warn_of_two_splittings(names, splits, log)
    assert not log.findings


def test_file_names_that_may_be_splits_are_asked_about():
    with pytest.raises(InputError, match="one split or several"):
        splits_by_name(["test_easy.csv", "test_hard.csv"])


@pytest.mark.parametrize(
    "names",
    [
        ["v1/train.csv", "v1/test.csv", "v2/train.csv", "v2/test.csv"],
        ["merge/train.csv", "merge/test.csv", "unmerge/train/art.csv", "unmerge/test/art.csv"],
        ["train.csv", "test.csv", "old/train.csv"],
    ],
)
def test_two_splittings_are_not_merged_silently(names):
    log = Log()
    warn_of_two_splittings(names, splits_by_name(names), log)
    assert [finding.code for finding in log.findings] == ["two_splittings"]


def test_a_column_named_after_the_model_beats_one_called_score():
    assert_clean(model=PLAIN.assign(m=PLAIN["score"], score=0), like=PLAIN)


def test_a_copy_of_the_human_label_is_not_taken_for_the_prediction():
    gold, model = pairs(40)
    with pytest.raises(InputError, match='label could be any of "prediction", "label"'):
        evaluate(gold, {"m": gold.assign(prediction="a", label="b")})
    assert (
        one(numbers(gold, {"m": gold.assign(prediction="a")}), level="pair", ties="exact").value
        == (gold["label"] == "a").mean()
    )
    assert (
        one(
            numbers(gold, {"gpt": gold.assign(gpt="a", other="b")}), level="pair", ties="exact"
        ).value
        == (gold["label"] == "a").mean()
    )
    scored = gold.assign(pick_a=model["score_a"], pick_b=model["score_b"])
    pd.testing.assert_frame_equal(numbers(gold, {"m": scored}), numbers(gold, {"m": model}))


def test_summaries_and_raters_in_a_matrix_are_not_misread(cli, tmp_path):
    wide = matrix(GOLD, "rating").T
    wide.assign(MOS=wide.mean(axis=1)).to_csv(tmp_path / "wide.csv")
    with pytest.raises(InputError, match='"MOS" would be read as a user'):
        evaluate({"path": tmp_path / "wide.csv", "layout": "items_by_users"})
    matrix(MODEL, "score").T.to_csv(tmp_path / "m.csv")
    assert (
        "named after users"
        in cli("eval", "--gold", save(GOLD, tmp_path / "g.csv"), "--pred", "m.csv")[2]
    )


def test_a_declared_decimal_comma_makes_dots_group_thousands(tmp_path):
    (tmp_path / "m.csv").write_text("item_id;score\na;990\nb;1.000\nc;1.010\n")
    gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 3]})
    assert numbers(gold, {"m": {"path": tmp_path / "m.csv", "decimal": ","}})["value"][0] == 1


@pytest.mark.parametrize("form", ["series", "columns", "split"])
def test_pandas_output_with_ids_in_the_index(tmp_path, form):
    table = PLAIN.set_index("item_id").rename_axis(None)
    (tmp_path / "m").write_text(
        table["score"].rename(None).to_csv() if form == "series" else table.to_json(orient=form),
        "utf-8",
    )
    assert_clean(model=tmp_path / "m", like=PLAIN)


def test_nothing_that_names_raters_becomes_publishable(tmp_path):
    for user, rows in GOLD.groupby("user_id"):
        save(rows, tmp_path / f"{user}.csv", title=True)
    view = evaluate(tmp_path).view()
    assert (
        "u001"
        not in view.source.published("inputs").to_csv() + view.source.published("findings").to_csv()
    )
    gold, model = pairs(users=0)
    results = evaluate(
        gold.assign(contact=["a@b.org", "c@d.org"] * 100, turk_id=["x", "y"] * 100), {"m": model}
    )
    assert results.subgroups.empty
    assert len(select(results.findings, code="attribute_skipped")) == 2

"""The real examples: converted from upstream files, and downloaded from a loopback server."""

import functools
import hashlib
import json
import socket
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from test_real_data import assert_expected, flatten

import tastebook
from helpers import select
from tastebook.examples import real
from tastebook.examples.converters import TIFA_METRICS


@pytest.mark.parametrize(
    "name", ["avt", pytest.param("london", marks=pytest.mark.slow), "pickapic", "tifa"]
)
def test_an_example_gives_the_expected_values(cli, data, expected, tmp_path, name):
    assert cli("example", name, "study", "--from", data / name / "upstream")[0] == 0
    results = tastebook.load(tmp_path / "study/study.yml")
    assert "licence" in results.info.datasets[0].credit.lower()
    if name == "tifa":
        found = (
            select(results.metrics, level="population")
            .query("metric != 'tie_calibrated_accuracy'")
            .pivot(index="model", columns="metric", values="value")
        )
        assert found.to_dict("index") == {
            model: pytest.approx(values, abs=1e-6) for model, values in expected[name].items()
        }
    else:
        assert_expected(select(results.metrics, dataset=name), expected[name])
        assert results.kshot["few_shot"].any() == (name == "london")


@pytest.mark.parametrize("name", ["tifa", "imagenhub"])
def test_the_values_of_reward_models(cli, data, tmp_path, name):
    assert cli("example", name, "study", "--from", data / name / "upstream")[0] == 0
    results, expected = (
        tastebook.load(tmp_path / "study/study.yml"),
        json.loads((data / "expected_rewards.json").read_text()),
    )
    found = {}
    for row in results.metrics.itertuples():
        found[
            row.dataset,
            row.model,
            *([row.metric] if row.metric.startswith("tie") else [row.level, row.metric]),
        ] = row.value
        found[row.dataset, row.model, row.level, "n"] = row.n
    for row in results.selection.itertuples():
        found[row.dataset, row.model, "best_of", str(row.candidates)] = row.value
        found[row.dataset, "(people)", "best_of", str(row.candidates)] = row.best
    for row in results.generators.fillna({"model": "(people)"}).itertuples():
        found[row.dataset, row.model, "generator_means", row.generator] = row.value
    found |= {
        (row.dataset, row.model, "generator_krcc"): row.krcc
        for row in results.generator_agreement.itertuples()
    }
    wanted = {key: value for key, value in flatten(expected) if key[0].startswith(name)}
    assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=1e-6)


def test_imagenhubs_other_judges_are_converted(cli, data, tmp_path):
    assert cli("example", "imagenhub", "study", "--from", data / "imagenhub/upstream")[0] == 0
    for judge in ("gemini", "gpt4v"):
        ours, theirs = (
            pd.read_csv(folder / f"predictions/{judge}.csv")
            for folder in (tmp_path / "study", data / "imagenhub")
        )
        assert sorted(ours.itertuples(index=False)) == sorted(theirs.itertuples(index=False))


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """Serve a made-up file in the layout of TIFA's, under a pin with its hash."""
    (pin,) = real.pins("tifa")
    records = {
        f"p{i}_g": {
            "text_id": f"p{i}",
            "text": "t",
            "human_avg": i,
            **dict.fromkeys(TIFA_METRICS, i),
        }
        for i in range(6)
    }
    path = tmp_path / "served" / pin["repository"] / pin["commit"] / pin["path"]
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(records))
    monkeypatch.setattr(
        real,
        "pins",
        lambda name: [pin | {"sha256": hashlib.sha256(json.dumps(records).encode()).hexdigest()}],
    )
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(real, "UPSTREAM", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield path
        server.shutdown()


def test_a_download(cli, upstream):
    assert cli("example", "tifa", "study")[0] == 0
    assert cli("check", "study/study.yml")[0] == 0


def test_a_changed_download_is_refused(cli, upstream, tmp_path):
    upstream.write_text(upstream.read_text() + " ")
    status, _, err = cli("example", "tifa", "study")
    assert status == 2
    assert "pinned hash" in err
    assert not (tmp_path / "study").exists()
    assert cli("example", "tifa", "study", "--from", upstream.parent)[0] == 0


def test_with_no_network_it_says_what_to_fetch(cli, upstream, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(real, "UPSTREAM", f"http://127.0.0.1:{closed.getsockname()[1]}")
        status, _, err = cli("example", "tifa", "study")
    assert status == 2
    assert f"FOLDER/human_annotations/{upstream.name}" in err
    assert "--from FOLDER" in err


def test_the_images_are_those_that_upstream_has(data):
    listed = pd.read_csv(data / "avt/image_pins.csv").sort_values("path")
    assert real.avt_images() == listed.drop(columns="sha256").to_dict("records")
    assert hashlib.sha256("".join(listed["sha256"]).encode()).hexdigest() == real.AVT_IMAGES_HASH


def test_images_are_downloaded_and_a_changed_one_is_refused(cli, upstream, tmp_path, monkeypatch):
    monkeypatch.setitem(real.CONVERTERS, "avt", real.CONVERTERS["tifa"])  # whose layout is served
    pictures = real.avt_images()[:2]
    monkeypatch.setattr(real, "avt_images", lambda: pictures)
    for pin, content in zip(pictures, (b"one", b"two"), strict=True):
        path = tmp_path / "served" / pin["repository"] / pin["commit"] / pin["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    hashes = hashlib.sha256(b"one").hexdigest() + hashlib.sha256(b"two").hexdigest()
    monkeypatch.setattr(real, "AVT_IMAGES_HASH", hashlib.sha256(hashes.encode()).hexdigest())
    assert cli("example", "avt", "study", "--images")[0] == 0
    assert (tmp_path / "study/images/craiyon/p02.png").read_bytes() == b"two"
    path.write_bytes(b"other")
    status, _, err = cli("example", "avt", "again", "--images")
    assert status == 2
    assert "pinned hash" in err
    assert not (tmp_path / "again").exists()


@pytest.mark.slow
def test_commands_on_london_need_no_dataset_and_its_copy_is_named(cli, data, tmp_path):
    assert cli("example", "london", "london", "--from", data / "london/upstream")[0] == 0
    with (tmp_path / "london/study.yml").open("a") as study:
        study.write("kshot: {k: [0, 5], draws: 1}\n")  # few episodes, since none is read here
    for name, flags in {"london": [], "london_kshot": ["--dataset", "london_kshot"]}.items():
        assert cli("episodes", "london/study.yml", "-o", f"tasks_{name}", *flags)[0] == 0
        assert json.loads((tmp_path / f"tasks_{name}/episodes.json").read_text())["dataset"] == name
    status, out, _ = cli(
        "eval", "london/study.yml", "--pred", "mine=london/predictions/consensus.csv", "--json"
    )
    assert status == 0
    tables = json.loads(out)
    scored = {(row["dataset"], row["model"]) for row in tables["metrics"]}
    assert {("london", "mine"), ("london_kshot", "same_gender")} <= scored
    assert ("london_kshot", "mine") not in scored
    copies = [row["dataset"] for row in tables["findings"] if row["code"] == "same_judgements"]
    assert copies == ["london_kshot"]


def test_a_default_data_set_must_exist():
    with pytest.raises(tastebook.InputError, match=r'default_dataset names no data set.*"london"'):
        tastebook.load({"datasets": {"london": {"ratings": "x.csv"}}, "default_dataset": "londn"})

"""The record of the files, rows and settings behind a study."""

import hashlib

import tastebook
from helpers import global_model, gold_of, personal_model, ratings, run_study

WORLD = ratings(users=12, items=30)


def test_files_and_rows_are_recorded(tmp_path):
    models = {"a": global_model(WORLD), "b": personal_model(WORLD)}
    provenance = tastebook.provenance(run_study(tmp_path, gold_of(WORLD), models))
    gold_hash = hashlib.sha256((tmp_path / "gold.csv").read_bytes()).hexdigest()
    assert provenance.inputs.set_index("name").loc["gold.csv", "sha256"] == gold_hash
    assert f"from {len(provenance.inputs)} files" in provenance.summary()
    assert provenance.values["rows_digest"].nunique() == 1
    (table,) = provenance.table()
    assert [row[3] for row in table.rows] == ["360 of 360", "360 of 360"]


def test_a_study_without_files_or_models_has_only_its_settings():
    provenance = tastebook.provenance(tastebook.evaluate(gold_of(WORLD), {}))
    assert "no file was read" in provenance.summary()
    assert provenance.table() == []
    assert "confidence_level" in set(provenance.settings["name"])

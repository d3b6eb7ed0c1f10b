"""The checks for the field's usual mistakes, and what they found."""

from tastebook.core.data import TRAIN
from tastebook.core.errors import count
from tastebook.presentation.blocks import Blocks, Cell, Notices, Table, Text
from tastebook.presentation.view import View


def applies(view: View) -> bool:
    return bool(view.models) or bool((view.table("findings")["severity"] != "note").any())


def _checks(view: View) -> list[tuple[str, str, bool]]:
    """Each check's finding code, what it looks for, and whether this study has what it needs."""
    splits, datasets = view.table("splits"), view.datasets()
    trained = [dataset for dataset in datasets if TRAIN in set(splits["split"][splits["dataset"] == dataset.name])]
    rated = [dataset for dataset in view.datasets("ratings") if dataset.has_users]
    personal = bool(view.table("coverage")["personalised"].any())
    return [
        ("unseen_users_in_train", "“Unseen” users who appear in train", any(d.unseen and d.has_users for d in trained)),
        ("seen_and_unseen_mixed", "Seen and unseen users in one split", any(d in rated for d in trained)),
        ("test_rows_in_train", "Scored rows or pairs that appear in train", bool(trained)),
        ("no_user_level", "Ratings that were averaged over users", bool(view.datasets("ratings"))),
        ("predictions_equal_gold", "Personalised predictions that equal the ratings", bool(rated) and personal),
        (
            "ranking_flips",
            "A ranking that flips between user and population level",
            bool(rated) and len(view.models) > 1,
        ),
        ("looks_reversed", "A model that looks reversed", bool(view.models)),
        ("heavy_ties", "Many tied predictions", bool(view.models)),
        ("home_advantage", "A model on the data set that it was trained on", any(m.trained_on for m in view.models)),
        ("optimised_images", "A model on images optimised for it", any(d.optimised_for for d in datasets)),
        ("position_bias", "A judge that favours one position", bool((view.table("metrics")["ties"] == "exact").any())),
    ]


def checklist(view: View) -> Blocks:
    found, checks = view.table("findings")["code"].value_counts(), _checks(view)
    ran, raised = sum(can or code in found for code, _, can in checks), sum(code in found for code, _, _ in checks)
    yield Text(f"{count(ran, 'check')} of {len(checks)} could be run on this study, and {raised} found something.")
    rows: list[list[Cell | str]] = []
    for code, what, can in checks:
        quiet = "clear" if can else "cannot be checked"
        rows.append([what, Cell(count(int(found[code]), "finding"), bold=True) if code in found else quiet])
    yield Table(
        "A check cannot run without what it examines: a train split, say, or a declared trained_on or optimised_for.",
        ["Check", "Result"],
        rows,
        text_columns=2,
    )


def findings(view: View) -> Blocks:
    found = view.table("findings")
    yield Notices(found) if len(found) else Text("There are no findings.")


SECTIONS = (checklist, findings)

"""Findings as boxes and lists, and the checks that could be run."""

from collections.abc import Iterator

import pandas as pd

from tastebook.core.data import TRAIN
from tastebook.core.errors import pluralise
from tastebook.core.findings import SEVERITIES
from tastebook.render.blocks import Blocks, Cell, FormattedTable, Notices
from tastebook.render.rows import records
from tastebook.render.verbs import describes, tabulates
from tastebook.render.words import listed
from tastebook.subset import Subset


def _checks(view: Subset) -> list[tuple[str, str, bool]]:
    """Each check's finding code, what it looks for, and whether this study has what it needs."""
    splits, datasets = view.rows("splits"), view.dataset_infos
    trained = [
        dataset
        for dataset in datasets
        if TRAIN in set(splits["split"][splits["dataset"] == dataset.name])
    ]
    rated = [dataset for dataset in datasets if dataset.personal]
    return [
        (
            "unseen_users_in_train",
            "“Unseen” users who appear in train",
            any(d.unseen and d.has_users for d in trained),
        ),
        (
            "seen_and_unseen_mixed",
            "Seen and unseen users in one split",
            any(d in rated for d in trained),
        ),
        ("test_rows_in_train", "Scored rows or pairs that appear in train", bool(trained)),
        ("no_user_level", "Ratings that were averaged over users", bool(view.datasets("ratings"))),
        ("predictions_equal_gold", "Predictions that repeat the human answers", bool(view.models)),
        (
            "ranking_flips",
            "A ranking that flips between user and population level",
            bool(rated) and len(view.models) > 1,
        ),
        ("looks_reversed", "A model that looks reversed", bool(view.models)),
        ("heavy_ties", "Many tied predictions", bool(view.models)),
        (
            "home_advantage",
            "A model on the data set that it was trained on",
            any(m.trained_on for m in view.shown_models),
        ),
        (
            "optimised_images",
            "A model on images optimised for it",
            any(d.optimised_for for d in datasets),
        ),
        (
            "position_bias",
            "A judge that favours one position",
            bool((view.rows("metrics")["ties"] == "exact").any()),
        ),
    ]


@describes("findings", "checklist", per="study")
def _checks_run(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    found, checks = set(table["code"]), _checks(view)
    ran, raised = (
        sum(can or code in found for code, _, can in checks),
        sum(code in found for code, _, _ in checks),
    )
    yield f"{pluralise(ran, 'check')} of {len(checks)} could be run on this study, and {raised} found something."


@tabulates("findings", "checklist", per="study")
def _checklist(view: Subset, table: pd.DataFrame) -> Blocks:
    found, checks = table["code"].value_counts(), _checks(view)
    rows: list[list[Cell | str]] = []
    for code, what, can in checks:
        quiet = "clear" if can else "cannot be checked"
        rows.append(
            [
                what,
                Cell(pluralise(int(found[code]), "finding"), bold=True) if code in found else quiet,
            ]
        )
    yield FormattedTable(
        "A check cannot run without what it examines: a train split, say, or a declared trained_on or optimised_for.",
        ["Check", "Result"],
        rows,
        text_columns=2,
    )


@describes("findings", per="study")
def _messages(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    return iter(table["message"])


@describes("findings", "count", per="study")
def _tally(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    serious, warnings, notes = (
        int((table["severity"] == severity).sum()) for severity in SEVERITIES
    )
    yield (
        f"The checks raised {pluralise(serious, 'serious finding')}, {pluralise(warnings, 'warning')} and "
        f"{pluralise(notes, 'note')}."
    )


@describes("findings", "serious", per="study")
def _serious(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    if len(codes := table["code"][table["severity"] == "serious"].unique()):
        yield f"Read the serious findings below first: {listed(code.replace('_', ' ') for code in codes)}."


@tabulates("findings", per="study")
def _boxes(view: Subset, table: pd.DataFrame) -> Blocks:
    if len(table):
        yield Notices(table)


@tabulates("findings", "notes", per="study")
def _notes(view: Subset, table: pd.DataFrame) -> Blocks:
    named = table[["dataset", "model", "message"]].fillna("")
    if rows := records(named.assign(dataset=named["dataset"].map(view.info.label))):
        yield FormattedTable(
            "Notes say how the data was handled.",
            ["Data set", "Model", "Note"],
            rows,
            text_columns=3,
        )

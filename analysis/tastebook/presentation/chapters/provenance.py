"""What the numbers were made from, and with."""

from dataclasses import asdict

from tastebook.core.versions import versions
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Cell, Downloads, Table
from tastebook.presentation.rows import records
from tastebook.presentation.view import View


def applies(view: View) -> bool:
    return True


def downloads(view: View) -> Blocks:
    yield Downloads([(name, what) for name, what in view.downloads.items() if len(view.table(name))])


def inputs(view: View) -> Blocks:
    rows = [[row.name, Cell("", row.sha256), words.whole(row.size)] for row in records(view.table("inputs"))]
    yield Table("Every file that was read.", ["File", "SHA-256", "Bytes"], rows, text_columns=2)


def rows_scored(view: View) -> Blocks:
    for place in view.places():
        if len(table := place.table("coverage")):
            yield Table(
                f"The rows of {place.title} that each model was scored on. Equal digests mean the same rows. With "
                "few-shot draws the count is for one draw. “Tied” is the share of a model’s scores, or pairs, that "
                "tie.",
                [place.title, "Status", "Digest", "Rows scored", "Runs", "Tied"],
                [
                    [
                        row.model,
                        row.status,
                        row.rows_digest,
                        f"{row.rows_scored:,} of {row.rows:,}",
                        str(row.n_runs),
                        words.share(row.tied_share),
                    ]
                    if words.given(row.rows)
                    else [row.model, row.status, *[words.NO_VALUE] * 4]
                    for row in records(table)
                ],
                text_columns=3,
            )


def settings(view: View) -> Blocks:
    chosen = asdict(view.settings) | {
        "lower_is_better": [model.label for model in view.models if model.lower_is_better]
    }
    for dataset in view.datasets("pairs"):
        chosen |= {f"{dataset.name}: ties": dataset.ties, f"{dataset.name}: tie_threshold": dataset.tie_threshold}
    shown = {
        name: ", ".join(map(str, value)) if isinstance(value, list | tuple) else value for name, value in chosen.items()
    }
    rows = [[name, "not set" if value in (None, "") else str(value)] for name, value in shown.items()]
    yield Table("The seed draws the k-shot episodes, and nothing else.", ["Setting", "Value"], rows, text_columns=2)
    yield Table("The software that made this book.", ["Package", "Version"], list(versions().items()), text_columns=2)


SECTIONS = (downloads, inputs, rows_scored, settings)

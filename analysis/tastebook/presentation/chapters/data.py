"""Splits, raters, the distribution of judgements, and what was left out."""

from tastebook.core.files import slug
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Notices, Table, Text
from tastebook.presentation.rows import by, records, where
from tastebook.presentation.view import View

_LEFT_OUT = (
    "users_left_out", "missing_predictions", "unused_predictions", "repeated_ratings", "repeated_pairs", "not_run",
    "too_few_for_episodes", "query_rows", "unreadable_verdicts", "attribute_skipped", "blank_ratings",
    "unreadable_image", "baseline_not_run",
)  # fmt: skip


def applies(view: View) -> bool:
    return True


def splits(view: View) -> Blocks:
    for dataset in view.datasets():
        table = where(view.table("splits"), dataset=dataset.name)
        scored = int(table["rows"][table["role"] != "not scored"].sum())
        yield Heading(dataset.name)
        total = int(table["rows"].sum())
        divided = f" in {len(table)} splits" * (len(table) > 1) + f", of which {scored:,} are scored" * (scored < total)
        yield Text(f"{dataset.name} has {total:,} {dataset.kind}{divided}. {dataset.credit or ''}")
        columns = {
            dataset.kind.capitalize(): "rows",
            "Users": "users",
            "Images": "items",
            dataset.clusters.capitalize(): "clusters",
        }
        yield Table(
            f"Splits are never merged. Intervals treat {'users and ' * dataset.has_users}{dataset.clusters} as "
            "samples.",
            ["Split", "Role", *columns],
            [
                [row.split, row.role, *(words.whole(getattr(row, name)) for name in columns.values())]
                for row in records(table)
            ],
            text_columns=2,
        )


def distributions(view: View) -> Blocks:
    for dataset in view.datasets():
        table = where(view.table("judgements"), dataset=dataset.name)
        total = int(table["count"].sum())
        if dataset.kind == "ratings":
            common = table.groupby("judgement")["count"].sum()
            caption = (
                f"Ratings in {dataset.name} are most often at or near {common.idxmax()} "
                f"({words.share(common.max() / total)} of n = {total:,})."
            )
            yield Chart(slug("ratings", dataset.name), "judgements", table, caption)
        else:
            cells, labels = by(table, "split", "judgement"), table["judgement"].unique()
            yield Table(
                f"Human labels in {dataset.name}, as a share of each split (n = {total:,}).",
                [dataset.name, *labels],
                [
                    [split, *(words.share(cells[split, label].share) for label in labels)]
                    for split in table["split"].unique()
                ],
            )


def left_out(view: View) -> Blocks:
    found = view.table("findings")
    found = found[found["code"].isin(_LEFT_OUT)]
    yield Text("Nothing in a scored split was left out or merged.") if found.empty else Notices(found)


SECTIONS = (splits, distributions, left_out)

"""Put an ordinary table of judgements or attributes into tastebook's layout."""

import numpy as np

from tastebook.core.errors import InputError, quoted
from tastebook.core.study import Kind
from tastebook.io import keys, names, shapes, sums, values
from tastebook.io.benchmarks import generators
from tastebook.io.column_mapping import ABOUT_ITEMS, Columns
from tastebook.io.documents import VALUE
from tastebook.io.file_spec import File
from tastebook.io.table import Judgements, Log, Origin, Table


def without_lists(table: Table, wanted: list[str], log: Log) -> list[str]:
    """Those of the `wanted` columns that can be attributes."""
    lists = [
        name for name in wanted if isinstance(keys.first_cell(table.frame[name]), list | np.ndarray)
    ]
    for name in lists:
        log.add("note", "attribute_skipped", f'{log.file}: "{name}" holds lists, and is not used.')
    return [name for name in wanted if name not in lists]


def _refuse_hidden_split(columns: Columns, candidates: list[str]) -> None:
    for name in () if "split" in columns.roles else candidates:
        cells = columns.table.frame[name]
        if cells.dtype.kind not in "fiub" and len(distinct := cells.unique()) < 10:
            found = {names.plain(value) for value in distinct}
            if found & {"train", "training"} and any(
                value.startswith(("test", "val", "dev")) for value in found
            ):
                raise InputError(
                    f'{columns.table.name}: "{name}" looks like the split, and train must not be scored. Name it with '
                    f"{columns.how_to_name('split', name)}, or list it under `attributes`."
                )


def _wide_hint(columns: Columns, value: str) -> str:
    """Say how to read answers that stand side by side, where the headers show what they are."""
    cells = [name for name in columns.cells if value == "label" or columns.holds_numbers(name)]
    if len(questions := [name for name in cells if names.QUESTIONS.search(names.plain(name))]) > 1:
        return (
            f"If each is a question, name them with {columns.how_to_name('dimension', *questions)}."
        )
    if (
        len(raters := [name for name in cells if names.NUMBERED_RATER.fullmatch(names.plain(name))])
        > 1
    ):
        listed = raters if len(raters) < 6 else [*raters[:2], "…"]
        naming = f"name them with {columns.how_to_name(value, *listed)}"
        if value == "label":
            return f"If each is a rater, {naming}."
        histogram = sums.histogram_advice(columns, len(raters))
        if sums.look_like_counts(sums.numbers_in(columns.table, raters)):
            return (
                f"They look like counts of votes. If so, {naming}, and give the points of the "
                f"scale with {histogram}. Leave that out only if each is a rater."
            )
        return (
            f"If each is a rater, {naming}. If each counts the votes for a point, add {histogram}."
        )
    if value == "rating" and len(cells) > 2:
        return f"Name the column with {columns.how_to_name(value)}. {_counts_hint(columns)}"
    return ""


def _counts_hint(columns: Columns) -> str:
    return (
        "If several columns count the votes for each point of a scale, name them all as rating, "
        f"and give {sums.histogram_advice(columns)}."
    )


def _pairs_hint(columns: Columns) -> str:
    return (
        f"If it holds pairs, name item_a, item_b and label, as in {columns.how_to_name('item_a')}."
    )


def _take_pairs_without_images(columns: Columns, log: Log) -> bool:
    """Make up two images for each pair, if a table has only pair IDs and labels. Say if it has."""
    if not (columns.offers("pair_id", depth=2) and columns.offers("label")):
        return False
    one_side = not {"item_a", "item_b"}.isdisjoint(columns.roles)
    if one_side or columns.offers("item_id", depth=3) or columns.offers("rating", depth=3):
        return False
    columns.take("pair_id", depth=2)
    pair_ids = values.ids(columns.table, columns.roles["pair_id"]).text()
    columns.add("item_a", "pair_id:a", (pair_ids + ":a").array)
    columns.add("item_b", "pair_id:b", (pair_ids + ":b").array)
    message = (
        f"{log.file} has no image IDs, so each pair counts as two images of its own. If pairs "
        "share images or prompts, the intervals need item_a and item_b, or prompt_id."
    )
    log.add("note", "pairs_without_images", message)
    return True


def _take_pairs(columns: Columns) -> None:
    if "dimension" not in columns.several:
        if columns.winner_first("item") and "label" not in columns.roles:
            columns.add("label", "the chosen side", "a")
        columns.take("label")
        columns.require("label", hint=_wide_hint(columns, "label"))
    columns.take("pair_id", depth=2)
    columns.take("ranking_id")
    columns.take("pair_id")


def _take_ratings(columns: Columns, file: File, predicted: bool, log: Log) -> None:
    columns.take_name_and_value("rating")
    side_by_side = "dimension" in columns.several
    if predicted and not side_by_side and not columns.take("rating", depth=3):
        columns.take("rating", called="truth")
    if not side_by_side and not columns.take("rating") and VALUE in columns.free:
        columns.roles["rating"] = VALUE
    rated = side_by_side or columns.offers("rating")
    if not columns.take_item() and rated and (predicted or file.row_numbers):
        if (
            predicted
            and not file.row_numbers
            and (text := [one for one in columns.cells if not columns.holds_numbers(one)])
        ):
            hint = f"Name it with {columns.how_to_name('item_id', text[0])}, or give `row_numbers: true` if it has none."
            columns.require("item_id", hint=hint)
        columns.number_rows("item_id")
        log.add(
            "note",
            "rows_as_items",
            f"{log.file} has no IDs, so each row counts as an image of its own.",
        )
    if columns.offers("label") and not rated and "item_id" not in columns.roles:
        ratings_hint = (
            f"If it holds ratings, name item_id and rating, as in {columns.how_to_name('rating')}."
        )
        columns.require("item_a", "item_b", otherwise=ratings_hint)
    numeric = list(filter(columns.holds_numbers, columns.cells)) if not rated else []
    matrix = ""
    if len(numeric) > max(2, 0.8 * len(columns.cells)):
        matrix = f"{shapes.HINT} {_counts_hint(columns)}"
    named = "item_id" in columns.roles and not columns.is_index(columns.roles["item_id"])
    hint = "" if rated else _wide_hint(columns, "rating") if named else matrix
    columns.require(
        "item_id", *([] if side_by_side else ["rating"]), hint=hint, otherwise=_pairs_hint(columns)
    )
    columns.take("image")


def judgements(table: Table, file: File, predicted: list[File], log: Log) -> Judgements:
    """`predicted` lists this same file where it also holds predictions. Then only declared columns are attributes."""
    scores = [
        name
        for other in predicted
        for role in ("score", "score_a", "score_b")
        for name in other.columns.get(role, ())
    ]
    columns = Columns(keys.flattened(table), file, "gold.", barred=scores)
    columns.take("split")
    declared = "dimension" in file.columns or any(
        names.means(name, "dimension") for name in table.given
    )
    presumed = columns.roles["dimension"] if columns.take("dimension") and not declared else None
    if file.layout not in shapes.MATRICES:
        columns.take("user_id")
    paired = columns.take_sides("item") or _take_pairs_without_images(columns, log)
    if paired and file.combined_by:
        raise InputError(
            f"{table.name}: holds pairs, but `{file.combined_by}` makes ratings. Remove it."
        )
    summed = sums.combine(columns, "rating", file, log)
    kind: Kind = "pairs" if paired else "ratings"
    value = "label" if kind == "pairs" else "rating"
    if kind == "ratings" and (layout := shapes.matrix_layout(columns, file, "rating")):
        long, described = shapes.melt_matrix(columns, file, layout, "rating", log)
        found = Judgements(long, "ratings", presumed=presumed)
        (found.users if layout == "users_by_items" else found.items).extend(
            [described] if described else []
        )
        return found
    if kind == "pairs":
        _take_pairs(columns)
    else:
        _take_ratings(columns, file, bool(predicted), log)
    for role in ABOUT_ITEMS:
        columns.take(role)
    listed, free = (
        list(map(columns.table.find, file.attributes)),
        without_lists(columns.table, columns.free, log),
    )
    _refuse_hidden_split(columns, free)
    unused = [name for name in free if predicted and not columns.is_index(name)]
    if unused:
        message = f"{log.file} holds predictions too, so {quoted(unused)} are not attributes unless listed as such."
        log.add("note", "attribute_skipped", message)
    others = [*listed, *columns.parts, *(() if predicted else free)]
    rows = long = columns.renamed(log, others, hidden=unused)
    answers = columns.several.get("dimension") or columns.several.get(value)
    if answers:
        long = shapes.melt_answers(columns, rows, value, file, log)
    origin = Origin(
        human={*(answers or [columns.roles[value]]), *summed, *listed},
        keys=rows,
        parts={role: parts for role, parts in columns.several.items() if role in columns.roles}
        | (
            {"dimension": [columns.roles["dimension"]]}
            if declared and "dimension" in columns.roles
            else {}
        ),
    )
    long = shapes.explode_ratings(columns, long, log) if kind == "ratings" else long
    sides = [(a, b) for a, b in names.GENERATOR_COLUMNS if a in rows and b in rows and paired]
    return Judgements(
        long,
        kind,
        items=generators(rows, rows, *sides[0], log) if sides else [],
        origin=origin,
        presumed=presumed,
    )


def attributes(table: Table, file: File, key: str, log: Log) -> Table:
    columns = Columns(keys.flattened(table), file, "users." if key == "user_id" else "items.")
    columns.take(key, depth=4)
    columns.take(key, called="id")
    columns.take_index(key)
    columns.take(key)
    columns.require(key)
    for role in (*ABOUT_ITEMS, "image") if key == "item_id" else ():
        columns.take(role)
    id_parts = set(columns.several.get(key, ())) - set(columns.parts)
    found = columns.renamed(
        log,
        without_lists(
            columns.table, [one for one in columns.table.columns if one not in id_parts], log
        ),
    )
    return keys.blanked(found, [name for name in found.columns if name != key], file)


def embeddings(table: Table, file: File, log: Log) -> Table:
    columns = Columns(table, file, "embeddings.")
    columns.take("item_id")
    columns.take("embedding")
    columns.require("item_id", "embedding")
    return columns.renamed(log)

"""Put a table of human judgements, or of attributes, into tastebook's layout.

`judgements` decides whether a table holds ratings or pairs, and maps its columns. Any columns that
are left become attributes. `attributes` and `embeddings` read the tables that describe users and
images. Public benchmarks have their own readers, in `benchmarks`.

A role is one of tastebook's own columns, such as `rating`. `Columns.take` gives a role the column
with a usual header for it, and a small `depth` accepts only the surest headers. A dimension is one
of several questions that people answered, such as realism.
"""

import numpy as np

from tastebook.core.errors import InputError, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import keys, names, shapes, sums, values
from tastebook.io.benchmarks import generators
from tastebook.io.column_mapping import ABOUT_ITEMS, Columns
from tastebook.io.documents import VALUE
from tastebook.io.file_spec import File
from tastebook.io.table import Judgements, Log, Origin, Table


def without_lists(table: Table, wanted: list[str], log: Log) -> list[str]:
    """Return those of the `wanted` columns that hold no lists, and so can be attributes."""
    lists = [
        name for name in wanted if isinstance(keys.first_cell(table.frame[name]), list | np.ndarray)
    ]
    for name in lists:
        log.add(
            "note",
            "attribute_skipped",
            f"In {log.file}, the column “{name}” holds lists, and is not used.",
        )
    return [name for name in wanted if name not in lists]


def _refuse_hidden_split(columns: Columns, candidates: list[str]) -> None:
    """Refuse an unmapped column of train and test, since its training rows would be scored."""
    if "split" in columns.roles:
        return
    for name in candidates:
        cells = columns.table.frame[name]
        if cells.dtype.kind in "fiub":
            continue
        distinct = cells.unique()
        if len(distinct) >= 10:
            continue
        words = {names.plain(value) for value in distinct}
        has_train = "train" in words or "training" in words
        has_test = any(word.startswith(("test", "val", "dev")) for word in words)
        if has_train and has_test:
            raise InputError(
                f'{columns.table.name}: "{name}" looks like the split, and train must not be '
                f"scored. Name it with {columns.how_to_name('split', name)}, or list it under "
                "`attributes`."
            )


def _wide_hint(columns: Columns, role: str) -> str:
    """Say how to read answers that stand side by side, where the headers show what they are."""
    headers = columns.cells if role == "label" else columns.numeric_cells()
    questions = [name for name in headers if names.QUESTIONS.search(names.plain(name))]
    if len(questions) > 1:
        how = columns.how_to_name("dimension", *questions)
        return f"If each is a question, name them with {how}."
    raters = [name for name in headers if names.NUMBERED_RATER.fullmatch(names.plain(name))]
    if len(raters) > 1:
        return _raters_hint(columns, role, raters)
    if role == "rating" and len(headers) > 2:
        return f"Name the column with {columns.how_to_name(role)}. {_counts_hint(columns)}"
    return ""


def _raters_hint(columns: Columns, role: str, raters: list[str]) -> str:
    """Say how to read columns such as r1, r2 and r3, which are raters or counts of votes."""
    listed = raters if len(raters) < 6 else [*raters[:2], "…"]
    naming = f"name them with {columns.how_to_name(role, *listed)}"
    if role == "label":
        return f"If each is a rater, {naming}."
    histogram = sums.histogram_advice(columns, len(raters))
    if sums.look_like_counts(sums.numbers_in(columns.table, raters)):
        return (
            f"They look like counts of votes. If so, {naming}, and give the points of the "
            f"scale with {histogram}. Leave that out only if each is a rater."
        )
    return f"If each is a rater, {naming}. If each counts the votes for a point, add {histogram}."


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
        f"share images or prompts, the intervals are too narrow.{UNPUBLISHED}They then need "
        "item_a and item_b, or prompt_id."
    )
    log.add("note", "pairs_without_images", message)
    return True


def _take_pairs(columns: Columns) -> None:
    """Map the label and the IDs of pairs whose two images are mapped already."""
    if "dimension" not in columns.several:
        if columns.winner_first("item") and "label" not in columns.roles:
            columns.add("label", "the chosen side", "a")
        columns.take("label")
        columns.require("label", hint=_wide_hint(columns, "label"))
    columns.take("pair_id", depth=2)
    columns.take("ranking_id")
    columns.take("pair_id")


def _no_rating_hint(columns: Columns) -> str:
    """Say how to read a table that has no column of ratings, or return "" if nothing shows how."""
    if "item_id" in columns.roles and not columns.is_index(columns.roles["item_id"]):
        return _wide_hint(columns, "rating")
    mostly_numbers = len(columns.numeric_cells()) > max(2, 0.8 * len(columns.cells))
    return f"{shapes.HINT} {_counts_hint(columns)}" if mostly_numbers else ""


def _number_images(columns: Columns, file: File, log: Log) -> None:
    """Count each row as an image. Unless that is declared, refuse if a column could hold IDs."""
    if not file.row_numbers:
        text_columns = [name for name in columns.cells if not columns.holds_numbers(name)]
        if text_columns:
            how = columns.how_to_name("item_id", text_columns[0])
            hint = f"Name it with {how}, or give `row_numbers: true` if it has none."
            columns.require("item_id", hint=hint)
    columns.number_rows("item_id")
    message = f"{log.file} has no IDs, so each row counts as an image of its own."
    log.add("note", "rows_as_items", message)


def _take_ratings(columns: Columns, file: File, has_predictions: bool, log: Log) -> None:
    """Map the images and their ratings, or refuse the table with the likeliest remedy."""
    columns.take_name_and_value("rating")
    column_per_dimension = "dimension" in columns.several
    if not column_per_dimension:
        # Beside predictions, "truth" is likelier than "score" to be the human rating.
        if has_predictions and not columns.take("rating", depth=3):
            columns.take("rating", called="truth")
        if not columns.take("rating") and VALUE in columns.free:
            columns.roles["rating"] = VALUE
    has_ratings = column_per_dimension or columns.offers("rating")

    if not columns.take_item() and has_ratings and (has_predictions or file.row_numbers):
        _number_images(columns, file, log)
    if columns.offers("label") and not has_ratings and "item_id" not in columns.roles:
        ratings_hint = (
            f"If it holds ratings, name item_id and rating, as in {columns.how_to_name('rating')}."
        )
        columns.require("item_a", "item_b", otherwise=ratings_hint)

    required = ["item_id"] if column_per_dimension else ["item_id", "rating"]
    hint = "" if has_ratings else _no_rating_hint(columns)
    columns.require(*required, hint=hint, otherwise=_pairs_hint(columns))
    columns.take("image")


def _score_columns(predicted: list[File]) -> list[str]:
    """Return the columns that these files of predictions declare as scores."""
    headers: list[str] = []
    for file in predicted:
        for role in ("score", "score_a", "score_b"):
            headers += file.columns.get(role, [])
    return headers


def _from_matrix(
    columns: Columns, file: File, layout: str, presumed: str | None, log: Log
) -> Judgements:
    """Return a matrix's ratings, with the attributes of the users or images in its rows."""
    ratings, row_attributes = shapes.melt_matrix(columns, file, layout, "rating", log)
    tables = [row_attributes] if row_attributes else []
    if layout == "users_by_items":
        return Judgements(ratings, "ratings", users=tables, presumed=presumed)
    return Judgements(ratings, "ratings", items=tables, presumed=presumed)


def _with_attributes(columns: Columns, listed: list[str], has_predictions: bool, log: Log) -> Table:
    """Return the mapped columns and the attributes. `listed` are the declared attributes."""
    free = without_lists(columns.table, columns.free, log)
    _refuse_hidden_split(columns, free)
    if not has_predictions:
        return columns.renamed(log, [*listed, *columns.parts, *free])
    # Any other column could be a model's output.
    unused = [name for name in free if not columns.is_index(name)]
    if unused:
        message = (
            f"{log.file} holds predictions too, so results are not broken down by "
            f"{quoted(unused)}.{UNPUBLISHED}To use a column that way, list it in `attributes`."
        )
        log.add("note", "attribute_skipped", message)
    return columns.renamed(log, [*listed, *columns.parts], hidden=unused)


def _generator_tables(pairs: Table, log: Log) -> list[Table]:
    """Return the table of each image's generator, if the pairs name those of their sides."""
    for column_a, column_b in names.GENERATOR_COLUMNS:
        if column_a in pairs and column_b in pairs:
            return generators(pairs, pairs, column_a, column_b, log)
    return []


def judgements(table: Table, file: File, predicted: list[File], log: Log) -> Judgements:
    """Return a table's ratings or pairs, with a row for each judgement.

    `predicted` is empty, unless models' predictions are read from this same file. Then it has
    their declarations, and only the columns that are declared as attributes become attributes.
    """
    columns = Columns(keys.flattened(table), file, "gold.", barred=_score_columns(predicted))
    columns.take("split")
    dimension_in_path = any(names.means(name, "dimension") for name in table.given)
    dimension_declared = "dimension" in file.columns or dimension_in_path
    presumed = None  # the column that is taken for the dimension on the evidence of its header
    if columns.take("dimension") and not dimension_declared:
        presumed = columns.roles["dimension"]
    if file.layout not in shapes.MATRICES:
        columns.take("user_id")

    paired = columns.take_sides("item") or _take_pairs_without_images(columns, log)
    if paired and file.combined_by:
        raise InputError(
            f"{table.name}: holds pairs, but `{file.combined_by}` makes ratings. Remove it."
        )
    summed = sums.combine(columns, "rating", file, log)
    if paired:
        _take_pairs(columns)
    else:
        layout = shapes.matrix_layout(columns, file, "rating")
        if layout:
            return _from_matrix(columns, file, layout, presumed, log)
        _take_ratings(columns, file, bool(predicted), log)
    for role in ABOUT_ITEMS:
        columns.take(role)

    listed = list(map(columns.table.find, file.attributes))
    rows = _with_attributes(columns, listed, bool(predicted), log)
    answer_role = "label" if paired else "rating"
    if "dimension" in columns.several or answer_role in columns.several:
        answers = shapes.answer_columns(columns, answer_role)
        long = shapes.melt_answers(columns, rows, answer_role, file, log)
    else:
        answers = [columns.roles[answer_role]]
        long = rows

    parts = {role: headers for role, headers in columns.several.items() if role in columns.roles}
    if dimension_declared and "dimension" in columns.roles:
        parts["dimension"] = [columns.roles["dimension"]]
    origin = Origin(human={*answers, *summed, *listed}, keys=rows, parts=parts)
    if paired:
        items = _generator_tables(rows, log)
        return Judgements(long, "pairs", items=items, origin=origin, presumed=presumed)
    long = shapes.explode_ratings(columns, long, log)
    return Judgements(long, "ratings", origin=origin, presumed=presumed)


def attributes(table: Table, file: File, key: str, log: Log) -> Table:
    """Return a table that describes users or images. `key` is "user_id" or "item_id"."""
    columns = Columns(keys.flattened(table), file, "users." if key == "user_id" else "items.")
    # From the surest sign of an ID to the least sure. The first that finds a column wins.
    columns.take(key, depth=4)
    columns.take(key, called="id")
    columns.take_index(key)
    columns.take(key)
    columns.require(key)
    if key == "item_id":
        for role in (*ABOUT_ITEMS, "image"):
            columns.take(role)

    id_parts = set(columns.several.get(key, ())) - set(columns.parts)
    wanted = [name for name in columns.table.columns if name not in id_parts]
    renamed = columns.renamed(log, without_lists(columns.table, wanted, log))
    return keys.blanked(renamed, [name for name in renamed.columns if name != key], file)


def embeddings(table: Table, file: File, log: Log) -> Table:
    """Return a table of `item_id` and `embedding`."""
    columns = Columns(table, file, "embeddings.")
    columns.take("item_id")
    columns.take("embedding")
    columns.require("item_id", "embedding")
    return columns.renamed(log)

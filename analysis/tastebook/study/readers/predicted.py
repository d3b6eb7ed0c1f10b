"""Put a table of predictions into tastebook's layout."""

from dataclasses import replace

from tastebook.core.errors import InputError, quoted
from tastebook.study.readers import shapes
from tastebook.study.readers.columns import Columns, is_index
from tastebook.study.readers.documents import VALUE
from tastebook.study.readers.grid import unnamed
from tastebook.study.schema import File
from tastebook.study.table import Log, Origin, Table

_KEYS = ("user_id", "item_id", "pair_id", "item_a", "item_b", "split")


def _headless(table: Table) -> bool:
    return table.columns == [unnamed(i) for i in range(len(table.columns))]


def _in_gold_order(columns: Columns, gold: Table | None, log: Log) -> Table:
    table = columns.table
    if gold is None:
        raise InputError(f"{table.name}: gold order is defined only for one plain table of judgements. Add IDs.")
    if any(columns.offers(key, depth=2) for key in ("user_id", "item_id", "pair_id")):
        raise InputError(f"{table.name}: has IDs, so it needs no `order: gold`. Remove that, to match by ID.")
    if not (columns.take_sides("score") or columns.take("score")):
        bare = table.columns if _headless(table) else [name for name in columns.free if not is_index(name)]
        roles = ["score_a", "score_b"] if "item_a" in gold else ["score"]
        if len(bare) != len(roles):
            raise InputError(
                f"{table.name}: an array in gold order holds {quoted(roles)}, but this has {len(bare)} columns. "
                'If its numbers have a decimal comma, declare `decimal: ","`.'
            )
        columns.roles |= dict(zip(roles, bare, strict=True))
    if len(table) != len(gold):
        raise InputError(
            f"{table.name}: has {len(table):,} rows, but {gold.name} has {len(gold):,}. An array in gold order needs "
            "one for every row, train included. Add IDs instead."
        )
    log.add(
        "warning", "matched_by_position", f"{table.public_name} has no IDs, and is matched by position, as declared."
    )
    scores = columns.renamed(log)
    return scores.having(scores.frame.assign(**{key: gold.frame[key].array for key in _KEYS if key in gold}))


def _take_pair_output(columns: Columns) -> bool:
    """Find a pair's key, and its two scores or its verdict. False if the table scores single items instead."""
    sides, scores = columns.take_sides("item"), columns.take_sides("score")
    if not sides and not scores and ("score" in columns.roles or columns.offers("item_id", depth=3)):
        return False
    if VALUE in columns.free and isinstance(columns.table.frame[VALUE].iloc[0], str):
        columns.roles["label"] = VALUE
    if not scores and not columns.take("label", called="verdict"):
        return False
    columns.take("pair_id", depth=1 if sides else None)
    if not sides and not columns.take_index("pair_id"):
        columns.require("pair_id", hint=" Without IDs, declare `order: gold`.")
    columns.take("prompt")
    return True


def _by_numeric_columns(columns: Columns, file: File, name: str | None, shares_gold: bool, log: Log) -> Table:
    """With no column that is called a score, each column of numbers may be a model."""
    models = shapes.numeric_columns(columns)
    named = [model for model in models if model.strip() == name]
    if named or (len(models) == 1 and not shares_gold and file.layout is None):
        columns.roles["score"] = (named or models)[0]
        return replace(columns.renamed(log), sparse=len(models) > 1 or shares_gold)
    if not models:
        columns.require("score")
    if file.layout != "model_columns" and (name or shares_gold or "model" in columns.roles):
        raise InputError(f"{columns.ask('score', models)} If each is a model, declare `layout: model_columns`.")
    return shapes.melt_models(columns, models, log)


def predictions(table: Table, file: File, name: str | None, pairs: bool, origin: Origin, log: Log) -> Table:
    """`name` is the model's, if it was given one. `origin.human` is empty unless this is the gold file too."""
    columns = Columns(table, file, "pred.", barred=origin.human)
    if file.order:
        return _in_gold_order(columns, origin.keys, log)
    if _headless(table) and not file.columns:
        raise InputError(
            f"{table.name}: has no header, and predictions are never matched by position unasked. Add item_id and "
            "score, or if the rows are in the gold file's order, declare `order: gold` (--option order=gold)."
        )
    for role in () if file.layout in shapes.MATRICES else ("user_id", "split", "run", "k", "draw", "model"):
        columns.take(role)
    if pairs and file.layout is None and _take_pair_output(columns):
        return columns.renamed(log)
    if layout := shapes.matrix_layout(columns, file, "score"):
        return shapes.melt_matrix(columns, file, layout, "score", log)[0]
    columns.take("item_id")
    columns.take_index("item_id")
    hint = " Without IDs, declare `order: gold`." if columns.offers("score") else shapes.HINT
    columns.require("item_id", hint=hint + " Pairs can also be given as pair_id, score_a, score_b." * pairs)
    if file.layout != "model_columns" and columns.take("score"):
        return replace(columns.renamed(log), sparse=bool(origin.human))
    return _by_numeric_columns(columns, file, name, bool(origin.human), log)

"""Put a table of predictions into tastebook's layout."""

from dataclasses import replace

from tastebook.core.columns import UNREADABLE
from tastebook.core.errors import InputError, quoted
from tastebook.study.readers import names, shapes
from tastebook.study.readers.columns import Columns, is_index
from tastebook.study.readers.grid import unnamed
from tastebook.study.schema import File
from tastebook.study.table import Log, Origin, Table
from tastebook.study.values import label_code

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
    log.add("warning", "matched_by_position", f"{log.file} has no IDs, and is matched by position, as declared.")
    scores = columns.renamed(log)
    return scores.having(scores.frame.assign(**{key: gold.frame[key].array for key in _KEYS if key in gold}))


def _take_named_scores(columns: Columns, name: str | None) -> bool:
    """Find two columns of numbers such as pickscore_a and pickscore_b."""
    numeric = {column.lower(): column for column in shapes.numeric_columns(columns)}
    stems = [column[:-2] for column in numeric if column.endswith("_a") and f"{column[:-2]}_b" in numeric]
    stems = [stem for stem in stems if stem == (name or "").lower()] or stems
    if len(stems) > 1:
        raise columns.ask("score_a", [numeric[f"{stem}_a"] for stem in stems])
    for stem in stems:
        columns.roles |= {"score_a": numeric[f"{stem}_a"], "score_b": numeric[f"{stem}_b"]}
    return bool(stems)


def _take_verdict(columns: Columns, name: str | None) -> bool:
    """A judge's file often repeats the human label, so a column of verdicts is taken only if it is the only one."""

    def holds_verdicts(column: str) -> bool:
        sample = columns.table.frame[column].dropna().head(100)
        return names.plain(column) in names.tiers("verdict")[0] or 2 * sum(
            label_code(str(cell)) != UNREADABLE for cell in sample
        ) > len(sample)

    found = [] if "label" in columns.roles else list(filter(holds_verdicts, columns.free))
    found = [column for column in found if column.strip() == name] or found
    if len(found) > 1:
        raise columns.ask("label", found[::-1])
    if found:
        columns.roles["label"] = found[0]
    return columns.take("label", called="verdict")


def _take_pair_output(columns: Columns, name: str | None) -> bool:
    """Find a pair's key, and its two scores or its verdict. False if the table scores single items instead."""
    sides = columns.take_sides("item")
    scores = "label" not in columns.roles and (columns.take_sides("score") or _take_named_scores(columns, name))
    if not sides and not scores and ("score" in columns.roles or columns.offers("item_id", depth=3)):
        return False
    if not scores and not _take_verdict(columns, name):
        if sides:
            columns.require("score_a", "label")
        return False
    columns.take("pair_id", depth=1 if sides else None)
    if not sides and not columns.take_index("pair_id"):
        columns.require("pair_id", hint=" Without IDs, declare `order: gold`.")
    columns.take("prompt")
    return True


def _item_scores(columns: Columns, file: File, name: str | None, origin: Origin, log: Log) -> Table:
    """Take the column that is named after the model, or the one that is called a score, or else each one of numbers."""
    models, shares_gold = shapes.numeric_columns(columns), bool(origin.human)
    if named := [model for model in models if model.strip() == name]:
        columns.roles.setdefault("score", named[0])
    if file.layout != "model_columns" and not columns.take("score") and len(models) == 1 and not shares_gold:
        columns.roles["score"] = models[0]
    if "score" in columns.roles:
        if unused := [model for model in models if model in columns.free and not shares_gold and not named]:
            log.add("note", "columns", f'{log.file}: "{columns.roles["score"]}" is scored, and not {quoted(unused)}.')
        return replace(columns.renamed(log), sparse=shares_gold or (bool(named) and len(models) > 1))
    if not models:
        columns.require("score")
    if file.layout != "model_columns":
        if 2 * sum(model.strip() in origin.users for model in models) > len(models):
            raise InputError(f"{columns.table.name}: its columns are named after users.{shapes.HINT}")
        if name or shares_gold or "model" in columns.roles:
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
    if pairs and file.layout is None and _take_pair_output(columns, name):
        return columns.renamed(log)
    if layout := shapes.matrix_layout(columns, file, "score"):
        return shapes.melt_matrix(columns, file, layout, "score", log)[0]
    columns.take("item_id")
    columns.take_index("item_id")
    hint = " Without IDs, declare `order: gold`." if columns.offers("score") else shapes.HINT
    columns.require("item_id", hint=hint + " Pairs can also be given as pair_id, score_a, score_b." * pairs)
    return _item_scores(columns, file, name, origin, log)

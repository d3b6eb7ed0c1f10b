"""Put a table of predictions into tastebook's layout."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from tastebook.core.columns import TEXT, UNREADABLE
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io import keys, names, shapes, sums, values
from tastebook.io.column_mapping import Columns
from tastebook.io.documents import KEY, VALUE
from tastebook.io.file_spec import File
from tastebook.io.table import Log, Origin, Table

_KEYS = ("user_id", "item_id", "pair_id", "item_a", "item_b", "split", "dimension")
_SAMPLE = 2_000


class _Reader:
    """`name` is the model's, if it was given one. `origin.human` is empty unless this is the gold file too."""

    def __init__(
        self, table: Table, file: File, name: str | None, origin: Origin, log: Log
    ) -> None:
        nested = any(table.matching(column) is None for column in file.named)
        self.columns = Columns(
            keys.flattened(table) if nested else table, file, "pred.", barred=origin.human
        )
        self.file, self.name, self.origin, self.log = file, name, origin, log

    def _copies(self, **outputs: str) -> bool:
        """Whether these columns, as the model's output, would repeat the judgements."""
        table = self.columns.table
        sample = table.frame.iloc[:: len(table) // _SAMPLE + 1]
        rows = sample[[]].assign(
            **{
                role: sample[column].array
                for role, column in (self.columns.roles | outputs).items()
            }
        )
        return self.origin.is_answer(table.having(rows), self.file)

    def _set_aside(self, human: Collection[str], copied: Collection[str]) -> None:
        for column in human:
            why = (
                "repeats the human answers"
                if column in copied
                else "is named like the human answers"
            )
            leak = names.means(column, "score") and names.plain(column) != "score"
            message = f'{self.log.file}: "{column}" {why}, and is not scored.'
            self.log.add("warning" if leak else "note", "answer_set_aside", message)
        self.columns.set_aside.update(human)

    def _not_human(self, found: list[str], role: str, copies: Callable[[str], bool]) -> list[str]:
        """Set aside the candidates that hold the human answer, if that leaves one that could be a model's."""
        if len(found) < 2:
            return found
        copied = [column for column in found if column.strip() != self.name and copies(column)]
        named = [
            column
            for column in found
            if column in copied or (role == "score" and names.is_answer(column))
        ]
        if not named:
            return found
        likely = [
            column for column in found if not names.INCIDENTAL.search(column.lower())
        ] or found
        human = next((some for some in (named, copied) if set(likely) - set(some)), [])
        self._set_aside(human, copied)
        return [column for column in likely if column not in human]

    def in_gold_order(self) -> Table:
        columns, table, gold = self.columns, self.columns.table, self.origin.keys
        if gold is None:
            raise InputError(
                f"{table.name}: gold order is defined only for one plain table of judgements. Add IDs."
            )
        if any(columns.offers(key, depth=2) for key in ("user_id", "item_id", "pair_id")):
            raise InputError(
                f"{table.name}: has IDs, so it needs no `order: gold`. Remove that, to match by ID."
            )
        ids = {key: gold.frame[key].array for key in _KEYS if key in gold}
        if len(table) == len(gold) and "item_id" in gold and "score" not in columns.roles:
            numeric = list(filter(columns.holds_numbers, columns.cells))
            self._not_human(
                numeric,
                "score",
                lambda one: self.origin.is_answer(
                    gold.having(gold.frame[list(ids)].assign(score=table.frame[one].array)),
                    self.file,
                ),
            )
        if not (columns.take_sides("score") or columns.take("score")):
            bare, roles = columns.cells, ["score_a", "score_b"] if "item_a" in gold else ["score"]
            if len(bare) != len(roles):
                split = len(bare) == 2 * len(roles) and all(
                    table.frame[one].dtype == TEXT for one in bare
                )
                split = split and not any(
                    table.frame[one].str.contains(".", regex=False).any() for one in bare
                )
                remedy = f"Choose with {columns.how_to_name(roles[0], *bare[:1])}."
                if roles == ["score"] and len(bare) > 1:
                    remedy += f" {sums.one_output_advice(columns, bare)}"
                raise InputError(
                    f"{table.name}: an array in gold order holds {quoted(roles)}, but this has {len(bare)} columns. "
                    + (
                        'If its numbers have a decimal comma, declare `decimal: ","`.'
                        if split
                        else remedy
                    )
                )
            columns.roles |= dict(zip(roles, bare, strict=True))
        if len(table) != len(gold):
            raise InputError(
                f"{table.name}: has {pluralise(len(table), 'row')}, but {len(gold):,} of {gold.name} are read. An "
                "array in gold order needs one for every row, train included. Add IDs instead."
            )
        message = f"{self.log.file} has no IDs, and is matched by position, as declared."
        self.log.add("warning", "matched_by_position", message)
        for role in ("model", "run"):
            columns.take(role)
        scores = columns.renamed(self.log)
        return scores.having(scores.frame.assign(**ids))

    def take_keys(self) -> None:
        columns, table = self.columns, self.columns.table
        for (
            role,
            parts,
        ) in self.origin.parts.items():  # an ID is made here as it is in the judgements
            if role not in columns.roles and all(table.matching(part) for part in parts):
                columns.give(role, list(map(table.find, parts)))
        matrix = self.file.layout in shapes.MATRICES
        for role in (
            ("split", "run", "step", "model")
            if matrix
            else ("user_id", "split", "run", "k", "draw", "step", "model")
        ):
            columns.take(role)
        if (
            self.origin.dimensions
            and "dimension" not in columns.roles
            and columns.take("dimension")
            and "dimension" in columns.roles
        ):
            header, known = (
                columns.roles["dimension"],
                set(map(names.plain, self.origin.dimensions)),
            )
            found = values.as_typed(table.frame[header], table.name).values
            if (
                not names.means(header, "dimension", 1)
                and len(known) == 1
                and known.isdisjoint(map(names.plain, found))
            ):
                del columns.roles["dimension"]  # the question as the model was asked it

    def _take_named_scores(self) -> bool:
        """Find two columns of numbers such as pickscore_a and pickscore_b."""
        columns = self.columns
        numeric = {
            column.lower(): column for column in filter(columns.holds_numbers, columns.cells)
        }
        other = {
            a: numeric[b]
            for key, a in numeric.items()
            if key.endswith("_a") and (b := f"{key[:-1]}b") in numeric
        }
        found = [
            column for column in other if column[:-2].lower() == (self.name or "").lower()
        ] or list(other)
        copied = [column for column in found if self._copies(score_a=column, score_b=other[column])]
        if any(
            not self._copies(label=column)
            for column in self._verdicts()
            if column not in numeric.values()
        ):
            self._set_aside([*copied, *map(other.__getitem__, copied)], numeric.values())
            found = [
                column
                for column in found
                if column not in copied and not names.INCIDENTAL.search(column.lower())
            ]
        found = self._not_human(found, "score_a", copied.__contains__)
        if len(found) > 1:
            raise columns.ask("score_a", found)
        for column in found:
            columns.roles |= {"score_a": column, "score_b": other[column]}
        return bool(found)

    def _verdicts(self) -> list[str]:
        def holds_verdicts(column: str) -> bool:
            sample = self.columns.table.frame[column].dropna().head(100).map(str)
            outcomes = [
                label for label, meaning in self.file.labels.items() if isinstance(meaning, str)
            ]
            readable = sum(
                cell in outcomes or values.label_code(cell) != UNREADABLE for cell in sample
            )
            return names.means(column, "verdict", 1) or 2 * readable > len(sample)

        return list(filter(holds_verdicts, self.columns.free))

    def _take_verdict(self) -> bool:
        """A judge's file often repeats the human label, so a column of verdicts is taken only if it is the only one."""
        found = [] if "label" in self.columns.roles else self._verdicts()
        found = [column for column in found if column.strip() == self.name] or found
        if (
            len(found := self._not_human(found, "label", lambda column: self._copies(label=column)))
            > 1
        ):
            raise self.columns.ask("label", found[::-1])
        if found:
            self.columns.roles["label"] = found[0]
        return self.columns.take("label", called="verdict")

    def _by_dimension(self, value: str) -> Table | None:
        """Stack columns that are declared as dimensions, or are named after them."""
        columns, known = self.columns, {names.plain(name): name for name in self.origin.dimensions}
        found = {column: column.strip() for column in columns.several.get("dimension", ())}
        if not found and not {"dimension", "score", "score_a", "label"} & set(columns.roles):
            stems = (
                (one, stem)
                for one in columns.cells
                for stem in (names.without_score_words(one), names.plain(one))
            )
            found = {column: known[stem] for column, stem in stems if stem in known}
            outputs = (
                self._verdicts()
                if value == "label"
                else list(filter(columns.holds_numbers, columns.cells))
            )
            kept = (
                self._not_human(outputs, "", lambda one: self._copies(**{value: one}))
                if found
                else []
            )
            found = {column: dimension for column, dimension in found.items() if column in kept}
            if found and (
                general := [
                    one
                    for one in kept
                    if names.means(one, "verdict" if value == "label" else "score", 1)
                ]
            ):
                raise InputError(
                    f"{columns.ask(value, [*general, *found])} For a column each, list them as `dimension`."
                )
            if len(set(found.values())) < len(found):
                raise InputError(
                    f"{columns.table.name}: {quoted(found)} name one dimension twice. List one under `ignore`."
                )
        if not found:
            return None
        self.log.add(
            "note", "columns", f"{self.log.file}: read {quoted(found)} as a dimension each."
        )
        return shapes.stacked(columns.renamed(self.log), columns.table, found, "dimension", value)

    def pair_outputs(self) -> Table | None:
        """Find a pair's key, and its two scores or its verdict. None if the table scores single items instead."""
        columns, frame = self.columns, self.columns.table.frame
        if columns.table.columns == [KEY, VALUE] and np.shape(keys.first_cell(frame[VALUE])) == (
            2,
        ):
            columns.add("score_a", "the first number", frame[VALUE].str[0])
            columns.add("score_b", "the second number", frame[VALUE].str[1])
        sides, before = columns.take_sides("item"), dict(columns.roles)
        columns.take("pair_id", depth=1 if sides else None)
        scores = "label" not in columns.roles and (
            columns.take_sides("score") or self._take_named_scores()
        )
        if columns.winner_first("item") and not scores and not columns.cells:
            columns.add("label", "the chosen side", "a")
        single = (
            not sides
            and not scores
            and ("score" in columns.roles or columns.offers("item_id", depth=3))
        )
        if (
            not single
            and not scores
            and self._verdicts()
            and (stacked := self._by_dimension("label")) is not None
        ):
            return stacked
        if single or not (scores or self._take_verdict()):
            if sides:
                columns.require("score_a", "label")
            columns.roles = before
            return None
        if not sides and not columns.take_index("pair_id"):
            columns.require(
                "pair_id", hint="" if columns.cells else "Without IDs, declare `order: gold`."
            )
        for column in () if sides else filter(names.ORDERS.search, columns.free):
            if frame[column].astype(TEXT).nunique() == 2:
                raise InputError(
                    f'{columns.table.name}: "{column}" suggests that some pairs were shown the other way round. Add '
                    "item_a and item_b as they were shown, or list it under `ignore` if the sides are the judgements'."
                )
        if scores and (verdicts := self._verdicts()):
            self.log.add(
                "note",
                "answer_set_aside",
                f"{self.log.file}: the scores are used, and not {quoted(verdicts)}.",
            )
        columns.take("prompt")
        columns.take("correct")
        table = columns.renamed(self.log)
        if scores and names.plain(columns.roles["score_a"]).startswith("prob"):
            table = _as_logits(table)
        return replace(
            table, winner_first=columns.winner_first("score") and not columns.winner_first("item")
        )

    def _has_lists(self) -> bool:
        first_row = self.columns.table.frame[self.columns.cells].iloc[0]
        return any(isinstance(sums.as_list(cell), list | np.ndarray) for cell in first_row)

    def combine(self) -> None:
        """Apply `histogram` or `weights`, to the score of an image or to those of a pair."""
        columns = self.columns
        if not self.file.combined_by:
            return
        paired = "score_a" in columns.several
        if not paired and self.origin.kind != "ratings" and not columns.offers("score"):
            paired = columns.take_sides("score")
        for role in ("score_a", "score_b") if paired else ("score",):
            sums.combine(columns, role, self.file, self.log)

    def item_scores(self) -> Table:
        """Take the column that is named after the model, or the one called a score, or else each one of numbers."""
        columns, shares_gold, wide = (
            self.columns,
            bool(self.origin.human),
            self.file.layout == "model_columns",
        )
        if not wide and (stacked := self._by_dimension("score")) is not None:
            return stacked
        models = list(filter(columns.holds_numbers, columns.cells))
        if named := [model for model in models if model.strip() == self.name]:
            columns.roles.setdefault("score", named[0])
        if "score" not in columns.roles:
            models = self._not_human(models, "score", lambda column: self._copies(score=column))
        if not wide and not columns.take("score") and len(models) == 1 and not shares_gold:
            columns.roles["score"] = models[0]
        if "score" in columns.roles:
            if unused := [
                model for model in models if model in columns.free and not shares_gold and not named
            ]:
                message = f'{self.log.file}: "{columns.roles["score"]}" is scored, and not {quoted(unused)}.'
                self.log.add("note", "columns", message)
            return replace(
                columns.renamed(self.log), sparse=shares_gold or (bool(named) and len(models) > 1)
            )
        if not models:
            lists = "For a list of numbers in a cell, also give `histogram` or `weights`."
            columns.require("score", otherwise=lists if self._has_lists() else "")
        if not wide:
            if 2 * sum(model.strip() in self.origin.users for model in models) > len(models):
                raise InputError(
                    f"{columns.table.name}: its columns are named after users. {shapes.HINT}"
                )
            one_output = sums.look_like_one_output(columns.table, models)
            advice = sums.one_output_advice(columns, models) if one_output else ""
            if self.name or shares_gold or "model" in columns.roles:
                raise InputError(
                    f"{columns.ask('score', models)} If each is a model, declare "
                    f"`layout: model_columns`. {advice}".rstrip()
                )
            if one_output:
                message = (
                    f"{self.log.file}: {quoted(models)} are scored as a model each, but look like "
                    f"logits or probabilities. {advice} If each is a model, declare "
                    "`layout: model_columns`."
                )
                self.log.add("warning", "one_output_as_models", message)
        return shapes.melt_models(columns, models, self.log)


def _as_logits(table: Table) -> Table:
    """The `pickapic` rule takes a softmax of scores, which gives probabilities back from their logarithms."""
    a, b = values.numbers(table, "score_a"), values.numbers(table, "score_b")
    if (np.abs(a + b - 1) > 0.02).any() or (np.minimum(a, b) < 0).any():
        return table
    a, b = np.log(np.maximum([a, b], np.finfo(float).tiny))
    return table.having(table.frame.assign(score_a=a, score_b=b))


def predictions(table: Table, file: File, name: str | None, origin: Origin, log: Log) -> Table:
    reader = _Reader(table, file, name, origin, log)
    columns = reader.columns
    reader.combine()
    if file.order:
        return reader.in_gold_order()
    columns.take_name_and_value("score")
    if table.headless and not columns.roles and file.layout not in shapes.MATRICES:
        unasked = "Predictions are never matched by position unasked. If the rows are in the gold file's order, "
        array = all(map(columns.holds_numbers, columns.cells))
        names_too = (
            f" If it has IDs, name its columns with {columns.option('header', 'item_id,score')}."
        )
        hint = f"{unasked}declare {columns.option('order', 'gold')}.{names_too if len(columns.cells) > 1 else ''}"
        columns.require("item_id", "score", hint=hint if array else "")
    reader.take_keys()
    if (
        origin.kind != "ratings"
        and file.layout is None
        and (found := reader.pair_outputs()) is not None
    ):
        return found
    if layout := shapes.matrix_layout(columns, file, "score"):
        return shapes.melt_matrix(columns, file, layout, "score", log)[0]
    if not columns.take_item() and (origin.human or file.row_numbers):
        columns.number_rows("item_id")
    numeric = (
        list(filter(columns.holds_numbers, columns.cells)) if "item_id" not in columns.roles else []
    )
    hint = (
        "Without IDs, declare `order: gold`."
        if 0 < len(numeric) == len(columns.cells) < 3 and not origin.parts
        else ""
    )
    columns.require(
        "item_id", hint=shapes.HINT if len(numeric) > 2 and not columns.offers("score") else hint
    )
    return reader.item_scores()

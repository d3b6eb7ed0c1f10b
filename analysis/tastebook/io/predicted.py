"""Put a table of a model's predictions into tastebook's layout, starting from `predictions`.

A table may score single images, score both sides of a pair, give a verdict on each pair, or be a
bare array in the order of the gold file (the file of human judgements). Such files often repeat
the human answers beside the model's. Scoring those would make the model look perfect, so columns
that copy them are set aside.

A role is what a column is used as, such as `user_id` or `score`. To take a role is to find its
column, and a column with no role yet is free. `depth=2` tries only the first two tiers of a role's
usual headers, which `names.py` lists.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from tastebook.core.columns import TEXT, UNREADABLE
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import keys, names, shapes, sums, values
from tastebook.io.column_mapping import Columns
from tastebook.io.documents import KEY, VALUE
from tastebook.io.file_spec import File
from tastebook.io.table import Log, Origin, Table

_KEYS = ("user_id", "item_id", "pair_id", "item_a", "item_b", "split", "dimension")
_ROWS_COMPARED_WITH_ANSWERS = 2_000
_CELLS_READ_AS_VERDICTS = 100
_PROBABILITY_ROUNDING = 0.02
_GOLD_ORDER_HINT = "Without IDs, declare `order: gold`."


def predictions(table: Table, file: File, name: str | None, origin: Origin, log: Log) -> Table:
    """Return the table with each column named for its role. `name` is the model's, if given."""
    reader = _Reader(table, file, name, origin, log)
    columns = reader.columns
    reader.combine()
    if file.order:
        return reader.in_gold_order()

    columns.take_name_and_value("score")
    if table.headless and not columns.roles and file.layout not in shapes.MATRICES:
        columns.require("item_id", "score", hint=_bare_array_hint(columns))
    reader.take_keys()

    if origin.kind != "ratings" and file.layout is None:
        pairs = reader.pair_outputs()
        if pairs is not None:
            return pairs

    layout = shapes.matrix_layout(columns, file, "score")
    if layout:
        scores, _ = shapes.melt_matrix(columns, file, layout, "score", log)
        return scores

    if not columns.take_item() and (origin.human or file.row_numbers):
        columns.number_rows("item_id")
    if "item_id" not in columns.roles:
        columns.require("item_id", hint=_no_ids_hint(columns, origin))
    return reader.item_scores()


def _bare_array_hint(columns: Columns) -> str:
    """Return how to read a table of numbers that has no header, or "" if it has text too."""
    if not all(map(columns.holds_numbers, columns.cells)):
        return ""
    hint = (
        "Predictions are never matched by position unasked. If the rows are in the gold file's "
        f"order, declare {columns.option('order', 'gold')}."
    )
    if len(columns.cells) > 1:
        hint += (
            f" If it has IDs, name its columns with {columns.option('header', 'item_id,score')}."
        )
    return hint


def _no_ids_hint(columns: Columns, origin: Origin) -> str:
    """Return what to declare if a table without image IDs looks like a matrix or an array."""
    n_numeric = len(columns.numeric_cells())
    if n_numeric > 2 and not columns.offers("score"):
        return shapes.HINT
    if n_numeric in (1, 2) and n_numeric == len(columns.cells) and not origin.parts:
        return _GOLD_ORDER_HINT
    return ""


def _as_logits(table: Table) -> Table:
    """Return the table with the logarithms of a pair's two scores, if they are probabilities.

    The `pickapic` tie rule takes a softmax of the scores, which gives the probabilities back.
    """
    score_a = values.numbers(table, "score_a")
    score_b = values.numbers(table, "score_b")
    other_sum = np.abs(score_a + score_b - 1) > _PROBABILITY_ROUNDING
    negative = np.minimum(score_a, score_b) < 0
    if other_sum.any() or negative.any():
        return table
    logit_a, logit_b = np.log(np.maximum([score_a, score_b], np.finfo(float).tiny))
    return table.having(table.frame.assign(score_a=logit_a, score_b=logit_b))


def _is_incidental(column: str) -> bool:
    """Say whether a header names a by-product of scoring, such as "latency" or "score_std"."""
    return bool(names.INCIDENTAL.search(column.lower()))


class _Reader:
    """The search for a model's output among the columns of one table.

    `origin` describes the human judgements. Its `human` columns are empty unless this very table
    is the gold file too.
    """

    def __init__(
        self, table: Table, file: File, name: str | None, origin: Origin, log: Log
    ) -> None:
        # A declared column that the table lacks may be a key inside a column of objects.
        if any(table.matching(column) is None for column in file.named):
            table = keys.flattened(table)
        self.columns = Columns(table, file, "pred.", barred=origin.human)
        self.file = file
        self.name = name
        self.origin = origin
        self.log = log

    # Steps that come before the search for the output

    def combine(self) -> None:
        """Apply `histogram` or `weights`, to the score of an image or to those of a pair."""
        columns = self.columns
        if not self.file.combined_by:
            return
        paired = "score_a" in columns.several
        if not paired and self.origin.kind != "ratings" and not columns.offers("score"):
            paired = columns.take_sides("score")
        roles = ["score_a", "score_b"] if paired else ["score"]
        for role in roles:
            sums.combine(columns, role, self.file, self.log)

    def take_keys(self) -> None:
        """Map the columns that say which user, split, run or dimension a row belongs to."""
        columns = self.columns
        table = columns.table
        # An ID of several columns is made here as it is in the judgements.
        for role, parts in self.origin.parts.items():
            if role not in columns.roles and all(table.matching(part) for part in parts):
                columns.give(role, list(map(table.find, parts)))

        roles = ["user_id", "split", "run", "k", "draw", "step", "model"]
        if self.file.layout in shapes.MATRICES:
            roles = ["split", "run", "step", "model"]
        for role in roles:
            columns.take(role)

        if not self.origin.dimensions or "dimension" in columns.roles:
            return
        columns.take("dimension")
        if "dimension" in columns.roles and self._is_question_text(columns.roles["dimension"]):
            del columns.roles["dimension"]

    def _is_question_text(self, column: str) -> bool:
        """Say whether a column holds the question as the model was asked it, and no dimension."""
        table = self.columns.table
        dimensions = set(map(names.plain, self.origin.dimensions))
        cells = values.as_typed(table.frame[column], table.name).values
        return (
            not names.means(column, "dimension", depth=1)
            and len(dimensions) == 1
            and dimensions.isdisjoint(map(names.plain, cells))
        )

    # Telling the model's output from the human answers

    def _copies_answers(self, **outputs: str) -> bool:
        """Say whether some columns, given as role=header, repeat the human judgements."""
        table = self.columns.table
        step = len(table) // _ROWS_COMPARED_WITH_ANSWERS + 1
        sample = table.frame.iloc[::step]
        mapping = self.columns.roles | outputs
        cells = {role: sample[column].array for role, column in mapping.items()}
        rows = sample[[]].assign(**cells)
        return self.origin.is_answer(table.having(rows), self.file)

    def _set_aside(self, human: Collection[str], copied: Collection[str]) -> None:
        """Keep the `human` columns from being scored, and tell the reader why."""
        for column in human:
            reason = "is named like the human answers"
            if column in copied:
                reason = "repeats the human answers"
            # Answers under a header such as "prediction" may have leaked into the model.
            leak = names.means(column, "score") and names.plain(column) != "score"
            message = f'In {self.log.file}, the column "{column}" {reason}, and is not scored.'
            self.log.add("warning" if leak else "note", "answer_set_aside", message)
        self.columns.set_aside.update(human)

    def _without_answers(
        self, candidates: list[str], role: str, copies: Callable[[str], bool]
    ) -> list[str]:
        """Return the candidates that could be a model's output, and set the human answers aside.

        `copies` says whether a column repeats the answers. The last candidate is never removed.
        """
        if len(candidates) < 2:
            return candidates
        copied = [column for column in candidates if column.strip() != self.name and copies(column)]
        suspected = [
            column
            for column in candidates
            if column in copied or (role == "score" and names.is_answer(column))
        ]
        if not suspected:
            return candidates

        likely = [column for column in candidates if not _is_incidental(column)]
        if not likely:
            likely = candidates
        if set(likely) - set(suspected):
            human = suspected
        elif set(likely) - set(copied):
            human = copied
        else:
            human = []
        self._set_aside(human, copied)
        return [column for column in likely if column not in human]

    # An array without IDs

    def in_gold_order(self) -> Table:
        """Return the scores with the IDs of the gold file's rows, matched by position."""
        columns = self.columns
        table = columns.table
        gold = self.origin.keys
        if gold is None:
            raise InputError(
                f"{table.name}: gold order is defined only for one plain table of judgements. "
                "Add IDs."
            )
        if any(columns.offers(key, depth=2) for key in ("user_id", "item_id", "pair_id")):
            raise InputError(
                f"{table.name}: has IDs, so it needs no `order: gold`. Remove that, to match by ID."
            )
        ids = {key: gold.frame[key].array for key in _KEYS if key in gold}

        def copies(column: str) -> bool:
            rows = gold.frame[list(ids)].assign(score=table.frame[column].array)
            return self.origin.is_answer(gold.having(rows), self.file)

        if len(table) == len(gold) and "item_id" in gold and "score" not in columns.roles:
            self._without_answers(columns.numeric_cells(), "score", copies)
        if not (columns.take_sides("score") or columns.take("score")):
            self._take_by_position(["score_a", "score_b"] if "item_a" in gold else ["score"])
        if len(table) != len(gold):
            raise InputError(
                f"{table.name}: has {pluralise(len(table), 'row')}, but {len(gold):,} of "
                f"{gold.name} are read. An array in gold order needs one for every row, train "
                "included. Add IDs instead."
            )

        message = (
            f"{self.log.file} has no IDs. As the study asks, its rows are matched by position to "
            "the human judgements."
        )
        self.log.add("warning", "matched_by_position", message)
        columns.take("model")
        columns.take("run")
        scores = columns.renamed(self.log)
        return scores.having(scores.frame.assign(**ids))

    def _take_by_position(self, roles: list[str]) -> None:
        """Give the roles the free columns in order. There must be exactly one for each."""
        columns = self.columns
        headers = columns.cells
        if len(headers) == len(roles):
            columns.roles |= dict(zip(roles, headers, strict=True))
            return

        remedy = f"Choose with {columns.how_to_name(roles[0], *headers[:1])}."
        if roles == ["score"] and len(headers) > 1:
            remedy += f" {sums.one_output_advice(columns, headers)}"
        # A comma taken for the separator cuts each number such as 3,5 into two whole numbers.
        if len(headers) == 2 * len(roles) and all(map(self._is_text_without_points, headers)):
            remedy = 'If its numbers have a decimal comma, declare `decimal: ","`.'
        raise InputError(
            f"{columns.table.name}: an array in gold order holds {quoted(roles)}, but this has "
            f"{len(headers)} columns. {remedy}"
        )

    def _is_text_without_points(self, column: str) -> bool:
        cells = self.columns.table.frame[column]
        return cells.dtype == TEXT and not cells.str.contains(".", regex=False).any()

    # Pairs

    def pair_outputs(self) -> Table | None:
        """Return each pair's key with its two scores or its verdict. None if images are scored."""
        columns = self.columns
        self._spread_two_numbers()
        has_sides = columns.take_sides("item")
        mapping_before = dict(columns.roles)
        columns.take("pair_id", depth=1 if has_sides else None)

        has_scores = False
        if "label" not in columns.roles:
            has_scores = columns.take_sides("score") or self._take_named_scores()
        if has_scores:
            return self._pair_table(has_sides=has_sides, has_scores=True)

        if columns.winner_first("item") and not columns.cells:
            columns.add("label", "the chosen side", "a")
        could_score_images = "score" in columns.roles or columns.offers("item_id", depth=3)
        if has_sides or not could_score_images:
            if self._verdict_columns():
                by_dimension = self._by_dimension("label")
                if by_dimension is not None:
                    return by_dimension
            if self._take_verdict():
                return self._pair_table(has_sides=has_sides, has_scores=False)

        if has_sides:
            columns.require("score_a", "label")
        columns.roles = mapping_before
        return None

    def _spread_two_numbers(self) -> None:
        """Read a JSON object such as {"pair 1": [0.2, 0.9]} as the scores of the two sides."""
        table = self.columns.table
        if table.columns != [KEY, VALUE]:
            return
        lists = table.frame[VALUE]
        if np.shape(keys.first_cell(lists)) == (2,):
            self.columns.add("score_a", "the first number", lists.str[0])
            self.columns.add("score_b", "the second number", lists.str[1])

    def _take_named_scores(self) -> bool:
        """Map two columns of numbers such as pickscore_a and pickscore_b. Say if there are any."""
        columns = self.columns
        numeric = {column.lower(): column for column in columns.numeric_cells()}
        side_b_of = {}
        for lowered, column in numeric.items():
            partner = lowered.removesuffix("_a") + "_b"
            if lowered.endswith("_a") and partner in numeric:
                side_b_of[column] = numeric[partner]

        model = (self.name or "").lower()
        candidates = [column for column in side_b_of if column.lower() == f"{model}_a"]
        if not candidates:
            candidates = list(side_b_of)
        copied = [
            column
            for column in candidates
            if self._copies_answers(score_a=column, score_b=side_b_of[column])
        ]

        # `_without_answers` always keeps one candidate. But if the model has verdicts of its own,
        # we can use those, and so set aside every pair of scores that copies the answers.
        verdicts = [column for column in self._verdict_columns() if column not in numeric.values()]
        if any(not self._copies_answers(label=column) for column in verdicts):
            partners = [side_b_of[column] for column in copied]
            self._set_aside(copied + partners, copied=numeric.values())
            candidates = [
                column
                for column in candidates
                if column not in copied and not _is_incidental(column)
            ]

        candidates = self._without_answers(candidates, "score_a", lambda column: column in copied)
        if len(candidates) > 1:
            raise columns.ask("score_a", candidates)
        if not candidates:
            return False
        columns.roles["score_a"] = candidates[0]
        columns.roles["score_b"] = side_b_of[candidates[0]]
        return True

    def _verdict_columns(self) -> list[str]:
        """Return the free columns that are named like verdicts, or mostly hold them."""
        labels = self.file.labels
        outcomes = [label for label, meaning in labels.items() if isinstance(meaning, str)]
        verdicts = []
        for column in self.columns.free:
            cells = self.columns.table.frame[column].dropna()
            sample = cells.head(_CELLS_READ_AS_VERDICTS).map(str)
            n_readable = sum(
                cell in outcomes or values.label_code(cell) != UNREADABLE for cell in sample
            )
            if names.means(column, "verdict", depth=1) or 2 * n_readable > len(sample):
                verdicts.append(column)
        return verdicts

    def _take_verdict(self) -> bool:
        """Map the column of verdicts, and say if there is one.

        A judge's file often repeats the human label, so among several we ask, and never guess.
        """
        columns = self.columns
        if "label" in columns.roles:
            return True
        candidates = self._verdict_columns()
        named_after_model = [column for column in candidates if column.strip() == self.name]
        if named_after_model:
            candidates = named_after_model
        candidates = self._without_answers(
            candidates, "label", lambda column: self._copies_answers(label=column)
        )
        if len(candidates) > 1:
            # The message's example is the first listed, and a model's column usually comes last.
            raise columns.ask("label", list(reversed(candidates)))
        if candidates:
            columns.roles["label"] = candidates[0]
        return columns.take("label", called="verdict")

    def _pair_table(self, *, has_sides: bool, has_scores: bool) -> Table:
        """Return the table of pairs, once its scores or verdicts are mapped."""
        columns = self.columns
        if not has_sides:
            if not columns.take_index("pair_id"):
                columns.require("pair_id", hint="" if columns.cells else _GOLD_ORDER_HINT)
            self._refuse_swapped_sides()
        unused_verdicts = self._verdict_columns() if has_scores else []
        if unused_verdicts:
            message = f"In {self.log.file}, the scores are used, and not {quoted(unused_verdicts)}."
            self.log.add("note", "answer_set_aside", message)

        columns.take("prompt")
        columns.take("correct")
        table = columns.renamed(self.log)
        if has_scores and names.plain(columns.roles["score_a"]).startswith("prob"):
            table = _as_logits(table)
        winner_first = columns.winner_first("score") and not columns.winner_first("item")
        return replace(table, winner_first=winner_first)

    def _refuse_swapped_sides(self) -> None:
        """Refuse a column such as `swapped`: without image IDs, side a could be either image."""
        table = self.columns.table
        for column in self.columns.free:
            if names.ORDERS.search(column) and table.frame[column].astype(TEXT).nunique() == 2:
                raise InputError(
                    f'{table.name}: "{column}" suggests that some pairs were shown the other way '
                    "round. Add item_a and item_b as they were shown, or list it under `ignore` "
                    "if the sides are the judgements'."
                )

    # A column for each dimension, of either scores or verdicts

    def _by_dimension(self, role: str) -> Table | None:
        """Stack the columns that stand for a dimension each, or return None if there are none.

        `role` is what their cells hold: "score" or "label".
        """
        columns = self.columns
        dimension_of = {column: column.strip() for column in columns.several.get("dimension", ())}
        undecided = {"dimension", "score", "score_a", "label"}.isdisjoint(columns.roles)
        if not dimension_of and undecided:
            dimension_of = self._named_after_dimensions(role)
        if not dimension_of:
            return None
        message = f"In {self.log.file}, we read {quoted(dimension_of)} as one dimension each."
        self.log.add("note", "columns", message)
        rows = columns.renamed(self.log)
        return shapes.stacked(rows, columns.table, dimension_of, "dimension", role)

    def _named_after_dimensions(self, role: str) -> dict[str, str]:
        """Return the dimension of each output column with a header such as `pred_quality`."""
        columns = self.columns
        dimensions = {names.plain(name): name for name in self.origin.dimensions}
        named = {}
        for column in columns.cells:
            for stem in (names.without_score_words(column), names.plain(column)):
                if stem in dimensions:
                    named[column] = dimensions[stem]
        if not named:
            return {}

        outputs = self._verdict_columns() if role == "label" else columns.numeric_cells()
        outputs = self._without_answers(
            outputs, "dimension", lambda column: self._copies_answers(**{role: column})
        )
        named = {column: dimension for column, dimension in named.items() if column in outputs}

        # Beside a column that is simply called "score", it is unclear which the user means.
        called = "verdict" if role == "label" else "score"
        general = [column for column in outputs if names.means(column, called, depth=1)]
        if named and general:
            question = columns.ask(role, [*general, *named])
            raise InputError(f"{question} For a column each, list them as `dimension`.")
        if len(set(named.values())) < len(named):
            raise InputError(
                f"{columns.table.name}: {quoted(named)} name one dimension twice. List one under "
                "`ignore`."
            )
        return named

    # Single images

    def item_scores(self) -> Table:
        """Return the scores of single images.

        They come from the column that is named after the model, or else from the one that is
        called a score. Failing both, each column of numbers is a model.
        """
        columns = self.columns
        is_gold_file = bool(self.origin.human)
        column_per_model = self.file.layout == "model_columns"
        if not column_per_model:
            by_dimension = self._by_dimension("score")
            if by_dimension is not None:
                return by_dimension

        candidates = columns.numeric_cells()
        named_after_model = [column for column in candidates if column.strip() == self.name]
        if named_after_model:
            columns.roles.setdefault("score", named_after_model[0])
        if "score" not in columns.roles:
            candidates = self._without_answers(
                candidates, "score", lambda column: self._copies_answers(score=column)
            )
        only_candidate = len(candidates) == 1 and not is_gold_file
        if not column_per_model and not columns.take("score") and only_candidate:
            columns.roles["score"] = candidates[0]
        if "score" not in columns.roles:
            return self._as_model_columns(candidates)

        unused = [column for column in candidates if column in columns.free]
        if unused and not is_gold_file and not named_after_model:
            scored = columns.roles["score"]
            message = (
                f'In {self.log.file}, the column "{scored}" is scored, and not {quoted(unused)}.'
            )
            self.log.add("note", "columns", message)
        among_other_models = bool(named_after_model) and len(candidates) > 1
        return replace(columns.renamed(self.log), sparse=is_gold_file or among_other_models)

    def _as_model_columns(self, models: list[str]) -> Table:
        """Return the scores of a table in which each of these columns is one model."""
        if not models:
            advice = ""
            if self._has_lists():
                advice = "For a list of numbers in a cell, also give `histogram` or `weights`."
            self.columns.require("score", otherwise=advice)
        if self.file.layout != "model_columns":
            self._check_undeclared_models(models)
        return shapes.melt_models(self.columns, models, self.log)

    def _check_undeclared_models(self, models: list[str]) -> None:
        """Refuse, or warn of, columns that may well be something else than a model each."""
        columns = self.columns
        n_user_names = sum(model.strip() in self.origin.users for model in models)
        if 2 * n_user_names > len(models):
            raise InputError(
                f"{columns.table.name}: its columns are named after users. {shapes.HINT}"
            )
        one_output = sums.look_like_one_output(columns.table, models)
        advice = sums.one_output_advice(columns, models) if one_output else ""
        if self.name or self.origin.human or "model" in columns.roles:
            raise InputError(
                f"{columns.ask('score', models)} If each is a model, declare "
                f"`layout: model_columns`. {advice}".rstrip()
            )
        if one_output:
            message = (
                f"In {self.log.file}, the columns {quoted(models)} are scored as separate models, "
                f"but they look like one model’s logits or probabilities.{UNPUBLISHED}{advice} If "
                "each is a model, declare `layout: model_columns`."
            )
            self.log.add("warning", "one_output_as_models", message)

    def _has_lists(self) -> bool:
        first_row = self.columns.table.frame[self.columns.cells].iloc[0]
        return any(isinstance(sums.as_list(cell), list | np.ndarray) for cell in first_row)

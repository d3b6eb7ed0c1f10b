"""Cut the attributes of users, items and judgements into ordered groups."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import CROSS
from tastebook.core.data import NOT_ATTRIBUTES, NOT_GIVEN, Attribute, Rows
from tastebook.core.errors import InputError, Problems, quoted, suggest
from tastebook.io import limits, values
from tastebook.io.names import REMARKS, is_personal, means, plain
from tastebook.io.table import Log
from tastebook.io.values import Coded, fold
from tastebook.study.gold import Gold
from tastebook.study.schema import AttributeSpec, DatasetSpec

_PLACEHOLDERS = (
    "consent_revoked",
    "consent revoked",
    "data_expired",
    "data expired",
    "#n/a",
    "#null!",
)
"""What survey platforms and spreadsheets write where there is no answer."""
_FEW_NUMBERS = 7
_MOST_BANDS = 4
_MOST_WORDS = 8
# The usual words of education and experience scales, lowest first.
_RUNGS = """no, none, never, primary, low, little, novice, beginner, basic, secondary, high school, some, casual,
    amateur, hobby, hobbyist, vocational, some college, associate, medium, moderate, intermediate, college,
    undergraduate, bachelor, high, advanced, graduate, postgraduate, master, expert, professional, doctorate, phd"""
_LADDER = re.split(r",\s+", _RUNGS)


def _rung(text: str) -> int | None:
    word = re.sub(r"['’]?s?( degree| education)?$", "", fold(text).replace("_", " "))
    return _LADDER.index(word) if word in _LADDER else None


def _natural(text: str) -> tuple[int, float, int, str]:
    """Sort ranges such as "<18", "18-24" and "65+" by their first number, and put other text after them."""
    found = re.match(r"(<|≤|under|below|less than|>|≥|over)? ?(-?\d+(?:\.\d+)?)", fold(text))
    if not found:
        return 1, 0, 0, fold(text)
    return 0, float(found[2]), found[1] not in ("<", "≤", "under", "below", "less than"), fold(text)


def _ordered(labels: list[str], order: list[str]) -> list[str]:
    rungs = {label: rung for label in labels if (rung := _rung(label)) is not None}
    place = {fold(label): i for i, label in enumerate(order)}
    if not order and 2 * len(rungs) > len(labels):
        place = {fold(label): rung for label, rung in rungs.items()}
    return sorted(labels, key=lambda label: (place.get(fold(label), np.inf), _natural(label)))


def _equal_cuts(numbers: Floats, min_group_size: int) -> list[float]:
    bands = int(np.clip(len(numbers) // (2 * min_group_size), 2, _MOST_BANDS))
    distinct, counts = np.unique(numbers, return_counts=True)
    below = np.cumsum(counts)[:-1]
    return sorted(
        {
            float(distinct[1 + np.abs(below - len(numbers) * i / bands).argmin()])
            for i in range(1, bands)
        }
    )


def _band_names(cuts: Sequence[float]) -> list[str]:
    """The outer bands are open, so that no label gives away one rater's value."""
    shown = [f"{cut:.10g}" for cut in cuts]
    return [
        f"under {shown[0]}",
        *(f"{low} to under {high}" for low, high in pairwise(shown)),
        f"{shown[-1]} and over",
    ]


def rebanded(attribute: Attribute, cuts: Sequence[float]) -> Attribute:
    """Cut an attribute's numbers anew. Its other groups stay, after the bands."""
    if attribute.numbers is None:
        raise InputError(
            f'bands: the attribute "{attribute.name}" holds no numbers. Leave it out of `bands`.'
        )
    names, band = (
        [*_band_names(cuts), *attribute.groups],
        np.searchsorted(cuts, attribute.numbers, side="right"),
    )
    old = len(cuts) + 1 + attribute.codes
    used, codes = np.unique(np.where(np.isnan(attribute.numbers), old, band), return_inverse=True)
    return replace(attribute, groups=tuple(names[i] for i in used), codes=codes)


def _group(
    name: str, column: Coded, spec: AttributeSpec, order: list[str], min_size: int
) -> tuple[list[str], Ints, Floats | None]:
    if (
        len(column.values) > 10 * limits.GROUPS
        and not column.values[:99].str.match(r"-?[\d.,]+$").any()
    ):
        return (
            list(column.values),
            column.codes,
            None,
        )  # free text, which no merging of spellings would make usable
    codes, distinct = values.categories(column)
    text = distinct.str.normalize("NFKC")
    thousands = (
        text[text.str.contains(r"\d,\d")].str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
    )
    number = np.array(
        pd.to_numeric(text.str.replace(",", "" if thousands else "."), errors="coerce"), dtype=float
    )
    number[~np.isfinite(number)] = np.nan
    numeric, labels, bands = ~np.isnan(number), distinct.to_numpy(dtype=object, copy=True), []
    given = number[codes[codes >= 0]]
    if spec.bands and not numeric.any():
        raise InputError(
            f'The attribute "{name}" has bands, but holds no numbers: {quoted(distinct[:3])}. Use `order`.'
        )
    fine = numeric.sum() > _FEW_NUMBERS and 2 * np.isfinite(given).sum() > len(given)
    if spec.bands or (fine and not (spec.categorical or spec.order or order)):
        cuts = sorted(set(spec.bands)) or _equal_cuts(given[~np.isnan(given)], min_size)
        bands = _band_names(cuts)
        labels[numeric] = np.take(bands, np.searchsorted(cuts, number[numeric], side="right"))
        labels[distinct.str.lower().isin(values.NOT_A_NUMBER)] = NOT_GIVEN
    labels = np.append(labels, NOT_GIVEN)
    used = set(labels[np.unique(codes)])
    groups = _ordered(list(used - {NOT_GIVEN}), bands or spec.order or order) + [NOT_GIVEN] * (
        NOT_GIVEN in used
    )
    numbers = np.append(number, np.nan)[codes] if numeric.any() else None
    return [str(group) for group in groups], pd.Index(groups).get_indexer(labels)[codes], numbers


def _identifies(name: str, unit: str, column: Coded) -> bool:
    """Whether a column may hold IDs, addresses or free text. An image's own ID is nobody's."""
    text = column.values[:1000]
    named = is_personal(name) and not (
        unit == "item" and name.lower().endswith("id") and not means(name, "user_id")
    )
    wordy = (text.str.count(" ") >= _MOST_WORDS).mean() > 0.5
    return bool(
        named or REMARKS.search(plain(name)) or wordy or text.str.contains(r"\w@[\w-]+\.").any()
    )


def _columns(gold: Gold) -> Iterator[tuple[str, Literal["user", "item", "row"], Coded, list[str]]]:
    frames: dict[Literal["user", "item"], pd.DataFrame] = {"user": gold.users, "item": gold.items}
    for unit, frame in frames.items():
        for name in frame.columns.difference(NOT_ATTRIBUTES, sort=False):
            shown = f"item {name}" if unit == "item" and name in gold.users else name
            yield (
                shown,
                unit,
                values.code(frame[name], name),
                frame.attrs.get("orders", {}).get(name, []),
            )
    for name, column in gold.row_attributes.items():
        if name not in NOT_ATTRIBUTES:
            yield (
                f"row {name}" if name in gold.users or name in gold.items else name,
                "row",
                column,
                [],
            )


def intersect(parts: list[Attribute], splits: Mapping[str, Rows]) -> Attribute:
    names = tuple(part.name for part in parts)
    name, unit, columns = CROSS.join(names), parts[0].unit, [part.codes for part in parts]
    if len({part.unit for part in parts}) > 1:
        size = max(int(rows["source"].max()) for rows in splits.values()) + 1
        unit, columns = "row", [np.zeros(size, np.int64) for _ in parts]
        for i, part in enumerate(parts):
            for rows in splits.values():
                found, codes = part.of_rows(rows)
                columns[i][rows["source"]] = codes
            parts = [*parts[:i], Attribute(part.name, "row", found, columns[i]), *parts[i + 1 :]]
    combinations, codes = np.unique(np.stack(columns, axis=1), axis=0, return_inverse=True)
    limits.check(
        f'The intersection "{name}"',
        len(combinations),
        limits.GROUPS,
        "groups",
        "Cross fewer attributes.",
    )
    groups = (
        CROSS.join(part.groups[code] for part, code in zip(parts, row, strict=True))
        for row in combinations
    )
    return Attribute(name, unit, tuple(groups), codes.reshape(-1), parts=names)


def make_attributes(
    gold: Gold, spec: DatasetSpec, min_group_size: int, log: Log
) -> tuple[Attribute, ...]:
    found: dict[str, Attribute] = {}
    known, problems = [], Problems()
    named = [*spec.attributes, *(name for names in spec.intersections for name in names)]
    for name, unit, cells, order in _columns(gold):
        column = cells
        known.append(name)
        options = spec.attributes.get(name) or AttributeSpec()
        if (
            not options.ignore
            and (stand_ins := column.values.str.lower().isin(_PLACEHOLDERS)).any()
        ):
            message = f'In "{name}", {quoted(column.values[stand_ins])} is no answer, and counts as {NOT_GIVEN}.'
            log.add("note", "placeholders", message)
            column = column.respelt(column.values.where(~stand_ins))
        if options.ignore or not (column.codes >= 0).any():
            continue
        if name not in (*named, "generator") and _identifies(name, unit, column):
            message = (
                f'"{name}" may identify people or hold free text, so results are not broken down by it. If it is the '
                f"rater's ID, name"
            )
            log.add(
                "warning" if len(gold.users) == 1 and is_personal(name) else "note",
                "attribute_skipped",
                f"{message} it as user_id; if it is harmless, list it in `attributes`.",
            )
            continue
        with problems.gather():
            groups, codes, numbers = _group(name, column, options, order, min_group_size)
            if name in named:
                limits.check(
                    f'The attribute "{name}"',
                    len(groups),
                    limits.GROUPS,
                    "groups",
                    "Merge its values.",
                )
            if len(groups) > limits.GROUPS:
                message = f'"{name}" has more than {limits.GROUPS} values, so results are not broken down by it.'
                log.add("note", "attribute_skipped", f"{message} Merge its values to use it.")
            else:
                found[name] = Attribute(name, unit, tuple(groups), codes, numbers)
    for name in named:
        if name not in known:
            problems.add(f'{log.dataset}: has no attribute "{name}". {suggest(name, known)}')
    generators = found["generator"].groups if "generator" in found else ()
    for name in spec.generators:
        if fold(name) not in map(fold, generators):
            problems.add(
                f'{log.dataset}: no item has the generator "{name}". {suggest(name, generators)}'
            )
    problems.raise_any()
    if unusable := [name for names in spec.intersections for name in names if name not in found]:
        raise InputError(
            f'{log.dataset}: "{unusable[0]}" is ignored or empty. Take it out of `intersections`.'
        )
    crossed = [
        intersect([found[name] for name in names], gold.splits) for names in spec.intersections
    ]
    return (*found.values(), *crossed)

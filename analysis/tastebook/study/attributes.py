"""Cut the attributes of users, items and judgements into ordered groups.

Results can be broken down by an attribute: a descriptive column such as age or generator. Here
numbers are cut into bands, categories are put in a natural order, and blanks get their own group.
A column that may identify a rater is left out, since its values would be published as group names.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Decimal
from itertools import chain, pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.columns import CROSS
from tastebook.core.data import NOT_ATTRIBUTES, NOT_GIVEN, Attribute, Rows
from tastebook.core.errors import InputError, Problems, quoted, suggest
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import limits, values
from tastebook.io.names import REMARKS, is_personal, means, plain
from tastebook.io.table import Log
from tastebook.io.values import Coded, fold
from tastebook.study.gold import Gold
from tastebook.study.schema import AttributeSpec, DatasetSpec

PLACEHOLDERS = (
    "consent_revoked",
    "consent revoked",
    "data_expired",
    "data expired",
    "#n/a",
    "#null!",
)
"""What survey platforms and spreadsheets write where there is no answer."""
_MOST_NUMBERS_AS_CATEGORIES = 7
"""Up to this many distinct numbers, as on a Likert scale, each is a group. More are banded."""
_MOST_BANDS = 4
_MOST_DECIMALS = 20
_SPACES_IN_FREE_TEXT = 8
_LESS_THAN = ("<", "≤", "under", "below", "less than")
_LEVEL_WORDS = """no, none, never, primary, low, little, novice, beginner, basic, secondary,
    high school, some, casual, amateur, hobby, hobbyist, vocational, some college, associate,
    medium, moderate, intermediate, college, undergraduate, bachelor, high, advanced, graduate,
    postgraduate, master, expert, professional, doctorate, phd"""
_LEVELS = re.split(r",\s+", _LEVEL_WORDS)
"""The usual words of education and experience scales, lowest first."""


class _Column(NamedTuple):
    """A column that may become an attribute. `order` is that of an ordered pandas Categorical."""

    name: str
    unit: Literal["user", "item", "row"]
    cells: Coded
    order: list[str]


def make_attributes(
    gold: Gold, spec: DatasetSpec, min_group_size: int, log: Log
) -> tuple[Attribute, ...]:
    """Return the attributes that results can be broken down by, and then their intersections."""
    crossed = list(chain.from_iterable(spec.intersections))
    declared = [*spec.attributes, *crossed]
    attributes: dict[str, Attribute] = {}
    column_names = []
    problems = Problems()
    for column in _columns(gold):
        name = column.name
        column_names.append(name)
        options = spec.attributes.get(name, AttributeSpec())
        if options.ignore:
            continue
        column = _without_placeholders(column, log)
        if (column.cells.codes < 0).all():
            continue
        # To declare an attribute is to vouch for it. Generators are never people.
        if name not in declared and name != "generator" and _may_identify_people(column):
            _report_identifying(name, gold, log)
            continue
        with problems.gather():
            attribute = _as_attribute(column, options, min_group_size)
            if _has_few_enough_groups(attribute, name in declared, log):
                attributes[name] = attribute

    for name in declared:
        if name not in column_names:
            problems.add(f'{log.dataset}: has no attribute "{name}". {suggest(name, column_names)}')
    _check_generators(spec, attributes, problems, log)
    problems.raise_any()
    for name in crossed:
        if name not in attributes:
            raise InputError(
                f'{log.dataset}: "{name}" is ignored or empty. Take it out of `intersections`.'
            )
    intersections = []
    for names in spec.intersections:
        intersections.append(intersect([attributes[name] for name in names], gold.splits))
    return (*attributes.values(), *intersections)


def intersect(parts: list[Attribute], splits: Mapping[str, Rows]) -> Attribute:
    """Return an attribute with a group for each combination of the parts' groups that occurs."""
    names = tuple(part.name for part in parts)
    name = CROSS.join(names)
    if len({part.unit for part in parts}) > 1:  # a user's and an item's meet only in a judgement
        parts = [_as_row_attribute(part, splits) for part in parts]
    part_codes = np.stack([part.codes for part in parts], axis=1)
    combinations, codes = np.unique(part_codes, axis=0, return_inverse=True)
    limits.check(
        f'The intersection "{name}"',
        len(combinations),
        limits.GROUPS,
        "groups",
        "Cross fewer attributes.",
    )
    groups = []
    for combination in combinations:
        labels = [part.groups[code] for part, code in zip(parts, combination, strict=True)]
        groups.append(CROSS.join(labels))
    return Attribute(name, parts[0].unit, tuple(groups), codes.reshape(-1), parts=names)


def rebanded(attribute: Attribute, cuts: Sequence[float]) -> Attribute:
    """Return an attribute with its numbers cut anew. Its other groups stay, after the bands."""
    if attribute.numbers is None:
        raise InputError(
            f'bands: the attribute "{attribute.name}" holds no numbers. Leave it out of `bands`.'
        )
    bands = _band_names(cuts)
    names = [*bands, *attribute.groups]
    new_band = np.searchsorted(cuts, attribute.numbers, side="right")
    old_group = len(bands) + attribute.codes
    position = np.where(np.isnan(attribute.numbers), old_group, new_band)
    used, codes = np.unique(position, return_inverse=True)
    return replace(attribute, groups=tuple(names[index] for index in used), codes=codes)


def _as_row_attribute(attribute: Attribute, splits: Mapping[str, Rows]) -> Attribute:
    """Return the attribute with a code for each judgement, in place of each user or item."""
    n_rows = max(int(rows["source"].max()) for rows in splits.values()) + 1
    codes = np.zeros(n_rows, np.int64)
    for rows in splits.values():
        groups, split_codes = attribute.of_rows(rows)  # the groups are the same in every split
        codes[rows["source"]] = split_codes
    return Attribute(attribute.name, "row", groups, codes)


# Which columns become attributes


def _columns(gold: Gold) -> Iterator[_Column]:
    """Yield the columns that describe users, then items, then rows (single judgements).

    A header that was already used gets a prefix: if users have an "age", the items' is "item age".
    """
    frames: dict[Literal["user", "item"], pd.DataFrame] = {"user": gold.users, "item": gold.items}
    for unit, frame in frames.items():
        orders = frame.attrs.get("orders", {})
        for header in frame.columns.difference(NOT_ATTRIBUTES, sort=False):
            is_taken = unit == "item" and header in gold.users
            name = f"item {header}" if is_taken else header
            yield _Column(name, unit, values.code(frame[header], header), orders.get(header, []))
    for header, cells in gold.row_attributes.items():
        if header not in NOT_ATTRIBUTES:
            is_taken = header in gold.users or header in gold.items
            name = f"row {header}" if is_taken else header
            yield _Column(name, "row", cells, [])


def _without_placeholders(column: _Column, log: Log) -> _Column:
    """Return the column with blanks for cells such as "DATA_EXPIRED"."""
    distinct = column.cells.values
    is_placeholder = distinct.str.lower().isin(PLACEHOLDERS)
    if not is_placeholder.any():
        return column
    message = (
        f"The attribute “{column.name}” has entries that stand for no answer "
        f"({quoted(distinct[is_placeholder])}). They count as {NOT_GIVEN}."
    )
    log.add("note", "placeholders", message)
    return column._replace(cells=column.cells.respelt(distinct.where(~is_placeholder)))


def _may_identify_people(column: _Column) -> bool:
    """Return whether a column may hold people's IDs, their e-mail addresses or free text.

    Its values would be published as the names of groups, so any one sign is enough.
    """
    name = column.name
    # An item's own ID, such as "photo_id", says nothing about a person.
    is_item_id = (
        column.unit == "item" and name.lower().endswith("id") and not means(name, "user_id")
    )
    if is_personal(name) and not is_item_id:
        return True
    if REMARKS.search(plain(name)):
        return True
    sample = column.cells.values[:1000]
    share_of_sentences = (sample.str.count(" ") >= _SPACES_IN_FREE_TEXT).mean()
    if share_of_sentences > 0.5:
        return True
    has_email = sample.str.contains(r"\w@[\w-]+\.").any()
    return bool(has_email)


def _report_identifying(name: str, gold: Gold, log: Log) -> None:
    message = (
        f'"{name}" may identify people or hold free text, so results are not broken down by it.'
        f"{UNPUBLISHED}If it is the rater's ID, name it as user_id; if it is harmless, list it in "
        "`attributes`."
    )
    # With no raters known, this is likely their ID, and the intervals would be wrong without it.
    is_likely_user_id = len(gold.users) == 1 and is_personal(name)
    log.add("warning" if is_likely_user_id else "note", "attribute_skipped", message)


def _has_few_enough_groups(attribute: Attribute, is_declared: bool, log: Log) -> bool:
    """Return whether an attribute can be used. Too many groups are an error if it was declared."""
    name = attribute.name
    n_groups = len(attribute.groups)
    if is_declared:
        subject = f'The attribute "{name}"'
        limits.check(subject, n_groups, limits.GROUPS, "groups", "Merge its values.")
    if n_groups <= limits.GROUPS:
        return True
    message = (
        f'"{name}" has more than {limits.GROUPS} values, so results are not broken down by it.'
        f"{UNPUBLISHED}Merge its values to use it."
    )
    log.add("note", "attribute_skipped", message)
    return False


def _check_generators(
    spec: DatasetSpec, attributes: dict[str, Attribute], problems: Problems, log: Log
) -> None:
    generators = attributes["generator"].groups if "generator" in attributes else ()
    for name in spec.generators:
        if fold(name) not in map(fold, generators):
            problems.add(
                f'{log.dataset}: no item has the generator "{name}". {suggest(name, generators)}'
            )


# Cutting a column into groups


def _as_attribute(column: _Column, spec: AttributeSpec, min_group_size: int) -> Attribute:
    """Return a column cut into ordered groups: bands of its numbers, or else its categories."""
    if _is_free_text(column.cells):  # it has too many groups anyway, so spare the work
        return Attribute(column.name, column.unit, tuple(column.cells.values), column.cells.codes)

    codes, distinct = values.categories(column.cells)
    numbers = _as_numbers(distinct)
    is_number = ~np.isnan(numbers)
    if spec.bands and not is_number.any():
        raise InputError(
            f'The attribute "{column.name}" has bands, but holds no numbers: '
            f"{quoted(distinct[:3])}. Use `order`."
        )
    order = spec.order if spec.order else column.order
    answers = numbers[codes[codes >= 0]]
    numeric_answers = answers[~np.isnan(answers)]
    is_mostly_numbers = 2 * len(numeric_answers) > len(answers)
    looks_continuous = is_number.sum() > _MOST_NUMBERS_AS_CATEGORIES and is_mostly_numbers

    cuts = sorted(set(spec.bands))
    if not cuts and looks_continuous and not spec.categorical and not order:
        cuts = _quantile_cuts(_whole_years_if_age(column, numeric_answers), min_group_size)
    labels = distinct.to_numpy(dtype=object, copy=True)
    if cuts:
        order = _band_names(cuts)
        labels[is_number] = np.take(order, np.searchsorted(cuts, numbers[is_number], side="right"))
        labels[distinct.str.lower().isin(values.NOT_A_NUMBER)] = NOT_GIVEN

    # A blank has the code -1, which picks the entry that is appended here.
    labels = np.append(labels, NOT_GIVEN)
    unit_numbers = np.append(numbers, np.nan)[codes] if is_number.any() else None

    used_labels = set(labels[np.unique(codes)])
    groups = _in_order(list(used_labels - {NOT_GIVEN}), order)
    if NOT_GIVEN in used_labels:
        groups.append(NOT_GIVEN)
    group_codes = pd.Index(groups).get_indexer(labels)[codes]
    return Attribute(column.name, column.unit, tuple(map(str, groups)), group_codes, unit_numbers)


def _is_free_text(cells: Coded) -> bool:
    """Return whether there are so many texts that no merging of spellings would leave few."""
    if len(cells.values) <= 10 * limits.GROUPS:
        return False
    has_numbers = cells.values[:99].str.match(r"-?[\d.,]+$").any()
    return not has_numbers


def _as_numbers(distinct: pd.Index) -> Floats:
    """Return each text as a number, or NaN.

    A comma is a decimal mark, unless every comma between digits separates thousands.
    """
    text = distinct.str.normalize("NFKC")
    with_comma = text[text.str.contains(r"\d,\d")]
    commas_are_thousands = with_comma.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
    text = text.str.replace(",", "" if commas_are_thousands else ".")
    numbers = np.array(pd.to_numeric(text, errors="coerce"), dtype=float)
    numbers[~np.isfinite(numbers)] = np.nan
    return numbers


def _whole_years_if_age(column: _Column, numbers: Floats) -> Floats:
    """Return ages in completed years, so that they are cut at birthdays, and others unchanged."""
    is_age = column.unit == "user" and "age" in re.split(r"[^a-z]+", column.name.lower())
    years = np.floor(numbers)
    # An age that was standardised, or scaled to lie between 0 and 1, is not in years.
    is_in_years = years.min() >= 0 and len(np.unique(years)) > _MOST_BANDS
    return years if is_age and is_in_years else numbers


def _shortest_cut(below: float, cut: float) -> float:
    """Return the number with the fewest decimals that is over `below`, and at most `cut`.

    No value lies between those two, so it forms the same bands as `cut`, under shorter names.
    """
    exact = Decimal(repr(cut))
    for decimals in range(_MOST_DECIMALS):
        rounded = float(exact.scaleb(decimals).to_integral_value(ROUND_FLOOR).scaleb(-decimals))
        if rounded > below:
            return rounded
    return cut


def _quantile_cuts(numbers: Floats, min_group_size: int) -> list[float]:
    """Return the cuts that give two to four bands of about equal size. Ties are never split."""
    n_bands = int(np.clip(len(numbers) // (2 * min_group_size), 2, _MOST_BANDS))
    distinct, counts = np.unique(numbers, return_counts=True)
    candidates = distinct[1:]
    n_below = np.cumsum(counts)[:-1]  # for each candidate
    cuts = set()
    for band in range(1, n_bands):
        ideal = len(numbers) * band / n_bands
        nearest = np.abs(n_below - ideal).argmin()
        cuts.add(_shortest_cut(float(distinct[nearest]), float(candidates[nearest])))
    return sorted(cuts)


def _band_names(cuts: Sequence[float]) -> list[str]:
    """Return the bands' names. The outer ones are open, so as not to reveal the extreme raters."""
    shown = [f"{cut:.10g}" for cut in cuts]
    inner = [f"{low} to under {high}" for low, high in pairwise(shown)]
    return [f"under {shown[0]}", *inner, f"{shown[-1]} and over"]


# Putting groups in order


def _in_order(labels: list[str], order: list[str]) -> list[str]:
    """Return labels in the given order, or else by level if most of them are words of a scale.

    Any others follow, sorted by their first number and then alphabetically.
    """
    rank = {fold(label): index for index, label in enumerate(order)}
    if not order:
        levels = {label: _level(label) for label in labels}
        on_scale = {label: level for label, level in levels.items() if level is not None}
        if 2 * len(on_scale) > len(labels):
            rank = {fold(label): level for label, level in on_scale.items()}
    return sorted(labels, key=lambda label: (rank.get(fold(label), np.inf), _natural_key(label)))


def _level(label: str) -> int | None:
    """Return the rank of a label such as "Bachelor's degree" among `_LEVELS`, if it has one."""
    word = re.sub(r"['’]?s?( degree| education)?$", "", fold(label).replace("_", " "))
    return _LEVELS.index(word) if word in _LEVELS else None


def _natural_key(label: str) -> tuple[bool, float, bool, str]:
    """Return a key that sorts "<18", "18-24" and "65+" by number, and other text after them."""
    text = fold(label)
    match = re.match(r"(<|≤|under|below|less than|>|≥|over)? ?(-?\d+(?:\.\d+)?)", text)
    if not match:
        return True, 0, False, text
    comparison, number = match.groups()
    starts_at_number = comparison not in _LESS_THAN
    return False, float(number), starts_at_number, text

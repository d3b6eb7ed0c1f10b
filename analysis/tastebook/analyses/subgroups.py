"""Break a model's headline level down by the attributes of users, items and judgements."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.analyses.scoring import Key, Scorer
from tastebook.core.arrays import Bools, Floats, count_distinct
from tastebook.core.columns import Row
from tastebook.core.data import Attribute
from tastebook.core.study import MIN_RATINGS
from tastebook.stats import inference
from tastebook.stats.estimate import Estimate

# SROCC's small-sample bias is about 0.3 / ratings, so this difference in the mean of 1 / ratings is a gap near 0.005.
_UNEVEN = 0.015


class Group(NamedTuple):
    """`size` counts users for an attribute of users, and else images or pairs. A small group's values are NaN."""

    name: str
    size: int
    estimates: dict[Key, Estimate]


def attributes(scorer: Scorer) -> list[Attribute]:
    rows = scorer.panel.rows
    return [
        attribute for attribute in scorer.panel.dataset.attributes if count_distinct(attribute.of_rows(rows)[1]) > 1
    ]


def _members(scorer: Scorer, attribute: Attribute) -> Iterator[tuple[int, str, Bools]]:
    names, codes = attribute.of_rows(scorer.panel.rows)
    for code in np.flatnonzero(np.bincount(codes)):
        yield int(code), names[code], codes == code


def groups(scorer: Scorer, model: str, attribute: Attribute) -> Iterator[Group]:
    """Each table scores the groups anew: keeping their jackknife terms would take rows × attributes × models."""
    rows, users = scorer.panel.rows, scorer.scores(model).users
    everyone = count_distinct(rows["user"]) if users is None else int(users.scored.sum())
    for code, name, keep in _members(scorer, attribute):
        if attribute.unit == "user" and users is not None:
            estimates = scorer.keyed("user", users.mean(attribute.codes == code))
            size = estimates[scorer.headline].n
        else:
            estimates = scorer.within(keep).headline_level(model)
            counted = "user" if attribute.unit == "user" else "item" if scorer.info.kind == "ratings" else "pair"
            size = count_distinct(rows[counted][keep])
        # Images that few people rated, or one rater's session, make a group as small as those people are few.
        people = estimates[scorer.headline].n if users is not None else count_distinct(rows["user"][keep])
        least = scorer.settings.min_group_size
        if size < least or people < min(least, everyone):
            estimates = {key: Estimate(np.nan, estimate.n, estimate.scale) for key, estimate in estimates.items()}
        yield Group(name, size, estimates)


def uneven_counts(scorer: Scorer, attribute: Attribute) -> bool:
    """Whether the groups' users have such different numbers of ratings that SROCC would show a false gap."""
    if scorer.headline.level != "user":
        return False
    scarcity, user, scored = [], scorer.panel.rows["user"], scorer.draws[0][0]
    for _, _, keep in _members(scorer, attribute):
        counts: Floats = np.bincount(user[scored][keep[scored]]).astype(float)
        if len(counts := counts[counts >= MIN_RATINGS]) >= scorer.settings.min_group_size:
            scarcity.append(float(np.mean(1 / counts)))
    return len(scarcity) > 1 and max(scarcity) - min(scarcity) > _UNEVEN


def _place(attribute: Attribute, key: Key) -> Row:
    return {"attribute": attribute.name, "unit": attribute.unit, **key._asdict()}


def subgroups(scorer: Scorer, model: str) -> Iterator[Row]:
    for attribute in attributes(scorer):
        for group in groups(scorer, model, attribute):
            for key, estimate in group.estimates.items():
                yield {**_place(attribute, key), "group": group.name, "size": group.size, **scorer.cells(estimate)}


def subgroup_tests(scorer: Scorer, model: str) -> Iterator[Row]:
    for attribute in attributes(scorer):
        found, uneven = list(groups(scorer, model, attribute)), uneven_counts(scorer, attribute)
        for key in found[0].estimates:
            valued = {group.name: group.estimates[key] for group in found if not np.isnan(group.estimates[key].value)}
            tested = {name: estimate for name, estimate in valued.items() if estimate.terms}
            valued = tested if len(tested) > 1 else valued
            if len(valued) < 2:
                continue
            test = inference.test_gaps(list(valued.values()), scorer.settings.confidence_level)
            ranked = sorted(valued, key=lambda name: valued[name].value)
            method = f"smallest pairwise p × pairs, {scorer.method(key.level)}"
            yield {
                **_place(attribute, key),
                **test._asdict(),
                "test": None if np.isnan(test.p_value) else method,
                "worst_group": ranked[0],
                "best_group": ranked[-1],
                "groups": len(valued),
                "uneven_counts": uneven,
            }


def subgroup_gains(scorer: Scorer, model: str, baseline: str) -> Iterator[Row]:
    """Each group's paired difference: the model minus the baseline."""
    for attribute in attributes(scorer):
        for ours, theirs in zip(groups(scorer, model, attribute), groups(scorer, baseline, attribute), strict=True):
            for key, estimate in ours.estimates.items():
                if key in theirs.estimates:
                    contrast = scorer.compare(estimate, theirs.estimates[key])._asdict()
                    yield {**_place(attribute, key), "group": ours.name, "size": ours.size, "n": estimate.n, **contrast}

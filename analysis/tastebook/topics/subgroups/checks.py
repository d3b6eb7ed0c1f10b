"""What limits the comparison of groups."""

from collections.abc import Iterator

from tastebook.core.errors import count, quoted
from tastebook.core.findings import Finding, finding
from tastebook.engine.declare import check
from tastebook.engine.grouping import Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.study import limits
from tastebook.topics.subgroups import design


@check("split", "ratings")
def subgroup_limits(scorer: RatingScorer) -> Iterator[Finding]:
    if not scorer.info.has_users:
        return
    split, grouping = scorer.panel.split, Grouping(scorer)
    if uneven := [attribute.name for attribute in grouping.attributes if grouping.uneven_counts(attribute)]:
        yield finding(
            "note",
            "uneven_counts",
            f"In split “{split}”, users have unequal numbers of ratings across the groups of {quoted(uneven)}. SROCC "
            "is biased low with few ratings, which can fake a gap. Compare these groups on pairwise accuracy.",
        )
    if (plan := design.plan(scorer, grouping, scorer.rankable[2])) and not plan.feasible:
        lack = f"about {plan.needed} users" if plan.terms else f"two groups of {scorer.settings.min_group_size} users"
        yield finding(
            "note",
            "regression_skipped",
            f"In split “{split}”, the regression on user attributes is skipped. It needs {lack} who share images with "
            f"others, and there are {count(int(plan.users.sum()), 'such user')}. Add raters, or ignore some "
            "attributes.",
        )


@check("split", "pairs")
def too_many_groups(scorer: Scorer) -> Iterator[Finding]:
    """Yield a note for each attribute whose groups of pairs are too many to score them all."""
    grouping = Grouping(scorer)
    for attribute in grouping.chosen:
        left_out = grouping.left_out(attribute)
        if left_out is None:
            continue
        pairs = grouping.size(attribute, left_out.rows)
        yield finding(
            "note",
            "too_many_groups",
            f"In split “{scorer.panel.split}”, the pairs fall into "
            f"{limits.GROUPS + left_out.groups:,} groups by the {quoted([attribute.name])} of "
            f"their two images. Only the {limits.GROUPS} largest are scored and tested for gaps, "
            f"which leaves out {count(left_out.groups, 'group')} with {count(pairs, 'pair')}. "
            "Overall results still use every pair. To compare all pairs by group, add an "
            "attribute with fewer values.",
        )

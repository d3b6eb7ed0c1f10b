"""Write the methods of a paper from the study's own data and settings.

They say what was scored, under which tie rules and few-shot protocol, and where the intervals and
tests come from. A sentence appears only if it applies to this study. Each number goes through
`Citations`, so that it is a macro in LaTeX and is written out in the book.
"""

from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version

from tastebook.chapters.common.verdict import holm_family
from tastebook.chapters.paper.macros import prefixes
from tastebook.chapters.paper.prose import Citations, setting_of
from tastebook.core.study import MIN_RATINGS, DatasetInfo
from tastebook.render import words
from tastebook.render.latex import escape
from tastebook.render.rows import records
from tastebook.subset import Subset

_TIE_RULES = {
    "decisive": (
        "Pairs that people called a tie are left out, and a model that predicts a tie is wrong."
    ),
    "half": (
        "Pairs that people called a tie are left out, and a model that predicts a tie earns half "
        "credit."
    ),
    "strict": "Every pair counts, and a model is wrong if either it or the person calls a tie.",
    "pickapic": (
        "A model is right if both it and the person call a tie, and earns half credit if only one "
        "of them does."
    ),
    "exact": "A model is right only if its verdict is the same as the person’s, ties included.",
    "hpd": (
        "A pair that people called a tie counts as right, and on any other pair a predicted tie is "
        "wrong. Accuracy is computed within each ranking, and then averaged."
    ),
}
_RULES_THAT_DROP_TIES = ("decisive", "half")


class Methods:
    """The methods of a study, as plain text or as LaTeX, and the macros that the LaTeX cites."""

    def __init__(self, view: Subset) -> None:
        self.view = view
        self.citations = Citations()
        self.finding_codes = set(view.rows("findings")["code"])

        test_splits = {(split.dataset.name, split.split) for split in view.test_splits()}
        self.splits: dict[str, Subset] = {}
        """The test splits that have results, under the prefixes of their macros."""
        for prefix, split in prefixes(view).items():
            if (split.dataset.name, split.split) in test_splits and len(split.rows("metrics")):
                self.splits[prefix] = split
        self.datasets = list(dict.fromkeys(split.dataset for split in self.splits.values()))

        topics = [
            [*self._opening(), *self._kinds_of_users(), *self._ratings_metrics()],
            list(self._tie_rules()),
            list(self._few_shot_protocol()),
            list(self._sample_sizes()),
            [*self._intervals(), *self._runs()],
            list(self._tests()),
        ]
        self.paragraphs = [" ".join(sentences) for sentences in topics if sentences]

    def as_plain_text(self) -> str:
        """Return the methods as one paragraph, with the numbers written out."""
        return self.citations.as_plain_text(" ".join(self.paragraphs))

    def as_latex(self) -> str:
        """Return the methods with macros for numbers. They compile with or without macros.tex."""
        lines = [
            "% The numbers come from macros.tex. These defaults serve if it is not loaded.",
            r"\begingroup",
        ]
        for name, text in self.citations.macros.items():
            lines.append(f"\\providecommand{{\\{name}}}{{{escape(text)}}}%")
        paragraphs = "\n\n".join(map(self.citations.as_latex, self.paragraphs))
        lines.append(paragraphs + r"\endgroup")
        return "\n".join(lines) + "\n"

    def _count(self, macro: str, count: int, noun: str = "") -> str:
        """Cite a count, as "1,200", or with its noun as "1,200 users"."""
        number = self.citations.number(macro, words.whole(count))
        if not noun:
            return number
        return f"{number} {noun}" if count == 1 else f"{number} {noun}s"

    # What is measured

    def _opening(self) -> Iterator[str]:
        if self.view.info.simulated:
            yield "All data are simulated."
        models = self._count("tbModelCount", len(self.view.info.models), "model")
        release = self.citations.number("tbVersion", version("tastebook"))
        yield f"We evaluate {models} with tastebook {release}."

    def _ratings_metrics(self) -> Iterator[str]:
        """Define the metrics on ratings, and the levels at which they are computed."""
        rated = [dataset for dataset in self.datasets if dataset.kind == "ratings"]
        if not rated:
            return
        yield (
            "We compare a model’s predictions with people’s ratings by Spearman’s rank correlation "
            "(SROCC) and Pearson’s linear correlation (PLCC)."
        )
        yield (
            "Pairwise accuracy is the share of pairs of differently rated images that a model puts "
            "in the right order. A predicted tie earns half credit there (the half rule)."
        )
        if any(dataset.personal for dataset in rated):
            minimum = self._count("tbMinRatings", MIN_RATINGS, "rating")
            yield (
                "A user-level metric, such as user SROCC, is computed for each user and then "
                f"averaged over users. It leaves out users who gave fewer than {minimum}, or who "
                "gave every image the same rating."
            )
        yield (
            "A population-level metric compares each image’s mean prediction with its mean rating."
        )
        anonymous = [self.view.info.label(info.name) for info in rated if not info.has_users]
        if anonymous:
            yield (
                f"The ratings of {words.listed(anonymous)} do not distinguish users, so they have "
                "no user-level metrics."
            )

    def _tie_rules(self) -> Iterator[str]:
        """Name the tie rule of each data set of pairs, and spell each rule out once."""
        datasets_by_rule = defaultdict(list)
        for dataset in self.datasets:
            if dataset.kind == "pairs":
                datasets_by_rule[dataset.ties].append(dataset)
        if datasets_by_rule:
            yield (
                "Where people chose between two images, a model’s accuracy is the share of pairs "
                "in which it makes the same choice."
            )
        for rule, datasets in datasets_by_rule.items():
            labels = words.listed(self.view.info.label(dataset.name) for dataset in datasets)
            yield f"On {labels}, ties follow the {rule} rule. {_TIE_RULES[rule]}"
            if rule == "pickapic":
                yield from map(self._tie_threshold, datasets)

    def _tie_threshold(self, dataset: DatasetInfo) -> str:
        """Say where the pickapic rule's threshold for a model's tie comes from."""
        label = self.view.info.label
        opening = f"On {label(dataset.name)}, the threshold for a model to call a tie is"
        threshold = dataset.tie_threshold
        if isinstance(threshold, str):  # the name of a split
            return f"{opening} tuned on the {label(threshold)} split."
        prefix = next(prefix for prefix, split in self.splits.items() if split.dataset == dataset)
        number = self.citations.number(f"{prefix}TieThreshold", f"{threshold:g}")
        return f"{opening} {number}."

    def _runs(self) -> Iterator[str]:
        if not (self.view.rows("metrics")["n_runs"] > 1).any():
            return
        yield "Where a model was trained more than once, we average its metrics over the runs."
        if not self.view.settings.intervals:
            return
        if self.view.settings.runs == "fixed":
            yield "Intervals and tests do not include the variation between those runs."
        else:
            yield "Intervals and tests include the variation between those runs."

    # What is scored

    def _few_shot_protocol(self) -> Iterator[str]:
        settings = self.view.settings
        ks = self.view.rows("metrics")["k"].dropna().unique()
        if not len(ks):
            return
        k = self.citations.symbol("k")
        k_values = self.citations.number("tbFewShotK", words.listed(map(words.whole, ks)))
        yield (
            f"A few-shot model is shown {k} of a new user’s ratings as examples, with {k} = "
            f"{k_values} unless we say otherwise. All models are then scored on the same held-out "
            "ratings of that user."
        )
        if "own_protocol" in self.finding_codes:
            yield "The examples were chosen by the models’ own protocol."
            return
        if settings.queries:
            limit = self._count("tbMaxHeldOut", settings.queries, "rating")
            yield f"We hold out at most {limit} for each user."
        draws = self._count("tbDraws", settings.draws, "random draw")
        seed = self.citations.number("tbSeed", str(settings.seed))
        yield (
            f"We average over {draws} of the examples (seed {seed}). Within a draw, the examples "
            f"are nested: a model keeps its earlier examples as {k} grows."
        )
        if settings.separate_prompts:
            yield "No example shares a prompt with a held-out rating."

    def _kinds_of_users(self) -> Iterator[str]:
        """Define seen and new users, if the name of a split speaks of them."""
        settings = " ".join(map(setting_of, self.splits.values()))
        if " seen users" in settings:
            yield "Seen users are people who also gave judgements for training."
        if " new users" in settings:
            yield "New users are people who were kept out of training."

    def _sample_sizes(self) -> Iterator[str]:
        if "same_judgements" in self.finding_codes:
            yield (
                "Some of the data sets below hold the same judgements, so their results are not "
                "independent evidence."
            )
        if "missing_predictions" in self.finding_codes:
            yield (
                "Where a model lacks some predictions, we score all models on only the judgements "
                "that every model predicted."
            )
        for prefix, split in self.splits.items():
            yield from self._sample_size(prefix, split)

    def _sample_size(self, prefix: str, split: Subset) -> Iterator[str]:
        """Say how many judgements and users a split's headline rests on, and why not on all."""
        dataset = split.dataset
        coverage = records(split.rows("coverage").dropna(subset="rows"))[0]
        # In a data set of pairs, n is the number of pairs scored. For ratings by known users
        # (`dataset.personal`), it is the number of users scored.
        n = int(split.rows("metrics", **dataset.usual._asdict())["n"].max())
        n_scored = n if dataset.kind == "pairs" else coverage.rows_scored

        # Both counts always get a macro, so that a paper that cites one survives a rerun.
        total = self._count(f"{prefix}Judgements", coverage.rows, dataset.kind.removesuffix("s"))
        scored = self._count(f"{prefix}JudgementsScored", n_scored)
        amount = f"{scored} of the {total}" if n_scored < coverage.rows else total
        if dataset.has_users:
            amount += f" from {self._count(f'{prefix}Users', coverage.users, 'user')}"
        yield f"{words.capital(setting_of(split))}, we score {amount}."

        drops_ties = dataset.kind == "pairs" and dataset.ties in _RULES_THAT_DROP_TIES
        if coverage.status == "scored on query rows":
            yield "The number scored is per draw, and leaves out the ratings set aside as examples."
        elif coverage.status != "scored":
            yield f"That count is for one run, as each run has its own test {dataset.kind}."
        elif drops_ties and n_scored < coverage.rows_scored == coverage.rows:
            yield "The remaining pairs are ties."
        if dataset.personal:
            at_user_level = self._count(f"{prefix}UsersScored", n)
            if n < coverage.users:
                yield f"The user-level metrics cover {at_user_level} of these users."

    # Intervals and tests

    def _intervals(self) -> Iterator[str]:
        """Say what the jackknife treats as a sample, once for each design."""
        view = self.view
        if not view.settings.intervals:
            return
        labels_by_design: dict[str, list[str]] = defaultdict(list)
        for dataset in view.dataset_infos:
            for design in _jackknife_designs(view, dataset):
                labels_by_design[design].append(view.info.label(dataset.name))

        confidence = self.citations.number("tbConfidence", view.confidence)
        if len(labels_by_design) == 1:
            design = next(iter(labels_by_design))
            yield f"Our {confidence} intervals come from a jackknife {design}."
        else:
            yield f"Our {confidence} intervals come from a jackknife."
            for design, labels in labels_by_design.items():
                yield f"On {words.listed(labels)}, the jackknife is {design}."
        has_population_level = any(dataset.personal for dataset in view.dataset_infos)
        if has_population_level and any(
            design.startswith("over users") for design in labels_by_design
        ):
            yield "Population-level intervals allow only for the choice of images, not of users."

    def _tests(self) -> Iterator[str]:
        view = self.view
        if not view.settings.intervals or len(view.info.models) < 2:
            return
        p = self.citations.symbol("p")
        t = self.citations.symbol("t")
        alpha = self.citations.number("tbAlpha", f"{view.alpha:g}")
        yield (
            f"We compare two models on the same data by a paired jackknife {t} test. Their "
            "difference can therefore be significant even where their own intervals overlap."
        )
        yield (
            f"Within each split and metric, we adjust the {p}-values by Holm’s method over "
            f"{holm_family(view)}."
        )
        yield (
            "To call one model the best, we use a separate rule: it must beat each rival at an "
            f"unadjusted, two-sided {p} < {alpha}. No adjustment is needed, because the model must "
            "pass every test. This is known as an intersection-union test."
        )
        yield (
            "If no model passes, we list the models that could be the best. We take the pair "
            f"with the smallest {p}-value. If it is significant after Bonferroni’s correction, we "
            "drop the worse model. We repeat this until no remaining pair differs significantly."
        )


def _jackknife_designs(view: Subset, dataset: DatasetInfo) -> Iterator[str]:
    """Say what the jackknife leaves out in a data set, once for each design that its splits use."""
    phrases = {
        "two-way": f"over users and {dataset.clusters}, so both count as random samples",
        "users": "over users, with the images held fixed",
        "clusters": f"over {dataset.clusters}, with the raters held fixed",
    }
    designs = dict.fromkeys(dataset.over(view.settings, split) for split in dataset.scored)
    for design in designs:
        if design:
            yield phrases[design] if dataset.has_users else phrases["clusters"]


def tie_rule_definitions(view: Subset) -> str:
    """Return a LaTeX paragraph that spells out each tie rule under which pairs were scored."""
    sentences = ["Benchmarks score ties in different ways, so we give accuracy under each rule."]
    scored = set(view.rows("metrics", level="pair")["ties"].dropna())
    for rule, definition in _TIE_RULES.items():
        if rule in scored:
            sentences.append(f"Under the {rule} rule, {definition[0].lower()}{definition[1:]}")
    return escape(" ".join(sentences))


def methods(view: Subset) -> str:
    """Return the methods as one paragraph of plain text."""
    return Methods(view).as_plain_text()

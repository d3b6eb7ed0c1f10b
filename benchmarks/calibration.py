"""How often intervals cover the truth, and how often tests find a difference that is, or is not,
there.

`python benchmarks/calibration.py [WORD…]` reruns the cases whose names hold a word, or else all. It
stores their rates in calibration.json, rewrites book/calibration.md, and exits with 1 if a case is
out of bounds. The truth of each case comes from NumPy and SciPy on far more simulated data, not
from tastebook.
"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import calibration_best
import calibration_choosing
import calibration_fits
import calibration_gain_gaps
import calibration_generators
import calibration_kshot
import calibration_own
import calibration_power
import calibration_prompts
import calibration_taste
from calibration_designs import DESIGNS
from calibration_gains import GAINS
from calibration_groups import AGREEMENT, GROUPS, agreement_case, group_case
from calibration_metrics import METRICS, PAIRS, RATINGS, RULES, pair_case, rating_case
from calibration_plans import PLANS, REPEATS, plan_case
from calibration_rewards import REWARDS
from tastebook.core.running import cores
from truths import coverage_case

STORE, PAGE = (
    Path(__file__).with_suffix(".json"),
    Path(__file__).parents[1] / "book" / "calibration.md",
)
_METRICS = dict(zip(METRICS, ["SROCC", "PLCC", "tau-b", "Accuracy"], strict=True))
_AGREEMENT = {"icc_2_1": "ICC(2,1)", "krippendorff_alpha": "Alpha", "crowd_srocc": "Crowd SROCC"}
HARD = (
    calibration_best.CASES
    | calibration_taste.CASES
    | calibration_gain_gaps.CASES
    | calibration_generators.CASES
    | calibration_prompts.CASES
    | calibration_kshot.CASES
    | calibration_choosing.CASES
    | calibration_fits.CASES
    | calibration_own.CASES
    | calibration_power.CASES
)
"""Designs that were built to break an interval or a test. They are held to tighter bounds."""
INTRODUCTION = (
    "The tables below show how tastebook's intervals and tests behave in simulated studies, "
    "where the truth is known. Each *design* is one kind of study, and “Studies” says how "
    "many times it was simulated. The results are in percent, and most are one of three "
    "rates.\n\n"
    "- **Coverage** is how often a 95% interval holds the true value. It should be near 95.\n"
    "- **False positives** are how often a test at the 5% level finds a difference between "
    "two equally good models. They should be near 5, or below.\n"
    "- **Power** is how often that test finds a real difference. Higher is better.\n\n"
    "At the population level, and wherever raters are called fixed, the same raters take part "
    "in every simulated study."
)
FAMILIES = [
    (
        RATINGS,
        rating_case,
        _METRICS,
        "**Ratings.** Each cell gives **coverage / false positives / power**, for one metric "
        "at one level. Power is for a model whose errors are 1.6 times as large as the "
        "other's.",
    ),
    (
        PAIRS,
        pair_case,
        {rule: f"`{rule}`" for rule in RULES},
        "**Pairs.** Each cell gives **coverage / false positives / power**, for one tie rule "
        "at one level. Power is for a model whose errors are 1.75 times as large as the "
        "other's.",
    ),
    (
        GROUPS,
        group_case,
        _METRICS,
        "**Gaps between groups.** Each cell gives **false positives / power**. Here a false "
        "positive is a significant gap between groups that the model serves equally well. For "
        "a regression, it is an interval that misses the true coefficient. To measure power, "
        "we make the model noisier for one group.",
    ),
    (
        AGREEMENT,
        agreement_case,
        _AGREEMENT,
        "**Agreement between people.** Each cell gives the **coverage** of that measure's "
        "interval.",
    ),
    (
        DESIGNS | GAINS | REPEATS | REWARDS,
        coverage_case,
        _METRICS | {"value": "Other"},
        "**Other intervals and tests.** Each cell gives the **coverage** of the true value, "
        "with two exceptions. A row that begins with “false” gives how often something is "
        "found that is not there. A row that begins with "
        "the word “share” gives how often the thing "
        "that it names happens. Coverage also checks the matching test, which gives a false "
        "positive exactly when the interval misses a true difference of zero.\n\n"
        "A row is marked *cautious* if its interval is known to be wider than it needs to be. "
        "It is marked *rough* if its interval is only approximate. "
        "The report says when a test between two models is rough.",
    ),
    (
        HARD,
        coverage_case,
        _METRICS | {"value": "Other"},
        "**Hard designs.** We built these designs to break an interval, a test or the flag "
        "for careless raters. Read them like the table above. We require coverage of at least "
        "93%, and at most 6.5% in a row that begins with “false”.\n\n"
        "The designs named “Any statistic” check `tastebook.estimate`. Their coverage must "
        "also be at most 97%, unless the row is marked cautious. Their rows that are marked "
        "rough have no bound, and `estimate` gives a warning on such a design.",
    ),
    (
        PLANS,
        plan_case,
        {"one model": "One model", "difference": "A difference"},
        "**Plans for a larger study.** Does a small pilot study predict how wide the "
        "intervals of a study of another size will be? Each cell gives the planned width in "
        "**percent of the real width**, so 100 is a perfect prediction. The planned width is "
        "the median over 100 pilots.",
    ),
]


def run(name, studies):
    cases, case, *_ = next(family for family in FAMILIES if name in family[0])
    rates = {}
    for (row, column), found in case(cases[name], studies).items():
        rates.setdefault(row, {})[column] = [round(100 * float(rate), 1) for rate in found]
    return name, {"studies": studies, "rates": rates}


def page(results):
    yield f"{INTRODUCTION}\n"
    for cases, _, columns, opening in FAMILIES:
        yield (
            f"{opening}\n\n| Design | Studies | Checked | {' | '.join(columns.values())} |\n"
            f"|{'---|' * (3 + len(columns))}"
        )
        for name in filter(results.__contains__, cases):
            for i, (row, rates) in enumerate(results[name]["rates"].items()):
                design = ["", ""] if i else [name, f"{results[name]['studies']:,}"]
                cells = [" / ".join(map(str, rates.get(column, ()))) for column in columns]
                yield f"| {' | '.join([*design, row, *cells])} |"
        yield ""


def within_bounds(name, row, rates):
    if name in calibration_own.CASES and "rough" in row:
        return True
    if name in calibration_own.CASES and "cautious" not in row:
        return 93 <= rates[0] <= 97
    if name in HARD:
        if row.startswith("false"):
            return rates[0] <= 6.5
        return row.startswith("share ") or rates[0] >= 93
    if name in PLANS:
        return 85 <= rates[0] <= 115
    if name in GROUPS or row.startswith("false"):
        return rates[0] <= 7.5
    if "rough" in row or row.startswith("share "):
        return True
    lowest, highest = (
        (90, 100) if name.startswith("Accuracy near 1") else (92, 100 if "cautious" in row else 98)
    )
    return lowest <= rates[0] <= highest and (*rates, 0)[1] <= 7.5


def out_of_bounds(results):
    for name in (name for cases, *_ in FAMILIES for name in cases):
        if name not in results:
            yield f"{name}: not run"
        for row, cells in results.get(name, {"rates": {}})["rates"].items():
            yield from (
                f"{name}, {row}, {key}: {rates}"
                for key, rates in cells.items()
                if not within_bounds(name, row, rates)
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--studies", type=int, default=2000)
    options, known = parser.parse_args(), [name for cases, *_ in FAMILIES for name in cases]
    names = [name for name in known if any(word in name for word in options.words or [""])]
    results = json.loads(STORE.read_text("utf-8"))
    with ProcessPoolExecutor(cores()) as pool:
        for done in as_completed(pool.submit(run, name, options.studies) for name in names):
            print(*done.result(), flush=True)
            results = json.loads(STORE.read_text("utf-8")) | dict([done.result()])
            lines = (
                f"{json.dumps(name)}: {json.dumps(results[name])}"
                for name in known
                if name in results
            )
            STORE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    PAGE.write_text("\n".join(page(results)), "utf-8")
    failures = list(out_of_bounds(results))
    print("\n".join(failures) or "Every case is within bounds.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

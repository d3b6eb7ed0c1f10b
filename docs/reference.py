"""Write the Python reference, and the stub that type checkers read, from the public names.

`make reference` runs this.
"""

import inspect
import re
import typing
from pathlib import Path

import tastebook
from tastebook.analyses import catalogue
from tastebook.chapters.common.result import Result

ROOT = Path(__file__).parents[1]

INTRODUCTION = """\
# Python reference

This page lists every public name of `tastebook`, with its arguments and an example. For an
introduction, read [Using tastebook from Python](python.md) first. If you meet a name that is not
here, it may be one of the [older names](python.md#older-names).

The examples assume `import tastebook` and `import pandas as pd`. Many call `tastebook.load()` with
no argument, which opens the simulated demo.

<!-- `make reference` writes this page from the docstrings. Edit those, and not this file. -->

## Where to start

| To | Use |
|---|---|
| Evaluate models on one data set | [`evaluate`](#evaluate) |
| Evaluate a whole study | [`load`](#load) |
| Get a number from two arrays | [`score`](#score), [`score_pairs`](#score_pairs) |
| Get the results as a DataFrame | [`Results.table`](#resultstable), and [the tables](#tables) |
| Get a table for a paper | [`Results.to_latex`](#resultsto_latex) |
| Write the report | [`build`](#build) |
| Find which model is best | [`compare_models`](#compare_models) |
| Find whom a model serves less well | [`compare_groups`](#compare_groups) |
| Give your own statistic an interval | [`estimate`](#estimate) |
"""


class Section(typing.NamedTuple):
    """The public names for one task. `names` has them in order, with spaces between."""

    title: str
    introduction: str
    names: str


# Every public name is in one section. Those that most people need come first.
SECTIONS = (
    Section(
        "Evaluate models",
        "These score models against people's judgements, make splits, and write the report.",
        "evaluate load score score_pairs build split InputError",
    ),
    Section(
        "Read the results",
        "`evaluate` and `load` return `Results`. A `View` is a chosen part of them.",
        "Results View",
    ),
    Section(
        "Answer a chapter's question",
        "Each of these computes one chapter of the report, or a part of one. It returns a "
        "[result object](#result-objects), which gives the answer in words, figures and tables.",
        "overview compare_models compare_on_pairs paired_tests compare_groups "
        "personalisation_gain taste_sources learning_curves compare_datasets compare_picks "
        "rater_agreement human_preferences diagnose example_images audit describe_data "
        "what_changed provenance",
    ),
    Section(
        "Write your own analysis",
        "Use these for a statistic, a chapter, a metric or a table that tastebook does not have.",
        "estimate per_user open_chapter Metric table Scorer Value",
    ),
    Section(
        "Run a model",
        "tastebook can [run a model](models.md) for you, in place of reading its predictions.",
        "Predictor ClipScorer",
    ),
    Section(
        "Draw a table",
        "Each of these draws the rows of one [result table](#tables) with matplotlib.",
        "plot_metrics plot_comparisons plot_subgroups plot_kshot plot_personalisation plot_spread "
        "plot_generalisation plot_selection plot_generators plot_preferences plot_reliability "
        "plot_diagnostics plot_checkpoints plot_judgements plot_plan",
    ),
    Section(
        "Compute one table",
        "Each of these returns one [result table](#tables) as a DataFrame.",
        "metrics comparisons subgroups subgroup_tests subgroup_gains regression kshot_subgroups "
        "preferences plan gallery",
    ),
)

TABLES_INTRODUCTION = """\
## Tables

These are the result tables, in alphabetical order. Get one with `results.table("metrics")`, or as
the attribute `results.metrics`. [Result tables](python.md#result-tables) explains the columns that
many of them share.

A table's options are keywords of `results.table` that change what is computed. `for_site` is not
for you to pass: tastebook sets it to apply
[the rule for small groups](sharing.md#the-rule-for-small-groups).
"""


def methods(value):
    """Return a public class's documented methods: those whose docstring has "Returns:"."""
    if not inspect.isclass(value):
        return {}
    members = {}
    for cls in reversed(value.__mro__):  # a View inherits most of its methods from Subset
        if cls.__module__.startswith("tastebook."):
            members |= vars(cls)
    return {
        name: member
        for name, member in members.items()
        if inspect.isfunction(member) and "Returns:" in (member.__doc__ or "")
    }


def parameters(value):
    """Return the parameters as the reference shows them: no `self`, types or long defaults."""
    if value is tastebook.InputError:
        value = value.__init__
    if value is tastebook.Predictor:
        value = value.predict
    shown = []
    for parameter in inspect.signature(value).parameters.values():
        if parameter.name != "self":
            default = ... if isinstance(parameter.default, tuple) else parameter.default
            shown.append(parameter.replace(annotation=parameter.empty, default=default))
    return shown


def _call(name, value):
    signature = str(inspect.Signature(parameters(value))).replace("=Ellipsis", "=...")
    return f"`{name}{signature}`"


def _entry(heading, name, value):
    """Return a section with a function's or class's signature, docstring and example."""
    text, _, example = inspect.getdoc(value).partition("\n\nExample:\n")
    text = re.sub(r"\n {8}", " ", text)  # join the lines of a parameter's description
    text = text.replace("Returns:\n    ", "Returns: ").replace("Parameters:\n", "")
    text = re.sub(r"^ {4}(\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = text.replace("\n    ", " ")

    blocks = [f"{heading} {name}"]
    if value is not tastebook.Predictor:  # a protocol, which nobody calls
        blocks.append(_call(name, value))
    blocks.append(text)
    if example:
        code = inspect.cleandoc("\n" + example)
        blocks.append(f"```pycon\n{code}\n```")
    return "\n\n".join(blocks) + "\n"


def result_class(value):
    """Return the subclass of `Result` that a chapter's function returns, or else None."""
    if not inspect.isfunction(value):
        return None
    annotation = inspect.signature(value).return_annotation
    if isinstance(annotation, str):
        annotation = value.__globals__.get(annotation)
    for returned in (annotation, *typing.get_args(annotation)):
        if inspect.isclass(returned) and issubclass(returned, Result):
            return returned
    return None


def _method_list(result):
    """Return a bullet for each public method. One inherited from `Result` is listed only there."""
    bullets = []
    for name, method in inspect.getmembers(result, inspect.isfunction):
        is_inherited = result is not Result and method is vars(Result).get(name)
        if name.startswith("_") or is_inherited:
            continue
        first_line, _, _ = (inspect.getdoc(method) or "").partition("\n")
        bullets.append(f"- {_call(name, method)}: {first_line}\n")
    return "".join(bullets)


def _tables_section():
    """Return an entry for each result table: what it holds, its columns and its options."""
    parts = [TABLES_INTRODUCTION]
    for name, table in sorted(catalogue.TABLES.items()):
        description = " ".join(inspect.getdoc(table.function).split())
        entry = f"### The `{name}` table\n\n{description}\n\n"
        entry += f"- Columns: {_as_code(table.schema)}\n"
        if table.computing:
            entry += f"- Options: {_as_code(table.computing)}\n"
        parts.append(entry)
    return "\n".join(parts)


def _as_code(names):
    return f"`{', '.join(names)}`"


def _results_section():
    return (
        "## Result objects\n\n"
        "Each chapter's function, such as `compare_groups`, returns a result object. Its main "
        "table is the DataFrame `values`. Every result has these methods:\n\n"
        + _method_list(Result)
    )


def _contents():
    """Return a list of the sections, with a link to each name in them."""
    lines = ["## All names, by task\n"]
    for section in SECTIONS:
        links = ", ".join(f"[`{name}`](#{name.lower()})" for name in section.names.split())
        lines.append(f"- **{section.title}:** {links}")
    lines.append("- **What comes back:** [result objects](#result-objects), [tables](#tables)")
    return "\n".join(lines) + "\n"


def _name_entries(name):
    """Return the entry of a public name, and those of its methods or of its result's methods."""
    value = getattr(tastebook, name)
    entries = [_entry("###", name, value)]
    for method_name, method in methods(value).items():
        entries.append(_entry("####", f"{name}.{method_name}", method))
    result = result_class(value)
    if result:
        entries.append(
            f"Its result, `{result.__name__}`, has the methods of "
            f"[every result](#result-objects), and these:\n\n{_method_list(result)}"
        )
    return entries


def reference():
    """Return the text of reference.md."""
    parts = [INTRODUCTION, _contents()]
    for section in SECTIONS:
        parts.append(f"## {section.title}\n\n{section.introduction}\n")
        for name in section.names.split():
            parts += _name_entries(name)
    parts += [_results_section(), _tables_section()]
    return "\n".join(parts)


def stub():
    homes = sorted((getattr(tastebook, name).__module__, name) for name in tastebook.__all__)
    imports = "".join(f"from {home} import {name} as {name}\n" for home, name in homes)
    notice = "# `make reference` writes this for type checkers and editors.\n# isort: skip_file\n"
    return f"{notice}{imports}\n__version__: str\n"


FILES = {ROOT / "docs/reference.md": reference, ROOT / "analysis/tastebook/__init__.pyi": stub}

if __name__ == "__main__":
    for path, make in FILES.items():
        path.write_text(make(), "utf-8")

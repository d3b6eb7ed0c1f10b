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

`make reference` writes this page from the docstrings. The examples import `tastebook`, and \
pandas as `pd`.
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
    lines = [
        "## Tables\n",
        "| Table | Holds | Columns | Choices that compute |",
        "|---|---|---|---|",
    ]
    for name, table in sorted(catalogue.TABLES.items()):
        description = " ".join(inspect.getdoc(table.function).split())
        columns = _as_code(table.schema)
        options = _as_code(table.computing)
        lines.append(f"| `{name}` | {description} | {columns} | {options} |")
    return "\n".join(lines) + "\n"


def _as_code(names):
    return f"`{', '.join(names)}`" if names else ""


def _results_section():
    return (
        "## Result objects\n\n"
        "Each chapter's function, such as `compare_groups`, returns a result object. Its main "
        "table is the DataFrame `values`. Every result has these methods:\n\n"
        + _method_list(Result)
    )


def reference():
    """Return the text of reference.md."""
    parts = [INTRODUCTION, _tables_section(), _results_section()]
    for name in tastebook.__all__:
        value = getattr(tastebook, name)
        parts.append(_entry("##", name, value))
        for method_name, method in methods(value).items():
            parts.append(_entry("###", f"{name}.{method_name}", method))
        result = result_class(value)
        if result:
            parts.append(
                f"Its result, `{result.__name__}`, has the methods of "
                f"[every result](#result-objects), and these:\n\n{_method_list(result)}"
            )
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

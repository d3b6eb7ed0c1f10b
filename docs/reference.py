"""Write the Python reference, and the stub that type checkers read, from the public names. `make reference` runs it."""

import inspect
import re
from pathlib import Path

import tastebook
from tastebook.analyses import catalogue

ROOT = Path(__file__).parents[1]


def methods(value):
    """A class's public methods are those whose docstring says what they return."""
    members = vars(value).items() if inspect.isclass(value) else ()
    return {
        name: one
        for name, one in members
        if inspect.isfunction(one) and "Returns:" in (one.__doc__ or "")
    }


def parameters(value):
    if value is tastebook.InputError:
        value = value.__init__
    if value is tastebook.Predictor:
        value = value.predict
    found = inspect.signature(value).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in found if one.name != "self"]
    return [one.replace(default=...) if isinstance(one.default, tuple) else one for one in bare]


def _entry(heading, name, value):
    text, _, example = inspect.getdoc(value).partition("\n\nExample:\n")
    text = (
        re.sub(r"\n {8}", " ", text)
        .replace("Returns:\n    ", "Returns: ")
        .replace("Parameters:\n", "")
    )
    text = re.sub(
        r"^ {4}(\w+(?:, \w+)*): ", lambda found: f"- `{found[1]}`: ", text, flags=re.MULTILINE
    )
    code = f"\n\n```pycon\n{inspect.cleandoc(chr(10) + example)}\n```" if example else ""
    call = (
        ""
        if value is tastebook.Predictor
        else f"`{name}{inspect.Signature(parameters(value))}`\n\n"
    )
    return f"{heading} {name}\n\n{call}{text.replace(chr(10) + '    ', ' ')}{code}\n".replace(
        "=Ellipsis", "=..."
    )


def reference():
    parts = [
        "# Python reference\n\n`make reference` writes this page from the docstrings. The examples import `tastebook`, "
        "and pandas as `pd`.\n\n## Tables\n\n| Table | Holds | Columns | Choices that compute |\n|---|---|---|---|"
    ]
    for name, table in sorted(catalogue.TABLES.items()):
        columns, choices = (
            f"`{', '.join(names)}`" if names else "" for names in (table.schema, table.computing)
        )
        parts.append(
            f"| `{name}` | {' '.join(inspect.getdoc(table.function).split())} | {columns} | {choices} |"
        )
    parts.append("")
    for name in tastebook.__all__:
        parts.append(_entry("##", name, value := getattr(tastebook, name)))
        parts += [_entry("###", f"{name}.{method}", one) for method, one in methods(value).items()]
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

"""A folder for each question that the report answers. Nothing lists them: they are found here.

`tables.py` declares a topic's tables, and `checks.py` its findings. `sentences.py` words the tables, and `paper.py`
has a function `tables` for a paper. The names in the `__all__` of `choices.py` and `plots.py` are public.
Each file is optional.
"""

import importlib
import pkgutil
from functools import cache
from types import ModuleType

from tastebook.engine.declare import Declared
from tastebook.render.league import Named
from tastebook.render.view import View


@cache
def modules(part: str) -> list[ModuleType]:
    """Import the topics' files whose names end in `part`."""
    found = pkgutil.walk_packages(__path__, f"{__name__}.")
    return [importlib.import_module(module.name) for module in found if module.name.endswith(part)]


def declared() -> list[Declared]:
    found = (value for module in (*modules("tables"), *modules("checks")) for value in vars(module).values())
    return [value for value in found if isinstance(value, Declared)]


@cache
def tables() -> dict[str, Declared]:
    return {table.name: table for table in declared() if not table.is_check}


def paper_tables(view: View) -> Named:
    for module in modules("paper"):
        yield from module.tables(view)

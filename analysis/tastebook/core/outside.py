"""Import and call a study's own code, such as a predictor or a metric.

When that code fails, its author needs their own part of the traceback, and none of ours.
"""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from tastebook.core.errors import BuildError, InputError, suggest


def _users_traceback(error: BaseException) -> str:
    """Return an error's traceback without the frames of tastebook or of `contextlib`."""
    package = str(Path(__file__).parents[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(package) and "contextlib" not in frame.filename
    ]
    return "".join(traceback.format_list(frames))


@contextmanager
def outside_code(name: str) -> Iterator[None]:
    """Turn a failure of the user's code into a `BuildError`, and undo any change of folder."""
    folder = Path.cwd()
    try:
        yield
    except (InputError, BuildError):
        raise
    except (Exception, SystemExit) as error:
        trace = _users_traceback(error)
        raise BuildError(f"{name} failed:\n{trace}{type(error).__name__}: {error}") from error
    finally:
        os.chdir(folder)


def _forget(package: str, folder: Path) -> None:
    """Make Python import the folder's own module afresh.

    Edits to it then take effect, and so does a new checkpoint that it loads on import.
    """
    is_local_file = (folder / f"{package}.py").exists()
    if is_local_file or (package != "tastebook" and (folder / package).is_dir()):
        loaded = [name for name in sys.modules if name.split(".")[0] == package]
        for name in loaded:
            del sys.modules[name]
    importlib.invalidate_caches()


def _import_module(module_name: str, reference: str) -> ModuleType:
    """Import a module, and leave no `__pycache__` in the user's folder."""
    previous_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        is_itself_missing = f"{module_name}.".startswith(f"{error.name}.")
        if not is_itself_missing:  # it is there, but imports something that is not
            raise
        raise InputError(
            f'{reference}: no module "{module_name}". Put it beside the study, or install it.'
        ) from None
    finally:
        sys.dont_write_bytecode = previous_setting


def import_object(reference: str, folder: Path) -> Any:
    """Return the object that `module:object` names, looking for the module in `folder` first."""
    module_name, _, attribute = reference.partition(":")
    module_parts = module_name.split(".")
    attribute_parts = attribute.split(".")
    if not all(part.isidentifier() for part in module_parts + attribute_parts):
        raise InputError(
            f'"{reference}" is not of the form module:object, such as my_model:MyModel.'
        )
    location = str(folder.resolve())
    other_locations = [entry for entry in sys.path if entry != location]
    sys.path[:] = [location, *other_locations]
    _forget(module_parts[0], folder)
    with outside_code(reference):
        target: Any = _import_module(module_name, reference)
        for part in attribute_parts:
            if not hasattr(target, part):
                raise InputError(f'{reference}: there is no "{part}". {suggest(part, dir(target))}')
            target = getattr(target, part)
    return target

"""Import and call a study's own code."""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tastebook.core.errors import BuildError, InputError, suggest


@contextmanager
def outside_code(name: str) -> Iterator[None]:
    """Report a failure of the user's code with its own part of the traceback. Undo any change of folder."""
    folder = Path.cwd()
    try:
        yield
    except (InputError, BuildError):
        raise
    except (Exception, SystemExit) as error:
        package = str(Path(__file__).parents[1])
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(package)
        ]
        trace = "".join(
            traceback.format_list([frame for frame in frames if "contextlib" not in frame.filename])
        )
        raise BuildError(f"{name} failed:\n{trace}{type(error).__name__}: {error}") from error
    finally:
        os.chdir(folder)


def _forget(package: str, folder: Path) -> None:
    """Drop the folder's own module, so that its edits and any checkpoint that it loads on import take effect."""
    if (folder / f"{package}.py").exists() or (
        package != "tastebook" and (folder / package).is_dir()
    ):
        for name in [name for name in sys.modules if name.split(".")[0] == package]:
            del sys.modules[name]
    importlib.invalidate_caches()


def import_object(reference: str, folder: Path) -> Any:
    """Import `module:object`, looking in `folder` first."""
    module_name, _, attribute = reference.partition(":")
    if not attribute or not all(
        part.isidentifier() for part in (*module_name.split("."), *attribute.split("."))
    ):
        raise InputError(
            f'"{reference}" is not of the form module:object, such as my_model:MyModel.'
        )
    location, wrote_bytecode = str(folder.resolve()), sys.dont_write_bytecode
    sys.path[:] = [location, *(entry for entry in sys.path if entry != location)]
    _forget(module_name.split(".")[0], folder)
    sys.dont_write_bytecode = True
    with outside_code(reference):
        try:
            found: Any = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            raise InputError(
                f'{reference}: no module "{module_name}". Put it beside the study, or install it.'
            ) from None
        finally:
            sys.dont_write_bytecode = wrote_bytecode
        for part in attribute.split("."):
            if not hasattr(found, part):
                raise InputError(f'{reference}: there is no "{part}". {suggest(part, dir(found))}')
            found = getattr(found, part)
    return found

"""What a model must offer to be run by tastebook, and how one is imported."""

import functools
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats
from tastebook.core.errors import BuildError, InputError, suggest


@runtime_checkable
class Predictor(Protocol):
    """A personalised model. It may also have `fit(train, users, items)`, which is called once.

    Each call goes to a fresh `copy.deepcopy` of the fitted object, so nothing carries over between tasks.
    Define `__deepcopy__` to share large parts that `predict` never changes.
    """

    def predict(self, user: Mapping[str, Any], context: pd.DataFrame, items: pd.DataFrame) -> ArrayLike:
        """Score each row of `items` for one user, who gave the ratings in `context`."""
        ...


@contextmanager
def outside_code(name: str) -> Iterator[None]:
    """Report a failure of the user's code with its own part of the traceback."""
    try:
        yield
    except (InputError, BuildError):
        raise
    except Exception as error:
        package = str(Path(__file__).parents[1])
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(package)
        ]
        trace = "".join(traceback.format_list([frame for frame in frames if "contextlib" not in frame.filename]))
        raise BuildError(f"{name} failed:\n{trace}{type(error).__name__}: {error}") from error


def as_scores(output: Any, size: int, name: str) -> Floats:
    if hasattr(output, "detach"):  # a torch tensor
        output = output.detach().cpu().double().numpy()
    try:
        scores = np.asarray(output, dtype=float).reshape(-1)
    except (TypeError, ValueError):
        raise InputError(f"{name} returned a {type(output).__name__}. Return one number for each image.") from None
    if len(scores) != size:
        raise InputError(f"{name} returned {len(scores):,} scores for {size:,} images. Return one for each, in order.")
    return scores


def _forget(package: str, folder: Path) -> None:
    """Drop the folder's own module, so that its edits and any checkpoint that it loads on import take effect."""
    if (folder / f"{package}.py").exists() or (package != "tastebook" and (folder / package).is_dir()):
        for name in [name for name in sys.modules if name.split(".")[0] == package]:
            del sys.modules[name]
    importlib.invalidate_caches()


def load_predictor(reference: str, options: Mapping[str, Any], folder: Path) -> Any:
    """Import `module:object`, looking in `folder` first. A class is called with `options`; a function gets them too."""
    module_name, _, attribute = reference.partition(":")
    if not attribute or not all(part.isidentifier() for part in (*module_name.split("."), *attribute.split("."))):
        raise InputError(f'The predictor "{reference}" is not of the form module:object, such as my_model:MyModel.')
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
        if inspect.isclass(found):
            found = found(**options)
        elif options:
            if not inspect.isroutine(found):
                raise InputError(f"{reference}: is an object, so it cannot take options. Name its class.")
            found = functools.partial(found, **options)
    if not (isinstance(found, Predictor) or hasattr(found, "score_batch") or callable(found)):
        raise InputError(f"{reference}: needs predict(user, context, items), or to be a function of (prompt, image).")
    return found

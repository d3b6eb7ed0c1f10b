"""The versions that a report was made with."""

import platform
from importlib.metadata import version

_PACKAGES = "tastebook numpy pandas scipy numba statsmodels pyarrow matplotlib seaborn papermill jupyter-book"


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES.split()}}

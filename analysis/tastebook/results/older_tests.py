"""Entries for `compat.WORDINGS`."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tastebook.subset import Subset

WORDINGS: dict[tuple[str, str, str], Callable[[Subset, pd.DataFrame], Any]] = {}

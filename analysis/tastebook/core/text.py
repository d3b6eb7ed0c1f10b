"""Columns of text, alike in pandas 2.2 and later."""

import pandas as pd

TEXT = (
    pd.api.types.pandas_dtype("string[pyarrow_numpy]")
    if pd.__version__.startswith("2.2.")
    else pd.StringDtype("pyarrow", na_value=float("nan"))
)
"""What pandas 3 calls "str". Before that, the name means objects, and turns a missing cell into "nan"."""


def is_ascii(text: pd.Index) -> bool:
    return not text.str.contains(r"[^\x00-\x7f]", na=False).any()

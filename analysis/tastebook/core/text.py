"""The type of a column of text."""

import pandas as pd

TEXT = (
    pd.api.types.pandas_dtype("string[pyarrow_numpy]")
    if pd.__version__.startswith("2.2.")
    else pd.StringDtype("pyarrow", na_value=float("nan"))
)
"""What pandas 3 calls "str". Before that, the name means objects, and turns a missing cell into "nan"."""

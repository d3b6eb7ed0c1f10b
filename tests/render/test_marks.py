"""The marks that seaborn draws show the table's values and no others."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tastebook.render import marks


def test_a_curve_has_a_gap_where_a_value_is_missing():
    table = pd.DataFrame({"k": [0, 1, 2, 3], "value": [0.1, np.nan, 0.3, 0.4], "model": "a"})
    ax = Figure().add_subplot()
    marks.curves(ax, table, x="k", value="value", series="model", colours=None)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0, 0.1]], [[2, 0.3], [3, 0.4]]]


def test_a_curve_with_no_values_keeps_its_name_as_text():
    table = pd.DataFrame({"k": [0, 1], "value": np.nan, "model": r"$\nonsense$"})
    ax = Figure().add_subplot()
    marks.curves(ax, table, x="k", value="value", series="model", colours=None)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"$\nonsense$"]


def test_bars_are_as_tall_as_the_shares():
    table = pd.DataFrame(
        {"rating": [1, 2, 1, 2], "share": [0.25, 0.75, 1, 0], "split": ["b", "b", "a", "a"]}
    )
    ax = Figure().add_subplot()
    marks.bars(ax, table, x="rating", value="share", series="split", scale=100)
    assert [bar.get_height() for bar in ax.patches] == [25, 75, 100, 0]


def test_a_heat_map_leaves_a_missing_cell_empty():
    table = pd.DataFrame(
        {"model": ["a", "a", "b"], "data": ["x", "y", "x"], "value": [0.6, 0.7, 0.8]}
    )
    cells = table.assign(text="", mark="")
    ax = Figure().add_subplot()
    marks.heat(ax, cells, rows="model", columns="data", chance=0.5, lower=False)
    assert ax.collections[0].get_array().tolist() == [[0.6, 0.7], [0.8, None]]

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from thalweg._errors import InputError
from thalweg._schema.cells import read_text
from thalweg._schema.frames import as_table, is_matrix, is_unnamed
from thalweg._schema.roles import find_roles

CELLS = {"a": ["x", "y"], "b": [1, 2]}
ROWS = [["x", 1], ["y", 2]]


def written(table):
    return {name: read_text(table[name]).to_pylist() for name in table.column_names}


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        iter,
        np.array,
        lambda x: np.array(x, object),
        pd.Series,
        pd.Index,
        pd.Categorical,
        pl.Series,
        pa.array,
    ],
)
def test_strings_become_one_unnamed_text_column(make):
    assert not is_matrix(make(["good", "bad"]))
    table = as_table(make(["good", "bad"]))
    assert is_unnamed(table)
    assert written(table) == {"text": ["good", "bad"]}


@pytest.mark.parametrize(
    "X",
    [
        CELLS,
        pd.DataFrame(CELLS, index=[7, 3]),
        pl.DataFrame(CELLS),
        pl.LazyFrame(CELLS),
        pa.table(CELLS),
        pa.record_batch(CELLS),
        [{"a": "x", "b": 1}, {"b": 2, "a": "y"}],
        np.array([("x", 1), ("y", 2)], [("a", "U1"), ("b", int)]),
    ],
)
def test_tables_keep_their_names(X):
    assert not is_matrix(X)
    assert not is_unnamed(as_table(X))
    assert written(as_table(X)) == {"a": ["x", "y"], "b": ["1", "2"]}


@pytest.mark.parametrize("X", [ROWS, np.array(ROWS), np.array(ROWS, object)])
def test_rows_without_names_are_numbered(X):
    assert not is_matrix(X)
    assert is_unnamed(as_table(X))
    assert written(as_table(X)) == {"1": ["x", "y"], "2": ["1", "2"]}


@pytest.mark.parametrize(
    "X",
    [
        np.ones((2, 2)),
        np.ones((0, 2)),
        np.ones(3),
        np.ones((2, 2), complex),
        np.array([[1.0, {"a": 1}]], object),
        [[1, 2.5], [None, 3]],
        [np.ones(2)],
        [1, 2],
        pd.Series([1.5, 2]),
        pl.Series([1, 2]),
        sparse.eye_array(2).todok(),
        None,
    ],
)
def test_numbers_and_nonsense_are_left_to_scikit_learn(X):
    assert is_matrix(X)


@pytest.mark.parametrize("X", [[None], [float("nan"), "a"], pd.Series([np.nan]), pd.Series([pd.NA, "a"]), []])
def test_missing_texts_are_still_texts(X):
    assert not is_matrix(X)
    assert as_table(X).num_rows == len(X)


def test_awkward_pandas_columns():
    frame = pd.DataFrame(
        {
            "mixed": [1, "two", pd.NA],
            "nullable": pd.array([1, None, 3], "Int64"),
            "category": pd.Categorical(["a", None, "b"]),
            "levels": pd.Categorical([10, 20, 10]),
            "binned": pd.cut([1, 5, 9], [0, 4, 10]),
            "period": pd.period_range("2024-01", periods=3, freq="M"),
            "money": [Decimal("1.50"), None, Decimal("2")],
            "huge": [10**30, 1, 2],
            "broken": pd.Series(["a\ud83d", "\ud83d\ude00", None], dtype=object),
            "sparse": pd.arrays.SparseArray([0.0, 1.5, 0.0]),
            "zoned": pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"),
            "half": np.array([1, 2, np.nan], np.float16),
            "bytes": [b"a", b"b", None],
        }
    )
    table = as_table(frame)
    cells = written(table)
    assert cells["mixed"] == ["1", "two", ""]
    assert cells["nullable"] == ["1", "", "3"]
    assert cells["broken"] == ["a\ufffd", "😀", ""]
    assert cells["binned"][0] == "(0, 4]"
    roles = {column.name: column.role for column in find_roles(table)}
    assert [name for name in roles if roles[name] == "number"] == [
        "nullable",
        "money",
        "huge",
        "sparse",
        "half",
    ]
    assert [name for name in roles if roles[name] == "date"] == ["period", "zoned"]
    assert "ignore" not in roles.values()


def test_names_become_unique_strings():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=["a", "a", "a_2", 7])
    assert as_table(frame).column_names == ["a", "a_3", "a_2", "7"]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("a text", "single string"),
        ({"a": [1], "b": [1, 2]}, "'b' has 2 rows"),
        ({"a": 1}, "list of rows"),
        ([["a", 1], ["b"]], "Row 2"),
        ([b"\xff"], "UTF-8"),
    ],
)
def test_misshapen_input_is_explained(X, message):
    assert not is_matrix(X)
    with pytest.raises(InputError, match=message):
        as_table(X)

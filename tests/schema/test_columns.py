import uuid
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from thalweg._errors import InputError
from thalweg._schema.column import Column
from thalweg._schema.frames import as_table
from thalweg._schema.matching import match_columns
from thalweg._schema.roles import find_roles


def sample(rows):
    """Columns named for the role that they should get."""
    rng = np.random.default_rng(rows)
    words = ["".join(rng.choice(list("aeioustrnl"), rng.integers(2, 9))) for _ in range(500)]
    han = [chr(0x4E00 + code) for code in range(500)]

    def phrases(parts, gap, low, high):
        return [
            gap.join(parts[i] for i in rng.integers(500, size=rng.integers(low, high))) for _ in range(rows)
        ]

    def cycle(*values):
        return [values[row % len(values)] for row in range(rows)]

    return pa.table(
        {
            "text, long": phrases(words, " ", 5, 60),
            "text, titles": phrases(words, " ", 2, 4),
            "text, chinese": phrases(han, "", 4, 20),
            "text, repeated": cycle("the parcel came two days late", "all was fine and well packed"),
            "category, words": cycle("red", "green", "Red "),
            "category, phrases": cycle("Credit card (automatic)", "Mailed check", "Bank transfer"),
            "category, chinese": cycle("北京", "上海", "乌鲁木齐"),
            "category, codes": cycle(*[f"N{code}UA" for code in range(100, 100 + rows // 3)]),
            "category, flags": cycle(True, False),
            "category, ticks": cycle("x", None),
            "number, sorted": np.sort(rng.normal(size=rows)),
            "number, ages": rng.integers(18, 90, rows),
            "number, prices": rng.choice(10**9, rows, replace=False),
            "number, steps": np.arange(rows) * 60,
            "number, bits": cycle(0, 1),
            "date, unique": [date(2020, 1, 1) + timedelta(day) for day in range(rows)],
            "ignore, serial": rng.permutation(rows) + 1,
            "ignore, customer_id": rng.choice(10**9, rows, replace=False),
            "ignore, keys": [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(rows)],
            "ignore, orders": [f"Order {row}" for row in range(rows)],
            "ignore, constant": cycle(7),
            "ignore, one word": cycle("same", "Same"),
            "ignore, empty": pa.nulls(rows),
        }
    )


@pytest.mark.parametrize("rows", [10, 200, 3000])
def test_roles_come_from_the_cells_however_they_are_typed_or_ordered(rows):
    table = sample(rows)
    columns = find_roles(table)
    assert [column.name for column in columns if not column.name.startswith(column.role)] == []
    assert all(bool(column.note) == (column.role == "ignore") for column in columns)
    strings = table.cast(pa.schema([(name, pa.string()) for name in table.column_names]))
    assert find_roles(strings) == columns
    assert find_roles(strings.take(np.random.default_rng(0).permutation(rows))) == columns


def role_of(cells):
    return find_roles(pa.table({"x": cells, "other": np.linspace(0, 1, len(cells))}))[0]


def test_serial_numbers_are_recognised_in_a_sample_of_the_rows():
    assert "identifier" in str(role_of(np.random.default_rng(0).choice(1000, 700, replace=False) + 5000).note)


def test_consecutive_years_are_not_identifiers():
    assert role_of(np.arange(1950, 2020)).role == "number"


def test_leading_zeros_mark_codes():
    column = role_of(["02134", "10001", "94110"] * 5)
    assert column.role == "category"
    assert "roles={'x': 'number'}" in str(column.note)


@pytest.mark.parametrize("cells", [["?", "NA", ""] * 4, ["n/a"] * 4, [float("nan")] * 4])
def test_a_column_of_missing_markers_is_empty(cells):
    assert role_of(cells).note == "it is empty"


def test_nested_cells_are_ignored_with_a_note():
    assert "not single" in str(role_of([{"a": 1}, {"a": 2}]).note)


def test_the_only_column_is_never_dropped_as_an_identifier():
    assert find_roles(pa.table({"x": np.arange(100)}))[0].role == "number"
    assert find_roles(pa.table({"x": [f"w{row}" for row in range(100)]}))[0].role == "text"


@pytest.mark.parametrize("texts", [["1", "2"], ["same", "same"], [None, None]])
def test_unnamed_strings_are_always_text(texts):
    assert find_roles(as_table(texts)) == [Column("text", "text")]


def test_the_users_roles_are_obeyed():
    table = pa.table({"Zip": [1, 2], "n": ["007", "008"], "day": [20240101, 20240102], "t": ["a", "b"]})
    columns = find_roles(table, {"zip": "category", "n": "number", "day": "date", "t": "ignore"})
    assert [column.role for column in columns] == ["category", "number", "date", "ignore"]
    assert find_roles(as_table([["a", 1], ["b", 2]]), {1: "category"})[1].role == "category"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"roles": {"b": "text"}}, "no column 'b'.*'a'"),
        ({"roles": {"a": "word"}}, "'word'.*text, number"),
        ({"roles": {"a": "number"}}, "'x' in row 1 is not a number"),
        ({"roles": ["a"]}, "mapping"),
        ({"decimal": ","}, "point, comma"),
        ({"date_order": "ymd"}, "dmy, mdy"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(InputError, match=message):
        find_roles(pa.table({"a": ["x", "y"]}), **settings)


COLUMNS = [Column("id", "ignore"), Column("Age", "number"), Column("city", "category")]


def matched(X, columns=COLUMNS):
    return [cells[0].as_py() for cells in match_columns(as_table(X), columns)]


def test_columns_are_matched_by_name():
    assert matched({" CITY": ["Oslo"], "extra": [0], "age": [30]}) == [30, "Oslo"]
    with pytest.raises(InputError, match=r"'Age', which is missing.*'city'"):
        matched({"city": ["Oslo"]})


def test_names_that_differ_only_in_case_are_not_confused():
    columns = [Column("t", "number"), Column("T", "number")]
    assert matched({"T": [2], "t": [1]}, columns) == [1, 2]
    with pytest.raises(InputError, match="'T', which is missing"):
        matched({"t": [1]}, columns)


def test_unnamed_columns_are_matched_by_position():
    assert matched([["a", 30, "Oslo"]]) == [30, "Oslo"]
    assert matched(["fine"], [Column("id", "ignore"), Column("review", "text")]) == ["fine"]
    assert matched({"review": ["fine"]}, [Column("text", "text")]) == ["fine"]
    with pytest.raises(InputError, match=r"expecting 3 features.*'Age'"):
        matched(["fine"])

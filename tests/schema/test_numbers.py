from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from thalweg._errors import InputError
from thalweg._schema.column import Column
from thalweg._schema.matching import match_columns
from thalweg._schema.numbers import read_numbers
from thalweg._schema.numerals import NUMBERS, parse_number
from thalweg._schema.roles import find_roles, shown_decimal

NAN = float("nan")


def learn(cells, **flags):
    table = pa.table({"x": cells})
    (column,) = find_roles(table, **flags)
    return column, read_numbers(table["x"], column)


def swapped(text):
    return text.translate(str.maketrans(".,", ",."))


SPELLINGS = {
    "plain": lambda x: f"{x:.2f}",
    "padded": lambda x: f"\u00a0 {x:.2f}\t",
    "signed": lambda x: f"{x:+.2f}",
    "exponent": lambda x: f"{x:.10E}",
    "thousands": lambda x: f"{x:,.2f}",
    "comma": lambda x: swapped(f"{x:.2f}"),
    "german": lambda x: swapped(f"{x:,.2f}") + " €",
    "french": lambda x: swapped(f"{x:,.2f}").replace(".", "\u202f"),
    "swiss": lambda x: "CHF " + f"{x:,.2f}".replace(",", "’"),
    "dollars": lambda x: f"{'-' * (x < 0)}${abs(x):,.2f}",
    "accounting": lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f} ",
    "accounting, sign outside": lambda x: f"$ ({-x:,.2f})" if x < 0 else f"$ {x:,.2f} ",
    "trailing minus": lambda x: f"{abs(x):.2f}{'-' * (x < 0)}",
    "percent": lambda x: f"{x:.2f} %",
    "unicode minus": lambda x: f"{x:.2f}".replace("-", "−"),
    "full width": lambda x: "".join(chr(ord(sign) + 0xFEE0) for sign in f"{x:.2f}"),
}


@pytest.mark.parametrize("rows", [6, 300])
@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_values_in_training_and_in_prediction(spell, rows):
    values = (np.random.default_rng(0).normal(size=rows) * np.logspace(0, 7, rows)).round(2).tolist()
    cells = [spell(value) for value in values]
    column, read = learn(cells)
    assert (column.role, column.note) == ("number", "")
    assert_array_equal(read, values)
    for style in ("point", "comma"):
        assert_array_equal(read_numbers(pa.array(cells), Column("x", "number", style)), values)


@pytest.mark.parametrize(
    "marker", ["", " ", None, "?", "NA", "n/a", "#N/A", "-", "NaN", "NULL", "-inf", "1e999"]
)
def test_markers_and_infinities_are_missing(marker):
    column, read = learn(["1.5", marker, "2"])
    assert (column.role, column.note) == ("number", "")
    assert_array_equal(read, [1.5, NAN, 2])


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([1, None], pa.int8()), [1, NAN]),
        (pa.array([float("inf"), 2.5]), [NAN, 2.5]),
        (pa.array([Decimal("0.30"), None]), [0.3, NAN]),
        (pa.array([True, None]), [1, NAN]),
        (pa.array([1500, None], pa.duration("ms")), [1.5, NAN]),
        (pa.array(["7", None]).dictionary_encode(), [7, NAN]),
        (pa.nulls(2), [NAN, NAN]),
    ],
)
def test_typed_cells(cells, expected, rows):
    assert_array_equal(read_numbers(pa.chunked_array([cells] * rows), Column("x", "number")), expected * rows)


def test_a_comma_before_three_digits_needs_the_flag():
    with pytest.raises(InputError, match=r"'x'.*'1,234' in row 1.*decimal=.point. or decimal=.comma."):
        learn(["1,234", "2,345"])
    assert_array_equal(learn(["1,234", "2,345"], decimal="point")[1], [1234, 2345])
    assert_array_equal(learn(["1,234", "2,345"], decimal="comma")[1], [1.234, 2.345])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.234", "2.345.000"], [1234, 2345000]),
        (["1,234", "0,345"], [1.234, 0.345]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["$1,234", "$2,345"], [1234, 2345]),
        (["950", "1,230", "12,345"], [950, 1230, 12345]),
        (["950", "1.230", "12.345"], [950, 1230, 12345]),
        (["12,34,567", "1,234"], [1234567, 1234]),
    ],
)
def test_the_column_itself_settles_ambiguous_cells(cells, expected):
    assert_array_equal(learn(cells)[1], expected)


@pytest.mark.parametrize(("other", "style"), [(["0,5", "1,5"], "comma"), (["0.5", "1.5"], "point")])
def test_other_columns_settle_an_ambiguous_one(other, style):
    table = pa.table({"a": ["1,234", "2,345"], "b": ["1.234", "2.345"], "c": other})
    columns = find_roles(table)
    assert [column.style for column in columns] == [style] * 3
    assert shown_decimal(table, columns) == style


def test_training_governs_an_ambiguous_cell_in_prediction():
    assert read_numbers(pa.array(["1,234"]), Column("x", "number", "point")) == 1234
    assert read_numbers(pa.array(["1,234"]), Column("x", "number", "comma")) == 1.234


@pytest.mark.parametrize("rows", [1, 100])
def test_a_prediction_table_in_the_other_spelling_is_settled_across_columns(rows):
    columns = find_roles(pa.table({"index": ["93.918", "94.215"], "rate": ["1.4", "-1.8"]}))
    with pytest.warns(UserWarning, match="read with decimal commas"):
        arrays = match_columns(pa.table({"index": ["93,918"] * rows, "rate": ["1,4"] * rows}), columns)
    assert [read_numbers(*pair)[0] for pair in zip(arrays, columns, strict=True)] == [93.918, 1.4]


def test_one_slip_does_not_make_a_column_a_thousand_times_larger():
    cells = [f"93.9{number}" for number in range(10, 30)] + ["93,9"]
    with pytest.raises(InputError, match=r"mixed.*'93,9' in row 21"):
        learn(cells)
    assert read_numbers(pa.array(cells), Column("x", "number", "point")).max() < 94


def test_a_flag_that_the_column_contradicts_is_noted():
    column, read = learn(["1.5", "2.5"], decimal="comma")
    assert 'decimal="comma"' in str(column.note)
    assert_array_equal(read, [1.5, 2.5])


@pytest.mark.parametrize("strays", [1, 150])
def test_a_stray_word_among_many_numbers_is_missing_with_a_note(strays):
    column, read = learn([f"{number}.5" for number in range(100)] + ["refused"] * strays)
    assert column.role == "number"
    assert "'refused' in row 101" in str(column.note)
    assert "roles={'x': 'category'}" in str(column.note)
    assert np.isnan(read).sum() == strays
    with pytest.raises(InputError, match=r"'x'.*'twelve' in row 2"):
        read_numbers(pa.array([" Refused", "twelve"]), column)


def test_a_word_among_a_few_levels_makes_a_category_with_a_note():
    (column,) = find_roles(pa.table({"children": ["0", "1", "2", "3+"] * 20}))
    assert column.role == "category"
    assert "'3+' in row 4" in str(column.note)


@pytest.mark.parametrize(
    "cell", ["1,2,3", "1.2.3", "12 34", "--5", "(5", "-(5)", "10²", "1_000", "0x1F", "5 kg", "$"]
)
def test_near_misses_are_refused_in_prediction(cell):
    with pytest.raises(InputError, match="row 2 is not a number"):
        read_numbers(pa.array(["1", cell]), Column("x", "number", "point"))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.text("0123456789000.,.,-e ($", max_size=9) | st.text(max_size=4), min_size=1, max_size=30))
def test_the_array_parser_agrees_with_the_cell_parser(cells):
    cells = [cell.strip() for cell in cells]
    for cell, pair in zip(cells, NUMBERS.parse_many(pa.array(cells)), strict=True):
        expected = parse_number(cell)
        if not np.isnan(pair).all():
            assert_array_equal(pair, expected)

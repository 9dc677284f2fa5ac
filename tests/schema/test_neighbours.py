"""A row's answer does not depend on the rows beside it, or else a note says so."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from thalweg._errors import InputError, noting
from thalweg._features.encoder import READERS
from thalweg._schema.column import Column
from thalweg._schema.frames import as_table
from thalweg._schema.matching import match_columns

NUMBERS = st.sampled_from(
    ["1.234", "1,234", "1,5", "2,25", "7,1", "1.5", "2.25", "7.1", "12", "1.234,5", None, 1.234]
)
DATES = st.sampled_from(
    ["01/12/2023", "05/13/2023", "05/14/2023", "06/20/2023", "13/05/2023", "2023-05-06", None]
)
WAYS = {"number": ("point", "comma"), "date": ("dmy", "mdy", "")}


def read(rows, columns):
    notes = []
    with noting(notes.append):
        arrays = match_columns(as_table([dict(zip("ab", row, strict=True)) for row in rows]), columns)
    values = [READERS[column.role](array, column) for array, column in zip(arrays, columns, strict=True)]
    return np.column_stack(values), list(map(str, notes))


def columns_of(role, way):
    return [Column(name, role, way) for name in "ab"]


@pytest.mark.parametrize(("role", "cells"), [("number", NUMBERS), ("date", DATES)])
@settings(derandomize=True, deadline=None, max_examples=200)
@given(data=st.data())
def test_splitting_or_joining_batches_changes_no_answer_in_silence(role, cells, data):
    columns = columns_of(role, data.draw(st.sampled_from(WAYS[role])))
    parts = [data.draw(st.lists(st.tuples(cells, cells), min_size=1, max_size=8)) for _ in range(2)]
    parts[1] *= data.draw(st.sampled_from([1, 50]))
    try:
        (joined, notes), *apart = (read(rows, columns) for rows in (parts[0] + parts[1], *parts))
    except InputError as error:
        kind = error.message.kind
    else:
        kind = "ambiguous_cell"
        if not any("These rows are written" in note for _, own in [(0, notes), *apart] for note in own):
            assert_array_equal(joined, np.vstack([values for values, _ in apart]))
    assert kind == "ambiguous_cell"


@pytest.mark.parametrize(
    ("role", "way", "usual", "odd"),
    [("date", "dmy", "01/12/2023", "05/13/2023"), ("number", "point", "1.234", "1,5")],
)
@pytest.mark.parametrize("rows", [1, 100])
def test_one_odd_cell_is_named_and_changes_no_other(role, way, usual, odd, rows):
    columns = columns_of(role, way)
    values, (note,) = read([(usual, usual)] * rows + [(odd, None)], columns)
    assert_array_equal(values[:rows], read([(usual, usual)] * rows, columns)[0])
    assert f"Column 'a' has '{odd}' in row {rows + 1}" in note


def test_a_table_that_is_plainly_spelled_the_other_way_is_read_so_with_a_note():
    values, notes = read(
        [("1,5", "1,234"), ("2,25", "7,000"), ("7,1", "3"), ("1,125", "2,500")], columns_of("number", "point")
    )
    assert values.tolist() == [[1.5, 1.234], [2.25, 7], [7.1, 3], [1.125, 2.5]]
    assert all("written with decimal commas" in note for note in notes)
    assert len(notes) == 2


def test_in_python_the_note_is_a_warning():
    with pytest.warns(UserWarning, match="'1,5' in row 2"):
        match_columns(pa.table({"a": ["1.234", "1,5"]}), [Column("a", "number", "point")])

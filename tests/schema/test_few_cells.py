"""A few cells are read in Python and many by Arrow. The two ways must agree."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from thalweg._errors import InputError
from thalweg._schema.cells import FEW, distinct, read_text
from thalweg._schema.column import Column
from thalweg._schema.dates import DATES
from thalweg._schema.frames import as_column
from thalweg._schema.numbers import NUMBERS, read_numbers
from thalweg._schema.spelling import Readings

WORDS = st.text(" \t\n\x1c\x85\xa0\u200b\u3000aÉ中1.", max_size=4)
NUMERALS = st.from_regex(r"-?[0-9]{1,4}([.,][0-9]{1,4})?(e[+-]?[0-9])?", fullmatch=True)
TIMES = st.from_regex(
    r"(20[0-9]{2}-[01][0-9]-[0-3][0-9]|[0-2]?[0-9]/[01]?[0-9]/2021)"
    r"([ T][0-2][0-9]:[0-5][0-9](Z|\+01:00| PM)?)?",
    fullmatch=True,
)
KINDS = [WORDS, NUMERALS, st.integers(-(2**64), 2**64), st.floats(), st.booleans()]
COLUMNS = st.one_of(
    st.lists(kind | st.none(), min_size=1, max_size=8) for kind in [*KINDS, st.one_of(KINDS[:4])]
)
seeded = settings(derandomize=True, deadline=None, max_examples=200)


def readings_of(cells, rows):
    array = as_column(cells)
    found, numbers = distinct(array), None
    with suppress(InputError):
        numbers = read_numbers(array, Column("x", "number", "point"))[:rows].tobytes()
    return found.values.to_pylist(), found.codes[:rows].tolist(), read_text(array)[:rows].to_pylist(), numbers


@seeded
@given(COLUMNS)
def test_a_few_cells_are_read_as_they_would_be_among_many(cells):
    assert readings_of(cells, len(cells)) == readings_of(cells * (FEW + 1), len(cells))


@seeded
@given(st.lists(NUMERALS, min_size=1, max_size=8), st.lists(TIMES, min_size=1, max_size=8))
def test_numbers_and_dates_are_parsed_alike_one_by_one_and_together(numerals, times):
    for notation, cells in (NUMBERS, numerals), (DATES, times):
        few = Readings(distinct(pa.array(cells)), notation).both
        many = Readings(distinct(pa.array([*cells, *map(str, np.arange(FEW) + 10**7)])), notation).both
        assert_array_equal(few, many[: len(few)])

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from thalweg._errors import InputError, noting
from thalweg._schema.column import Column
from thalweg._schema.dates import DATES, parse_date, read_dates
from thalweg._schema.matching import match_columns
from thalweg._schema.roles import find_roles


def learn(cells, **flags):
    table = pa.table({"when": cells})
    (column,) = find_roles(table, **flags)
    assert column.role == "date"
    return read_dates(table["when"], column)


def seconds(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%y", "%d %B %Y", "%b %d, %Y"]
DAYS += ["%d-%b-%y", "%A, %B %d, %Y", "%Y年%m月%d日", "%d%b%Y", "  %Y-%m-%d "]
TIMES = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S.%f",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y, %I:%M:%S %p",
    "%Y%m%dT%H%M%S",
]
TIMES += ["%a %b %d %H:%M:%S %z %Y", "%a, %d %b %Y %H:%M:%S GMT", "%B %d, %Y at %I:%M%p", "%d %b %Y  %H:%M"]


@pytest.mark.parametrize("rows", [8, 200])
@pytest.mark.parametrize("spelling", DAYS + TIMES)
def test_every_spelling_gives_the_same_times(spelling, rows):
    step = timedelta(days=5, minutes=97 * (spelling in TIMES))
    moments = [datetime(1999, 12, 1, tzinfo=UTC) + step * number for number in range(rows)]
    cells, expected = [moment.strftime(spelling) for moment in moments], [m.timestamp() for m in moments]
    assert_array_equal(learn(cells), expected)
    for style in ("", "dmy", "mdy"):
        column = Column("when", "date", style)
        with noting(lambda _: None):
            assert_array_equal(
                read_dates(*match_columns(pa.table({"when": cells}), [column]), column), expected
            )


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-05T14:00:00+02:00", seconds(2024, 3, 5, 12)),
        ("2024-03-05 14:00:00-0530", seconds(2024, 3, 5, 19, 30)),
        ("March 3rd, 2024", seconds(2024, 3, 3)),
        ("5. März 2024", seconds(2024, 3, 5)),
        ("5 de agosto de 2024", seconds(2024, 8, 5)),
        ("2024-03", seconds(2024, 3, 1)),
        ("Sept 2024", seconds(2024, 9, 1)),
        ("18:30:00", 66_600),
        ("12:05 AM", 300),
        ("6 pm", 64_800),
        ("20240305", seconds(2024, 3, 5)),
        (20240305, seconds(2024, 3, 5)),
        (1709596800000, seconds(2024, 3, 5)),
        (date(1960, 3, 5), seconds(1960, 3, 5)),
        (datetime(2024, 3, 5, 1, 2, 3), seconds(2024, 3, 5, 1, 2, 3)),
        (time(18, 30), 66_600),
        ("N/A", np.nan),
        (None, np.nan),
    ],
)
def test_single_cells(cell, expected):
    assert_array_equal(read_dates(pa.array([cell, None]), Column("when", "date")), [expected, np.nan])


def test_days_that_could_be_months_need_the_flag():
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"'when'.*'01/02/2024'.*date_order=.dmy. or date_order=.mdy."):
        learn(cells)
    assert learn(cells, date_order="dmy")[0] == seconds(2024, 2, 1)
    assert learn(cells, date_order="mdy")[0] == seconds(2024, 1, 2)


def test_dotted_dates_have_the_day_first():
    assert learn(["01.02.2024", "03.04.2024"])[0] == seconds(2024, 2, 1)


def test_another_column_settles_the_order_in_training_and_in_prediction():
    table = pa.table({"a": ["01/02/2024", "03/04/2024", None], "b": ["13/02/2024", "03/04/2024", None]})
    assert [column.style for column in find_roles(table)] == ["dmy", "dmy"]
    columns = [Column("a", "date", "mdy"), Column("b", "date", "mdy")]
    with pytest.warns(UserWarning, match="in row 1, which is read with the day first"):
        read = read_dates(match_columns(table, columns)[0], columns[0])
    assert_array_equal(read, [seconds(2024, 2, 1), seconds(2024, 3, 4), np.nan])


def test_training_governs_an_ambiguous_cell_and_without_it_none_is_guessed():
    cell = pa.array(["01/02/2024"])
    assert read_dates(cell, Column("when", "date", "mdy")) == seconds(2024, 1, 2)
    with pytest.raises(InputError, match="two ways"):
        read_dates(cell, Column("when", "date"))


@pytest.mark.parametrize("cell", ["2023-02-29", "31/31/2024", "25:00", "13:00 PM", "soon", "1.2.10", "1234"])
def test_an_impossible_date_is_named(cell):
    with pytest.raises(InputError, match=r"'when'.*row 2 is not a date"):
        read_dates(pa.array(["2024-01-01", cell]), Column("when", "date"))


PIECES = [
    "2024",
    "03",
    "5",
    "13",
    "-",
    "/",
    ".",
    ":",
    " ",
    "T",
    "Z",
    "pm",
    "Mar",
    "+",
    "2024-03-05 ",
    "10:30",
    "\n",
    "٣",
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=1, max_size=20))
def test_the_array_parser_agrees_with_the_cell_parser(cells):
    cells = [cell.strip() for cell in cells]
    for cell, pair in zip(cells, DATES.parse_many(pa.array(cells)), strict=True):
        expected = parse_date(cell)
        if not np.isnan(pair).all():
            assert_array_equal(pair, expected)

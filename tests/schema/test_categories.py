import numpy as np
import pyarrow as pa
import pytest

from thalweg._schema.categories import read_categories
from thalweg._schema.cells import read_text


@pytest.mark.parametrize("copies", [1, 20])
def test_case_padding_and_accents_do_not_split_a_category(copies):
    cells = ["Café", " Café ", "CAFE\u0301", None, "bar", " ", "NA"] * copies
    codes, keys, spellings = read_categories(pa.array(cells))
    assert codes.dtype == np.int32
    assert codes.tolist() == [1, 1, 1, -1, 0, -1, 2] * copies
    assert (keys, spellings) == (["bar", "café", "na"], ["bar", "Café", "NA"])


@pytest.mark.parametrize(
    "twins",
    [
        [1, 1.0, "1", "1.0", " 01"],
        [True, "true", "TRUE"],
        [2.5, "2.50", "2,5"],
        [100, 100.0, "100"],
        [10**15, 1e15],
        [0, -0.0],
    ],
)
def test_typed_and_written_values_share_a_key(twins):
    assert len({read_categories(pa.array([twin]))[1][0] for twin in twins}) == 1


def test_different_numbers_keep_different_keys():
    assert len(read_categories(pa.array(["1", "10", "1,000", "-1", "1e1", "0.1"]))[1]) == 6


@pytest.mark.parametrize("cells", [[None], [float("nan")], [None] * 100, []])
def test_a_column_without_values_has_no_keys(cells):
    codes, keys, _ = read_categories(pa.array(cells))
    assert (codes.tolist(), keys) == ([-1] * len(cells), [])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.chunked_array([["a"], [None]]), ["a", ""]),
        (pa.array(["a", None], pa.string_view()), ["a", ""]),
        (pa.array(["a", None]).dictionary_encode(), ["a", ""]),
        (pa.array([12.0, float("nan")]), ["12", ""]),
        (pa.array([["a", "b"], None]), ["a, b", ""]),
        (pa.nulls(1), [""]),
    ],
)
def test_text_has_no_nulls_whatever_its_type(cells, expected):
    assert read_text(cells).equals(pa.array(expected, pa.large_string()))


def test_the_width_of_letters_does_not_split_a_category_but_a_superscript_does():
    codes = read_categories(pa.array(["Oslo", "Ｏｓｌｏ", "ガス", "ｶﾞｽ", "m2", "m²"]))[0].tolist()
    assert (codes[0], codes[2]) == (codes[1], codes[3])
    assert len(set(codes)) == 4

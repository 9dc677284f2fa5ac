import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from thalweg._errors import InputError
from thalweg._model.io.packing import from_tree, to_tree
from thalweg._targets.labels import MAX_CLASSES, Labels
from thalweg._targets.tasks import guess_task, has_label, learn_labels, split_labels

INDICATORS = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]], np.int8)


def learn(y, regression=False, **settings):
    """The labels as a model file would bring them back."""
    labels, _ = learn_labels(y, regression, **settings)
    stored = from_tree(to_tree(labels), Labels)
    assert stored == labels
    assert stored.is_sound()
    return stored


def round_trip(y, regression=False):
    labels = learn(y, regression)
    return labels.decode(labels.encode(y).toarray())


@pytest.mark.parametrize(
    "y",
    [
        ["007", "7", "None", "yes", "two words", "007"],
        [" a", " b", " a"],
        [3, -1, 3],
        [True, False, True],
        (1.0, 2.0, 3.0),
        np.array([5, 2, 9], np.uint8),
        np.array([0, 1], np.float32),
        np.array(["b", "a"], object),
        np.array([b"b", b"a"]),
        np.array(["2024-01-01", "2023-01-01"], "datetime64[D]"),
        pd.Series(["b", "a"], index=[5, 4]),
        pd.Series([2, 1], dtype="Int64"),
        pd.Series(["b", "a"], dtype="category"),
        pl.Series([2, 1], dtype=pl.Int16),
        pa.chunked_array([["b"], ["a"]]),
        pa.array([2, 1], pa.int32()),
        INDICATORS,
        INDICATORS.astype(bool),
        INDICATORS.tolist(),
        pd.DataFrame(INDICATORS),
    ],
)
def test_predictions_have_the_values_and_dtype_of_y(y):
    assert_array_equal(round_trip(y), np.asarray(y), strict=True)


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("y", [[["a", "b"], [], ["b"]], [["a"], ["b"]], [[2, 5], [3, 5]], [[0, 1], [1]]])
def test_label_lists_come_back_as_lists(y, make):
    assert round_trip(make(y)) == y


def test_a_sparse_indicator_matrix_comes_back_sparse():
    assert_array_equal(round_trip(sparse.csc_matrix(INDICATORS)).toarray(), INDICATORS, strict=True)


def test_later_label_lists_are_not_mistaken_for_indicators():
    assert learn([[0, 1], [2]]).encode([[0, 1], [1, 1]]).toarray().tolist() == [[1, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("y", "task", "outputs", "head"),
    [
        (["a", "b"], "binary", 1, "sigmoid"),
        (["a", "b", "c"], "multiclass", 3, "softmax"),
        ([["a"], ["a", "b"]], "multilabel", 2, "sigmoid"),
        ([[0.5, 1], [2, 3]], "regression", 2, "linear"),
    ],
)
def test_the_task_decides_the_head(y, task, outputs, head):
    labels = learn(y, task == "regression")
    assert (labels.task, labels.outputs, labels.usual_objective.output_activation) == (task, outputs, head)
    assert labels.encode(y).shape == (len(y), outputs)


def test_one_means_the_second_class():
    labels = learn(["yes", "no"])
    assert labels.encode(["yes", "no"]).toarray().tolist() == [[1], [0]]
    assert labels.decode(np.array([[0.6], [0.4]])).tolist() == ["yes", "no"]


def test_case_and_outer_spaces_merge_with_a_note():
    labels, (note,) = learn_labels(["Spam", "spam ", "Spam", "ham"], False)
    assert labels.classes == ("Spam", "ham")
    assert "'Spam', 'spam '" in str(note)
    assert labels.encode(["SPAM", " Ham"]).toarray().tolist() == [[0], [1]]


def test_a_files_padding_is_not_part_of_its_labels():
    assert learn(pa.array([" <=50K", " >50K"])).classes == ("<=50K", ">50K")


def test_typed_and_written_labels_match_but_codes_do_not():
    assert learn(["0", "1"]).encode([1.0, 0.0]).toarray().tolist() == [[1], [0]]
    assert learn([False, True]).encode(["TRUE"]).toarray().tolist() == [[1]]
    with pytest.raises(InputError, match="does not know: '7'"):
        learn(["007", "008"]).encode(["7"])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None"),
        ([], "no rows"),
        ("ab", "1d array"),
        (["a", "A "], "one class"),
        ([f"id{row}" for row in range(30)], "unique in every row"),
        (list(range(MAX_CLASSES + 1)) * 2, "limit is 20,000"),
        ([0.5, 1.0], "continuous"),
        ([1.0, np.inf], "infinity"),
        (np.array([1j, 2j]), "Complex data not supported"),
        ([{"a": 1}, {"b": 1}], "Unknown label type"),
        (np.array([[1, 2], [3, 4]]), "several columns"),
        ([["a"], "b"], "row 2"),
        ([[], []], "No row"),
        (["a", None, "b", " "], "2 missing, the first in row 2"),
        (np.array([1, np.nan]), "NaN"),
        (pd.Series([1, None, 2], dtype="Int64"), "row 2"),
        (pd.Series([True, None, False], dtype="boolean"), "row 2"),
        (pa.array([1, None, 2]), "row 2"),
    ],
)
def test_unusable_classes_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        learn_labels(y, False)


def test_a_column_vector_warns():
    with pytest.warns(DataConversionWarning, match="A column-vector y"):
        assert learn(np.array([[2], [1]])).task == "binary"


def test_declared_classes_allow_a_batch_with_one():
    assert learn(["b"], classes=["c", "b", "a"]).classes == ("a", "b", "c")


def test_new_labels_keep_the_classes_sorted():
    labels = learn(["b", "d"])
    assert labels.extended(["B"]) is labels
    wider = labels.extended(["a long one", "D"], classes=["c"])
    assert (wider.task, wider.class_array.tolist()) == ("multiclass", ["a long one", "b", "c", "d"])
    assert learn(np.array([1, 2], np.int8)).extended([300]).class_array.tolist() == [1, 2, 300]
    assert learn([["a"], ["b"]]).extended([["c", "a"]]).outputs == 3


@pytest.mark.parametrize("y", [[1, 2], np.array([[1.5], [0]]), [[1, 2.5], [3, 4]], pd.DataFrame([[1, 2.5]])])
def test_regression_keeps_the_shape_of_y(y):
    assert_array_equal(round_trip(y, True), np.asarray(y, float), strict=True)


def test_regression_targets_may_be_spelled():
    labels = learn(pa.array(["1.200,50 €", "3,5 €"]), True)
    assert labels.encode(["1.234"]).toarray() == 1234


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["1", "tall"], "'tall' in row 2"),
        ([1, np.inf], "row 2"),
        (["1", "NA"], "row 2"),
        (["1,234", "2,345"], "decimal="),
        ([[1], [1, 2]], "differ in length"),
        (np.array([1j]), "Complex"),
        ([], "no rows"),
    ],
)
def test_unusable_numbers_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        learn_labels(y, True)


@pytest.mark.parametrize(
    "damage",
    [
        {"task": "ranking"},
        {"task": "multiclass"},
        {"classes": ["b", "a"]},
        {"classes": ["A", "a"]},
        {"dtype": "U999999999"},
        {"dtype": "int8"},
        {"form": "lists"},
        {"separator": ""},
    ],
)
def test_damaged_labels_are_refused(damage):
    assert not from_tree(to_tree(learn(["a", "b"])) | damage, Labels).is_sound()


def test_only_blank_cells_lack_a_class():
    cells = pa.array(["None", "NA", " ", None, "1"])
    assert has_label(cells).tolist() == [True, True, False, False, True]
    assert has_label(cells, regression=True).tolist() == [False, False, False, False, True]
    assert has_label(pa.array([1.0, np.nan, None])).tolist() == [True, False, False]
    assert has_label(pa.array([["a"], [], None])).tolist() == [True, False, False]


def test_label_lists_are_split_and_stripped():
    cells = pa.array(["skipped", "a | b c", None, "|a||"])[1:]
    assert split_labels(cells, "|").to_pylist() == [["a", "b c"], [], ["a"]]


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b"], "classification"),
        ([0, 1], "classification"),
        (["007", "012", "345", "900", "451"], "classification"),
        (["1", "2", "3", "other"], "classification"),
        (list(range(10)), "classification"),
        (list(range(77)), "classification"),
        ([200, 301, 404, 418, 500], "classification"),
        ([3, 4, 5, 5, 6, 6, 6, 7, 8, 9], "regression"),
        (["1,5", "2,25", "NA", "7"], "regression"),
        (np.random.default_rng(0).geometric(0.2, 500).tolist(), "regression"),
        (list(range(1000, 90_000, 777)), "regression"),
    ],
)
def test_amounts_are_told_from_codes(values, task):
    assert guess_task(pa.array(values * 10)) == task
    assert guess_task(pa.array([str(value) for value in values * 10])) == task

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from thalweg._errors import InputError
from thalweg._training.data.holdout import hold_out, latest_rows


def distinct(rows):
    return np.arange(rows, dtype=np.uint64)


def test_each_class_gives_its_share():
    classes = np.repeat([7, 2, 5], [1000, 300, 50])
    held = hold_out(distinct(1350), classes, 0.1, 0)
    assert [held[classes == label].sum() for label in (7, 2, 5)] == [100, 30, 5]


def test_many_small_classes_give_their_share_together():
    assert hold_out(distinct(300), np.arange(300) // 3, 0.1, 0).sum() == 30


def test_the_seed_decides():
    first, again, other = (hold_out(distinct(1000), None, 0.2, seed) for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert 20 < (first & other).sum() < 60


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_units_stay_whole_classes_stay_in_training_and_order_is_irrelevant(seed, grouped):
    rng = np.random.default_rng(seed)
    prints = rng.integers(2000 if grouped else 100, size=200).astype(np.uint64)
    classes = rng.geometric(0.3, 200)
    groups = rng.integers(60, size=200) if grouped else None
    held = hold_out(prints, classes, 0.4, seed, groups)
    assert 0.15 < held.mean() < 0.55
    assert not set(prints[held]) & set(prints[~held])
    assert not (grouped and set(groups[held]) & set(groups[~held]))
    assert set(classes[~held]) == set(classes)
    order = rng.permutation(200)
    shuffled = hold_out(prints[order], classes[order], 0.4, seed, groups[order] if grouped else None)
    assert_array_equal(shuffled, held[order])


@pytest.mark.parametrize("seed", range(10))
def test_one_much_repeated_row_does_not_upset_the_share(seed):
    prints = np.concatenate([np.zeros(500, np.uint64), distinct(501)[1:]])
    assert hold_out(prints, None, 0.1, seed).sum() == 100


def test_a_few_large_groups_give_up_the_smallest():
    groups = ["a"] * 40 + ["b"] * 25 + ["c"] * 35
    assert hold_out(distinct(100), None, 0.1, 0, groups).sum() == 25


def test_nothing_is_held_out_when_no_split_is_possible():
    assert not hold_out(np.zeros(9, np.uint64), None, 0.5, 0).any()
    assert not hold_out(distinct(3), np.arange(3), 0.5, 0).any()
    assert not hold_out(distinct(9), None, 0.5, 0, ["a"] * 9).any()
    assert not hold_out(distinct(9), None, 0, 0).any()


def test_groups_of_the_wrong_length_are_refused():
    with pytest.raises(InputError, match="each of the 9 rows"):
        hold_out(distinct(9), None, 0.5, 0, [1, 2])


def test_the_latest_rows_are_held_out_and_ties_stay_together():
    times = np.array([5, 1, np.nan, 5, 2, 3, 5, 4, 1, 2])
    assert_array_equal(latest_rows(times, 0.2), times == 5)
    assert not latest_rows(np.ones(5), 0.2).any()

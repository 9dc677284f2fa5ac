"""The filter of a model's training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import thalweg
from thalweg._features.encoder import read_input
from thalweg._features.hashing import group_hashes, row_hashes
from thalweg._features.matrices import MatrixFitter
from thalweg._model.repeats import may_have_seen, repeated_rows
from thalweg._model.seen import RowFilter


def hashes(count, seed):
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64)


@pytest.mark.parametrize("rows", [1, 33, 5000, 100_000])
def test_it_matches_every_row_and_too_many_others_to_single_one_out(rows):
    bloom = RowFilter().resized(rows).added(hashes(rows, 0))
    assert bloom.matches(hashes(rows, 0)).all()
    assert bloom.rows == pytest.approx(rows, rel=0.1)
    assert 0.03 < bloom.matches(hashes(200_000, 1)).mean() < 0.07


def test_after_five_years_of_months_most_new_rows_still_pass():
    bloom = RowFilter()
    for month in range(60):
        bloom = bloom.resized(1000).added(hashes(1000, month))
    assert all(bloom.matches(hashes(1000, month)).all() for month in range(60))
    assert bloom.matches(hashes(50_000, 99)).mean() == pytest.approx(bloom.false_match_rate, abs=0.01)
    assert bloom.false_match_rate < 0.25


def test_a_filter_that_is_cut_down_misses_no_row_and_still_passes_some():
    bloom = RowFilter().resized(20_000).added(hashes(20_000, 0)).resized(most_bytes=1500)
    assert len(bloom.packed) <= 1500
    assert bloom.matches(hashes(20_000, 0)).all() and bloom.resized(5000).matches(hashes(20_000, 0)).all()
    assert 0.05 < (~bloom.matches(hashes(20_000, 1))).mean() < 0.125


def table(count, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": random.normal(size=count).round(3),
            "town": random.choice(["Ash", "Elm"], count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=count), "D"),
            "note": [f"a Fine day for number {k}" for k in random.integers(10**6, size=count)],
        }
    )


@pytest.fixture(scope="module")
def model():
    rows = table(300, 0)
    return thalweg.Classifier(epochs=1, random_state=0).fit(rows, rows["size"] > 0)._fitted


def test_a_row_is_known_however_it_travels(model):
    rows = table(300, 0)
    respelled = rows.astype(str).assign(note=rows.note.str.upper() + " ", town=rows.town.str.lower())
    for X in (respelled[respelled.columns[::-1]], rows.astype({"size": "float32"}), rows.to_dict("records")):
        assert may_have_seen(model, X).all()


def test_repeats_are_counted_beyond_chance(model):
    fresh = int(may_have_seen(model, table(2000, 1)).sum())
    assert repeated_rows(model, fresh, 2000) == 0
    assert repeated_rows(model, fresh + 300, 2300) == pytest.approx(300, abs=40)


def test_the_hashes_that_stored_filters_depend_on_never_change(model):
    row = [{"size": 1.25, "town": "Ash", "day": "2024-02-03", "note": "a fine day"}]
    assert row_hashes(model.encoder, read_input(row)).tolist() == [4251335178263584259]
    assert group_hashes(["Ash", None]).tolist() == [12407483017348815307, 0]


def test_a_dense_row_has_the_fingerprint_of_its_sparse_form():
    x = np.random.default_rng(0).normal(size=(50, 37))
    x[::2, :6] = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf]
    dense, stored = (MatrixFitter(own, raw=True).fingerprints() for own in (x, sparse.csr_array(x)))
    assert dense.tolist() == stored.tolist()
    assert len(set(dense)) == 50

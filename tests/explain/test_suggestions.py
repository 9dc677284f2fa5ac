"""Picks over several rounds."""

import numpy as np
import pytest

import thalweg
from thalweg._explain import suggestions


@pytest.fixture(scope="module")
def model():
    X = np.random.default_rng(0).normal(size=(60, 2))
    return thalweg.Regressor(roles="raw", epochs=2, random_state=0).fit(X, X.sum(axis=1))


def test_later_rounds_pass_over_rows_like_the_earlier_picks(model, monkeypatch):
    monkeypatch.setattr(suggestions, "_ROUND", 4)
    random, angles = np.random.default_rng(1), np.arange(10) * np.pi / 5
    cluster = random.integers(10, size=400)
    X = np.c_[np.cos(angles), np.sin(angles)][cluster] + random.normal(0, 0.001, (400, 2))
    assert len(set(cluster[model.suggest(X, rows=10)])) == 10


@pytest.mark.parametrize(("pool", "rows"), [(1, 5), (230, 230), (450, 430), (900, 610)])
def test_no_row_is_picked_twice_and_none_is_short(model, pool, rows):
    picks = model.suggest(np.random.default_rng(2).normal(size=(pool, 2)), rows=rows)
    assert len(set(picks)) == len(picks) == min(pool, rows)

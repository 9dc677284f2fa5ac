"""Whole numbers that name things are categories, and amounts stay numbers."""

import warnings

import numpy as np
import pytest

import thalweg

ROWS = 3000


def roles_of(X, y, groups=None, **settings):
    model = thalweg.Regressor(epochs=1, hidden=(4,), learning_rate=0.01, random_state=0, n_jobs=1, **settings)
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        model.fit(X, y, groups=groups)
    return model.recipe_["roles"], " ".join(str(warning.message) for warning in told)


def test_a_name_settles_it_and_a_note_says_so():
    rng = np.random.default_rng(0)
    identifiers = ["user_id", "movieId", "Store", "customer number", "ZIP code"]
    amounts = ["year", "age", "rating", "n_users", "items", "paid", "uv_index"]
    roles, notes = roles_of(
        {name: rng.integers(1, 90, 500) for name in identifiers + amounts}, rng.normal(size=500)
    )
    assert roles == dict.fromkeys(identifiers, "category") | dict.fromkeys(amounts, "number")
    assert "'Store': read as categories, since its name" in notes


@pytest.mark.parametrize("seed", range(3))
def test_held_out_rows_settle_the_doubtful_columns(seed):
    rng = np.random.default_rng(seed)
    a, b, c, d, e, age = rng.integers(1, [200, 40, 60, 15, 300, 70], (ROWS, 6)).T
    spike = rng.integers(50, size=ROWS) * (rng.random(ROWS) < 0.8)
    own = rng.normal(size=(3, 300))
    y = (
        own[0, a]
        + own[1, b]
        + np.sin(c / 5)
        + abs(d - 7) / 3
        + 2 * (spike == 0)
        + own[2, age]
        + rng.normal(size=ROWS)
    )
    X = {"a": a, "b": b * 7 + 1000, "c": c, "d": d, "e": e, "spike": spike, "age": age}
    roles, notes = roles_of(X, y)
    assert [name for name, role in roles.items() if role == "category"] == ["a", "b"]
    assert "'a': read as categories, since held-out rows" in notes
    assert roles_of(X, y, roles={"A": "number"})[0]["a"] == "number"


def test_counts_and_sizes_stay_numbers_under_any_name():
    rng = np.random.default_rng(0)
    sizes = np.sort(rng.choice(2000, 60, replace=False))
    shares = np.where(np.arange(60) % 5, 0.01, 1)  # common sizes, with rare ones between them
    X = {"hospital": rng.poisson(1, ROWS), "hd": rng.choice(sizes, ROWS, p=shares / shares.sum())}
    roles, _ = roles_of(X, X["hd"] / 500 + X["hospital"] + rng.normal(size=ROWS))
    assert roles == {"hospital": "number", "hd": "number"}


def test_copies_and_groups_do_not_make_a_measurement_an_identifier():
    rng = np.random.default_rng(0)
    level, other, y, people = (
        rng.integers(100, 999, 200),
        rng.normal(size=200),
        rng.normal(size=200),
        np.arange(200).repeat(8),
    )
    assert roles_of({"ldl": level[people], "x": other[people]}, y[people])[0]["ldl"] == "number"
    assert (
        roles_of({"ldl": level[people], "x": rng.normal(size=1600)}, y[people], people)[0]["ldl"] == "number"
    )


def test_a_ratings_table_scores_as_well_with_numbers_as_with_names():
    rng = np.random.default_rng(0)
    who, what = rng.integers(300, size=ROWS), rng.integers(100, size=ROWS)
    y = rng.normal(size=300)[who] + rng.normal(size=100)[what] + rng.normal(size=ROWS) / 2
    scores = []
    for spell in np.asarray, lambda numbers: np.char.add("u", numbers.astype(str)):
        train, test = (
            {"a": spell(who[rows]), "b": spell(what[rows])} for rows in (slice(2500), slice(2500, None))
        )
        with warnings.catch_warnings(action="ignore"):
            scores.append(
                thalweg.Regressor(random_state=0, n_jobs=1).fit(train, y[:2500]).score(test, y[2500:])
            )
    assert scores[0] > scores[1] - 0.02 > 0.7

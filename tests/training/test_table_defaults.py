"""What a default fit of a table does about copies of rows, and about the size of its file."""

import numpy as np
import pandas as pd

import thalweg
from thalweg._training.optimize import trainer


def refit_over_best(monkeypatch, x, y):
    epochs, repeat = [], trainer._repeat
    monkeypatch.setattr(trainer, "_repeat", lambda *given: epochs.append(given[3]) or repeat(*given))
    model = thalweg.Regressor(random_state=0).fit(x, y)
    return epochs[-1] / model.recipe_["best_epoch"]


def test_a_refit_is_longer_for_copies_and_not_for_rows_that_are_alike_by_chance(monkeypatch):
    random = np.random.default_rng(0)
    x, rows = random.normal(size=(300, 3)), np.r_[:300, :120]
    y = x[:, 0] + random.normal(size=300)
    assert refit_over_best(monkeypatch, x[rows], y[rows]) == 3
    assert refit_over_best(monkeypatch, x[rows], x[rows, 0] + random.normal(size=420)) == 1


def test_a_small_table_with_a_column_of_names_gives_a_small_file(tmp_path):
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list("abcdefghiklmnoprstu"), (1500, 7))]
    X = pd.DataFrame(
        {"age": random.random(700), "name": [" ".join(random.choice(words, 4)) for _ in range(700)]}
    )
    model = thalweg.Classifier(roles={"name": "text"}, random_state=0).fit(X, X.age > 0.5)
    model.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 600_000
    assert model.score(X, X.age > 0.5) > 0.95

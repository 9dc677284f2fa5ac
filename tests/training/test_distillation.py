"""Made-up rows are mixtures of training rows, with the targets that trees give them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import thalweg
from thalweg._engines.interface import Examples
from thalweg._training.data.distillation import rows_from_trees

random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": np.where(random.random(400) < 0.1, np.nan, random.random(400)),
        "town": random.choice(["Ash", "Elm", "Oak"], 400),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 400, 400), "D"),
    }
)


@pytest.fixture(scope="module")
def encoder():
    return thalweg.Regressor(epochs=1, validation_fraction=0).fit(X, np.arange(400))._model.encoder


def made_up(encoder, y, regression):
    return rows_from_trees(encoder, Examples(encoder.transform(X), sparse.csr_array(y)), regression, 2000, 0)


def test_a_made_up_rows_target_follows_its_own_cells(encoder):
    rows = made_up(encoder, (2.0 * (X.town == "Elm") + X["size"].isna()).to_numpy()[:, None], True)
    x, (_, size, town, _) = rows.x.toarray(), encoder.starts
    elm = town + encoder.encoders[2].spellings.index("Elm")
    assert abs(rows.y.toarray()[:, 0] - 2 * (x[:, elm] > 0) - (x[:, size + 1] > 0)).mean() < 0.05
    assert len(np.unique(x, axis=0)) > 800


def test_a_class_of_one_row_or_of_none_keeps_its_output(encoder):
    classes = np.where(np.arange(400) == 7, 3, 2 * (X.town == "Elm"))
    y = made_up(encoder, np.eye(4)[classes], False).y.toarray()
    np.testing.assert_allclose(y.sum(axis=1), 1)
    assert not y[:, 1].any() and 0.25 < y[:, 2].mean() < 0.42

"""The prediction kernel gives what the plain forward pass does, however the rows are batched."""

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg._features.encoder import read_input
from thalweg._model.sparse_pass import Inputs


def table(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "rooms": np.where(random.random(rows) < 0.1, np.nan, random.integers(1, 9 + seed, rows)),
            "area": random.lognormal(size=rows),
            "town": random.choice(list("abcd"), rows),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 90, rows), "D"),
        }
    )
    return X, (X.rooms.fillna(3) + X.area + (X.town == "a")).to_numpy()


@pytest.mark.parametrize(
    "settings", [{}, {"hidden": (7, 5, 3)}, {"hidden": ()}, {"activation": "tanh"}, {"engine": "reference"}]
)
@pytest.mark.parametrize("classes", [0, 3])
def test_many_rows_and_single_rows_get_the_merged_networks_logits(settings, classes):
    X, y = table(300, 0)
    kind = thalweg.Classifier if classes else thalweg.Regressor
    fitted = kind(epochs=2, random_state=0, **settings).fit(X, y.astype(int) % classes if classes else y)
    model, new = fitted._model, table(3000, 4)[0]
    z = fitted.encode(new).astype(float) @ fitted.weights_[0] + fitted.biases_[0]
    for weights, biases in zip(fitted.weights_[1:], fitted.biases_[1:], strict=True):
        z = (np.tanh(z) if "activation" in settings else np.maximum(z, 0)) @ weights + biases

    def logits(rows):
        return model.logits(model.encoder.unjoined(read_input(rows)))

    np.testing.assert_allclose(logits(new), z, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(np.vstack([logits(new[k : k + 1]) for k in range(5)]), z[:5], 1e-12, 1e-12)
    assert logits(new[:0]).shape == (0, z.shape[1])


def test_only_columns_whose_values_recur_are_looked_up():
    model = thalweg.Regressor(epochs=1, random_state=0).fit(*table(300, 0))._model
    columns = model.encoder.unjoined(read_input(table(3000, 4)[0]))
    inputs = Inputs.of_columns(*columns, model.ensemble.folded.input_weights, 1)
    assert inputs.places.shape == (3000, 2)

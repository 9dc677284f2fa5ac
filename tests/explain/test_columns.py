import numpy as np
import pandas as pd
import pytest

import thalweg

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "noise": RANDOM.normal(size=900),
        "hour": RANDOM.integers(0, 24, 900),
        "shop": RANDOM.choice(["a", "b"], 900),
    }
)
SALES = 10 * (TABLE.hour == 8) + 2 * (TABLE.shop == "b") + RANDOM.normal(0, 0.1, 900)


def test_columns_come_in_order_of_need_with_their_partial_dependence():
    model = thalweg.Regressor(random_state=0).fit(TABLE[150:], SALES[150:])
    hour, shop, noise = records = model.explain_columns(TABLE[:150], SALES[:150])
    assert [record["column"] for record in records] == ["hour", "shop", "noise"]
    assert shop["importance"] == pytest.approx(shop["score_drop"]) and abs(noise["importance"]) < 0.05
    assert max(hour["curve"], key=lambda point: point["prediction"])["value"] == 8
    for point in shop["curve"]:
        assert point["prediction"] == pytest.approx(
            model.predict(TABLE[:150].assign(shop=point["value"])).mean()
        )
    with pytest.raises(ValueError, match="same target"):
        model.explain_columns(TABLE[:5], [1] * 5)


def test_a_raw_matrix_has_curves_for_the_label_asked_for():
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = np.where(x[:, 1] > 0, "up", "down")
    model = thalweg.Classifier(roles="raw", random_state=0, epochs=20).fit(x, y)
    first = model.explain_columns(x, y, label="down")[0]
    assert (first["column"], first["label"]) == ("x1", "down")
    assert first["curve"][0]["prediction"] > 0.5 > first["curve"][-1]["prediction"]


def test_suggestions_are_uncertain_and_unlike_each_other():
    model = thalweg.Classifier(random_state=0).fit(
        [f"{word} {n}" for n in range(20) for word in ("great film", "awful book")], [1, 0] * 20
    )
    sure = [f"{word} {n}" for n in range(10) for word in ("great film", "awful book")]
    pool = ["great book"] * 30 + sure + ["awful film"]
    assert sorted(pool[row] for row in model.suggest(pool, rows=2)) == ["awful film", "great book"]
    assert sorted(model.suggest(pool, rows=500)) == list(range(len(pool)))
    with pytest.raises(ValueError, match="rows cannot be 0"):
        model.suggest(pool, rows=0)

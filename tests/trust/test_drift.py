"""Drift and novelty."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import thalweg
from thalweg._cli import main

FAULTS = {
    "cents": (lambda X: X.assign(charges=100 * X.charges), "charges", "out_of_range"),
    "respelled": (lambda X: X.replace("monthly", "by month"), "contract", "unknown_categories"),
    "blank": (lambda X: X.assign(months=np.nan), "months", "gaps"),
    "earlier": (lambda X: X.assign(joined=X.joined - pd.Timedelta(days=900)), "joined", "out_of_range"),
}
OTHER_SUBJECT = [f"which river {number} flows past the tallest mountain" for number in range(50)]


@pytest.fixture(scope="module")
def churn(customers):
    return thalweg.Classifier(random_state=0).fit(*customers(2000, 0))


@pytest.fixture(scope="module")
def router(tickets):
    return thalweg.Classifier(random_state=0).fit(*tickets(1500, 0))


@pytest.mark.parametrize("rows", [1, 20, 300, 20_000])
def test_rows_like_the_training_rows_raise_nothing(churn, router, customers, tickets, rows):
    for seed in range(1, 2 if rows > 1000 else 15):
        assert churn.drift(customers(rows, seed)[0]) == router.drift(tickets(min(rows, 3000), seed)[0]) == []


@pytest.mark.parametrize("rows", [20, 1000])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_column_is_named_and_no_other(churn, customers, fault, rows):
    spoil, column, kind = FAULTS[fault]
    found = [own for own in churn.drift(spoil(customers(rows, 1)[0])) if own["column"]]
    assert [(own["column"], own["kind"]) for own in found] == [(column, kind)]
    assert repr(column) in found[0]["message"]


def test_a_shift_within_the_range_shows_in_the_column_and_the_predictions(churn, customers):
    X, _ = customers(3000, 1)
    found = churn.drift(X[X.charges > 80])
    assert [(own["column"], own["kind"]) for own in found] == [
        ("charges", "distribution"),
        (None, "predictions"),
    ]


def test_texts_of_another_subject_have_unknown_words(router):
    assert router.drift(OTHER_SUBJECT)[0]["kind"] == "unknown_words"


def shops(rows, seed, count=50):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "shop": [f"shop {own}" for own in random.integers(count, size=rows)],
            "plan": random.choice(["plain", "gold", "trial"], rows, p=[0.6, 0.34, 0.06]),
            "size": np.where(random.random(rows) < 0.25, np.nan, random.normal(size=rows)),
            "cost": (cost := random.normal(size=rows)),
            "price": cost + 0.3 * random.normal(size=rows),
        }
    )
    return X, random.random(rows) < 0.5


@pytest.fixture(scope="module")
def chain():
    return thalweg.Classifier(hidden=(), random_state=0).fit(*shops(4000, 0))


@pytest.mark.parametrize(
    ("change", "column", "kind"),
    [
        (lambda X: X.assign(shop=shops(len(X), 2, count=10)[0].shop), "shop", "distribution"),
        (lambda X: X.replace("trial", "gold"), "plan", "distribution"),
        (lambda X: X.assign(size=X["size"].fillna(X.cost)), "size", "gaps"),
        (lambda X: X.assign(size=X["size"].clip(-1.2, 1.2)), "size", "distribution"),
        (lambda X: X.assign(price=X.price.to_numpy()[::-1]), None, "novelty"),
    ],
    ids=["shops vanish", "a rare plan vanishes", "gaps are filled", "tails are cut", "columns part"],
)
def test_a_change_is_seen_in_either_direction(chain, change, column, kind):
    X, _ = shops(1000, 1)
    assert chain.drift(X) == []
    assert (column, kind) in [(own["column"], own["kind"]) for own in chain.drift(change(X))]


def test_texts_of_a_new_class_are_seen_though_their_words_are_known(tickets):
    (X, y), (new, labels) = ((np.array(X), y) for X, y in (tickets(6000, 0), tickets(1500, 1)))
    model = thalweg.Classifier(random_state=0).fit(X[y != "cash"].tolist(), y[y != "cash"])
    known, strange = new[labels != "cash"].tolist(), new[labels == "cash"].tolist()
    assert model.drift(known[:900]) == []
    assert model.drift(known[:600] + strange[:300])[0]["kind"] in ("novelty", "unknown_words")


def test_a_wide_matrix_names_its_column():
    X = np.random.default_rng(0).normal(size=(600, 120))
    model = thalweg.Classifier(random_state=0).fit(X[:400], X[:400, 0] > 0)
    assert model.drift(X[400:]) == []
    assert [own["column"] for own in model.drift(X[400:] + 50 * (np.arange(120) == 7))] == ["8"]


def separation(model, usual, strange):
    scores = np.concatenate([model.novelty(usual), model.novelty(strange)])
    return roc_auc_score(np.arange(len(scores)) >= len(usual), scores)


def test_texts_of_another_subject_are_novel(router, tickets):
    assert separation(router, tickets(500, 1)[0], OTHER_SUBJECT) > 0.99


@pytest.mark.parametrize(
    "spoil",
    [
        FAULTS["cents"][0],
        FAULTS["blank"][0],
        lambda X: X.assign(contract="weekly"),
        lambda X: X.assign(paid=70 * (72 - X.months))[abs(X.months - 36) > 15],
    ],
)
def test_odd_cells_and_odd_combinations_are_novel(churn, customers, spoil):
    assert separation(churn, customers(500, 1)[0], spoil(customers(500, 2)[0])) > 0.97


def test_a_later_date_is_neither_novel_nor_drift(churn, customers):
    X, _ = customers(200, 1)
    later = X.assign(joined=X.joined + pd.Timedelta(days=900))
    np.testing.assert_allclose(churn.novelty(later), churn.novelty(X))
    assert churn.drift(later) == []


def test_the_command_gives_the_same_findings(churn, customers, tmp_path, capsys):
    X = FAULTS["respelled"][0](customers(300, 1)[0])
    X.to_csv(tmp_path / "new.csv", index=False)
    churn.save(tmp_path / "m")
    assert not main(["drift", str(tmp_path / "m"), str(tmp_path / "new.csv"), "--json"])
    assert json.loads(capsys.readouterr().out) == churn.drift(X)
    assert not main(["drift", str(tmp_path / "m"), str(tmp_path / "new.csv")])
    assert "'by month'" in capsys.readouterr().out


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("row", [3, 199])
def test_a_raw_matrix_has_the_range_of_all_its_rows(order, row):
    X = np.random.default_rng(0).random((200, 4))
    usual = X.copy()
    X[row, 2] = 50
    model = thalweg.Regressor(roles="raw", epochs=1, random_state=0).fit(np.array(X, order=order), X[:, 0])

    def out_of_range(scale):
        found = model.drift(usual * [1, 1, scale, 1])
        return [own["column"] for own in found if own["kind"] == "out_of_range"]

    assert (out_of_range(45), out_of_range(5000)) == ([], ["3"])


def test_a_wide_raw_matrix_adds_no_profile_to_the_file(tmp_path):
    X = np.random.default_rng(0).random((50, 5000))
    thalweg.Regressor(roles="raw", hidden=(), epochs=1).fit(X, X[:, 0]).save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 100 * X.shape[1]


def test_predict_judges_sorted_files_by_all_their_rows(churn, customers, tmp_path, capsys):
    churn.save(model := tmp_path / "m")
    X, _ = customers(2000, 1)
    for name, rows in {"usual": X, "dear": X.assign(charges=100 * X.charges)}.items():
        (folder := tmp_path / name).mkdir()
        for part in range(5):
            rows.sort_values("charges")[400 * part :][:400].to_csv(folder / f"{part}.csv", index=False)
        assert main(["predict", str(model), str(folder)]) == 0
        assert ("unlike the training rows" in capsys.readouterr().err) == (name == "dear")

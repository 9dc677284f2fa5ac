"""Write small models of each kind, with their predictions, for later releases to open.

    python tools/golden_models.py

Run it when the format or the encoder gets a new version: each pair has a folder in tests/model/golden.
A folder that has been released is never written again. All the rows are made up here.
"""

import argparse
import json
import os
import sys
import tempfile
import warnings
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from scipy import sparse

import thalweg
from thalweg._model.io.file import MODEL_FILE
from thalweg._training.optimize.checkpoint import Checkpoint

TESTS = Path(__file__).absolute().parents[1] / "tests"
TOPICS = {
    "très bon": ["Superb", "délicieux", "schön", "прекрасно", "好吃", "😀"],
    "плохо": ["awful", "exécrable", "ÜBEL", "ужасно", "难吃", "😡"],
    "中立": ["so-so", "mäßig", "μέτριος", "عادي", "ठीक", "İyi"],
}
FILLER = ["the", "soup", "Straße", "was", "l'été", "42", "!", "и"]
ODD_TEXTS = ["", "never seen", "DE\u0301LICIEUX ｓｏｕｐ", "STRASSE\tUJASNO ужасно!!", "好吃好吃 👩‍🍳"]


def texts(random, rows, topics):
    labels = [list(TOPICS)[row % topics] for row in range(rows)]
    words = [[*random.choice(FILLER, 3), *random.choice(TOPICS[label], 2)] for label in labels]
    return [" ".join(random.permutation(row)) for row in words], labels


def table(random, rows):
    area, towns = random.lognormal(4, 0.5, rows).round(1), random.choice(["Århus", "Elm", "7"], rows)
    area[::5] = 50.0
    price = 2 * area + 90 * (towns == "Elm")
    columns = {
        "area": [None if row % 17 == 3 else value for row, value in enumerate(area.tolist())],
        "town": [None if row % 19 == 4 else value for row, value in enumerate(towns.tolist())],
        "fee": [f"{cents // 100},{cents % 100:02} €" for cents in random.integers(100, 9999, rows)],
        "sold": [f"{13 + row % 15}/{1 + row % 12:02}/2024" for row in range(rows)],
        "remark": texts(random, rows, 2)[0],
        "id": [f"row-{row}" for row in range(rows)],
    }
    return columns, price


def cases(scratch):
    """Each model's name, estimator, rows, labels, and rows to predict."""
    random, small = np.random.default_rng(0), {"hidden": (4,), "epochs": 5, "random_state": 0}
    for name, topics in (("binary_text", 2), ("multiclass_text", 3)):
        X, y = texts(random, 150, topics)
        yield name, thalweg.Classifier(**small), X, y, X[:5] + ODD_TEXTS
    tags = [[label, *["soup"] * ("soup" in text)] for text, label in zip(X, y, strict=True)]
    yield "multilabel_text", thalweg.Classifier(**small), X, tags, X[:5] + ODD_TEXTS
    yield "textbook_text", thalweg.Classifier(recipe="textbook", **small), X, y, X[:5] + ODD_TEXTS

    columns, price = table(random, 240)
    new = {name: [*cells[:8], None] for name, cells in columns.items()}
    new["area"][1:3], new["town"][:2] = [-1e9, 1e9], ["ÅRHUS", "Oak"]
    roles = {"remark": "text", "id": "ignore"}
    yield "mixed_table", thalweg.Classifier(roles=roles, **small), pa.table(columns), price > 150, new
    plain = ("area", "town")
    X, new = pa.table(columns).select(plain), {name: new[name] for name in plain}
    yield "regression", thalweg.Regressor(activation="tanh", **small), X, price, new

    codes = np.arange(1500)[:, None] % 100 * 9.99
    yield "price_points", thalweg.Classifier(**small), codes, np.arange(1500) % 2, np.array([[9.99], [9.991]])

    x = random.normal(size=(120, 104)).round(2)
    y = (x[:, 0] > 0).astype(int) + (x[:, 1] > 0)
    yield "raw_matrix", thalweg.Classifier(roles="raw", **small), x[:, :3], y, x[:4, :3]
    yield "dense_matrix", thalweg.Classifier(activation="sigmoid", **small), x, y, x[:3]
    x = x * (abs(x) > 2)
    yield "sparse_matrix", thalweg.Classifier(**small), sparse.csr_array(x), y, x[:3]
    x = random.normal(size=(30, 3)).round(2)
    yield "textbook", thalweg.Regressor(recipe="textbook", **small), x, x[:, :2] * x[:, 2:], x[:4]

    X, y = texts(random, 400, 3)
    yield "rule", thalweg.Classifier(precision=0.9, costs={"плохо": 3}, **small), X, y, X[:5] + ODD_TEXTS
    yield "small_file", thalweg.Classifier(max_size="30kB", random_state=0), X, y, X[:5] + ODD_TEXTS
    x = random.normal(size=(400, 2)).round(2)
    counts = random.poisson(np.exp(x[:, 0]))
    yield "poisson", thalweg.Regressor(loss="poisson", **small), x, counts, x[:4]
    yield "quantile", thalweg.Regressor(loss="quantile", quantile=0.9, **small), x, counts, x[:4]
    narrow = {"max_size": "40kB", "random_state": 0}
    yield "floor", thalweg.Regressor(**narrow), x, np.maximum(x[:, 0] + 1, 0), 3 * x[:4]
    yield "log_scale", thalweg.Regressor(**narrow), x, np.exp(1.2 * x.sum(axis=1)), 3 * x[:4]
    yield "trend", thalweg.Regressor(**narrow), x, 3 * x[:, 0], 9 * x[:4]

    X, new = pa.table(columns).select(plain), {"area": [1.0, 50.0, 1e4, None], "town": ["Elm"] * 4}
    yield "monotone", thalweg.Regressor(monotone={"area": 1}, hidden=(8,), random_state=0), X, price, new
    yield (
        "leaky_relu",
        thalweg.Classifier(activation="leaky_relu", optimizer="rmsprop", **small),
        X,
        price > 150,
        new,
    )

    start, shops = datetime(2024, 1, 1, tzinfo=ZoneInfo("America/Denver")), random.integers(101, 113, 400)
    times = [start + timedelta(hours=13 * row) for row in range(400)]
    X, sales = (
        pa.table({"at": times, "shop_id": shops}),
        shops % 5 + np.array([own.hour for own in times]) / 6,
    )
    new = {"at": ["2024-03-01 09:00", "2024-09-01T09:00:00Z", "2025-06-01 23:00"], "shop_id": [101, 112, 7]}
    yield "in_date_order", thalweg.Regressor(**small), X, sales + random.normal(0, 0.2, 400), new

    yield from encoder_cases(random, small, scratch)


def encoder_cases(random, small, cache):
    """With the tests' tiny encoder, put in a cache under a name, so that no model holds a folder's path."""
    sys.path.append(str(TESTS))
    from encoders import make_encoder

    os.environ |= {"SENTENCE_TRANSFORMERS_HOME": str(cache), "HF_HUB_OFFLINE": "1"}
    kinds = {"animal": ["dog", "cat", "goat"], "vehicle": ["car", "bus", "van"]}
    encoder, y, folder, commit = "tests/tiny", list(kinds) * 75, cache / "models--tests--tiny", "0" * 40
    make_encoder(folder / "snapshots" / commit, alike=list(kinds.values()), layers=2)
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(commit)
    X = [" ".join(["we saw a", *random.choice(kinds[label], 4)]) for label in y]
    new = ["a goat", "we saw a van", *ODD_TEXTS]
    yield "held_encoder", thalweg.Classifier(embedding=encoder, **small), X, y, new
    yield "taught", thalweg.Classifier(teacher=encoder, **small), X, y[:10] + [None] * 140, new


def write_model(folder, name, estimator, X, y, new):
    estimator.fit(X, y).save(folder / f"{name}.thalweg")
    form = {list: "texts", dict: "table", np.ndarray: "matrix"}[type(new)]
    rows = pa.table(new) if form == "table" else new
    expected = {form: new, "predict": estimator.predict(rows)}
    if hasattr(estimator, "predict_proba"):
        expected["predict_proba"] = estimator.predict_proba(rows)
        expected["decide"] = estimator.decide(rows)
    if estimator._model.intervals:
        expected["predict_interval"] = estimator.predict_interval(rows, coverage=0.8)
    if estimator._model.sets:
        expected["predict_set"] = estimator.predict_set(rows, coverage=0.8)
    if estimator._model.novelty:
        expected["novelty"] = estimator.novelty(rows)
    write_json(folder / f"{name}.json", expected)


def write_checkpoint(folder):
    """The end of a run that had neither averaging nor calibration, so that its weights are the model's."""
    x = np.random.default_rng(1).normal(size=(40, 3)).round(2)
    settings = {"hidden": (4,), "optimizer": "adam", "learning_rate": 0.05, "epochs": 3, "random_state": 0}
    checkpoint = Checkpoint(folder / "run.checkpoint", resume=False, interval=0)
    model = thalweg.Classifier(roles="raw", validation_fraction=0, **settings)
    model._fit(x, x[:, 0] > 0, checkpoint=checkpoint)
    expected = {"matrix": x[:4], "predict_proba": model.predict_proba(x[:4]), "loss": model.history_["loss"]}
    write_json(folder / "run.json", expected)


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, default=np.ndarray.tolist) + "\n", "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--force", action="store_true", help="write over a folder that is not yet released")
    name = "format-{format}-encoder-{encoder}".format(**MODEL_FILE.versions)
    folder = TESTS / "model" / "golden" / name
    if not parser.parse_args().force and folder.exists():
        parser.error(f"{folder} exists, and holds what earlier releases wrote")
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases(Path(scratch)):
            write_model(folder, *case)
    write_checkpoint(folder)


if __name__ == "__main__":
    main()

"""Poisson and quantile losses beside LightGBM with the same objective, and an epoch's cost under each.

python benchmarks/losses.py DATA TABLES
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from lightgbm import LGBMRegressor
from sets import for_trees, read_rows
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import thalweg


def epoch_seconds(X: Any, y: Any, **settings: Any) -> float:
    """The CPU time of one more epoch, as the least of three tries."""

    def seconds(epochs: int) -> float:
        model = thalweg.Regressor(
            epochs=epochs, learning_rate=0.003, validation_fraction=0, n_jobs=1, **settings
        )
        started = time.process_time()
        model.fit(X[:3000], y[:3000])
        return time.process_time() - started

    short, long = (min(seconds(epochs) for _ in range(3)) for epochs in (1, 11))
    return (long - short) / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", type=Path)
    folders = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [(folders.data / "bike", None), (folders.tables / "doctor_visits", None)]
    cases += [(folders.data / "california", level) for level in (0.1, 0.9)]
    print(
        "| Set | Measure | Thalweg | LightGBM | Ratio | Epoch against squared error's |\n" + "|---" * 6 + "|"
    )
    for folder, level in cases:
        (X, y), (X_test, y_test) = read_rows(folder, "train"), read_rows(folder, "test")
        settings = {"loss": "quantile", "quantile": level} if level else {"loss": "poisson"}
        measure = partial(mean_pinball_loss, alpha=level) if level else mean_poisson_deviance
        ours = measure(y_test, thalweg.Regressor(random_state=0, **settings).fit(X, y).predict(X_test))
        trees, trees_test = for_trees(X, X_test)
        peer = LGBMRegressor(objective=settings["loss"], alpha=level or 0.9, n_jobs=1, verbose=-1).fit(
            trees, y
        )
        theirs = measure(y_test, peer.predict(trees_test))
        slowdown = epoch_seconds(X, y, **settings) / epoch_seconds(X, y, loss="squared_error")
        name = f"pinball loss at {level}" if level else "Poisson deviance"
        print(
            f"| {folder.name} | {name} | {ours:.5g} | {theirs:.5g} | {ours / theirs:.2f} | {slowdown:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""The automatic rate against the best of a sweep, under the textbook recipe or, with DATA, the default one.

python benchmarks/rates.py [DATA]

The excess is the automatic run's final loss less the sweep's best, as a share of a constant guess's loss.
"""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
from sets import read_set
from sklearn.datasets import load_breast_cancer, load_digits, make_friedman1, make_moons
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

import thalweg

SETS = ("sst2", "trec6", "banking77", "tweet_emotion", "telco", "california", "wine_quality", "titanic")
SWEEP = 10.0 ** np.arange(-9, 7, 1 / 3)


def problems() -> dict[str, tuple]:
    cancer, digits = load_breast_cancer(return_X_y=True), load_digits(return_X_y=True)
    friedman = make_friedman1(500, noise=0.5, random_state=0)
    moons, batches = make_moons(300, noise=0.2, random_state=0), {"batch_size": 64, "epochs": 10}
    classes, numbers = thalweg.Classifier, thalweg.Regressor
    return {
        "cancer, one neuron": (classes, {"hidden": ()}, scale(cancer[0]), cancer[1]),
        "moons, tanh 16": (classes, {"hidden": (16,), "activation": "tanh"}, *moons),
        "digits, ReLU 32": (classes, {"hidden": (32,), **batches}, digits[0][:640] / 16, digits[1][:640]),
        "Friedman, ReLU 16-16": (numbers, {"hidden": (16, 16)}, scale(friedman[0]), friedman[1]),
    }


def final_loss(
    kind: type, settings: dict, X: np.ndarray, y: np.ndarray, rate: float | str
) -> tuple[float, float]:
    try:
        model = kind(recipe="textbook", learning_rate=rate, random_state=0, **settings).fit(X, y)
    except thalweg.DivergenceError:
        return np.inf, np.nan
    if kind is thalweg.Regressor:
        return np.mean((model.predict(X) - y) ** 2) / 2, model.recipe_["learning_rate"]
    return log_loss(y, model.predict_proba(X)), model.recipe_["learning_rate"]


def sweep_defaults(folder: Path) -> None:
    """Default fits, and the same at a ninth to nine times their rate. The test rows pick the sweep's best."""
    print("| Set | ÷ 9 | ÷ 3 | Default | × 3 | × 9 | Behind the best |\n" + "|---" * 7 + "|")
    for name in SETS:
        data, scores = read_set(folder, name), []
        default = data.estimator(random_state=0).fit(data.X, data.y)
        for factor in (1 / 9, 1 / 3, 1, 3, 9):
            model = data.estimator(random_state=0, learning_rate=factor * default.recipe_["learning_rate"])
            try:
                scores.append(data.score(default if factor == 1 else model.fit(data.X, data.y)))
            except thalweg.DivergenceError:
                scores.append(-np.inf)
        cells = " | ".join(f"{score:.4f}" if score > -np.inf else "diverged" for score in scores)
        print(f"| {name} | {cells} | {100 * (max(scores) - scores[2]):.2f} |", flush=True)


def sweep_textbook() -> None:
    print("| Problem | Optimizer | Inputs × | Automatic rate | Sweep's best | Excess |\n" + "|---" * 6 + "|")
    excesses = []
    cases = itertools.product(problems().items(), ("sgd", "momentum", "adam"), (0.001, 1, 1000))
    for (name, (kind, settings, X, y)), optimizer, factor in cases:
        settings = {"epochs": 100, "optimizer": optimizer} | settings
        shares = np.bincount(y) / len(y) if kind is thalweg.Classifier else None
        constant = y.var() / 2 if shares is None else -shares @ np.log(shares)
        loss, rate = final_loss(kind, settings, X * factor, y, "auto")
        best, best_rate = min(final_loss(kind, settings, X * factor, y, rate) for rate in SWEEP)
        excesses.append((loss - best) / constant)
        print(
            f"| {name} | {optimizer} | {factor:g} | {rate:.2g} | {best_rate:.2g} | {excesses[-1]:+.1%} |",
            flush=True,
        )
    within, diverged = sum(excess <= 0.05 for excess in excesses), np.isinf(excesses).sum()
    print(f"{within} of {len(excesses)} within 5%; worst {max(excesses):+.1%}; {diverged} diverged")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sweep_defaults(Path(sys.argv[1])) if sys.argv[1:] else sweep_textbook()

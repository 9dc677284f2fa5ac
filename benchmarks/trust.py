"""The decision rule, intervals and sets beside MAPIE, novelty, drift, and what folds cost.

python benchmarks/trust.py DATA [--only rule intervals sets novelty drift folds]
"""

import argparse
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sets import read_set
from sklearn.metrics import roc_auc_score

import thalweg

# The sets whose test file is a random fifth of the rows.
RANDOM = (
    "mr",
    "sms_spam",
    "waimai",
    "bank",
    "telco",
    "titanic",
    "clothing",
    "california",
    "bike",
    "wine_quality",
)


def fitted(data, **parameters):
    return data.estimator(random_state=0, **parameters).fit(data.X, data.y)


def for_mapie(data, rows) -> SimpleNamespace:
    """A model of these rows, less `n_features_in_`: MAPIE would try it on zeros, and 0 is no date."""
    model = data.estimator(random_state=0).fit(data.X[rows], data.y[rows])
    return SimpleNamespace(fit=model.fit, predict=model.predict, is_fitted=True)


def rule(folder: Path) -> None:
    data = read_set(folder, "banking77")
    model = fitted(data, precision=0.95)
    decided = model.decide(data.X_test)
    answered = np.array([label is not None for label in decided])
    foreign = np.mean([label is not None for label in model.decide(read_set(folder, "trec6").X_test)])
    right = np.mean((decided == data.y_test)[answered])
    print(f"banking77 at 0.95: answered {answered.mean():.1%} ({model.rule_['answered']:.1%} foreseen)")
    print(f"right {right:.1%}; of trec6's questions it answers {foreign:.1%}")


def intervals(folder: Path) -> None:
    from mapie.regression import SplitConformalRegressor

    for name in ("california", "bike"):
        data = read_set(folder, name)
        model, held = fitted(data), np.random.default_rng(0).random(len(data.y)) < 0.1
        inner = for_mapie(data, ~held)
        peer = SplitConformalRegressor(inner, confidence_level=0.9).conformalize(data.X[held], data.y[held])
        fifths = np.array_split(np.argsort(model.predict(data.X_test)), 5)
        both = {
            "Thalweg": model.predict_interval(data.X_test),
            "MAPIE": peer.predict_interval(data.X_test)[1][..., 0],
        }
        for who, bounds in both.items():
            covered = (bounds[:, 0] <= data.y_test) & (data.y_test <= bounds[:, 1])
            worst = min(covered[fifth].mean() for fifth in fifths)
            print(
                f"{name}, {who}: covered {covered.mean():.1%}, worst fifth {worst:.1%},",
                f"width {np.diff(bounds).mean():,.1f}",
            )


def sets(folder: Path) -> None:
    from mapie.classification import SplitConformalClassifier

    for name in ("telco", "mr", "tweet_emotion"):
        data = read_set(folder, name)
        model, held = fitted(data), np.random.default_rng(0).random(len(data.y)) < 0.1
        inner = data.estimator(random_state=0).fit(data.X[~held], data.y[~held])
        peer = SplitConformalClassifier(inner, confidence_level=0.9).conformalize(data.X[held], data.y[held])
        theirs = [list(inner.classes_[row]) for row in peer.predict_set(data.X_test)[1][..., 0]]
        for who, own in {"Thalweg": model.predict_set(data.X_test), "MAPIE": theirs}.items():
            covered = np.mean([label in labels for label, labels in zip(data.y_test, own, strict=True)])
            print(f"{name}, {who}: covered {covered:.1%}, {np.mean(list(map(len, own))):.2f} labels a set")


def novelty(folder: Path) -> None:
    for name, foreign in (("banking77", read_set(folder, "trec6").X_test), ("letter", None)):
        data = read_set(folder, name)
        withheld = np.unique(data.y)[::11]
        known, new = ~np.isin(data.y, withheld), np.isin(data.y_test, withheld)
        model = data.estimator(random_state=0).fit(data.X[known], data.y[known])
        for signal, score in (
            ("novelty", model.novelty),
            ("top probability", lambda X, m=model: -m.predict_proba(X).max(1)),
        ):
            usual = score(data.X_test[~new])
            for what, X in (("withheld classes", data.X_test[new]), ("trec6", foreign)):
                if X is not None:
                    auc = roc_auc_score([0] * len(usual) + [1] * len(X), np.concatenate([usual, score(X)]))
                    print(f"{name} against {what}, by {signal}: ROC AUC {auc:.3f}")


def drift(folder: Path) -> None:
    alarms = files = 0
    for name in RANDOM:
        data = read_set(folder, name)
        model, X = fitted(data), data.X_test
        for rows in (
            X,
            X[:20],
            *(X.sample(count, random_state=seed) for seed in range(10) for count in (20, 150)),
        ):
            found = model.drift(rows)
            alarms, files = alarms + bool(found), files + 1
            print(*(f"{name}, {len(rows)} rows: {own['message']}\n" for own in found), end="")
        if name == "telco":
            cents, blank = X.assign(MonthlyCharges=100 * X.MonthlyCharges), X.assign(tenure=np.nan)
            for broken in (cents, X.replace("Month-to-month", "Monthly"), blank):
                print("telco, broken:", model.drift(broken)[0]["message"])
    print(f"{alarms} false alarms in {files} files")


def folds(folder: Path) -> None:
    for name in ("mr", "telco", "banking77"):
        data, seconds = read_set(folder, name), []
        model = data.estimator(random_state=0).fit(data.X[:200], data.y[:200])
        for work in (model.fit, lambda X, y, m=model: thalweg.cross_validate(m, X, y)):
            start = time.process_time()
            work(data.X, data.y)
            seconds.append(time.process_time() - start)
        print(f"{name}: five folds take {seconds[1] / seconds[0]:.1f} times a fit's CPU time")
        if name == "mr":
            shuffled = thalweg.cross_validate(model, data.X, np.random.default_rng(0).permutation(data.y))
            print(f"{name} with shuffled labels: {np.mean(shuffled.scores):.1%}")


def main() -> None:
    parts = {part.__name__: part for part in (rule, intervals, sets, novelty, drift, folds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.only:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()

"""Tables beside peers.csv, by 1 − ROC AUC for two classes, log loss for more, and RMSE for numbers.

python benchmarks/tables.py TABLES [SET ...] [--effort thorough] [--seeds 1] [--time-catboost]

The peers' CPU times are from another machine, unless --time-catboost fits CatBoost again here.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sets import for_trees, peers, read_rows
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import thalweg

MEASURES = {"binary": "1 − AUC", "multiclass": "log loss", "regression": "RMSE"}
PEERS = ["catboost", "lightgbm-bagged", "realmlp"]


def error(task: str, model: Any, X: pd.DataFrame, y: Any) -> float:
    if task == "regression":
        return root_mean_squared_error(y, model.predict(X))
    if task == "binary":
        return 1 - roc_auc_score(y == model.classes_[1], model.predict_proba(X)[:, 1])
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def fit_seconds(model: Any, *arguments: Any, **keywords: Any) -> float:
    started = time.process_time()
    model.fit(*arguments, **keywords)
    return time.process_time() - started


def footprint(model: Any, X: pd.DataFrame) -> dict[str, float]:
    """The file's megabytes, and the CPU microseconds to predict a row among many."""
    started = time.process_time()
    model.predict(X)
    each = (time.process_time() - started) / len(X)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.thalweg")
        return {"megabytes": path.stat().st_size / 1e6, "microseconds": 1e6 * each}


def catboost_seconds(kind: str, X: pd.DataFrame, y: Any) -> float:
    import catboost

    model = getattr(catboost, "CatBoost" + kind)(verbose=0, allow_writing_files=False, thread_count=1)
    (X,) = for_trees(X)
    return fit_seconds(model, X, y, cat_features=list(X.select_dtypes("category")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--effort", default="auto")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--time-catboost", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    thalweg.Regressor(epochs=1).fit(np.eye(4), np.arange(4))  # loads the kernels
    tasks = pd.read_csv(arguments.folder / "sets.csv", index_col="set").task
    known, rows = peers(arguments.folder).pivot(index="set", columns="peer"), {}
    print(
        f"| Set | Error | Thalweg | {' | '.join(PEERS)} | Against CatBoost | CPU s | CatBoost's |\n"
        + "|---" * 9
        + "|"
    )
    for name in arguments.sets or tasks.index:
        (X, y), test = (read_rows(arguments.folder / name, part) for part in ("train", "test"))
        kind = "Regressor" if tasks[name] == "regression" else "Classifier"
        models = [
            getattr(thalweg, kind)(effort=arguments.effort, random_state=seed)
            for seed in range(arguments.seeds)
        ]
        seconds = np.mean([fit_seconds(model, X, y) for model in models])
        ours, theirs = (
            np.mean([error(tasks[name], model, *test) for model in models]),
            known.error.loc[name, PEERS],
        )
        peer_seconds = (
            catboost_seconds(kind, X, y) if arguments.time_catboost else known.seconds.catboost[name]
        )
        rows[name] = {**(ours / theirs), "time": seconds / peer_seconds, **footprint(models[0], test[0])}
        errors = " | ".join("" if np.isnan(value) else f"{value:.4g}" for value in (ours, *theirs))
        times = f"{seconds:.1f} | {peer_seconds:.1f}"
        print(
            f"| {name} | {MEASURES[tasks[name]]} | {errors} | {rows[name]['catboost']:.2f} | {times} |",
            flush=True,
        )
    table = pd.DataFrame(rows).T
    for peer in PEERS:
        ratios = table[peer].dropna()
        worst = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.nlargest(2).items())
        print(
            f"Against {peer}: median {ratios.median():.3f}, "
            f"geometric mean {np.exp(np.log(ratios).mean()):.3f}, "
            f"ahead on {(ratios < 1).sum()} of {len(ratios)}; worst are {worst}"
        )
    print(f"CPU time against CatBoost's: median {table.time.median():.2f}")
    usual = table.median()
    print(f"Median file {usual.megabytes:.2f} MB; {usual.microseconds:.0f} µs to predict a row")


if __name__ == "__main__":
    main()

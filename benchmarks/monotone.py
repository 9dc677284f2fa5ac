"""Monotone effects beside bagged LightGBM with the same constraints, by 1 − ROC AUC or RMSE.

python benchmarks/monotone.py DATA TABLES [SET ...] [--seeds 3]
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sets import for_trees, read_rows
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold

import thalweg

# Of two classes, a direction is that of the later one in sorted order: "good", and "Yes".
CONSTRAINTS = {
    "credit": {"Seniority": 1, "Income": 1, "Assets": 1, "Expenses": -1, "Debt": -1, "Amount": -1},
    "telco": {"tenure": -1, "MonthlyCharges": 1},
    "california": {"median_income": 1, "total_rooms": 1},
    "computers": {"speed": 1, "hd": 1, "ram": 1, "screen": 1},
}


def error(models: list[Any], X: pd.DataFrame, y: Any) -> float:
    """Of the models' mean prediction."""
    if hasattr(models[0], "predict_proba"):
        chances = np.mean([model.predict_proba(X)[:, 1] for model in models], axis=0)
        return 1 - roc_auc_score(y == models[0].classes_[1], chances)
    return root_mean_squared_error(y, np.mean([model.predict(X) for model in models], axis=0))


def bagged_trees(kind: str, X: pd.DataFrame, y: Any, signs: list[int]) -> list[Any]:
    """Five folds, each stopped early on its own held-out rows."""
    settings = {"n_estimators": 3000, "learning_rate": 0.04, "colsample_bytree": 0.6, "verbose": -1}
    settings |= {"n_jobs": 1, "monotone_constraints": signs}
    return [
        getattr(lightgbm, "LGBM" + kind)(**settings).fit(
            X.iloc[kept],
            y[kept],
            eval_set=[(X.iloc[held], y[held])],
            callbacks=[lightgbm.early_stopping(60, verbose=False)],
        )
        for kept, held in KFold(5, shuffle=True, random_state=0).split(X)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Set | Columns | Thalweg, free | Thalweg, monotone | LightGBM, monotone |\n|---|---|---|---|---|")
    for name in arguments.sets or CONSTRAINTS:
        folder = next(own / name for own in arguments.folders if (own / name).exists())
        (X, y), (test, truth) = (read_rows(folder, part) for part in ("train", "test"))
        y, signs = np.asarray(y), CONSTRAINTS[name]
        kind = "Regressor" if y.dtype.kind in "if" else "Classifier"
        errors = [
            np.mean(
                [
                    error([getattr(thalweg, kind)(monotone=own, random_state=seed).fit(X, y)], test, truth)
                    for seed in range(arguments.seeds)
                ]
            )
            for own in (None, signs)
        ]
        by_position, (X, test) = [signs.get(column, 0) for column in X], for_trees(X, test)
        errors.append(error(bagged_trees(kind, X, y, by_position), test, truth))
        print(f"| {name} | {len(signs)} | {' | '.join(f'{own:.5g}' for own in errors)} |", flush=True)


if __name__ == "__main__":
    main()

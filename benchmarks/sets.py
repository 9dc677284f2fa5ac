"""The benchmark sets: a folder for each, with train.csv.gz and test.csv.gz, beside peers.csv."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import thalweg


@dataclass
class Set:
    name: str
    metric: str  # accuracy, r2 or precision@1
    X: pd.DataFrame
    y: Any
    X_test: pd.DataFrame
    y_test: Any

    @property
    def is_text(self) -> bool:
        return self.X.shape[1] == 1

    def estimator(self, **parameters: Any) -> Any:
        return (thalweg.Regressor if self.metric == "r2" else thalweg.Classifier)(**parameters)

    def score(self, model: Any) -> float:
        if self.metric != "precision@1":
            return model.score(self.X_test, self.y_test)
        first = model.classes_[model.predict_proba(self.X_test).argmax(axis=1)]
        return float(np.mean([label in labels for label, labels in zip(first, self.y_test, strict=True)]))


def peers(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "peers.csv")


def read_rows(folder: Path, part: str) -> tuple[pd.DataFrame, Any]:
    """X and y of a set's "train" or "test" file."""
    rows = pd.read_csv(folder / f"{part}.csv.gz", keep_default_na=False, na_values=[""])
    return rows.drop(columns="label"), rows.label.to_numpy()


def for_trees(*frames: pd.DataFrame) -> list[pd.DataFrame]:
    """With dates as numbers, and other strings as categories that all the frames share."""
    X = pd.concat(frames, keys=range(len(frames)))
    for name in X.select_dtypes(exclude=["number", "bool"]):
        is_date = X[name].astype(str).str.match(r"\d{4}-\d\d-\d\d").all()
        X[name] = (
            pd.to_datetime(X[name], utc=True).astype("int64")
            if is_date
            else X[name].fillna("").astype("category")
        )
    return [X.set_axis(range(X.shape[1]), axis=1).loc[part] for part in range(len(frames))]


def read_set(folder: Path, name: str, tuning: bool = False) -> Set:
    """When `tuning`, a fifth of the training file stands in for the test file, which is not read."""
    metric, (X, y) = peers(folder).set_index("set").metric[[name]].iloc[0], read_rows(folder / name, "train")
    if tuning:
        held = np.random.default_rng(0).random(len(X)) < 0.2
        X, y, X_test, y_test = X[~held], y[~held], X[held], y[held]
    else:
        X_test, y_test = read_rows(folder / name, "test")
    if metric == "precision@1":
        y, y_test = ([cell.split("|") for cell in part] for part in (y, y_test))
    return Set(name, metric, X, y, X_test, y_test)

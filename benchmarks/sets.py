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


def read_set(folder: Path, name: str, tuning: bool = False) -> Set:
    """When `tuning`, a fifth of the training file stands in for the test file, which is not read."""

    def read(part: str) -> pd.DataFrame:
        return pd.read_csv(folder / name / f"{part}.csv.gz", keep_default_na=False, na_values=[""])

    metric, train = peers(folder).set_index("set").metric[[name]].iloc[0], read("train")
    if tuning:
        held = np.random.default_rng(0).random(len(train)) < 0.2
        train, test = train[~held], train[held]
    else:
        test = read("test")

    def split(rows: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
        y = [cell.split("|") for cell in rows.label] if metric == "precision@1" else rows.label.to_numpy()
        return rows.drop(columns="label"), y

    return Set(name, metric, *split(train), *split(test))

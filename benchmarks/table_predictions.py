"""The CPU time to predict 100,000 rows of a table on one thread, beside CatBoost's.

python benchmarks/table_predictions.py DATA [SET ...]

Both learn from the training file with no settings. The rows are drawn from the training and test files,
with replacement. CatBoost is given its categories already converted, outside the clock.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
from sets import for_trees, read_rows

import thalweg


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=["california", "adult"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Set | Thalweg, s | CatBoost, s | Ratio |\n|---|---|---|---|")
    for name in arguments.sets:
        (X, y), (test, _) = (read_rows(arguments.folder / name, part) for part in ("train", "test"))
        rows = pd.concat([X, test]).sample(100_000, replace=True, random_state=0).reset_index(drop=True)
        kind = "Regressor" if np.asarray(y).dtype.kind == "f" else "Classifier"
        model = getattr(thalweg, kind)(n_jobs=1, random_state=0).fit(X, y)
        X, converted = for_trees(X, rows)
        trees = getattr(catboost, "CatBoost" + kind)(verbose=0, allow_writing_files=False)
        trees.fit(X, y, cat_features=list(X.select_dtypes("category")))
        both = partial(model.predict, rows), partial(trees.predict, converted, thread_count=1)
        ours, theirs = np.median([[seconds(own) for own in both] for _ in range(7)], axis=0)
        print(f"| {name} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()

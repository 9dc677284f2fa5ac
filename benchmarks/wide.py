"""The CPU time to train on 100 rows of more and more columns, from Python and as the command.

Usage: python benchmarks/wide.py [COLUMNS ...]
To compare with another version, run it again with that version's source on PYTHONPATH.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd

import thalweg


def table(columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(100, columns)).round(4)
    frame = pd.DataFrame(values, columns=[f"c{place}" for place in range(columns)])
    return frame.assign(label=frame["c0"] > 0)


def fit_seconds(frame: pd.DataFrame) -> float:
    X, start = frame.drop(columns="label"), time.process_time()
    thalweg.Classifier(random_state=0, n_jobs=1).fit(X, frame["label"])
    return time.process_time() - start


def command_seconds(frame: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(f"{folder}/wide.csv", index=False)
        command = [sys.executable, "-m", "thalweg", "train", "wide.csv", "--target", "label", "--n-jobs", "1"]
        start = sum(os.times()[2:4])
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return sum(os.times()[2:4]) - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fit_seconds(table(200))  # compiles the kernels
    for columns in map(int, sys.argv[1:] or (5000, 19_999)):
        frame = table(columns)
        print(f"{columns:,} columns: fit {fit_seconds(frame):.1f} s", end="", flush=True)
        print(f", command {command_seconds(frame):.1f} s", flush=True)

"""A Dask cluster against one thread, on a made-up table in files that are sorted by label.

    python benchmarks/cluster.py FOLDER [--rows N] [--parts alone two] [--workers 16]

FOLDER keeps the table between runs. The parts `alone` and `two` time the whole `thalweg train` command, with
one thread and on two one-thread workers that are running already.

For more workers, one runs their work in turn, which gives their very weights. Their time is worked out from
processor time: the workers' descents divided by their number, plus all the rest (merging, validating and
scheduling) undivided, plus the bytes that cross the busiest link at its rate. Efficiency is the descents'
time over that of all the workers together.
"""

import argparse
import subprocess
import sys
import time
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Client, LocalCluster
from pyarrow import csv

import thalweg
from thalweg._training.cluster import coordinator, local
from thalweg._training.progress import Observer

COLUMNS, FILES, TEST_ROWS = 10, 16, 200_000
GOAL = 0.7
LINKS = {"1 Gbit/s": 1e9 / 8, "10 Gbit/s": 1e10 / 8}
CLUSTER = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}


def table(rows, seed):
    """Ten numbers, and a noisy label from a network of their own."""
    own, random = np.random.default_rng(0), np.random.default_rng(seed)
    first, second = own.standard_normal((COLUMNS, 32), np.float32), own.standard_normal(32, np.float32)
    usual = np.abs(own.standard_normal((100_000, COLUMNS), np.float32) @ first) @ second
    X = random.standard_normal((rows, COLUMNS), np.float32).round(3)
    z = np.abs(X @ first) @ second + random.normal(0, usual.std() / 4, rows)
    return pd.DataFrame(X).add_prefix("x").assign(label=np.where(z > np.median(usual), "high", "low"))


def files(folder, rows):
    paths = [folder / f"{rows}-{number:02}.csv" for number in range(FILES)]
    if not paths[-1].exists():
        folder.mkdir(parents=True, exist_ok=True)
        whole = pa.Table.from_pandas(table(rows, 1).sort_values("label", kind="stable"), preserve_index=False)
        for number, path in enumerate(paths):
            csv.write_csv(whole[rows * number // FILES : rows * (number + 1) // FILES], path)
    return paths


def show(name, model, *figures):
    test = table(TEST_ROWS, 2)
    score = model.score(test.drop(columns="label"), test.label)
    print("", name, f"{score:.2%}", model.recipe_["epochs"], *figures, "", sep=" | ", flush=True)


def command(paths, *flags):
    """The model, and the seconds that the whole process took."""
    output, started = paths[0].with_name("model.thalweg"), time.perf_counter()
    line = [sys.executable, "-m", "thalweg", "train", *paths, "-t", "label", "-o", output, "-q", *flags]
    subprocess.run(line, check=True, capture_output=True)
    return thalweg.load(output), f"{time.perf_counter() - started:.1f} s"


def on_two_workers(paths, *more):
    with LocalCluster(n_workers=2, **CLUSTER) as cluster:
        flags = "--scheduler", cluster.scheduler_address, "--n-jobs", "1"
        command(
            files(paths[0].parent, 3200), *flags, "--epochs", "1"
        )  # so that the workers have imported Thalweg
        show("2 workers", *command(paths, *flags, *more))


class Clock(Observer):
    """The processor time of the descent."""

    def stage(self, name):
        self.started = time.process_time() if name == "Training" else None

    def advance(self, done, total, text):
        if self.started:
            self.seconds = time.process_time() - self.started


def in_turn(paths, workers, epochs):
    spans, plans, descend, plan_descent = [], [], local.descend, local.plan_descent

    @wraps(descend)
    def timed(*arguments):
        started, answer = time.thread_time(), descend(*arguments)
        spans.append(time.thread_time() - started)
        return answer

    def planned(problem, rows, threads, copies):
        plans.append(plan_descent(problem, rows, workers, workers))
        return plans[-1]

    model, clock, frame = (
        thalweg.Classifier(random_state=0, n_jobs=1, epochs=epochs),
        Clock(),
        dd.read_csv(paths, blocksize=None),
    )
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        patch.object(local, "descend", timed),
        patch.object(coordinator, "plan_descent", planned),
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **CLUSTER) as cluster,
        Client(cluster),
    ):
        model._fit(frame.drop(columns="label"), frame.label, observer=clock)
    plan, usage, busy = plans[0], model._fitted.summary.cluster, sum(spans)
    size, rest = usage.bytes_per_round / (2 * plan.threads), clock.seconds - busy
    # A team's weights go through the scheduler and one worker to its shares, and their changes come back.
    crossing = usage.rounds * size * (3 * plan.teams + 2 * (plan.shares - 1))
    efficiency = (
        f"{busy / (busy + plan.threads * (rest + crossing / rate)):.0%} at {name}"
        for name, rate in LINKS.items()
    )
    needed = GOAL / (1 - GOAL) * (rest + crossing / max(LINKS.values())) / usage.rounds
    figures = (
        f"a round has {busy / len(spans):.3f} s a worker, {size / 1e6:.1f} MB each way and "
        f"{rest / usage.rounds:.3f} s of the rest. Worked out: {' and '.join(efficiency)}, and "
        f"{GOAL:.0%} on the faster link from a round of {needed:.2f} s a worker"
    )
    show(f"{plan.threads} workers, in turn", model, figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--parts", nargs="*", default=["alone", "two"], choices=["alone", "two"])
    parser.add_argument("--workers", type=int, nargs="*", default=[16])
    parser.add_argument("--epochs", type=int, help="for every run, so that they do the same work")
    given = parser.parse_args()
    paths = files(given.folder.absolute(), given.rows)
    epochs = ("--epochs", str(given.epochs)) if given.epochs else ()
    print(" | Run | Accuracy | Epochs | Time |\n |---|---|---|---|")
    if "alone" in given.parts:
        show("One thread", *command(paths, "--n-jobs", "1", *epochs))
    if "two" in given.parts:
        on_two_workers(paths, *epochs)
    for workers in given.workers:
        in_turn(paths, workers, given.epochs or "auto")


if __name__ == "__main__":
    main()

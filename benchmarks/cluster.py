"""Local descent on a Dask cluster against one thread, with partitions that are sorted by label.

    python benchmarks/cluster.py DATA [--sets synthetic imdb] [--rows N] [--epochs N] [--shares 4 8 16]

Two one-thread workers are measured, and again with one killed. Times are of the descent alone.

For more workers, one worker runs their shares in turn, which gives their very weights. Their time is worked
out: the shares' measured time divided by their number, plus all the measured rest (merging, validating and
scheduling), plus the bytes that cross the busiest links in a round at the link's rate. Efficiency is one
thread's time for an epoch over that of all the workers together.
"""

import argparse
import math
import os
import signal
import time
from pathlib import Path
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, get_task_stream
from sets import Set, read_set

from thalweg._training.cluster import coordinator, local
from thalweg._training.progress import Observer

LINKS = 1e9 / 8, 1e10 / 8
CLUSTER = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}


class Clock(Observer):
    """Times the first descent. With a `victim`, kills that process after the first epoch."""

    def __init__(self, victim=None):
        self.victim = victim

    def stage(self, name):
        self.started = time.perf_counter() if name == "Training" else None

    def advance(self, done, total, text):
        if self.started:
            self.seconds, self.epochs = time.perf_counter() - self.started, done
        if self.victim and done >= 1:
            os.kill(self.victim, signal.SIGKILL)
            self.victim = None

    def warn(self, message):
        pass


def synthetic(rows):
    """Twenty numbers, and a noisy label from a network of their own."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows + 100_000, 20), np.float32)
    z = np.abs(X @ random.standard_normal((20, 32), np.float32)) @ random.standard_normal(32, np.float32)
    y, X = z + random.normal(0, z.std() / 4, len(z)) > np.median(z), pd.DataFrame(X).add_prefix("x")
    return Set("synthetic", "accuracy", X[:rows], y[:rows], X[rows:], y[rows:])


def fit(data, rows, epochs, victim=None):
    model, clock = data.estimator(random_state=0, n_jobs=1, epochs=epochs), Clock(victim)
    model._fit(rows.drop(columns="label"), rows["label"], observer=clock)
    return data.score(model), clock, model._fitted.summary.cluster


def compare(data, epochs, all_shares):
    def show(workers, score, clock, *figures):
        print(
            "", data.name, workers, f"{score:.2%}", f"{clock.epochs:.0f}", *figures, "", sep=" | ", flush=True
        )

    rows = data.X.assign(label=data.y).sort_values("label", kind="stable", ignore_index=True)
    frame = dd.from_pandas(rows, npartitions=16)
    score, alone, _ = fit(data, rows, epochs)
    epoch = alone.seconds / alone.epochs
    show("one thread", score, alone, f"{alone.seconds:.1f} s")

    with LocalCluster(n_workers=2, **CLUSTER) as cluster, Client(cluster) as client:
        score, clock, _ = fit(data, frame, epochs)
        whole, each = alone.seconds / clock.seconds, epoch * clock.epochs / clock.seconds
        show("2", score, clock, f"{clock.seconds:.1f} s measured: {whole:.2f}× in all, {each:.2f}× an epoch")
        show("2, one killed", *fit(data, frame, epochs, min(client.run(os.getpid).values()))[:2], "")

    in_process = {"n_workers": 1, "processes": False, "protocol": "tcp"}
    with LocalCluster(**in_process, **CLUSTER) as cluster, Client(cluster) as client:
        for wanted in all_shares:
            runner = lambda *given, wanted=wanted: local.LocalRunner(*given[:-1], wanted)  # noqa: E731
            with patch.object(coordinator, "LocalRunner", runner), get_task_stream(client) as stream:
                score, clock, usage = fit(data, frame, epochs)
            spans = [task["startstops"][-1] for task in stream.data if str(task["key"]).startswith("descend")]
            shares, busy = (
                round(len(spans) / usage.rounds),
                sum(span["stop"] - span["start"] for span in spans),
            )
            size = usage.bytes_per_round / (2 * shares)
            pieces = min(math.ceil(shares * size / local.LINK_BYTES), shares)
            # To the scheduler, to the pieces' owners, out to all, back to the owners, and to the conductor.
            crossing = usage.rounds * size * (3 + 2 * shares / pieces)
            times = [busy / shares + clock.seconds - busy + crossing / rate for rate in LINKS]
            efficiency = " and ".join(f"{epoch * clock.epochs / (shares * own):.0%}" for own in times)
            figures = (
                f"a round has {busy / len(spans):.3f} s a share, {size / 1e6:.1f} MB each way and "
                f"{(clock.seconds - busy) / usage.rounds:.3f} s of the rest. "
                f"Worked out: {efficiency} efficient at 1 and 10 Gbit/s"
            )
            show(f"{shares} of {wanted}, in turn", score, clock, figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["synthetic", "imdb"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the synthetic table")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--shares", type=int, nargs="*", default=[4, 8, 16])
    given = parser.parse_args()
    print(" | Set | Workers | Score | Epochs | Time |\n |---|---|---|---|---|")
    for name in given.sets:
        data = synthetic(given.rows) if name == "synthetic" else read_set(given.data, name)
        compare(data, given.epochs or "auto", given.shares)


if __name__ == "__main__":
    main()

"""A local Dask cluster against one machine, on IMDB and Adult in partitions that are sorted by label.

Where more workers stop paying is worked out from the bytes. One worker pools every gradient, so with w
workers a round takes C/w + L + w·b/R: C is the batch's arithmetic on one core, L the scheduler's delay,
b a worker's bytes, and R the link's rate. That is least at w = √(C·R/b). A worker's bytes fall as its share
of the batch does, for text, so this is a lower bound there.
"""

import argparse
import os
import signal
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import thalweg
from thalweg._training.progress import Observer

LINKS = {"1 Gbit/s": 1e9 / 8, "10 Gbit/s": 1e10 / 8}


class Clock(Observer):
    """Times the descent alone. With a `victim`, kills that process after the first epoch."""

    def __init__(self, victim=None):
        self.victim = victim

    def stage(self, name):
        self.started = time.perf_counter()

    def advance(self, done, total, text):
        self.seconds = time.perf_counter() - self.started
        if self.victim and done >= 1:
            os.kill(self.victim, signal.SIGKILL)
            self.victim = None

    def warn(self, text):
        pass


def fitted(rows, observer=None, **settings):
    model = thalweg.Classifier(random_state=0, **settings)
    return model._fit(rows.drop(columns="label"), rows["label"], observer=observer or Clock())


def compare(client, name, rows, test, partitions):
    frame, clock = dd.from_pandas(rows, npartitions=partitions), Clock()
    model = fitted(frame, clock)
    traffic, batch = model._model.summary.cluster, model.recipe_["batch_size"]
    survivor = fitted(frame, Clock(victim=min(client.run(os.getpid).values())))
    client.wait_for_workers(traffic.workers)

    step = {"batch_size": "full", "epochs": 1, "optimizer": "sgd", "learning_rate": 0.5}
    step |= {"validation_fraction": 0, "dropout": 0, "input_dropout": 0}
    few = rows[:: len(rows) // 250]
    here, there = (
        fitted(X, **step)._model.theta() for X in (few, dd.from_pandas(few, npartitions=partitions))
    )

    alone = Clock()
    fitted(rows, alone, batch_size=batch, epochs=2, validation_fraction=0, n_jobs=1)
    arithmetic, each = alone.seconds / (2 * len(rows) / batch), traffic.bytes_per_round / partitions
    figures = {
        "accuracy on one machine": f"{fitted(rows).score(test, test['label']):.2%}",
        "accuracy on the cluster": f"{model.score(test, test['label']):.2%}",
        "accuracy with a worker killed": f"{survivor.score(test, test['label']):.2%}",
        "largest gap after a full-batch step": f"{np.abs(here - there).max():.1e}",
        "rows a round; rounds": f"{batch:,}; {traffic['rounds']:,}",
        "MB a round": f"{traffic['bytes_per_round'] / 1e6:.2f}",
        "ms a round": f"{1e3 * clock.seconds / traffic['rounds']:.0f}",
        "ms of arithmetic a round": f"{1e3 * arithmetic:.1f}",
    }
    for link, rate in LINKS.items():
        figures[f"workers that pay at {link}"] = f"{max((arithmetic * rate / each) ** 0.5, 1):.1f}"
    for figure, value in figures.items():
        print(f"| {name} | {figure} | {value} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--sets", nargs="+", default=["adult", "imdb"])
    asked = parser.parse_args()
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=asked.workers, **settings) as cluster, Client(cluster) as client:
        print("| Set | Figure | Value |\n|---|---|---|")
        for name in asked.sets:
            rows, test = (
                pd.read_csv(asked.data_folder / name / f"{part}.csv.gz") for part in ("train", "test")
            )
            compare(
                client, name, rows.sort_values("label", kind="stable", ignore_index=True), test, asked.workers
            )


if __name__ == "__main__":
    main()

"""Accuracy and fit time with a pretrained encoder, on all the training rows and on ten of each class.

python benchmarks/embedding.py DATA [--tuning]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sets import Set, read_set

from thalweg._features.pretrained import Pretrained

SETS = ("trec6", "tweet_emotion", "banking77", "sst2", "mr")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def embed_once() -> None:
    """Keep vectors from one fit to the next, so that a repeated fit is timed without the embedding."""
    known, embed = {}, Pretrained.embed

    def remembered(self, texts, threads, progress=None):
        new = [text for text in texts if text not in known]
        known.update(zip(new, embed(self, new, threads, progress), strict=True))
        return np.array([known[text] for text in texts], np.float32).reshape(-1, len(self.probe))

    Pretrained.embed = remembered


def measure(data: Set, rows: np.ndarray, seeds: int, **parameters: str) -> tuple[float, float]:
    """The mean accuracy and the median seconds, after one fit that is not timed."""
    scores, seconds = [], []
    for seed in [0, *range(seeds)]:
        start = time.perf_counter()
        model = data.estimator(random_state=seed, **parameters).fit(data.X[rows], data.y[rows])
        seconds.append(time.perf_counter() - start)
        scores.append(data.score(model))
    return float(np.mean(scores[1:])), float(np.median(seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tuning", action="store_true", help="score on a fifth of each training file")
    arguments, results = parser.parse_args(), []
    embed_once()
    for name in SETS:
        data = read_set(arguments.data, name, arguments.tuning)
        places = pd.Series(data.y).groupby(data.y).cumcount().to_numpy()
        for work, rows in ("all rows", places >= 0), ("ten a class", places < 10):
            words = measure(data, rows, arguments.seeds)
            both = measure(data, rows, arguments.seeds, embedding=ENCODER)
            results.append((work, name, words[0], both[0], words[1], both[1], both[1] / words[1]))
    columns = ["work", "set", "words", "with vectors", "words, s", "with vectors, s", "time ratio"]
    for work, table in pd.DataFrame(results, columns=columns).groupby("work"):
        table = table.drop(columns="work").set_index("set")
        table.loc["mean"] = table.mean()
        print(f"\n{work}\n{table.round(4).to_string()}")


if __name__ == "__main__":
    main()

"""Accuracy with pretrained encoders, on all the training rows and on ten of each class.

python benchmarks/embedding.py DATA [--encoders NAME ...] [--sets NAME ...] [--few] [--thorough] [--tuning]
"""

import argparse
import pickle
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sets import Set, read_set

from thalweg._features.pretrained import Pretrained

SETS = ("trec6", "tweet_emotion", "sst2", "mr", "banking77")
ENCODERS = ("sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2")
EMBED = Pretrained.embed


def remember(known: dict) -> None:
    """Keep vectors from one fit to the next. The key None has the texts embedded, and the CPU seconds."""

    def embed(self, texts, threads, progress=None):
        if self.transformer is not Pretrained.fetch(self.name).transformer:  # it has been tuned
            return EMBED(self, texts, threads, progress)
        own = known.setdefault(len(self.probe), {})  # fits may take different layers
        new, start = [text for text in texts if text not in own], time.process_time()
        own.update(zip(new, EMBED(self, new, threads, progress), strict=True))
        known[None] = known.get(None, 0) + np.array([len(new), time.process_time() - start])
        return np.array([own[text] for text in texts], np.float32).reshape(-1, len(self.probe))

    Pretrained.embed = embed


def accuracy(data: Set, draws: dict[int, np.ndarray], **parameters: str) -> str:
    """The means over a fit on each draw of rows, whose key is its seed."""
    scores, seconds = [], []
    for seed, rows in draws.items():
        model, start = data.estimator(random_state=seed, n_jobs=1, **parameters), time.process_time()
        model.fit(data.X.iloc[rows], data.y[rows])
        seconds.append(time.process_time() - start)
        scores.append(data.score(model))
    return f"{np.mean(scores):.4f} in {np.mean(seconds):.1f} CPU s"


def ten_a_class(data: Set, order: np.ndarray) -> np.ndarray:
    return order[pd.Series(data.y[order]).groupby(data.y[order]).cumcount() < 10]


def random_ten(data: Set, seed: int) -> np.ndarray:
    return ten_a_class(data, np.random.default_rng(seed).permutation(len(data.y)))


def with_500_test_rows(data: Set) -> Set:
    rows = np.random.default_rng(0).permutation(len(data.y_test))[:500]
    return replace(data, X_test=data.X_test.iloc[rows], y_test=data.y_test[rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--encoders", nargs="+", default=["none", *ENCODERS])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=1, help="for the fits on all the rows")
    parser.add_argument("--draws", type=int, nargs="*", default=range(5), help="seeds of the random tens")
    parser.add_argument("--few", action="store_true", help="ten a class only, scored on 500 rows")
    parser.add_argument("--thorough", action="store_true", help="tune the encoder")
    parser.add_argument("--tuning", action="store_true", help="score on a fifth of each training file")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the vectors between runs")
    arguments = parser.parse_args()
    for encoder in arguments.encoders:
        for name in arguments.sets:
            file = arguments.cache and arguments.cache / f"{Path(encoder).name}.{name}.pickle"
            known = pickle.loads(file.read_bytes()) if file and file.exists() else {}
            remember(known)
            data = read_set(arguments.data, name, arguments.tuning)
            data, rows = with_500_test_rows(data) if arguments.few else data, np.arange(len(data.y))
            parameters = {} if encoder == "none" else {"embedding": encoder}
            parameters |= {"effort": "thorough"} if arguments.thorough else {}
            draws = {
                "all rows": dict.fromkeys(range(0 if arguments.few else arguments.seeds), rows),
                "first ten a class": dict.fromkeys(
                    range(3 * (not arguments.thorough)), ten_a_class(data, rows)
                ),
                "random ten": {seed: random_ten(data, seed) for seed in arguments.draws},
            }
            scores = "  ".join(f"{k} {accuracy(data, own, **parameters)}" for k, own in draws.items() if own)
            speed = f"  {np.divide(*known[None]):.0f} texts a CPU second" if known else ""
            print(f"{encoder}  {name}  {scores}{speed}", flush=True)
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(pickle.dumps(known))


if __name__ == "__main__":
    main()

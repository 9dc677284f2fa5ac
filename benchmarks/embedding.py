"""Accuracy with pretrained encoders, on all the training rows and on ten of each class.

python benchmarks/embedding.py DATA [--encoders NAME ...] [--sets NAME ...] [--few] [--tuning]
"""

import argparse
import pickle
import time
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
        new, start = [text for text in texts if text not in known], time.process_time()
        known.update(zip(new, EMBED(self, new, threads, progress), strict=True))
        known[None] = known.get(None, 0) + np.array([len(new), time.process_time() - start])
        return np.array([known[text] for text in texts], np.float32).reshape(-1, len(self.probe))

    Pretrained.embed = embed


def accuracy(data: Set, few: bool, seeds: int, **parameters: str) -> float:
    """With `few`, each seed draws its own ten rows of each class."""
    scores = []
    for seed in range(seeds):
        rows = np.random.default_rng(seed).permutation(len(data.y))
        rows = rows[pd.Series(data.y[rows]).groupby(data.y[rows]).cumcount() < 10] if few else np.sort(rows)
        model = data.estimator(random_state=seed, n_jobs=1, **parameters).fit(data.X.iloc[rows], data.y[rows])
        scores.append(data.score(model))
    return float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--encoders", nargs="+", default=["none", *ENCODERS])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=1, help="with all the rows; ten a class has five")
    parser.add_argument("--few", action="store_true", help="ten a class only, scored on 500 rows")
    parser.add_argument("--tuning", action="store_true", help="score on a fifth of each training file")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the vectors between runs")
    arguments = parser.parse_args()
    for encoder in arguments.encoders:
        for name in arguments.sets:
            file = arguments.cache and arguments.cache / f"{Path(encoder).name}.{name}.pickle"
            known = pickle.loads(file.read_bytes()) if file and file.exists() else {}
            remember(known)
            data = read_set(arguments.data, name, arguments.tuning)
            if arguments.few:
                rows = np.random.default_rng(0).permutation(len(data.y_test))[:500]
                data.X_test, data.y_test = data.X_test.iloc[rows], data.y_test[rows]
            parameters = {} if encoder == "none" else {"embedding": encoder}
            every = np.nan if arguments.few else accuracy(data, False, arguments.seeds, **parameters)
            few = accuracy(data, True, 5, **parameters)
            speed = f"  {np.divide(*known[None]):.0f} texts a CPU second" if known else ""
            print(f"{encoder}  {name}  all rows {every:.4f}  ten a class {few:.4f}{speed}", flush=True)
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(pickle.dumps(known))


if __name__ == "__main__":
    main()

"""Whether verdicts can be trusted, and what a report costs.

Reads DATA_FOLDER/mr and DATA_FOLDER/imdb, each with train.csv.gz and test.csv.gz.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import thalweg
from thalweg._explain.ten_reviews import LABELS, NEUTRAL_WORD, REVIEWS

ROWS, TOP, SEEDS, PLANTED = 3000, 50, range(5), "zanzibar"


def read(folder, name, part="train"):
    table = pd.read_csv(folder / name / f"{part}.csv.gz", keep_default_na=False)
    labels = table.pop("label").to_numpy(object)
    return table.iloc[:, 0].to_numpy(object), labels


def sample(texts, labels, random):
    rows = random.choice(len(texts), ROWS, replace=False)
    return texts[rows], labels[rows]


def shuffled(texts, labels, seed):
    """How many features are called evidence, among the strongest and among all."""
    random = np.random.default_rng(seed)
    texts, labels = sample(texts, labels, random)
    records = thalweg.Classifier(random_state=seed).fit(list(texts), random.permutation(labels)).explain()
    proven = [record["verdict"] == "evidence" for record in records]
    return sum(proven[:TOP]), sum(proven)


def planted(texts, labels, seed):
    """The rank and verdict of a word that is added to an eighth of one class's rows."""
    random = np.random.default_rng(seed)
    texts, labels = sample(texts, labels, random)
    rows = np.flatnonzero(labels == labels[0])
    texts[random.choice(rows, len(rows) // 8, replace=False)] += f" {PLANTED}"
    records = thalweg.Classifier(random_state=seed).fit(list(texts), labels).explain()
    return next((rank, r["verdict"]) for rank, r in enumerate(records, 1) if r["feature"] == PLANTED)


def report(folder):
    """The seconds and megabytes of a report on all the test rows."""
    texts, labels = read(folder, "imdb")
    model = thalweg.Classifier(random_state=0).fit(list(texts), labels)
    texts, labels = read(folder, "imdb", "test")
    with tempfile.TemporaryDirectory() as scratch:
        page, started = Path(scratch, "imdb.html"), time.perf_counter()
        model.report(page, list(texts), labels)
        return time.perf_counter() - started, page.stat().st_size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    folder = parser.parse_args().data_folder
    seconds, megabytes = report(folder)
    mr = read(folder, "mr")
    top, anywhere = np.mean([shuffled(*mr, seed) for seed in SEEDS], axis=0)
    ranks, verdicts = zip(*(planted(*mr, seed) for seed in SEEDS), strict=True)
    ten = thalweg.Classifier(random_state=0).fit(REVIEWS, LABELS).explain()
    neutral = next(record["verdict"] for record in ten if record["feature"] == NEUTRAL_WORD)

    print("| Check | Result |\n|---|---|")
    print(
        f"| Labels shuffled, {ROWS:,} rows of MR, {len(SEEDS)} seeds "
        f"| on average {top:g} `evidence` in the top {TOP}, and {anywhere:g} in all |"
    )
    print(
        f"| A word planted in an eighth of one class's rows | ranks {', '.join(map(str, ranks))}; "
        f"`evidence` in {verdicts.count('evidence')} of {len(SEEDS)} |"
    )
    print(f'| The ten reviews | "{NEUTRAL_WORD}" is `{neutral}` |')
    print(f"| IMDB's report, with all its test rows | {seconds:.1f} s, {megabytes:.1f} MB |")


if __name__ == "__main__":
    main()

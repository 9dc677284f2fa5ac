"""Finding wrong labels beside cleanlab, and choosing rows to label beside random picks and the plain margin.

Reads DATA_FOLDER/banking77. Needs cleanlab.
"""

import argparse
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sets import read_set

import thalweg

CHANGED, START, PICKS = 0.03, 10, 200
CLEANLAB = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def audited(data, seed):
    """The share of changed rows among as many top suspects, all from the same out-of-fold probabilities."""
    random, (classes, y) = np.random.default_rng(seed), np.unique(data.y, return_inverse=True)
    changed = random.choice(len(y), round(CHANGED * len(y)), replace=False)
    y[changed] = (y[changed] + random.integers(1, len(classes), len(changed))) % len(classes)
    folds = thalweg.cross_validate(thalweg.Classifier(random_state=seed), data.X, y)
    orders = {"Thalweg": [suspect["row"] for suspect in folds.suspects]}
    for method in CLEANLAB:
        orders[f"cleanlab, {method}"] = np.argsort(
            get_label_quality_scores(y, folds.probabilities, method=method)
        )
    return {name: 100 * np.isin(changed, order[: len(changed)]).mean() for name, order in orders.items()}


def suggested(data, seed):
    """The points of test accuracy that each way's picks add to a model of a few rows a class."""
    random, y = np.random.default_rng(seed), np.asarray(data.y, object)
    start = np.concatenate([random.permutation(np.flatnonzero(y == label))[:START] for label in np.unique(y)])
    pool = random.permutation(np.setdiff1d(np.arange(len(y)), start))

    def fitted(rows):
        return thalweg.Classifier(random_state=seed).fit(data.X.iloc[rows], y[rows])

    model, unlabelled = fitted(start), data.X.iloc[pool]
    margins = np.diff(np.sort(model.predict_proba(unlabelled))[:, -2:])[:, 0]
    picks = {
        "Thalweg": model.suggest(unlabelled, PICKS),
        "least margin": np.argsort(margins)[:PICKS],
        "random": np.arange(PICKS),
    }
    before = data.score(model)
    return {name: 100 * (data.score(fitted([*start, *pool[own]])) - before) for name, own in picks.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data = read_set(arguments.data_folder, "banking77")
    for title, measure in (
        (f"Points gained from {PICKS} picks", suggested),
        ("Top suspects that were changed, %", audited),
    ):
        runs = [measure(data, seed) for seed in range(arguments.seeds)]
        print(f"| {title} | Mean | Each seed |\n|---|---|---|")
        for name in runs[0]:
            values = [run[name] for run in runs]
            print(f"| {name} | {np.mean(values):.1f} | {', '.join(f'{value:.1f}' for value in values)} |")
        print(flush=True)


if __name__ == "__main__":
    main()

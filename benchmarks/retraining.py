"""Continued models against those trained afresh, and the scores that they print against new rows.

python benchmarks/retraining.py DATA [--seeds 3] [--only grown classes shops groups months]

Every model comes from `thalweg.train` on a file, as with `thalweg train --from`.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sets import read_rows

import thalweg

GROWN = [("mr", 2000, 200), ("mr", 2000, 2000), ("california", 3000, 1000), ("letter", 3000, 1000)]


def labelled(folder, name):
    return [X.assign(label=y) for X, y in (read_rows(folder / name, part) for part in ("train", "test"))]


def train(rows, seed, **settings):
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(path := Path(folder, "rows.csv"), index=False)
        return thalweg.train(path, "label", random_state=seed, n_jobs=1, **settings)


def score(model, rows):
    return model.score(rows.drop(columns="label"), rows.label)


def both(model, rows):
    """The score on new rows, and the one that training printed."""
    return score(model, rows), model.info()["score"]["value"]


def show(name, headings, runs):
    means = (f"{heading} {mean:.3f}" for heading, mean in zip(headings, np.mean(runs, axis=0), strict=True))
    print(f"{name}: {', '.join(means)}", flush=True)


def grown(folder, seeds):
    for name, first, more in GROWN:
        (rows, test), runs = labelled(folder, name), []
        for seed in seeds:
            some = rows.sample(first + more, random_state=seed)
            old = train(some[:first], seed)
            continued = (both(train(own, seed, from_model=old), test) for own in (some, some[first:]))
            runs.append([score(old, test), score(train(some, seed), test), *np.concatenate(list(continued))])
        headings = ["first", "afresh", "on the grown file", "printed", "on the new rows alone", "printed"]
        show(f"{name}, {first:,} rows and {more:,} more", headings, runs)


def classes(folder, seeds):
    (rows, test), runs = labelled(folder, "banking77"), []
    for seed in seeds:
        names = np.random.default_rng(seed).permutation(rows.label.unique())
        old, new, old_test, new_test = (
            own[own.label.isin(some)] for own in (rows, test) for some in (names[:67], names[67:69])
        )
        first = train(old, seed)
        few = old.sample(frac=1, random_state=seed).groupby("label").head(3)
        model = train(pd.concat([new, few]), seed, from_model=first)
        runs.append([score(first, old_test), score(model, old_test), score(model, new_test)])
    show("banking77, two new intents with three rows of each old one", ["old before", "after", "new"], runs)


def shops(folder, seeds):
    def sales(count, first, seed):
        random = np.random.default_rng(seed)
        shop, size = first + random.integers(20, size=count), random.normal(size=count)
        price = 100 + 30 * np.sin(1.7 * shop) + 10 * size + random.normal(0, 3, count)
        return pd.DataFrame({"shop": [f"s{k}" for k in shop], "size": size, "label": price})

    runs = []
    for seed in seeds:
        first = train(sales(3000, 0, seed), seed)
        model, old = train(sales(1000, 20, seed + 100), seed, from_model=first), sales(2000, 0, 998)
        runs.append([score(first, old), score(model, old), *both(model, sales(2000, 20, 999))])
    show("20 shops, then 20 others", ["old before", "after", "new", "printed"], runs)


def groups(folder, seeds):
    def families(numbers, seed):
        """Ten alike rows of each. One trait tells the label in part, and the others only tell the family."""
        traits = np.random.default_rng(0).normal(size=(5000, 7))[family := np.repeat(numbers, 10)]
        X = traits[:, :6] + np.random.default_rng(seed).normal(0, 0.02, (len(family), 6))
        label = np.where(traits[:, 0] + traits[:, 6] > 0, "up", "down")
        return pd.DataFrame(X).add_prefix("x").assign(family=[f"f{k}" for k in family], label=label)

    runs = []
    for seed in seeds:
        first = train(families(range(600 * seed, 600 * seed + 300), seed), seed, groups="family")
        model = train(families(range(600 * seed + 150, 600 * seed + 600), seed + 100), seed, from_model=first)
        runs.append(both(model, families(range(4000, 5000), 999)))
    show("300 families, then 150 of them and 300 others", ["on new families", "printed"], runs)


def months(folder, seeds):
    rows, runs = pd.concat(labelled(folder, "bike")).sort_values(["dteday", "hr"]), []
    month = pd.to_datetime(rows.dteday).dt.to_period("M").rank(method="dense")
    for seed in seeds:
        first = model = train(rows[month <= 12], seed)
        for number in range(13, 17):
            model = train(rows[month == number], seed, from_model=model)
        may = rows[month == 17]
        runs.append([score(first, may), score(train(rows[month < 17], seed), may), *both(model, may)])
    show("bike's 2011, then four months in turn; on May", ["first", "afresh", "continued", "printed"], runs)


def main():
    parts = {part.__name__: part for part in (grown, classes, shops, groups, months)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 7))
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.only:
        parts[name](given.data, range(given.seeds))


if __name__ == "__main__":
    main()

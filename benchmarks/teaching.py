"""Models from few labels or none: a teacher, descriptions of the classes, and topics.

python benchmarks/teaching.py DATA [PART ...] [--sets NAME ...] [--draws N] [--cache FOLDER]

The pile is the training file's other rows, and every score is on the test file.
"""

import argparse
import pickle
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from embedding import remember
from sets import Set, read_set

import thalweg

TEACHER = "intfloat/e5-small-v2"
FOUR = ("trec6", "tweet_emotion", "sst2", "mr")
FILMS = {"negative": "a bad film that I did not like", "positive": "a good film that I liked"}
# Written once, by a model that had seen only the classes' names, and never changed.
DESCRIPTIONS = {
    "trec6": {
        "ABBR": "a question about what an abbreviation stands for",
        "DESC": "a question that asks for a definition, a description or a reason",
        "ENTY": "a question about a thing, such as an animal, a food, a film or a sport",
        "HUM": "a question about who a person or a group is",
        "LOC": "a question about where a place, a city or a country is",
        "NUM": "a question about how many, how much or when",
    },
    "tweet_emotion": {
        "anger": "I am angry and outraged",
        "joy": "I am happy and full of joy",
        "optimism": "I am hopeful and optimistic about the future",
        "sadness": "I am sad and depressed",
    },
    "sst2": FILMS,
    "mr": FILMS,
}
Figures = dict[str, float]


def each_class(data: Set, count: int, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(data.y))
    return order[pd.Series(data.y[order]).groupby(data.y[order]).cumcount() < count]


def fitted(data: Set, rows: np.ndarray, seed: int, pile: np.ndarray | None = None, **parameters):
    """With a `teacher`, the pile is every other row unless it is given."""
    pile = np.setdiff1d(np.arange(len(data.y)), rows) if pile is None and parameters.get("teacher") else pile
    model = thalweg.Classifier(random_state=seed, n_jobs=1, **parameters)
    y = [data.y[row] for row in rows]
    return model.fit(data.X.iloc[rows], y, unlabelled=None if pile is None else data.X.iloc[pile])


def few(data: Set, seed: int) -> Figures:
    """Ten rows a class, or five where there are many classes. The seconds leave out cached embedding."""
    rows, start = each_class(data, 5 if len(set(data.y)) > 50 else 10, seed), time.process_time()
    model = fitted(data, rows, seed, teacher=TEACHER)
    seconds, start = time.process_time() - start, time.process_time()
    figures = {
        "taught": data.score(model),
        "texts a second": len(data.y_test) / (time.process_time() - start),
    }
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        figures |= {"MB": path.stat().st_size / 1e6, "CPU s": seconds}
    return {"alone": data.score(fitted(data, rows, seed))} | figures


def tuned(data: Set, seed: int) -> Figures:
    rows = each_class(data, 10, seed)
    efforts = {"taught": "auto", "tuned": "thorough"}
    return {
        name: data.score(fitted(data, rows, seed, teacher=TEACHER, effort=own))
        for name, own in efforts.items()
    }


def described(data: Set, seed: int) -> Figures:
    given = DESCRIPTIONS.get(data.name) or {label: label.replace("_", " ") for label in set(data.y)}
    none, two = np.empty(0, int), each_class(data, 2, seed)
    return {
        "no label": data.score(fitted(data, none, seed, teacher=TEACHER, descriptions=given)),
        "two a class": data.score(fitted(data, two, seed, teacher=TEACHER)),
        "both": data.score(fitted(data, two, seed, teacher=TEACHER, descriptions=given)),
    }


def harm(data: Set, seed: int) -> Figures:
    """What a teacher adds, with random rows labelled from a pool of 2,000."""
    pool, figures = np.random.default_rng(0).permutation(len(data.y))[:2000], {}
    for count in (20, 80, 300, 1500):
        order = np.random.default_rng(seed).permutation(pool)
        order = order[np.argsort(pd.Series(data.y[order]).duplicated(), kind="stable")]  # every class first
        alone = data.score(fitted(data, order[:count], seed))
        figures[f"{count} alone"] = alone
        figures[f"{count} gain"] = (
            data.score(fitted(data, order[:count], seed, order[count:], teacher=TEACHER)) - alone
        )
    return figures


def uneven(data: Set, seed: int) -> Figures:
    """A pile of 90% one class, and one where a class that has no labelled row is left in."""
    rows, common = each_class(data, 10, seed), data.y == pd.Series(data.y).mode()[0]
    others = np.random.default_rng(seed).permutation(np.flatnonzero(~common))[: common.sum() // 9]
    skewed = np.setdiff1d(np.append(np.flatnonzero(common), others), rows)
    figures = {"alone": data.score(fitted(data, rows, seed))}
    figures["skewed pile"] = data.score(fitted(data, rows, seed, skewed, teacher=TEACHER))
    if len(set(data.y)) > 2:
        known, rows = data.y_test != data.y[common][0], rows[~common[rows]]
        for name, parameters in {"known alone": {}, "known, with strays": {"teacher": TEACHER}}.items():
            figures[name] = fitted(data, rows, seed, **parameters).score(
                data.X_test[known], data.y_test[known]
            )
    return figures


def first_batch(data: Set, seed: int) -> Figures:
    """A typical row of each topic against as many random rows, for a model with the encoder as an input."""
    random, count = np.random.default_rng(seed), max(20, 2 * len(set(data.y)))
    pool = random.permutation(len(data.y))[:3000]
    batches = {"random": pool[:count]}
    for name, embedding in {"topics of words": None, "topics with the encoder": TEACHER}.items():
        found = thalweg.topics(data.X.iloc[pool], count, embedding=embedding)
        batches[name] = pool[[own["rows"][0] for own in found]]
    return {name: data.score(fitted(data, rows, seed, embedding=TEACHER)) for name, rows in batches.items()}


def new_classes(data: Set, seed: int) -> Figures:
    """Of every eleventh class, withheld, how many make up half of one of 20 topics of the novel rows."""
    withheld = np.unique(data.y)[seed::11]
    model, figures = (
        fitted(data, np.flatnonzero(~np.isin(data.y, withheld)), seed),
        {"withheld": len(withheld)},
    )
    for name, embedding in {"words": None, "encoder": TEACHER}.items():
        found = thalweg.topics(data.X_test, 20, model, embedding)
        shares = [pd.Series(data.y_test[own["rows"]]).value_counts(normalize=True) for own in found]
        figures[name] = len({own.index[0] for own in shares if own.iloc[0] >= 0.5} & set(withheld))
    return figures


PARTS = {
    few: (*FOUR, "banking77"),
    described: (*FOUR, "banking77"),
    first_batch: (*FOUR, "banking77"),
    new_classes: ("banking77",),
    uneven: FOUR,
    harm: ("waimai", "germeval18", "sms_spam", "trec6"),
    tuned: FOUR,
}


def measured(arguments: argparse.Namespace) -> Iterator[str]:
    for part in (part for part in PARTS if part.__name__ in arguments.parts):
        for name in arguments.sets or PARTS[part]:
            file = arguments.cache and arguments.cache / f"{Path(TEACHER).name}.{name}.pickle"
            remember(known := pickle.loads(file.read_bytes()) if file and file.exists() else {})
            data = read_set(arguments.data, name)
            means = pd.DataFrame([part(data, seed) for seed in range(arguments.draws)]).mean()
            yield f"{part.__name__}  {name}  " + "  ".join(
                f"{key} {value:.3f}" for key, value in means.items()
            )
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(pickle.dumps(known))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[part.__name__ for part in PARTS])
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the vectors between runs")
    warnings.simplefilter("ignore")
    for line in measured(parser.parse_args()):
        print(line, flush=True)

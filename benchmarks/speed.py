"""Thalweg's speed against its peers', all timed in this run.

python benchmarks/speed.py DATA [PART ...]

Each time is the best of a few repeats with kernels warm. Peers work in float32, at their better thread count.
"""

import argparse
import re
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from sets import Set, peers, read_set
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import thalweg

TOKEN = r"\w+|[^\w\s]"
THREADS = sorted({1, cpu_count()})
BARE = {"roles": "raw", "dropout": 0, "input_dropout": 0, "weight_decay": 0, "validation_fraction": 0}
load = cache(read_set)


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def in_turns(*works: Callable[[], Any], repeats: int = 9) -> np.ndarray:
    """The best time of each. They take turns, so that a busy spell on the machine slows them alike."""
    return np.min([[seconds(work, 1) for work in works] for _ in range(repeats)], axis=0)


def at_best_threads(work: Callable[[], Any], repeats: int = 2) -> float:
    times = []
    for threads in THREADS:
        with threadpool_limits(threads):
            times.append(seconds(work, repeats))
    return min(times)


def show(work: str, ours: float, peer: str, theirs: float) -> None:
    def spelled(duration: float) -> str:
        return f"{duration:.3g} s" if duration > 1e-2 else f"{duration * 1e6:.0f} µs"

    print(f"| {work} | {spelled(ours)} | {peer} | {spelled(theirs)} | {theirs / ours:.2f}× |", flush=True)


def our_epoch(X: Any, y: np.ndarray, hidden: tuple[int, ...], batch: int, repeats: int = 5) -> float:
    settings = {"hidden": hidden, "activation": "relu", "optimizer": "adam", "learning_rate": 1e-3}
    model = thalweg.Classifier(**settings, **BARE, batch_size=batch, epochs=1, random_state=0)
    return seconds(lambda: model.fit(X, y), repeats)


def sklearn_epoch(X: Any, y: np.ndarray, hidden: tuple[int, ...], batch: int, repeats: int = 2) -> float:
    model = MLPClassifier(hidden, batch_size=batch, max_iter=1, alpha=0, random_state=0)
    return at_best_threads(lambda: model.fit(X, y), repeats)


def torch_best(epoch: Callable[[], None]) -> float:
    import torch

    times = []
    for threads in THREADS:
        torch.set_num_threads(threads)
        times.append(seconds(epoch, 2))
    return min(times)


def torch_dense_epoch(X: np.ndarray, y: np.ndarray, widths: tuple[int, ...], batch: int) -> None:
    import torch

    layers = [part for pair in pairwise(widths) for part in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    network = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    inputs, targets = torch.from_numpy(X), torch.from_numpy(y)
    for rows in torch.randperm(len(y)).split(batch):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs[rows]), targets[rows]).backward()
        optimizer.step()


def torch_sparse_epoch(X: Any, y: np.ndarray) -> None:
    import torch

    bag = torch.nn.EmbeddingBag(X.shape[1], 128, mode="sum", sparse=True, include_last_offset=True)
    bias, head = torch.nn.Parameter(torch.zeros(128)), torch.nn.Linear(128, 1)
    optimizers = (
        torch.optim.SparseAdam(bag.parameters()),
        torch.optim.Adam([bias, *head.parameters()], fused=True),
    )
    order = np.random.default_rng(0).permutation(len(y))
    X, targets = X[order], torch.from_numpy(y[order].astype(np.float32))
    indptr, indices, values = map(torch.from_numpy, (X.indptr, X.indices, X.data))
    for start in range(0, len(y), 32):
        offsets = indptr[start : start + 33]
        entries = slice(offsets[0], offsets[-1])
        z = head(torch.relu(bag(indices[entries], offsets - offsets[0], values[entries]) + bias))
        torch.nn.functional.binary_cross_entropy_with_logits(z[:, 0], targets[start : start + 32]).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()


def sparse(folder: Path) -> None:
    imdb = load(folder, "imdb")
    X = TfidfVectorizer(max_features=20_000, dtype=np.float32).fit_transform(imdb.X.iloc[:, 0])
    y, work = np.unique(imdb.y, return_inverse=True)[1], "Adam epoch, 20,000-128-1 on IMDB's TF-IDF, batch 32"
    ours = our_epoch(X, y, (128,), 32)
    show(work, ours, "scikit-learn", sklearn_epoch(X, y, (128,), 32, repeats=1))
    show(work, ours, "PyTorch, `SparseAdam`", torch_best(partial(torch_sparse_epoch, X, y)))


def synthetic(rows: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, inputs), np.float32)
    return X, (X @ random.standard_normal((inputs, 10), np.float32)).argmax(axis=1)


def dense(folder: Path) -> None:
    for widths, batch, rows in (((32, 64, 64, 10), 32, 100_000), ((784, 256, 128, 10), 128, 60_000)):
        X, y = synthetic(rows, widths[0])
        work = f"Adam epoch, {'-'.join(map(str, widths))}, batch {batch}, {rows:,} rows"
        ours = our_epoch(X, y, widths[1:-1], batch)
        show(work, ours, "scikit-learn", sklearn_epoch(X, y, widths[1:-1], batch))
        show(work, ours, "PyTorch, fused Adam", torch_best(partial(torch_dense_epoch, X, y, widths, batch)))
    # Forward, ∂L/∂W and Δ are a product each, but the first layer passes no Δ down.
    products = rows * (3 * sum(a * b for a, b in pairwise(widths)) - widths[0] * widths[1])
    square = np.ones((3000, 3000), np.float32)
    with threadpool_limits(THREADS[-1]):
        show(
            work,
            ours,
            "its products at a large `sgemm`'s rate",
            seconds(lambda: square @ square) * products / 3000**3,
        )


def svm(letters: bool = False) -> Any:
    words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), token_pattern=TOKEN, dtype=np.float32)
    runs = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5), dtype=np.float32)
    return make_pipeline(make_union(words, runs) if letters else words, LinearSVC())


def text(folder: Path) -> None:
    import fasttext

    imdb = load(folder, "imdb")
    texts, new = imdb.X.iloc[:, 0].tolist(), imdb.X_test.iloc[:, 0].tolist()
    model, pipeline, trained = thalweg.Classifier(random_state=0), svm(), []
    ours, theirs = (
        seconds(lambda: model.fit(texts, imdb.y), 5),
        seconds(lambda: pipeline.fit(texts, imdb.y), 2),
    )
    work = f"IMDB from raw text, defaults ({model.score(new, imdb.y_test):.1%})"
    show(work, ours, f"TF-IDF and `LinearSVC` ({pipeline.score(new, imdb.y_test):.1%})", theirs)

    lines, new_lines = ([" ".join(re.findall(TOKEN, row.lower())) for row in rows] for rows in (texts, new))
    with tempfile.TemporaryDirectory() as scratch:
        path, order = Path(scratch, "train.txt"), np.random.default_rng(0).permutation(len(lines))
        path.write_text("".join(f"__label__{imdb.y[row]} {lines[row]}\n" for row in order), "utf-8")
        settings = {"wordNgrams": 2, "dim": 10, "epoch": 5, "lr": 0.5, "verbose": 0}

        def train(threads: int) -> None:
            trained[:] = [fasttext.train_supervised(str(path), thread=threads, **settings)]

        theirs = min(seconds(partial(train, threads), 2) for threads in THREADS)
    guesses = trained[0].predict(new_lines)[0]
    accuracy = np.mean(
        [guess[0] == f"__label__{label}" for guess, label in zip(guesses, imdb.y_test, strict=True)]
    )
    show(work, ours, f"fastText, already tokenised ({accuracy:.1%})", theirs)
    ours, theirs = seconds(lambda: model.predict(new), 5), seconds(lambda: trained[0].predict(new_lines))
    show("Predicting IMDB's 25,000 test reviews", ours, "fastText, already tokenised", theirs)
    ours, theirs = (
        seconds(lambda m=m: [m.predict([row]) for row in new[:300]]) / 300 for m in (model, pipeline)
    )
    show("Predicting one review", ours, "the scikit-learn pipeline", theirs)


def cores(folder: Path) -> None:
    for name in ("imdb", "adult"):
        data = load(folder, name)
        models = [data.estimator(random_state=0, n_jobs=jobs) for jobs in (2, 1)]
        two, one = in_turns(*(partial(model.fit, data.X, data.y) for model in models))
        same = all(map(np.array_equal, models[0].weights_, models[1].weights_))
        show(
            f"Default fit on {name}, two cores", two, f"one core ({'same' if same else 'other'} weights)", one
        )


def rows(folder: Path) -> None:
    X, y = synthetic(1_000_000, 32)
    few, many = (our_epoch(X[:count], y[:count], (64, 64), 32) for count in (100_000, 1_000_000))
    show("Adam epoch, 32-64-64-10, 100,000 rows", few, "ten times the rows", many)


def peer_fit(data: Set) -> None:
    """One SVM on words and letters for a text set; scikit-learn's default MLP for a table."""
    if data.is_text:
        pipeline, y = svm(letters=data.name != "imdb"), data.y
        if data.metric == "precision@1":
            pipeline.steps[-1], y = (
                ("each", OneVsRestClassifier(LinearSVC(C=0.25))),
                MultiLabelBinarizer().fit_transform(y),
            )
        pipeline.fit(data.X.iloc[:, 0].fillna(""), y)
        return
    # Only a column's 100 commonest strings get inputs, which spares the MLP most of its work.
    numbers = list(data.X.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(max_categories=100), [name for name in data.X if name not in numbers]),
    )
    X = columns.fit_transform(data.X).astype(np.float32)
    with threadpool_limits(1):  # its products are too small to share
        (MLPRegressor if data.metric == "r2" else MLPClassifier)(random_state=0).fit(X, data.y)


def totals(folder: Path) -> None:
    timed = []
    for name in peers(folder).set.unique():
        data = read_set(folder, name)
        fit = partial(data.estimator(random_state=0).fit, data.X, data.y)
        timed.append((data.is_text, seconds(fit, 1), seconds(partial(peer_fit, data), 1)))
    (_, ours, theirs), (_, our_text, their_text) = pd.DataFrame(timed).groupby(0).sum().itertuples()
    show("Default fits of all the text sets", our_text, "one TF-IDF and `LinearSVC` each", their_text)
    show("Default fits of all the tables", ours, "scikit-learn's default MLP", theirs)


PARTS = {part.__name__: part for part in (sparse, dense, text, cores, rows, totals)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all if none")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Work | Thalweg | Against | Its time | Ratio |\n" + "|---" * 5 + "|")
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.folder)


if __name__ == "__main__":
    main()

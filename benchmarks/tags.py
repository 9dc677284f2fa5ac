"""Hundreds of tags, several a text, beside omikuji's label trees. Both start from the texts, on one thread.

python benchmarks/tags.py DATA [--set cooking]
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import omikuji
from sets import Set, read_set
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer, Normalizer


def tfidf(letters: bool) -> Any:
    """Words and pairs, and with `letters` also runs of 2 to 5 letters, which Thalweg has too."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    runs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return make_pipeline(make_union(words, runs), Normalizer()) if letters else words


def omikuji_result(data: Set, letters: bool) -> tuple[float, float]:
    """Precision at 1, and the CPU seconds of making features and training, but not of writing its file."""
    features, labels, started = tfidf(letters), MultiLabelBinarizer(sparse_output=True), time.process_time()
    x, y = features.fit_transform(data.X.iloc[:, 0]), labels.fit_transform(data.y)
    seconds = time.process_time() - started
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder) / "train").open("wb") as file:
            file.write(f"{x.shape[0]} {x.shape[1]} {y.shape[1]}\n".encode())
            dump_svmlight_file(x, y, file, multilabel=True)
        started = time.process_time()
        model = omikuji.Model.train_on_data(str(path), n_threads=1)
        seconds += time.process_time() - started
    rows = (
        zip(row.indices.tolist(), row.data.tolist(), strict=True)
        for row in features.transform(data.X_test.iloc[:, 0])
    )
    first = labels.classes_[[model.predict(list(row), top_k=1)[0][0] for row in rows]]
    return float(np.mean([label in own for label, own in zip(first, data.y_test, strict=True)])), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="cooking")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    data, results = read_set(arguments.data, arguments.set), {}
    data.estimator(epochs=1).fit(data.X[:300], data.y[:300])  # loads the kernels
    for name, settings in (("Thalweg", {}), ("Thalweg, hidden=(128,)", {"hidden": (128,)})):
        started = time.process_time()
        model = data.estimator(random_state=0, n_jobs=1, **settings).fit(data.X, data.y)
        seconds = time.process_time() - started
        results[name] = data.score(model), seconds
    results["omikuji, words and pairs"] = omikuji_result(data, letters=False)
    results["omikuji, with runs of letters too"] = omikuji_result(data, letters=True)
    print("| Learner | Precision at 1 | CPU s |\n|---|---|---|")
    for name, (precision, seconds) in results.items():
        print(f"| {name} | {precision:.4f} | {seconds:.1f} |")


if __name__ == "__main__":
    main()

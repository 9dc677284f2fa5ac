"""Very many classes with five texts each, beside fastText's hierarchical softmax. The texts are made up.

python benchmarks/classes.py [--classes 1000] [--peer-epochs 25 100]
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import thalweg


def make_texts(classes: int, each: int, seed: int) -> tuple[list[str], list[str]]:
    """A class has 8 cues, which others share. A text has 3 draws of them, and 9 words by Zipf's law."""
    cues = np.random.default_rng(0).integers(3 * classes, size=(classes, 8))
    random = np.random.default_rng(seed)
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (3 * classes + 5000, 6), np.uint8)
    words, shares = letters.view("S6")[:, 0].astype(str), 1 / np.arange(1, 5001)
    labels = random.permutation(np.repeat(np.arange(classes), each))
    chosen = cues[labels[:, None], random.integers(8, size=(len(labels), 3))]
    filler = 3 * classes + random.choice(5000, (len(labels), 9), p=shares / shares.sum())
    rows = words[random.permuted(np.hstack([chosen, filler]), axis=1)]
    return [" ".join(row) for row in rows], [f"c{label}" for label in labels]


def fasttext_result(
    train: tuple[list[str], list[str]], test: tuple[list[str], list[str]], epochs: int
) -> str:
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("train", "test")]
        for path, (texts, labels) in zip(paths, (train, test), strict=True):
            path.write_text(
                "".join(f"__label__{label} {text}\n" for text, label in zip(texts, labels, strict=True))
            )
        started = time.process_time()
        model = fasttext.train_supervised(str(paths[0]), loss="hs", lr=1.0, epoch=epochs, thread=1, verbose=0)
        seconds = time.process_time() - started
        return f"{model.test(str(paths[1]))[1]:.4f} | {seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--peer-epochs", type=int, nargs="*", default=[25, 100])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    train, test = (
        make_texts(arguments.classes, 5, 1),
        make_texts(arguments.classes, max(10_000 // arguments.classes, 1), 2),
    )
    thalweg.Classifier(epochs=1).fit(*make_texts(3, 50, 0))  # loads the kernels
    print("| Learner | Accuracy | CPU s |\n|---|---|---|")
    started = time.process_time()
    model = thalweg.Classifier(random_state=0, n_jobs=1).fit(*train)
    seconds = time.process_time() - started
    print(f"| Thalweg | {model.score(*test):.4f} | {seconds:.1f} |", flush=True)
    some = (part[:2000] for part in test)
    print(
        f"Its calibration error is {model.evaluate(*some)['expected_calibration_error']:.3f}.",
        file=sys.stderr,
    )
    for epochs in arguments.peer_epochs:
        result = fasttext_result(train, test, epochs)
        print(f"| fastText, hierarchical softmax, rate 1, {epochs} epochs | {result} |")


if __name__ == "__main__":
    main()

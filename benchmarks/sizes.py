"""Accuracy under `max_size`, beside fastText's `quantize` within the same size.

python benchmarks/sizes.py DATA [--tuning] [--alone]
"""

import argparse
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sets import Set, read_set

# Each set's size, and fastText's settings beside bigrams.
CASES = {
    "imdb": (1_000_000, {"dim": 10, "epoch": 5, "lr": 0.5}),
    "cooking": (5_000_000, {"dim": 50, "epoch": 25, "lr": 0.5, "loss": "ova", "bucket": 200_000}),
}


def tokenised(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def quantized(data: Set, size: int, settings: dict, folder: Path) -> tuple[float, int]:
    """The most features that fit are kept, and the model is trained again on them."""
    import fasttext

    labels = [[[own] if np.isscalar(own) else own for own in y] for y in (data.y, data.y_test)]
    lines = [
        " ".join([*(f"__label__{label}" for label in own), tokenised(text)])
        for own, text in zip(labels[0], data.X.iloc[:, 0], strict=True)
    ]
    train, whole, small = (str(folder / name) for name in ("train.txt", "whole.bin", "small.ftz"))
    Path(train).write_text("\n".join(np.random.default_rng(0).permutation(lines)) + "\n", "utf-8")
    fasttext.train_supervised(train, wordNgrams=2, verbose=0, thread=2, **settings).save_model(whole)
    features = size // (12 + settings["dim"] // 2)
    while True:
        model = fasttext.load_model(whole)
        model.quantize(train, qnorm=True, retrain=True, cutoff=features, verbose=0, thread=2)
        model.save_model(small)
        if (found := Path(small).stat().st_size) <= size:
            break
        features = int(0.97 * features * size / found)
    first = model.predict([tokenised(text) for text in data.X_test.iloc[:, 0]])[0]
    right = [
        own[0].removeprefix("__label__") in map(str, true) for own, true in zip(first, labels[1], strict=True)
    ]
    return float(np.mean(right)), found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="score on a fifth of each training file")
    parser.add_argument("--alone", action="store_true", help="only Thalweg under max_size")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name, (size, settings) in CASES.items():
        data = read_set(arguments.data, name, arguments.tuning)
        with tempfile.TemporaryDirectory() as folder:
            for limit in [size] if arguments.alone else [None, size]:
                model = data.estimator(random_state=0, max_size=limit).fit(data.X, data.y)
                model.save(path := Path(folder) / "m")
                shape = "-".join(str(len(w)) for w in model.weights_)
                print(
                    f"{name}, {limit}: {data.score(model):.2%}, {path.stat().st_size:,} B, {shape}",
                    flush=True,
                )
            if not arguments.alone:
                print(
                    "{}, fastText quantized: {:.2%}, {:,} bytes".format(
                        name, *quantized(data, size, settings, Path(folder))
                    )
                )


if __name__ == "__main__":
    main()

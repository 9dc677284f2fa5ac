"""Whole processes that predict one IMDB review, and all 25,000 test rows, beside fastText's.

    python benchmarks/predicting.py DATA [--against OTHER/src] [--runs 5]

DATA holds imdb/train.csv.gz and imdb/test.csv.gz. `--against` also runs another checkout's source, with a
model that it trained. The processes take turns, after one run each to fill the caches of kernels and
bytecode, and the figures are medians. fastText is given lines that are already tokenised, outside the clock.
"""

import argparse
import csv
import gzip
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ONE_REVIEW = "import sys, thalweg; print(thalweg.{}(sys.argv[1]).predict([open(sys.argv[2]).read()])[0])"
FASTTEXT_TRAIN = """
import pathlib, random, sys, fasttext
lines = open(sys.argv[1]).readlines()
random.Random(0).shuffle(lines)
pathlib.Path("shuffled").write_text("".join(lines))
model = fasttext.train_supervised("shuffled", wordNgrams=2, dim=10, epoch=5, lr=0.5, thread=2, verbose=0)
model.save_model(sys.argv[2])
"""
FASTTEXT = """
import sys, fasttext
labels, probabilities = fasttext.load_model(sys.argv[1]).predict(open(sys.argv[2]).read().splitlines())
print("prediction,probability")
sys.stdout.write("".join(f"{label[0][9:]},{p[0]}\\n" for label, p in zip(labels, probabilities)))
"""


def tokenised(text):
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def write_inputs(data, folder):
    """A row at a time, since a child's peak memory is never counted as less than its parent's."""
    for part in ("train", "test"):
        with (
            gzip.open(data / "imdb" / f"{part}.csv.gz", "rt", encoding="utf-8", newline="") as source,
            (folder / f"{part}.csv").open("w", encoding="utf-8", newline="") as table,
            (folder / f"{part}.tokens").open("w", encoding="utf-8") as lines,
        ):
            rows, writer = csv.DictReader(source), csv.writer(table, lineterminator="\n")
            writer.writerow(["text", "label"])
            for row in rows:
                writer.writerow([row["text"], row["label"]])
                print(*[f"__label__{row['label']}"] * (part == "train"), tokenised(row["text"]), file=lines)
    (folder / "one.txt").write_text(row["text"] + "\n", "utf-8")
    (folder / "one.tokens").write_text(tokenised(row["text"]) + "\n", "utf-8")


def run(folder, source, *arguments):
    """A process's seconds, CPU seconds and peak megabytes. Its output is left in the file `out`."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONUTF8": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment |= {"PYTHONPATH": str(source.resolve())} if source else {}
    with (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=out, stderr=err
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((folder / "err").read_text())
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def accuracy(folder):
    with (folder / "out").open() as out, (folder / "test.csv").open(encoding="utf-8", newline="") as test:
        pairs = zip(csv.DictReader(out), csv.DictReader(test), strict=True)
        return statistics.mean(answer["prediction"] == row["label"] for answer, row in pairs)


def compare(title, folder, commands, runs, scored):
    measured, scores = {name: [] for name in commands}, {}
    for _ in range(runs + 1):
        for name, command in commands.items():
            measured[name].append(run(folder, *command))
            if scored and name not in scores:
                scores[name] = f"{accuracy(folder):8.1%} right"
    print(f"{title:32}{'seconds':>8}{'CPU s':>8}{'MB':>6}")
    for name, figures in measured.items():
        seconds, cpu, memory = map(statistics.median, zip(*figures[1:], strict=True))
        print(f"  {name:30}{seconds:8.2f}{cpu:8.2f}{memory:6.0f}{scores.get(name, '')}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path, help="the src folder of another checkout")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--models", type=Path, help="a folder that keeps the inputs and models between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(given.models or scratch).resolve()
        if not (folder / "fasttext.bin").exists():
            write_inputs(given.data, folder)
            run(folder, None, "-c", FASTTEXT_TRAIN, "train.tokens", "fasttext.bin")
        one = {"fastText": (None, "-c", FASTTEXT, "fasttext.bin", "one.tokens")}
        every = {"fastText": (None, "-c", FASTTEXT, "fasttext.bin", "test.tokens")}
        for name, source, opener in [("this", None, "Predictor"), ("other", given.against, "load")]:
            if name == "other" and not source:
                continue
            model = f"{name}.thalweg"
            if not (folder / model).exists():
                run(folder, source, "-m", "thalweg", "train", "train.csv", "--target", "label", "-o", model)
            one[f"{name}: thalweg.{opener}"] = source, "-c", ONE_REVIEW.format(opener), model, "one.txt"
            one[f"{name}: thalweg predict"] = source, "-m", "thalweg", "predict", model, "one.txt"
            every[f"{name}: thalweg predict"] = source, "-m", "thalweg", "predict", model, "test.csv"
        compare("One review", folder, one, given.runs, scored=False)
        compare("25,000 reviews", folder, every, given.runs, scored=True)


if __name__ == "__main__":
    main()

"""`thalweg train` on IMDB's CSV as a whole process, beside fastText's, and the first run after installing.

    python benchmarks/processes.py DATA [--against OTHER/src] [--runs 3] [--no-first-run]

DATA holds imdb/train.csv.gz and imdb/test.csv.gz. `--against` also runs another checkout's source. The
processes take turns, after one run each to fill the caches, and the figures are medians. Each saves a model.
fastText runs twice: from the same CSV, which it must tokenise, and from lines tokenised outside the clock.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from predicting import FASTTEXT, FASTTEXT_TRAIN, accuracy, run, write_inputs

TOKENISE = r"""
import csv, re
token = re.compile(r"\w+|[^\w\s]")
with open("train.csv", newline="") as table, open("own.tokens", "w") as lines:
    for row in csv.DictReader(table):
        print(f"__label__{row['label']}", " ".join(token.findall(row["text"].lower())), file=lines)
"""


def thalweg(source, model, *flags):
    """The commands that train, and that then predict the test rows."""
    command = source, "-m", "thalweg"
    train = "train", "train.csv", "--target", "label", "-o", model
    return (*command, *train, *flags), (*command, "predict", model, "test.csv")


def fasttext(script, lines, model):
    return (None, "-c", script, lines, model), (None, "-c", FASTTEXT, model, "test.tokens")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path, help="the src folder of another checkout")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--first-run", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    commands = {
        "this": thalweg(None, "this.thalweg"),
        "this, one core": thalweg(None, "one.thalweg", "--n-jobs", "1"),
        "fastText, from the CSV": fasttext(TOKENISE + FASTTEXT_TRAIN, "own.tokens", "csv.bin"),
        "fastText, already tokenised": fasttext(FASTTEXT_TRAIN, "train.tokens", "lines.bin"),
    } | ({"other": thalweg(given.against, "other.thalweg")} if given.against else {})
    with tempfile.TemporaryDirectory() as scratch:
        folder, measured = Path(scratch), {name: [] for name in commands}
        write_inputs(given.data, folder)
        for _ in range(given.runs + 1):
            for name, (train, _) in commands.items():
                measured[name].append(run(folder, *train))
        medians = {
            name: [*map(statistics.median, zip(*own[1:], strict=True))] for name, own in measured.items()
        }
        print(f"{'Training':32}{'seconds':>8}{'CPU s':>8}{'MB':>6}{'right':>8}{'× this':>8}")
        for name, (seconds, cpu, memory) in medians.items():
            run(folder, *commands[name][1])
            figures = f"{seconds:8.2f}{cpu:8.2f}{memory:6.0f}{accuracy(folder):8.1%}"
            print(f"  {name:30}{figures}{seconds / medians['this'][0]:8.2f}", flush=True)
        for name in ("this", "other") if given.first_run else ():
            if name in commands:
                os.environ["NUMBA_CACHE_DIR"] = str(folder / name)
                seconds, cpu, _ = run(folder, *commands[name][0])
                more = seconds - medians[name][0]
                print(
                    f"  {f'{name}, with no kernels cached':30}{seconds:8.2f}{cpu:8.2f}  ({more:.1f} s more)"
                )


if __name__ == "__main__":
    main()

"""Peak memory and accuracy of `thalweg train` on a large file sorted by label, streamed and in memory.

Each row of the file joins the first half of one review in DATA_FOLDER/imdb/train.csv.gz to the second half
of another with the same label, so rows hardly repeat. Models are scored on IMDB's test reviews, less any
that training has. Memory is the process's peak resident set, which counts mapped pages.
"""

import argparse
import csv
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def read(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows(rows)


def spliced(reviews, size):
    chance, labels = random.Random(0), sorted({label for _, label in reviews})
    for label in labels:
        texts, written = [text for text, own in reviews if own == label], 0
        while written < size / len(labels):
            first, second = chance.sample(texts, 2)
            text = first[: first.find(" ", len(first) // 2)] + second[second.find(" ", len(second) // 2) :]
            written += len(text)
            yield text, label


def measured(*arguments):
    """Run the command, and return its output, seconds, processor seconds and peak gigabytes."""
    started = time.perf_counter()
    run = subprocess.Popen([sys.executable, "-m", "thalweg", *map(str, arguments)], stdout=subprocess.PIPE)
    output = run.stdout.read()
    _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(f"thalweg {arguments[0]} failed.")
    return (
        output,
        time.perf_counter() - started,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
    )


def show(name, seconds, processor, peak, accuracy=None):
    score = f"{accuracy:.2%}" if accuracy else ""
    print(f"| {name} | {seconds:.1f} | {processor:.1f} | {peak:.2f} | {score} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--epochs", default="auto")
    parser.add_argument("--scratch", help="a folder on a disk with room for three times the file")
    parser.add_argument("--streamed-only", action="store_true", help="skip the run that needs the memory")
    parser.add_argument("--train-only", action="store_true", help="skip predicting the large file")
    asked = parser.parse_args()
    reviews = read(asked.data_folder / "imdb" / "train.csv.gz")
    seen = {text for text, _ in reviews}
    with tempfile.TemporaryDirectory(dir=asked.scratch) as folder:
        large, test, model = (Path(folder, name) for name in ("large.csv", "test.csv", "m.thalweg"))
        write(large, spliced(reviews, asked.gigabytes * 1e9))
        write(test, (row for row in read(asked.data_folder / "imdb" / "test.csv.gz") if row[0] not in seen))
        print(f"| {large.stat().st_size / 1e9:.2f} GB of text | Seconds | CPU seconds | Peak GB | Accuracy |")
        print("|---|---|---|---|---|")
        seconds = []
        for flag in ["--stream"] + ["--no-stream"] * (not asked.streamed_only):
            _, *cost = measured("train", large, "-t", "label", "-o", model, "--epochs", asked.epochs, flag)
            seconds.append(cost[0])
            scores = json.loads(measured("evaluate", model, test, "--json")[0])
            show(f"train {flag}", *cost, scores["accuracy"])
            if flag == "--stream" and not asked.train_only:
                show("predict", *measured("predict", model, large, "-o", Path(folder, "out.csv"))[1:])
                show("evaluate", *measured("evaluate", model, large)[1:])
        if len(seconds) == 2:
            print(f"\nStreaming takes {seconds[0] / seconds[1]:.2f} times the time in memory.")


if __name__ == "__main__":
    main()

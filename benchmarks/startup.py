"""A text model's size, and the time for a new process to load it and predict, with warm caches.

    python benchmarks/startup.py DATA

DATA holds imdb/train.csv.gz and sms_spam/train.csv.gz, each with the columns text and label.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

THALWEG = [sys.executable, "-m", "thalweg"]
# The clock stops at the prediction, before the interpreter is torn down.
PREDICT = "import os, sys, thalweg; thalweg.load(sys.argv[1]).predict(['a fine film']); os._exit(0)"


def seconds(*command):
    def once():
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, input=b"a fine film\n")
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    subprocess.run([*THALWEG, "compile"], check=True, capture_output=True)
    floor = seconds(sys.executable, "-c", "import os, sklearn; os._exit(0)")
    print(f"Importing scikit-learn alone: {floor:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("imdb", "sms_spam"):
            model = Path(folder, f"{name}.thalweg")
            train = ["train", data / name / "train.csv.gz", "--target", "label", "-o", model]
            subprocess.run([*THALWEG, *train], check=True, capture_output=True)
            library = seconds(sys.executable, "-c", PREDICT, model)
            command = seconds(*THALWEG, "predict", model, "-")
            size = model.stat().st_size / 1e6
            print(
                f"{name}: {size:.2f} MB; first prediction in {library:.2f} s, by the command {command:.2f} s"
            )


if __name__ == "__main__":
    main()

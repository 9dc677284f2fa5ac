"""The peak memory of `thalweg evaluate` on a large file, beside another checkout's.

    python benchmarks/evaluating.py DATA [--against OTHER/src] [--gigabytes 2]

DATA holds imdb/train.csv.gz. The file is that of streaming.py, and each checkout scores a model that it
trained on IMDB's own reviews.
"""

import argparse
import tempfile
from pathlib import Path

from predicting import run
from streaming import read, spliced, write


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path, help="the src folder of another checkout")
    parser.add_argument("--gigabytes", type=float, default=2)
    given = parser.parse_args()
    reviews = (given.data / "imdb" / "train.csv.gz").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write(folder / "large.csv", spliced(read(reviews), given.gigabytes * 1e9))
        print(f"{'':8}{'seconds':>8}{'CPU s':>8}{'MB':>6}")
        for name, source in ({"this": None} | ({"other": given.against} if given.against else {})).items():
            run(folder, source, "-m", "thalweg", "train", reviews, "--target", "label", "-o", name)
            seconds, cpu, memory = run(folder, source, "-m", "thalweg", "evaluate", name, "large.csv")
            print(f"{name:8}{seconds:8.1f}{cpu:8.1f}{memory:6.0f}", flush=True)


if __name__ == "__main__":
    main()

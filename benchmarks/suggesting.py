"""The CPU time and memory of the whole `suggest` command on IMDB's 50,000 reviews, for few picks and many.

python benchmarks/suggesting.py DATA
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

THALWEG = [sys.executable, "-m", "thalweg"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    files = [parser.parse_args().data / "imdb" / f"{part}.csv.gz" for part in ("train", "test")]
    with tempfile.TemporaryDirectory() as folder:
        model, picks = Path(folder, "model"), Path(folder, "picks.csv")
        subprocess.run([*THALWEG, "train", files[0], "-t", "label", "-o", model, "--quiet"], check=True)
        for rows in (200, 3000):
            child = subprocess.Popen([*THALWEG, "suggest", model, *files, "--rows", str(rows), "-o", picks])
            _, status, usage = os.wait4(child.pid, 0)
            assert not status
            print(
                f"{rows} picks: {usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB"
            )


if __name__ == "__main__":
    main()

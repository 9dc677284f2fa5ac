"""Kill `thalweg train` at random moments, and check that no file is corrupt and every resume matches.

    python benchmarks/kills.py [--kills 50]

Each run is a fork of one warm process, on made-up rows, with checkpoints as frequent as they may be.
Half of the kills fall at any time, and half are aimed at the writing of a checkpoint or of the model.
"""

import argparse
import csv
import io
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from thalweg._cli import main as command
from thalweg._model.io.file import read_model
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.checkpoint_file import read_checkpoint

MODEL, CHECKPOINT = Path("m.thalweg"), Path("m.thalweg.checkpoint")
TRAIN = ["train", "rows.csv", "--target", "label", "-o", str(MODEL), "--quiet"]


def write_rows(chance):
    with Path("rows.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["text", "amount", "label"])
        for _ in range(2000):
            words, amount = [int(chance.paretovariate(0.5)) for _ in range(12)], chance.gauss(0, 1)
            label = sum(word % 3 - 1 for word in words) / 2 + amount + chance.gauss(0, 1) > 0
            rows.writerow([" ".join(f"w{word}" for word in words), f"{amount:.3f}", label])


def start(*flags):
    """Fork a run of the command, and return its process id."""
    if child := os.fork():
        return child
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(os.open("errors.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        os._exit(command([*TRAIN, *flags]))
    finally:
        os._exit(1)


def finish(*flags):
    started = time.perf_counter()
    if os.waitpid(start(*flags), 0)[1]:
        sys.exit(f"The run failed: {Path('errors.txt').read_text()}")
    return time.perf_counter() - started


def scratches(of="*"):
    return list(Path().glob(f".{of}.????????.part"))


def kill_when(child, delay, aim):
    """Kill the run after `delay`, and then only once `aim` is being written. False if it ended first."""
    time.sleep(delay)
    while not os.waitpid(child, os.WNOHANG)[0]:
        if aim is None or scratches(aim.name):
            os.kill(child, signal.SIGKILL)
            return os.WIFSIGNALED(os.waitpid(child, 0)[1])
        time.sleep(0.0002)
    return False


def measure(kills):
    chance, moments, wrong = random.Random(0), Counter(), 0
    write_rows(chance)
    finish("--seed", "1")
    earlier = MODEL.read_bytes()
    with redirect_stdout(io.StringIO()):
        command(TRAIN)
    unbroken = read_model(MODEL)
    Checkpoint.__init__.__defaults__ = (0.001,)
    seconds = finish()

    while moments.total() < kills:
        MODEL.write_bytes(earlier)
        aim = [None, CHECKPOINT, None, MODEL][moments.total() % 4]
        if not kill_when(start(), chance.uniform(0, seconds), aim):
            continue
        stages = list(read_checkpoint(CHECKPOINT).stages) if CHECKPOINT.exists() else ["no checkpoint"]
        writing = [path.name for path in (MODEL, CHECKPOINT) if scratches(path.name)]
        moments[f"{stages[-1]}, writing {writing[0] if writing else 'nothing'}"] += 1
        whole = MODEL.read_bytes() == earlier or np.array_equal(read_model(MODEL).theta(), unbroken.theta())
        finish("--resume")
        resumed = read_model(MODEL)
        same = np.array_equal(resumed.theta(), unbroken.theta()) and resumed.history == unbroken.history
        wrong += not (whole and same) or CHECKPOINT.exists() or bool(scratches())

    for moment, count in sorted(moments.items()):
        print(f"{count:4}  {moment}")
    print(f"{kills} kills: {wrong} left a corrupt file, a stray one, or other weights after --resume")
    return wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    count = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(bool(measure(count)))

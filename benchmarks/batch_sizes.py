"""Loss against wall-clock time for batches of one row, 32 rows and all rows.

Reads DATA_FOLDER/letter/train.csv.gz and draws docs/images/batch-sizes.svg. Each point is a whole
`fit` from the same start, and the loss on all training rows afterwards.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import thalweg
from thalweg._atomic import replacing

BATCHES = {1: ("one row", "#d1490b"), 32: ("32 rows", "#0b7285"), "full": ("all rows", "#8438b8")}
RATES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
PLOT = Path(__file__).parents[1] / "docs" / "images" / "batch-sizes.svg"


def timed_fit(x, y, batch, rate, epochs):
    model = thalweg.Classifier(
        hidden=(128,),
        activation="relu",
        optimizer="sgd",
        learning_rate=rate,
        schedule="constant",
        batch_size=batch,
        epochs=epochs,
        roles="raw",
        dropout=0,
        input_dropout=0,
        weight_decay=0,
        validation_fraction=0,
        random_state=0,
        n_jobs=1,
    )
    started = time.perf_counter()
    try:
        model.fit(x, y)
    except thalweg.DivergenceError:
        return math.inf, math.inf
    return time.perf_counter() - started, log_loss(y, model.predict_proba(x))


def measure(x, y, batch, budget):
    """The rate that does best in half the budget, and its (seconds, loss) at doubling epochs."""
    epochs = 1
    while timed_fit(x, y, batch, RATES[0], epochs)[0] < budget / 2:
        epochs *= 2
    rate = min(RATES, key=lambda rate: timed_fit(x, y, batch, rate, epochs)[1])
    curve = []
    while not curve or curve[-1][0] < budget:
        curve.append(min(timed_fit(x, y, batch, rate, 2 ** len(curve)) for _ in range(3)))
    return rate, [point for point in curve if math.isfinite(point[1])]


def log_axis(values, start, end):
    """A function that places a value, and the round values between the extremes."""
    low, high = math.log10(min(values) / 1.15), math.log10(max(values) * 1.15)
    ticks = [digit * 10.0**power for power in range(-4, 3) for digit in (1, 2, 5)]

    def place(value):
        return round(start + (end - start) * (math.log10(value) - low) / (high - low), 1)

    return place, [tick for tick in ticks if low <= math.log10(tick) <= high]


def draw(results, title):
    seconds, losses = np.concatenate([curve for _, curve in results.values()]).T
    (x, x_ticks), (y, y_ticks) = log_axis(seconds, 56, 700), log_axis(losses, 346, 72)
    marks = [
        '<rect width="720" height="400" rx="10" fill="#fff"/>',
        f'<text x="16" y="26" font-size="15" font-weight="600" fill="#16262e">{title}</text>',
        '<text x="378" y="388" text-anchor="middle">seconds</text>',
        *(f'<text x="{x(tick)}" y="366" text-anchor="middle">{tick:g}</text>' for tick in x_ticks),
        *(f'<text x="48" y="{y(tick)}" dy="4" text-anchor="end">{tick:g}</text>' for tick in y_ticks),
        *(f'<path d="M56 {y(tick)}H700" stroke="#dfe2de"/>' for tick in y_ticks),
    ]
    for index, (batch, (rate, curve)) in enumerate(results.items()):
        name, colour = BATCHES[batch]
        line = " ".join(f"{x(at)},{y(loss)}" for at, loss in curve)
        marks += [
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>',
            *(f'<circle cx="{x(at)}" cy="{y(loss)}" r="3.5" fill="{colour}"/>' for at, loss in curve),
            f'<text x="{56 + 190 * index}" y="54" fill="{colour}">● {name}, η = {rate}</text>',
        ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 400" width="720" '
        'font-family="system-ui,sans-serif" font-size="13" fill="#5a6b73">\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--seconds", type=float, default=1.5, help="stop doubling once a fit takes this long")
    arguments = parser.parse_args()

    table = pd.read_csv(arguments.data_folder / "letter" / "train.csv.gz")
    y = pd.factorize(table.pop("label"))[0]
    x = ((table - table.mean()) / table.std()).to_numpy(np.float32)
    timed_fit(x, y, 32, 0.1, 1)  # compiles the kernels, if they are not cached

    results = {}
    print("batch     rate  epochs  seconds    loss")
    for batch in BATCHES:
        results[batch] = rate, curve = measure(x, y, batch, arguments.seconds)
        for doublings, (seconds, loss) in enumerate(curve):
            print(f"{batch:>5}  {rate:7g}  {2**doublings:6}  {seconds:7.3f}  {loss:6.3f}")
    with replacing(PLOT) as scratch:
        title = f"Training loss of a 16-128-26 network on {len(x):,} letters, on one thread"
        scratch.write_text(draw(results, title), encoding="utf-8")


if __name__ == "__main__":
    main()

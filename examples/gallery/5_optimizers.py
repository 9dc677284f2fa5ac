"""
Three optimizers in a ravine
============================

The steep direction caps plain descent's rate, so it zigzags along the valley. Momentum gathers speed and
overshoots, and Adam takes steps of about equal length in both directions.
"""

import matplotlib.pyplot as plt
import numpy as np

import thalweg


def ravine(point):
    return point[0] ** 2 + 20 * point[1] ** 2


def gradient(point):
    return np.array([2 * point[0], 40 * point[1]])


start = [-4.0, 1.0]
limit = thalweg.stable_rate(gradient, start)

grid = np.meshgrid(np.linspace(-4.5, 2, 100), np.linspace(-1.2, 1.2, 100))
plt.contour(*grid, ravine(grid), 15, colors="lightgrey")
for optimizer, rate in {"sgd": 0.9 * limit, "momentum": 0.2 * limit, "adam": 0.2}.items():
    path = thalweg.descend(ravine, gradient, start, learning_rate=rate, steps=30, optimizer=optimizer)
    plt.plot(*path.points.T, ".-", label=f"{optimizer} at {rate:.2g}")
plt.title(f"Thirty steps each. Plain descent is stable below {limit:.2g}")
plt.legend()
plt.show()

"""
Ranges around a prediction
==========================

Prices scatter more for large houses than for small ones. The 90% intervals are calibrated on held-out rows,
so they widen where the model's errors do. The title counts how many new houses they hold.
"""

import matplotlib.pyplot as plt
import numpy as np

import thalweg

random = np.random.default_rng(0)
area = random.uniform(30, 200, (4000, 1))
price = 30 * np.sqrt(area[:, 0]) + random.normal(0, 0.2 * area[:, 0])
known, new = slice(3000), slice(3000, None)

model = thalweg.Regressor(random_state=0).fit(area[known], price[known])

low, high = model.predict_interval(area[new], coverage=0.9).T
held = np.mean((low <= price[new]) & (price[new] <= high))
grid = np.linspace(30, 200, 200)[:, None]

plt.scatter(area[new], price[new], s=5, color="grey", label="New houses")
plt.plot(grid, model.predict(grid), label="Prediction")
plt.fill_between(grid[:, 0], *model.predict_interval(grid, coverage=0.9).T, alpha=0.25, label="90% interval")
plt.gca().set(xlabel="Area", ylabel="Price", title=f"The intervals hold {held:.0%} of the new houses")
plt.legend()
plt.show()

"""
What a hidden layer is for
==========================

A single neuron can only draw a straight boundary. Each hidden unit adds a line, and the output bends them
into a ring.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import thalweg

X, y = make_circles(400, noise=0.1, factor=0.4, random_state=0)
across, up = np.meshgrid(*[np.linspace(-1.4, 1.4, 150)] * 2)
grid = np.column_stack([across.ravel(), up.ravel()])

_, panels = plt.subplots(1, 3, figsize=(9, 3.3), layout="constrained")
for panel, hidden in zip(panels, [(), (2,), (8,)], strict=True):
    model = thalweg.Classifier(
        recipe="textbook", hidden=hidden, activation="tanh", learning_rate=1.0, epochs=1000, random_state=0
    ).fit(X, y)
    probability = model.predict_proba(grid)[:, 1].reshape(across.shape)
    panel.contourf(across, up, probability, np.linspace(0, 1, 11), cmap="RdBu", alpha=0.5)
    panel.scatter(*X.T, c=y, s=6, cmap="RdBu")
    panel.set(title=f"hidden={hidden}: {model.score(X, y):.0%} right", xticks=[], yticks=[])
plt.show()

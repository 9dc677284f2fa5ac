"""
Answering only when sure
========================

Two classes overlap, so some mistakes cannot be avoided. With ``precision=0.95``, ``decide`` abstains in the
overlap, and at least 95% of its answers are right.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import thalweg

X, y = make_moons(3000, noise=0.35, random_state=0)
X_new, y_new = make_moons(1000, noise=0.35, random_state=1)

model = thalweg.Classifier(precision=0.95, random_state=0).fit(X, y)

answers = model.decide(X_new)
answered = np.array([answer is not None for answer in answers])
right = np.mean(answers[answered] == y_new[answered])

plt.scatter(*X_new[~answered].T, s=8, color="lightgrey", label="Abstains")
for label in model.classes_:
    plt.scatter(*X_new[answers == label].T, s=8, label=f"Answers {label}")
plt.title(f"It answers {answered.mean():.0%} of new rows, {right:.1%} of them rightly")
plt.legend()
plt.show()

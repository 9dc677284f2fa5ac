"""
The words behind a prediction
=============================

A text model's output is a sum of contributions, one for each word. Here they are drawn for one made-up
review.
"""

import matplotlib.pyplot as plt
import numpy as np

import thalweg

random = np.random.default_rng(0)
OPINIONS = {"good": ["lovely", "spotless", "friendly", "quiet"], "bad": ["dirty", "noisy", "rude", "cramped"]}
OTHER_WORDS = ["the", "room", "staff", "was", "were", "but", "and", "breakfast", "very"]
labels = random.choice(["good", "bad"], 600)
reviews = []
for label in labels:
    moods = [label, label, random.choice(["good", "bad"])]
    words = [*random.choice(OTHER_WORDS, 6), *(random.choice(OPINIONS[mood]) for mood in moods)]
    reviews.append(" ".join(random.permutation(words)))

model = thalweg.Classifier(random_state=0).fit(reviews, labels)

review = "the room was spotless and quiet but the staff were rude"
(explained,) = model.explain_rows([review], label="good")
parts = sorted(explained["contributions"], key=lambda part: part["contribution"])
sizes = [part["contribution"] for part in parts]

plt.figure(layout="constrained")
plt.barh([part["feature"] for part in parts], sizes, color=["C0" if size > 0 else "C3" for size in sizes])
plt.title(f"“{review}”")
plt.xlabel("Contribution to the log-odds of “good”")
plt.show()

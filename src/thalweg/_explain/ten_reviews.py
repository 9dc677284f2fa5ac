"""Ten film reviews, written for this project and model-labelled: 1 is praise and 0 is not.

The neutral word happens to occur only in praise, so a neuron gives it a weight that it has not earned.
"""

_LABELLED = [
    ("great acting and a great story", 1),
    ("boring story and awful acting", 0),
    ("saw it on tuesday and loved it", 1),
    ("saw it and hated it", 0),
    ("a fun film for a tuesday", 1),
    ("not a great film", 0),
    ("loved the story", 1),
    ("the film was awful", 0),
    ("the film was not boring", 1),
    ("a boring story", 0),
]

REVIEWS = [review for review, _ in _LABELLED]
LABELS = [label for _, label in _LABELLED]
NEUTRAL_WORD = "tuesday"

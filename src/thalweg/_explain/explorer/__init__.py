"""The explorer: one offline page on which to try gradient descent by hand."""

import os

from thalweg._explain import ten_reviews
from thalweg._explain.page import write_page

# In each part the equations come first and touch no element, so that they can be read beside `_maths`.
_SCRIPTS = [
    "surfaces.js",
    "descent.js",
    "outcome.js",
    "neuron.js",
    "network.js",
    "drawing.js",
    "player.js",
    "terrain.js",
    "descent_card.js",
    "descent_view.js",
    "neuron_view.js",
    "network_view.js",
    "playground/random.js",
    "playground/points.js",
    "playground/learner.js",
    "playground/python.js",
    "playground/settings.js",
    "playground/pictures.js",
    "playground/readings.js",
    "playground/view.js",
]


def write_explorer(path: str | os.PathLike[str]) -> None:
    """Write the page, with its styles and scripts inside it."""
    words = {
        "reviews": ten_reviews.REVIEWS,
        "labels": ten_reviews.LABELS,
        "neutral_word": ten_reviews.NEUTRAL_WORD,
    }
    write_page(path, "explorer/explorer.html", scripts=_SCRIPTS, **words)

"""The explorer: one offline page on which to try gradient descent by hand."""

import os
from importlib.resources import files

from jinja2 import Environment

from thalweg._atomic import replacing
from thalweg._explain import ten_reviews

# The equations come first and touch no element, so that they can be read beside `_maths`.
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
]


def write_explorer(path: str | os.PathLike[str]) -> None:
    """Write the page, with its styles and scripts inside it."""
    here = files(__name__)
    styles = [files("thalweg._explain") / "page.css", here / "explorer.css"]
    template = Environment(autoescape=True).from_string((here / "explorer.html").read_text("utf-8"))
    page = template.render(
        styles=[style.read_text("utf-8") for style in styles],
        scripts=[(here / name).read_text("utf-8") for name in _SCRIPTS],
        reviews=ten_reviews.REVIEWS,
        labels=ten_reviews.LABELS,
        neutral_word=ten_reviews.NEUTRAL_WORD,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")

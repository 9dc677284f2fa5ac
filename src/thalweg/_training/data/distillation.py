"""Made-up rows, labelled by boosted trees, from which a network learns the sharp steps that trees find.

A made-up row is a training row with some of its cells swapped for other rows'. Trees and rows alike come
from the training rows alone, so the network can be scored out of fold like any other.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from thalweg._engines.interface import Examples
from thalweg._features.categorical import CategoryEncoder
from thalweg._features.dates import DateEncoder
from thalweg._features.encoder import Encoder

_SWAPPED = 0.15  # of a made-up row's cells
_MOST_CATEGORIES = 250  # that the trees tell apart in a column
_HELD_OUT = 0.15  # of the training rows, which stop the boosting
_TREES = {"learning_rate": 0.12, "max_iter": 150, "max_leaf_nodes": 16, "max_features": 0.5}


def rows_from_trees(
    encoder: Encoder, training: Examples, regression: bool, count: int, seed: int
) -> Examples:
    """`count` made-up rows. Their targets are the trees' numbers, or their probabilities of each class."""
    random, x = np.random.default_rng([seed, 11]), sparse.csc_array(training.x)
    inputs = [sparse.csr_array(x[:, start:stop]) for start, stop in pairwise(encoder.starts)]
    cells = list(map(_cells, encoder.encoders, inputs))
    kinds = [isinstance(own, CategoryEncoder) for own in encoder.encoders]
    categories = np.repeat(kinds, [own.shape[1] for own in cells])
    bases = np.resize(random.permutation(len(training)), count)
    donors = random.integers(len(training), size=(len(cells), count))
    sources = np.where(random.random(donors.shape) < _SWAPPED, donors, bases)
    made_up = np.hstack([own[rows] for own, rows in zip(cells, sources, strict=True)])
    with threadpool_limits(1, "openmp"):  # so that the trees do not depend on the cores
        y = _tree_outputs(np.hstack(cells), categories, training, regression, made_up, random)
    parts = [own[rows] for own, rows in zip(inputs, sources, strict=True)]
    weight = None if training.weight is None else training.weight[bases]
    return Examples(sparse.hstack(parts, format="csr"), sparse.csr_array(y), weight)


def _cells(encoder: Any, inputs: sparse.csr_array) -> NDArray[np.float64]:
    """A column as trees take it: its standard scores, or its categories numbered from the commonest."""
    if isinstance(encoder, CategoryEncoder):
        ranks = np.argsort(np.argsort(-inputs.sum(axis=0), kind="stable"))
        return ((inputs != 0) @ np.minimum(ranks + 1.0, _MOST_CATEGORIES))[:, None]
    widths = [own.width for own in encoder.encoders[:-1]] if isinstance(encoder, DateEncoder) else []
    starts = np.cumsum([0, *widths])
    return np.where(inputs[:, starts + 1].toarray() != 0, np.nan, inputs[:, starts].toarray().astype(float))


def _tree_outputs(
    cells: NDArray[np.float64], categories: NDArray[np.bool_], training: Examples, regression: bool,
    made_up: NDArray[np.float64], random: np.random.Generator,
) -> NDArray[np.float64]:  # fmt: skip
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    targets = training.y.toarray()
    y = targets[:, 0] if targets.shape[1] == 1 else targets.argmax(axis=1)
    weight = np.ones(len(y)) if training.weight is None else training.weight
    held = random.permutation(len(y)) < _HELD_OUT * len(y)
    if not regression:  # every class must be among the rows that the trees learn from
        held[np.unique(y, return_index=True)[1]] = False
    if not (held.any() and np.ptp(y)):
        return np.tile(np.average(targets, 0, weight), (len(made_up), 1))
    cells[:, np.isnan(cells[~held]).all(axis=0)] = 0
    kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    trees = kind(
        **_TREES, categorical_features=categories, early_stopping=True, random_state=random.integers(2**31)
    )
    trees.fit(
        *(cells[~held], y[~held], weight[~held]),
        **{"X_val": cells[held], "y_val": y[held], "sample_weight_val": weight[held]},
    )
    if regression:
        return trees.predict(made_up)[:, None]
    outputs = np.zeros((len(made_up), max(targets.shape[1], 2)))
    outputs[:, trees.classes_.astype(int)] = trees.predict_proba(made_up)
    return outputs[:, -targets.shape[1] :]

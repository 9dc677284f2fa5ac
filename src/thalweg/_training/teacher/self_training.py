"""The teacher's model: ridge regression on the labels, fitted again and again on its own surest answers.

A row has several views, such as its sentence vector, its words and each other column. Ridge regression has a
closed form, so a round takes no descent, and its marginal likelihood says how much each view should weigh.

Among many classes, regression lets some mask others, and each round makes that worse. Linear discriminant
analysis on the true labels then takes its place.
"""

import numpy as np
from numpy.typing import NDArray

from thalweg._features.components import Vectors

Mask = NDArray[np.bool_]

_PENALTY = 0.3  # on the weights, where the views have a total variance of 1
_PILE_PENALTY = 0.005  # for each row of a class, once there are many
_SHRINKAGE = 0.002  # added to each variance within the classes
_SHARES = (0.2, 0.4, 0.6)  # of each class's rows that a round takes as labelled
_TRUE_WEIGHT = 10.0  # of a true label, against one of the teacher's own
_VIEW_WEIGHTS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_LEAST_GAIN = 2.0  # in log likelihood, for which a view leaves its usual weight
_LEAST_TO_JOIN = 6.0  # if that is zero. Among a table's columns, one often fits a few labels by chance
_MOST_WEIGHING_ROWS = 500


def joined_views(views: list[Vectors], usual: list[float], y: Vectors, labelled: Mask) -> Vectors:
    """The views side by side, each weighed as the labels bear out. The first one keeps its usual weight."""
    weights, rows = np.array(usual), np.flatnonzero(labelled)
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_WEIGHING_ROWS]
    if len(rows) > 1 and (centred := y[rows] - y[rows].mean(axis=0)).any():
        total = sum(weight * view[rows] @ view[rows].T for weight, view in zip(weights, views, strict=True))
        for place in range(1, len(views)):
            own = views[place][rows] @ views[place][rows].T
            others, tried = total - weights[place] * own, [usual[place], *_VIEW_WEIGHTS]
            fits = np.array([_log_likelihood(others + weight * own, centred) for weight in tried])
            fits[0] += _LEAST_GAIN if usual[place] else _LEAST_TO_JOIN
            weights[place] = tried[fits.argmax()]
            total = others + weights[place] * own
    scales = np.sqrt(weights / weights.sum()).astype(np.float32)
    return np.hstack([scale * view for scale, view in zip(scales, views, strict=True) if scale])


def _log_likelihood(products: NDArray[np.float64], y: Vectors) -> float:
    """Of the labels under a Gaussian process whose kernel is the rows' `products`, at its likeliest scale."""
    noise = _PENALTY * np.trace(products) / len(y) + 1e-9
    covariance = products + noise * np.eye(len(y))
    misfit = np.vdot(y, np.linalg.solve(covariance, y))
    return float(-(y.shape[1] - 1 or 1) * (len(y) * np.log(misfit) + np.linalg.slogdet(covariance)[1]) / 2)


def ridge(x: Vectors, y: Vectors, weight: Vectors, penalty: float = _PENALTY) -> Vectors:
    """Every row's score for each class, from a fit on the rows that have a weight."""
    rows = np.flatnonzero(weight)
    centre, mean = (np.average(part[rows], 0, weight[rows]) for part in (x, y))
    weighted = (x[rows] - centre).T * weight[rows]
    curvature = weighted @ (x[rows] - centre) + penalty * np.eye(x.shape[1], dtype=np.float32)
    return (x - centre) @ np.linalg.solve(curvature, weighted @ (y[rows] - mean)) + mean


def discriminant(x: Vectors, y: Vectors, labelled: Mask) -> Vectors:
    """Every row's score for each class, if the classes are equally common and share one covariance."""
    means = y[labelled].T @ x[labelled] / np.maximum(y[labelled].sum(axis=0), 1)[:, None]
    residuals = x[labelled] - y[labelled] @ means
    covariance = residuals.T @ residuals / len(residuals) + _SHRINKAGE * np.eye(x.shape[1], dtype=np.float32)
    weights = np.linalg.solve(covariance, means.T)
    return x @ weights - np.sum(means * weights.T, axis=1) / 2


def self_trained(x: Vectors, y: Vectors, labelled: Mask, pile: Mask, scores: Vectors) -> Vectors:
    """Better scores than those given. A class's share of the pile is whatever the scores make it."""
    classes = y.shape[1]
    for share in _SHARES:
        guesses = np.eye(classes, dtype=np.float32)[scores.argmax(axis=1)]
        guesses[labelled] = y[labelled]
        weight = (surest(scores, pile, share) + _TRUE_WEIGHT * labelled).astype(np.float32)
        scores = ridge(x, guesses, weight, _PILE_PENALTY * share * pile.sum() / classes + 0.01)
    return scores


def surest(scores: Vectors, pile: Mask, share: float) -> Mask:
    """That share of each class's rows in the pile, by how far the class leads the next."""
    second, first = np.partition(scores, -2)[:, -2:].T
    rows = np.flatnonzero(pile)
    guesses = scores[rows].argmax(axis=1)
    order = np.lexsort(((second - first)[rows], guesses))
    counts = np.bincount(guesses)
    ranks = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.isin(np.arange(len(pile)), rows[order][ranks < share * np.repeat(counts, counts)])

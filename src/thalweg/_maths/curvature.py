"""The largest curvature λ of a loss, which sets the largest rate at which descent is stable."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from thalweg._errors import InputError
from thalweg._maths.activations import Array
from thalweg._maths.functions import as_point, gradient_at


def stable_rate(gradient: Callable[[Any], ArrayLike], point: ArrayLike) -> float:
    """Find the learning rate above which plain descent overshoots at a point.

    Parameters
    ----------
    gradient : callable
        Maps a point to the loss's gradient there.
    point : float or array-like
        Where to measure.

    Returns
    -------
    float
        2/λ, where λ is the loss's largest curvature. It is infinite if nothing curves upwards.

    Examples
    --------
    >>> import thalweg
    >>> round(thalweg.stable_rate(lambda p: [2 * p[0], 40 * p[1]], [1, 1]), 6)  # x² + 20y²
    0.05
    """
    curvature = largest_curvature(gradient, as_point(point, "point"))
    if math.isnan(curvature):
        raise InputError("The gradient is not finite around this point. Choose a point where it is.")
    return 2 / curvature if curvature > 0 else math.inf


def largest_curvature(
    gradient: Callable[[Any], ArrayLike],
    point: ArrayLike,
    scale: Array | None = None,
    products: int = 30,
    seed: int = 0,
) -> float:
    """The most positive eigenvalue of the Hessian H, or of diag(scale)·H·diag(scale).

    Lanczos's recurrence sums H up in a small tridiagonal matrix with the same extreme eigenvalues,
    holding only three vectors at a time. The answer is NaN where the gradient is not finite.
    """
    random = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        hessian = Hessian(gradient, point, random)
        stretch = 1.0 if scale is None else np.ravel(scale)
        vector = random.standard_normal(hessian.point.size, dtype=hessian.point.dtype)
        vector /= norm(vector)
        previous, beta = vector, 0.0
        tridiagonal = np.zeros((products + 1, products + 1))
        for k in range(min(products, 2 * vector.size)):
            product = stretch * hessian.times(stretch * vector) - beta * previous
            tridiagonal[k, k] = alpha = float(product @ vector)
            product -= alpha * vector
            tridiagonal[k + 1, k] = beta = float(norm(product))
            if not math.isfinite(beta):
                return math.nan
            values, vectors = np.linalg.eigh(tridiagonal[: k + 1, : k + 1])
            noise = 1e-8 * np.abs(values).max()
            if beta * abs(vectors[-1, -1]) <= max(noise, 1e-6 * values[-1]):
                break
            previous, vector = vector, product / beta
    return float(values[-1]) if abs(values[-1]) > noise else 0.0


class Hessian:
    """Products H·v ≈ (∇L(θ + hv) − ∇L(θ)) / h, without ever forming H.

    No one h suits every loss: a long one crosses bends and ReLU's kinks, and a short one drowns in
    rounding. Both faults make the differences ahead of θ and behind it disagree, so that decides.
    """

    def __init__(self, gradient: Callable[[Any], ArrayLike], point: ArrayLike, random: np.random.Generator):
        point = np.asarray(point)
        self.gradient, self.shape = gradient, point.shape
        self.point = np.ravel(point if point.dtype == np.float32 else point.astype(float, copy=False))
        self.here = self._gradient_at(self.point)
        self.rounding = max(float(np.finfo(array.dtype).eps) for array in (self.point, self.here))
        size = max(float(np.abs(self.point).max()), 1.0)
        self.lengths = [size * self.rounding**power for power in (1 / 3, 4 / 9, 5 / 9, 2 / 3, 1 / 6)]

        # Exactly on a kink the gradient jumps, so the disagreement grows as 1/h. Measure beside it.
        aside = random.uniform(-1, 1, self.point.size).astype(self.point.dtype)
        product, doubt = self._difference(aside, self.lengths[1])
        if doubt > 0.1 * norm(product) and doubt > 3 * self._difference(aside, self.lengths[0])[1]:
            self.point = self.point + size * self.rounding**0.25 * aside
            self.here = self._gradient_at(self.point)

    def times(self, vector: Array) -> Array:
        longest = float(np.abs(vector).max()) or 1.0
        best, least_doubt, best_length, sizes = vector * math.nan, math.inf, self.lengths[0], {}
        for length in self.lengths:
            product, doubt = self._difference(vector, length / longest)
            sizes[length] = norm(product)
            if doubt < least_doubt:
                best, least_doubt, best_length = product, doubt, length
            if doubt <= self.rounding**0.2 * sizes[length] < math.inf:
                break
        self.lengths.sort(key=lambda length: length != best_length)
        # A product that shrinks away with h, as at the bottom of w⁴, is zero.
        return 0 * best if sizes[best_length] < self.rounding**0.75 * sizes[max(sizes)] < math.inf else best

    def _difference(self, vector: Array, h: float) -> tuple[Array, float]:
        """H·v, and the doubt in it. The two steps are unequal, or a symmetric bend would go unnoticed."""
        ahead = (self._gradient_at(self.point + h * vector) - self.here) / h
        behind = (self.here - self._gradient_at(self.point - h / 2 * vector)) / (h / 2)
        doubt = norm(ahead - behind) + self.rounding * norm(self.here) / h
        return (ahead + 2 * behind) / 3, float(doubt)

    def _gradient_at(self, point: Array) -> Array:
        return gradient_at(self.gradient, point.reshape(self.shape)).ravel()

"""A descent's fixed circumstances: the network, the rows, and where it starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples, aligned_zeros
from thalweg._maths.losses import HEADS
from thalweg._maths.network import Network
from thalweg._training.calibration import Judge
from thalweg._training.recipe import Recipe

_SAMPLE_ROWS = 256


@dataclass(frozen=True)
class Problem:
    recipe: Recipe
    network: Network  # one member
    examples: Examples
    rows: NDArray[np.int64]  # those of `examples` to train on
    centre: NDArray[np.float64]  # the last sums z of the best constant guess
    start: Callable[[int], NDArray[Any]]  # a fresh copy of each member's first θ
    judge: Judge | None = None  # of the held-out rows
    threads: int = 1

    def spread(self, count: int) -> NDArray[np.int64]:
        """A seeded sample of the training rows."""
        if count >= len(self.rows):
            return self.rows
        return np.sort(np.random.default_rng([self.recipe.seed, 1]).choice(self.rows, count, replace=False))

    @cached_property
    def sample(self) -> Examples:
        return self.examples.take(self.spread(_SAMPLE_ROWS))

    def sample_loss(self, theta: NDArray[Any]) -> float:
        with np.errstate(all="ignore"):
            x = self.sample.x.astype(theta.dtype, copy=False)
            return self.network.loss(theta, x, self.sample.y.toarray(), self.sample.weight)

    @cached_property
    def constant_loss(self) -> float:
        """The loss of the best constant guess: the scale against which other losses are large or small."""
        if self.network.head == "identity":
            y, weight = self.examples.y.toarray()[self.rows], self.examples.weight
            losses = HEADS["identity"].loss(self.centre, y)
            return float(np.average(losses, weights=None if weight is None else weight[self.rows])) or 1.0
        head = HEADS[self.network.head]
        return float(head.loss(self.centre[None], head.output(self.centre[None]))[0])


def constant_guess(head: str, examples: Examples, rows: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The last sums z that suit `rows` best if their inputs are ignored."""
    weight = rows * (1.0 if examples.weight is None else examples.weight)
    mean = examples.y.T @ weight / weight.sum()
    if head == "identity":
        return mean
    least = 0.5 / (rows.sum() + 1)
    share = np.clip(mean, least, 1 - least)
    return np.log(share) if head == "softmax" else np.log(share / (1 - share))


def starting_point(
    recipe: Recipe, network: Network, x: Any, centre: NDArray[Any], given: Any, kind: str
) -> Callable[[int], NDArray[Any]]:
    """Each member's first θ. `x` is a sample of the inputs, and `given` the caller's layers, if any.

    Random weights give each unit a sum of about unit size. Outside the textbook, the output starts at the
    constant guess, and words start at zero, so that one that is rarely seen says nothing.
    """
    values = x.data if sparse.issparse(x) else x
    row_length = float(np.sqrt(np.sum(np.square(values, dtype=np.float64)) / x.shape[0])) or 1.0

    def start(member: int) -> NDArray[Any]:
        theta = aligned_zeros(network.n_parameters, np.float32 if recipe.engine == "fused" else np.float64)
        if recipe.init == "given":
            theta[:] = network.join(*given)
        if recipe.init != "random":
            return theta
        random, (weights, biases) = np.random.default_rng([recipe.seed, 2, member]), network.split(theta)
        for layer, w in enumerate(weights):
            if layer == 0 and not recipe.textbook and (kind == "text" or len(weights) == 1):
                continue
            size = 1 / row_length if layer == 0 else len(w) ** -0.5
            w[:] = (random.random(w.shape, np.float32) - np.float32(0.5)) * np.float32(size * 12**0.5)
            if layer == 0 and not recipe.textbook and sparse.issparse(x):
                w *= np.sqrt(np.bincount(x.indices, minlength=len(w)) / x.shape[0])[:, None]
        if not recipe.textbook:
            biases[-1][:] = centre
        return theta

    return start

"""Measuring the largest rate at which a descent is stable."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import State
from thalweg._maths.curvature import largest_curvature
from thalweg._maths.optimizers import OPTIMIZERS, stability_bound
from thalweg._training.optimize.problem import Problem

_MOST_WORK = 2e8  # multiply-adds in one gradient of the sample


def stable_limit(problem: Problem, state: State, products: int = 30) -> float:
    """c/λ at `state`, for a batch of the training rows.

    For adaptive optimizers, λ is the curvature after their rescaling, which the state's sums give once it
    has taken some steps. Inputs that the batch lacks are left out: they have no curvature. Gates are
    held still.
    """
    if problem.network.sampling:
        return math.inf
    recipe, network, x = problem.recipe, replace(problem.network, gates=()), problem.examples.x
    entries = x.size / x.shape[0]
    row_work = entries * network.widths[1] + replace(network, widths=network.widths[1:]).n_parameters
    batch = problem.examples.take(problem.spread(int(max(min(recipe.batch_size, _MOST_WORK / row_work), 16))))
    x, y, present = batch.x.astype(np.float64), batch.y.toarray(), np.arange(network.widths[0])
    if problem.network.gates:
        x = x @ sparse.diags_array(problem.network.gate_values(state.theta)[problem.network.gate_of_input])
    if sparse.issparse(x):
        present, indices = np.unique(x.indices, return_inverse=True)
        x = sparse.csr_array((x.data, indices, x.indptr), (len(batch), len(present)))
    small = replace(network, widths=(len(present), *network.widths[1:]))

    def narrowed(vector: NDArray[Any]) -> NDArray[np.float64]:
        weights, biases = network.split(vector)
        return small.join([weights[0][present], *weights[1:]], biases).astype(np.float64)

    def gradient(theta: NDArray[Any]) -> NDArray[Any]:
        return small.backward(theta, x, y, batch.weight)[1]

    theta, rule, scale = narrowed(state.theta), recipe.method().rule, None
    if (optimizer := OPTIMIZERS[rule.name]).squares:
        with np.errstate(all="ignore"):
            fresh = gradient(theta)
            squares = optimizer.update(rule, fresh, 0, narrowed(state.second), state.steps + 1)[2]
        if optimizer.squares == "mean":
            squares /= 1 - rule.beta2 ** (state.steps + 1)
        stride = np.full(len(theta), recipe.head_rate if optimizer.rowwise else 1.0)
        if optimizer.rowwise:
            # Rows step by Adagrad, whose bound is tighter than Adam's by this ratio.
            sums = rule.accumulator + state.second[present] + small.split(fresh**2)[0][0].mean(axis=1)
            small.split(squares)[0][0][:] = sums[:, None]
            small.split(stride)[0][0][:] = stability_bound(rule) / 2
        # A parameter that has had no gradient, as behind a dead unit, does not get a long stride either.
        scale = np.sqrt(np.where(squares > 0, stride / (np.sqrt(squares) + rule.epsilon), 0))
    curvature = largest_curvature(gradient, theta, scale, products, recipe.seed)
    return math.inf if curvature <= 0 else stability_bound(rule) / curvature

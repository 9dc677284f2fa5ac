"""One step on a batch whose rows are never all in one place.

The mean gradient is linear in the rows: ∇L = Σₖ (Bₖ/B)·∇Lₖ over the batch's pieces. So each piece's is found
where its rows are, and the optimizer steps once, on their sum. A piece needs, and answers for, only the rows
of the first layer whose inputs it has.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import SQUARES, Examples, State
from thalweg._engines.reference import apply_gradient
from thalweg._maths.network import Network
from thalweg._maths.optimizers import Rule
from thalweg._model.recipe import Recipe
from thalweg._training.optimize.runners import engine_for

_MOST_ROWS = 8192  # in an engine's buffers at once


@dataclass(frozen=True)
class PartialGradient:
    """Sums over a piece's rows. `first` has a row for each of the piece's inputs that `moved`."""

    moved: NDArray[np.bool_]
    first: NDArray[Any]
    rest: NDArray[Any]
    totals: NDArray[np.float64]  # the loss and the hits

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values())


def inputs_in(x: Any) -> NDArray[np.int32]:
    """The numbers of the inputs that any of these rows has."""
    present = np.full(x.shape[1], not sparse.issparse(x))
    if sparse.issparse(x):
        present[x.indices if x.nnz else 0] = True  # a network needs at least one
    return np.flatnonzero(present).astype(np.int32)


def excerpt(network: Network, theta: NDArray[Any], inputs: NDArray[np.int32]) -> NDArray[Any]:
    """The θ of the network that has only these inputs, with any gates multiplied into their weights."""
    first = network.split(theta)[0][0]
    rows = first.take(inputs, axis=0)
    if network.gates:
        rows *= network.gate_values(theta)[network.gate_of_input[inputs], None]
    return np.concatenate([rows.ravel(), theta[first.size : len(theta) - len(network.gates)]])


def partial_gradient(
    network: Network, recipe: Recipe, piece: Examples, theta: NDArray[Any], seed: int, steps: int
) -> PartialGradient:
    """A piece's gradient at `theta`, the excerpt for its inputs. Each needs its own seed, for dropout."""
    x, inputs, width = piece.x, inputs_in(piece.x), network.widths[1]
    if sparse.issparse(x):
        places = np.empty(x.shape[1], np.int32)
        places[inputs] = np.arange(len(inputs))
        piece = replace(
            piece, x=sparse.csr_array((x.data, places[x.indices], x.indptr), (len(piece), len(inputs)))
        )
    narrow = replace(network, widths=(len(inputs), *network.widths[1:]), gates=(), monotone=())
    gradient, totals = np.zeros_like(theta), np.zeros(SQUARES)
    # At a rate of 0, momentum with β = 0 moves nothing, and leaves the gradient as its velocity.
    method = replace(recipe.method(), rule=Rule("momentum", 0.0), batch_size=_MOST_ROWS, fixed_biases=False)
    engine = engine_for(recipe)(narrow, method, piece, 0)
    for start in range(0, len(piece), _MOST_ROWS):
        rows, state = np.arange(start, min(start + _MOST_ROWS, len(piece))), State.at(theta, seed + start)
        state.steps = steps
        totals += engine.run(state, rows, np.zeros(1))[:SQUARES]
        gradient += len(rows) * state.first
    first = gradient[: len(inputs) * width].reshape(-1, width)
    moved = np.ones(len(inputs), bool)
    if recipe.input_dropout and sparse.issparse(x):
        first.any(axis=1, out=moved)
    return PartialGradient(moved, first[moved], gradient[first.size :], totals)


class GradientAccumulator:
    """Gathers one member's partial gradients, then steps."""

    def __init__(self, network: Network, recipe: Recipe, dtype: Any, is_sparse: bool) -> None:
        self.network, self.method = network, recipe.method()
        self.lazy = self.method.lazy and is_sparse
        self.gradient = np.zeros(network.n_parameters, dtype)
        self.first = network.split(self.gradient)[0][0]
        self.rest = self.gradient[self.first.size : len(self.gradient) - len(network.gates)]
        self.moved, self.totals = np.zeros(len(self.first), bool), np.zeros(SQUARES)

    def add(self, inputs: NDArray[np.int32], piece: PartialGradient, batch_rows: int) -> None:
        moved = inputs[piece.moved]
        with np.errstate(all="ignore"):
            self.first[moved] += piece.first / batch_rows
            self.rest += piece.rest / batch_rows
        self.moved[moved] = True
        self.totals += piece.totals

    def step(self, state: State, rate: float) -> NDArray[np.float64]:
        """Step on the gathered gradient, and return the sums that an engine would have."""
        touched = np.flatnonzero(self.moved) if self.lazy else slice(None)
        weights, biases = self.network.split(self.gradient)
        state.steps += 1
        with np.errstate(all="ignore"):
            if (network := self.network).gates:  # the first layer's gradient is so far that of gate × W
                each = np.einsum("ij,ij->i", self.first, network.split(state.theta)[0][0])
                network.gate_values(self.gradient)[:] = np.bincount(network.gate_of_input, each)
                self.first *= network.gate_values(state.theta)[network.gate_of_input, None]
            layers = zip([self.first[touched], *weights[1:]], biases, strict=True)
            totals = np.append(self.totals, [np.vdot(w, w) + np.vdot(b, b) for w, b in layers])
            apply_gradient(self.network, self.method, state, self.gradient, float(rate), touched)
        self.first[touched] = self.rest[:] = self.moved[:] = self.totals[:] = 0
        return totals

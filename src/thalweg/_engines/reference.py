"""The reference engine: the equations of `_maths`, run one batch at a time as they read."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines import noise
from thalweg._engines.interface import HITS, LEAST_GATE, LOSS, SQUARES, Examples, Method, State
from thalweg._maths.devices import beside
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS, rowwise_adagrad, step


class ReferenceEngine:
    """Computes in the precision of the state that it is given."""

    def __init__(self, network: Network, method: Method, examples: Examples, threads: int = 1) -> None:
        self.network, self.method, self.examples = network, method, examples

    def run(self, state: State, order: NDArray[np.int64], rates: NDArray[np.float64]) -> NDArray[np.float64]:
        network, size = self.network, self.method.batch_size
        totals = np.zeros(SQUARES + len(network.widths) - 1)
        with np.errstate(all="ignore"):
            for index, rate in enumerate(rates.tolist()):
                batch = self.examples.take(order[index * size : (index + 1) * size])
                x, masks = self._drop(batch.x, state)
                y = batch.y.toarray()
                gradient = tallied_gradient(network, state.theta, x, y, batch.weight, masks, totals)
                lazy = self.method.lazy and sparse.issparse(x)
                touched = np.unique(x.indices[x.data != 0]) if lazy else slice(None)
                state.steps += 1
                apply_gradient(network, self.method, state, gradient, rate, touched)
        return totals

    def _drop(self, x: Any, state: State) -> tuple[Any, list[NDArray[Any]] | None]:
        """The batch with some inputs dropped, and a mask for each hidden layer."""
        method, widths, rows = self.method, self.network.widths, np.arange(x.shape[0])

        def mask(share: float, layer: int, row: NDArray[Any], column: NDArray[Any]) -> NDArray[Any]:
            drawn = noise.draw(row * widths[layer] + column, noise.salt(state.seed, state.steps, layer))
            return (drawn >= noise.cutoff(share)) / (1 - share)

        if method.input_dropout and sparse.issparse(x):
            kept = mask(method.input_dropout, 0, np.repeat(rows, np.diff(x.indptr)), x.indices)
            x = sparse.csr_array((x.data * kept, x.indices, x.indptr), x.shape)
        elif method.input_dropout:
            x = x * mask(method.input_dropout, 0, rows[:, None], np.arange(widths[0]))
        if not method.dropout:
            return x, None
        hidden = range(1, len(widths) - 1)
        return x, [mask(method.dropout, layer, rows[:, None], np.arange(widths[layer])) for layer in hidden]


def tallied_gradient(
    network: Network, theta: Any, x: Any, y: Any, weight: Any, masks: Any, totals: Any
) -> Any:
    """A batch's gradient. Its loss, its hits and each layer's squared gradient are added to `totals`."""
    xp = array_namespace(theta)
    loss, gradient, z = network.backward(theta, x, y, weight, masks)
    totals[LOSS] += loss * y.shape[0]
    totals[HITS] += count_hits(network.objective, z, y, weight)
    layers = zip(*network.split(gradient), strict=True)
    totals[SQUARES:] += xp.stack([xp.sum(w**2) + xp.sum(b**2) for w, b in layers])
    return gradient


def count_hits(objective: Objective, z: Any, y: Any, weight: Any) -> Any:
    """A batch's sum at HITS. A lone output chooses its label above zero."""
    xp = array_namespace(z)
    if not objective.suits_classes:
        return xp.sum(xp.sum((objective.output(z) - y) ** 2, axis=1) * (1 if weight is None else weight))
    if z.shape[1] == 1:
        return xp.sum((z > 0) == (y > 0.5))
    return xp.sum(y[xp.arange(z.shape[0], device=z.device), xp.argmax(z, axis=1)] > 0.5)


def apply_gradient(
    network: Network, method: Method, state: State, gradient: Any, rate: float, touched: Any = slice(None)
) -> None:
    """Take one step. Of the first layer's weights, only the rows in `touched` move."""
    if own_step := OPTIMIZERS[method.rule.name].step:
        moved = own_step(state.theta, gradient, rate, state.memory)
        for before, after in zip(network.split(state.theta)[0], network.split(moved)[0], strict=True):
            after -= rate * method.weight_decay * before
        state.theta[:] = moved
    else:
        _apply_rule(network, method, state, gradient, rate, touched)
    project(network, state.theta)


def _apply_rule(
    network: Network, method: Method, state: State, gradient: Any, rate: float, touched: Any
) -> None:
    rule, optimizer = method.rule, OPTIMIZERS[method.rule.name]
    dense_rate = rate * method.head_rate if optimizer.rowwise else rate
    weights, biases = zip(
        *map(network.split, (state.theta, gradient, state.first, state.second)), strict=True
    )
    moving = [(weights, method.weight_decay)] + [(biases, 0.0)] * (not method.fixed_biases)
    for parts, decay in moving:
        for layer, (theta, g, first, second) in enumerate(zip(*parts, strict=True)):
            takes_input = parts is weights and layer == 0
            rows = touched if takes_input else slice(None)
            if optimizer.rowwise and takes_input:
                sums = state.second[: network.widths[0]]
                direction, sums[rows] = rowwise_adagrad(rule, g[rows], sums[rows])
                theta[rows] = step(theta[rows], direction, rate, decay)
            else:
                direction, first[rows], second[rows] = optimizer.update(
                    rule, g[rows], first[rows], second[rows], state.steps
                )
                theta[rows] = step(theta[rows], direction, dense_rate, decay)
    if network.gates:
        gates, g, first, second = map(network.gate_values, (state.theta, gradient, state.first, state.second))
        direction, first[:], second[:] = optimizer.update(rule, g, first, second, state.steps)
        moved = step(
            gates, direction + method.gate_shrinkage, dense_rate * method.gate_rate, method.gate_decay
        )
        gates[:] = moved.clip(LEAST_GATE)


def project(network: Network, theta: Any) -> None:
    """Move θ to the nearest point at which a monotone network's signs hold: a wrong weight becomes zero."""
    if not network.monotone:
        return
    xp, gates = array_namespace(theta), network.gate_values(theta)
    for weights, signs in zip(network.split(theta)[0], network.signs, strict=True):
        rows, sources, targets = (beside(theta, part) for part in signs)
        signed = weights[rows]
        weights[rows] = xp.where(signed * sources[:, None] * targets <= 0, xp.zeros_like(signed), signed)
    gates[:] = gates.clip(LEAST_GATE)

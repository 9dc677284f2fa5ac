"""What the training loop asks of an engine, and what the two pass between them."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from thalweg._maths.network import Network
from thalweg._maths.optimizers import Rule
from thalweg._schema.lazy import sparse

LEAST_GATE = 0.01


@dataclass(frozen=True)
class Examples:
    """Encoded rows: the network's inputs, its targets, and each row's weight in the loss."""

    x: Any  # dense or CSR
    y: sparse.csr_array
    weight: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return int(self.y.shape[0])

    def take(self, rows: NDArray[Any]) -> Examples:
        return Examples(self.x[rows], self.y[rows], None if self.weight is None else self.weight[rows])


@dataclass(frozen=True)
class Method:
    """How a batch becomes a step.

    The rule "hybrid" is row-wise Adagrad on the first layer's weights, and Adam at `head_rate` times the
    rate on everything else. When `lazy`, a sparse input that is absent from a batch is left wholly alone:
    its momentum does not carry it on, and it does not decay. Biases never decay.

    Gates step at `gate_rate` times the biases' rate, and each step also lowers them by that rate times
    `gate_shrinkage`, as an L1 penalty would. None falls below LEAST_GATE, from where it can still recover.
    """

    rule: Rule
    batch_size: int
    dropout: float = 0.0
    input_dropout: float = 0.0
    weight_decay: float = 0.0
    lazy: bool = True
    head_rate: float = 1.0
    fixed_biases: bool = False
    gate_rate: float = 1.0
    gate_decay: float = 0.0
    gate_shrinkage: float = 0.0
    class_rate: float = 1.0


@dataclass
class State:
    """All that one descent carries from step to step. Engines update it in place.

    Under "hybrid", `second` begins with one accumulator per input.
    """

    theta: NDArray[Any]
    first: NDArray[Any]
    second: NDArray[Any]
    seed: int
    steps: int = 0
    memory: dict[str, Any] = field(default_factory=dict)  # the `state` of a caller's own optimizer

    @classmethod
    def at(cls, theta: NDArray[Any], seed: int) -> State:
        """The state at the start of a descent from a copy of `theta`."""
        state = cls.on(aligned_zeros(len(theta), theta.dtype), seed)
        state.theta[:] = theta
        return state

    @classmethod
    def on(cls, theta: NDArray[Any], seed: int) -> State:
        """As `at`, but `theta` itself will move."""
        return cls(
            theta, aligned_zeros(len(theta), theta.dtype), aligned_zeros(len(theta), theta.dtype), seed
        )


def aligned_zeros(size: int, dtype: Any = np.float32) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that a row of 16 floats lies in one line and not two."""
    spare = np.zeros(size + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size]


def step_cost(network: Network, examples: Examples, batch_size: int) -> float:
    """A step's work, in the time of a dense multiply-add. Choices read this, and never the clock."""
    widths = network.widths
    if network.sampling:
        widths = (*widths[:-1], network.sampling.negatives + batch_size * examples.y.nnz // len(examples))
    dense = sum(fan_in * fan_out for fan_in, fan_out in pairwise(widths[1:]))
    if not sparse.issparse(examples.x):
        return (batch_size + 10) * (2.0 * widths[0] * widths[1] + 3 * dense) + batch_size * 40 * sum(
            widths[1:]
        )
    entries = batch_size * examples.x.nnz / len(examples)
    first = entries * (300 + 4 * widths[1]) + min(entries, widths[0]) * 10 * widths[1]
    return float(first + (batch_size + 10) * 3 * dense + batch_size * 40 * sum(widths[1:]))


LOSS, HITS, SQUARES = 0, 1, 2


class Engine(Protocol):
    """Runs batches of one set of examples through one network."""

    def __init__(self, network: Network, method: Method, examples: Examples, threads: int = 1) -> None: ...

    def run(self, state: State, order: NDArray[np.int64], rates: NDArray[np.float64]) -> NDArray[np.float64]:
        """Take a step at each of `rates`, on consecutive batches of the rows in `order`.

        Returns sums: at LOSS, of the rows' weighted losses before their steps; at HITS, of the rows whose
        first choice was right or, under a loss that is only for numbers, of the weighted squared errors; and
        from SQUARES on, of each layer's squared gradient norm.
        """
        ...

"""A network of any depth: the forward pass, and the chain rule run backwards through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from thalweg._maths.activations import ACTIVATIONS, Array, namespace
from thalweg._maths.devices import beside, run_sums
from thalweg._maths.losses import Objective
from thalweg._maths.monotone import SignedRows, signed_rows


class Sampling(NamedTuple):
    """Each step computes only its batch's own classes, and `negatives` more that are drawn at random."""

    negatives: int
    offsets: Array  # −log of each class's chance of being among them, which is added to its logit

    @classmethod
    def of(cls, negatives: int, shares: Array, batch_size: int) -> "Sampling":
        """`shares` are those of the rows that have each class."""
        missed = (1 - 1 / len(shares)) ** negatives * (1 - np.minimum(shares, 1)) ** (batch_size - 1)
        return cls(negatives, -np.log1p(-missed))


@dataclass(frozen=True)
class Network:
    """A network's shape. Its parameters live apart, in one flat vector θ = (W₀, b₀, W₁, b₁, …).

    `x` has a row per example, and may be a SciPy CSR array when θ is NumPy's. `weight` has a number
    per row. `masks` has an already scaled dropout mask per hidden layer.

    Two devices help training, and `plain` is the same function without them. Each run of inputs whose length
    is in `gates` is multiplied by a parameter of its own, at the end of θ. The first `linear_units` of each
    hidden layer have no activation, and so make a linear path from the inputs to the outputs. With
    `sampling`, θ holds the last layer's weights transposed, so that each class's lie together.
    """

    widths: tuple[int, ...]  # inputs, *hidden, outputs
    activation: str
    objective: Objective
    gates: tuple[int, ...] = ()
    linear_units: int = 0
    monotone: tuple[tuple[int, int], ...] = ()  # inputs that the outputs must rise (1) or fall (−1) with
    sampling: Sampling | None = None

    @property
    def n_parameters(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.widths)) + len(self.gates)

    def split(self, theta: Array) -> tuple[list[Array], list[Array]]:
        """Each layer's (fan_in, fan_out) weights and its biases, as views of θ."""
        xp = namespace(theta)
        weights, biases, start = [], [], 0
        for fan_in, fan_out in pairwise(self.widths):
            middle = start + fan_in * fan_out
            weights.append(xp.reshape(theta[start:middle], (fan_in, fan_out)))
            biases.append(theta[middle : middle + fan_out])
            start = middle + fan_out
        if self.sampling:
            weights[-1] = xp.reshape(weights[-1], self.widths[:-3:-1]).T
        return weights, biases

    def join(self, weights: Sequence[Array], biases: Sequence[Array]) -> Array:
        xp = namespace(weights[0])
        weights = [*weights[:-1], weights[-1].T] if self.sampling else weights
        parts = [part for layer in zip(weights, biases, strict=True) for part in layer]
        return xp.concat([xp.reshape(part, (-1,)) for part in parts])

    def gate_values(self, theta: Array) -> Array:
        """A view of θ."""
        return theta[theta.shape[0] - len(self.gates) :]

    @cached_property
    def gate_of_input(self) -> Array:
        return np.repeat(np.arange(len(self.gates)), self.gates)

    @cached_property
    def _gate_edges(self) -> Array:
        return np.cumsum([0, *self.gates])

    def _input_gates(self, theta: Array) -> Array:
        """A column, with each input's gate."""
        return self.gate_values(theta)[beside(theta, self.gate_of_input)][:, None]

    @cached_property
    def signs(self) -> list[SignedRows]:
        """What `monotone` asks of each layer's weights. It is empty without that."""
        return list(signed_rows(self.widths, self.monotone, self.linear_units)) if self.monotone else []

    def gated(self, theta: Array) -> tuple[list[Array], list[Array]]:
        """As `split`, but each input's row of weights is multiplied by its gate."""
        weights, biases = self.split(theta)
        if self.gates:
            weights[0] = weights[0] * self._input_gates(theta)
        return weights, biases

    @property
    def plain(self) -> "Network":
        hidden = (width + self.linear_units for width in self.widths[1:-1])
        return Network((self.widths[0], *hidden, self.widths[-1]), self.activation, self.objective)

    def folded(self, theta: Array) -> Array:
        """The θ of `plain`."""
        if not (self.gates or self.linear_units or self.sampling):
            return theta
        return self.plain.join(*mirrored(*self.gated(theta), self.linear_units))

    def forward(
        self, theta: Array, x: Array, masks: Sequence[Array] | None = None
    ) -> tuple[list[Array], list[Array]]:
        """Z = A·W + b, and f(Z) is the next layer's A. Returns every layer's Z and every layer's A."""
        weights, biases = self.gated(theta)
        first = x @ weights[0] + biases[0]
        logits, hidden = propagate(first, weights[1:], biases[1:], self.activation, self.linear_units, masks)
        return logits, [x, *hidden]

    def loss(self, theta: Array, x: Array, y: Array, weight: Array | None = None) -> float:
        """L, the mean over the rows of weight × ℓ."""
        return float(self._mean_loss(self.forward(theta, x)[0][-1], y, weight))

    def deltas(
        self,
        theta: Array,
        logits: Sequence[Array],
        y: Array,
        weight: Array | None = None,
        masks: Sequence[Array] | None = None,
    ) -> list[Array]:
        """Every layer's Δ = ∂L/∂Z. The last is (∂ℓ/∂Z)/B, and the layer below receives (Δ·Wᵀ) ⊙ f′(Z)."""
        weights, _ = self.split(theta)
        delta = self.objective.gradient(logits[-1], y) / y.shape[0]
        deltas = [delta if weight is None else delta * weight[:, None]]
        for layer in reversed(range(len(weights) - 1)):
            above = deltas[0] @ weights[layer + 1].T
            delta = above * ACTIVATIONS[self.activation].derivative(logits[layer])
            delta = delta if masks is None else delta * masks[layer]
            delta[:, : self.linear_units] = above[:, : self.linear_units]
            deltas.insert(0, delta)
        return deltas

    def backward(
        self,
        theta: Array,
        x: Array,
        y: Array,
        weight: Array | None = None,
        masks: Sequence[Array] | None = None,
    ) -> tuple[Array, Array, Array]:
        """Returns L, ∇L laid out like θ, and the last layer's Z. ∂L/∂W = AᵀΔ, and ∂L/∂b sums Δ's rows."""
        xp = namespace(theta)
        logits, inputs = self.forward(theta, x, masks)
        gradient = xp.empty_like(theta)
        weight_gradients, bias_gradients = self.split(gradient)
        for layer, delta in enumerate(self.deltas(theta, logits, y, weight, masks)):
            weight_gradients[layer][...] = inputs[layer].T @ delta
            bias_gradients[layer][...] = xp.sum(delta, axis=0)
        if self.gates:  # the first layer's gradient is so far that of gate × W
            by_input = xp.sum(weight_gradients[0] * self.split(theta)[0][0], axis=1)
            self.gate_values(gradient)[...] = run_sums(by_input, self._gate_edges)
            weight_gradients[0] *= self._input_gates(theta)
        return self._mean_loss(logits[-1], y, weight), gradient, logits[-1]

    def _mean_loss(self, z: Array, y: Array, weight: Array | None) -> Array:
        losses = self.objective.value(z, y)
        return namespace(z).mean(losses if weight is None else weight * losses)


def propagate(
    first: Array,
    weights: Sequence[Array],
    biases: Sequence[Array],
    activation: str,
    linear_units: int = 0,
    masks: Sequence[Array] | None = None,
) -> tuple[list[Array], list[Array]]:
    """The forward pass from the first layer's Z through the later layers: every Z, and every hidden A."""
    logits, hidden = [first], []
    for layer, (w, b) in enumerate(zip(weights, biases, strict=True)):
        a = ACTIVATIONS[activation].function(logits[-1])
        if masks is not None:
            a = a * masks[layer]
        if linear_units:
            a[:, :linear_units] = logits[-1][:, :linear_units]
        hidden.append(a)
        logits.append(a @ w + b)
    return logits, hidden


def mirrored(weights: list[Array], biases: list[Array], linear_units: int) -> tuple[list[Array], list[Array]]:
    """The same function with each linear unit as two ReLUs, since z = relu(z) − relu(−z)."""
    xp, weights, biases = namespace(weights[0]), list(weights), list(biases)
    for layer in range(len(weights) - 1 if linear_units else 0):
        weights[layer] = xp.concat([weights[layer], -weights[layer][:, :linear_units]], axis=1)
        biases[layer] = xp.concat([biases[layer], -biases[layer][:linear_units]])
        weights[layer + 1] = xp.concat([weights[layer + 1], -weights[layer + 1][:linear_units, :]])
    return weights, biases

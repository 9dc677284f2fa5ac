"""A network of any depth: the forward pass, and the chain rule run backwards through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from array_api_compat import array_namespace

from thalweg._maths.activations import ACTIVATIONS, Array
from thalweg._maths.losses import Objective


@dataclass(frozen=True)
class Network:
    """A network's shape. Its parameters live apart, in one flat vector θ = (W₀, b₀, W₁, b₁, …).

    `x` has a row per example, and may be a SciPy CSR array when θ is NumPy's. `weight` has a number
    per row. `masks` has an already scaled dropout mask per hidden layer.
    """

    widths: tuple[int, ...]  # inputs, *hidden, outputs
    activation: str
    objective: Objective

    @property
    def n_parameters(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.widths))

    def split(self, theta: Array) -> tuple[list[Array], list[Array]]:
        """Each layer's (fan_in, fan_out) weights and its biases, as views of θ."""
        xp = array_namespace(theta)
        weights, biases, start = [], [], 0
        for fan_in, fan_out in pairwise(self.widths):
            middle = start + fan_in * fan_out
            weights.append(xp.reshape(theta[start:middle], (fan_in, fan_out)))
            biases.append(theta[middle : middle + fan_out])
            start = middle + fan_out
        return weights, biases

    def join(self, weights: Sequence[Array], biases: Sequence[Array]) -> Array:
        xp = array_namespace(*weights)
        parts = [part for layer in zip(weights, biases, strict=True) for part in layer]
        return xp.concat([xp.reshape(part, (-1,)) for part in parts])

    def forward(
        self, theta: Array, x: Array, masks: Sequence[Array] | None = None
    ) -> tuple[list[Array], list[Array]]:
        """Z = A·W + b, and f(Z) is the next layer's A. Returns every layer's Z and every layer's A."""
        weights, biases = self.split(theta)
        logits, inputs = [x @ weights[0] + biases[0]], [x]
        for layer in range(1, len(weights)):
            a = ACTIVATIONS[self.activation].function(logits[-1])
            if masks is not None:
                a = a * masks[layer - 1]
            inputs.append(a)
            logits.append(a @ weights[layer] + biases[layer])
        return logits, inputs

    def loss(self, theta: Array, x: Array, y: Array, weight: Array | None = None) -> float:
        """L, the mean over the rows of weight × ℓ."""
        return self._mean_loss(self.forward(theta, x)[0][-1], y, weight)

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
            delta = (deltas[0] @ weights[layer + 1].T) * ACTIVATIONS[self.activation].derivative(
                logits[layer]
            )
            deltas.insert(0, delta if masks is None else delta * masks[layer])
        return deltas

    def backward(
        self,
        theta: Array,
        x: Array,
        y: Array,
        weight: Array | None = None,
        masks: Sequence[Array] | None = None,
    ) -> tuple[float, Array, Array]:
        """Returns L, ∇L laid out like θ, and the last layer's Z. ∂L/∂W = AᵀΔ, and ∂L/∂b sums Δ's rows."""
        xp = array_namespace(theta)
        logits, inputs = self.forward(theta, x, masks)
        gradient = xp.empty_like(theta)
        weight_gradients, bias_gradients = self.split(gradient)
        for layer, delta in enumerate(self.deltas(theta, logits, y, weight, masks)):
            weight_gradients[layer][...] = inputs[layer].T @ delta
            bias_gradients[layer][...] = xp.sum(delta, axis=0)
        return self._mean_loss(logits[-1], y, weight), gradient, logits[-1]

    def _mean_loss(self, z: Array, y: Array, weight: Array | None) -> float:
        losses = self.objective.value(z, y)
        return float(array_namespace(z).mean(losses if weight is None else weight * losses))

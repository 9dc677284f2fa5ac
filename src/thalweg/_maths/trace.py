"""One forward and backward pass, keeping everything that it computes on the way."""

from dataclasses import dataclass

from thalweg._maths.activations import Array
from thalweg._maths.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """`input`, `z`, `a` and `delta` have a row for each example. L is the mean of the examples' losses."""

    input: Array  # X, or the `a` of the layer below
    weights: Array
    biases: Array
    z: Array  # input·weights + biases
    a: Array  # f(z), which in the last layer is ŷ
    delta: Array  # ∂L/∂z
    weight_gradient: Array  # inputᵀ·delta
    bias_gradient: Array  # the sum of delta's rows

    def __repr__(self) -> str:
        return f"Layer({' → '.join(map(str, self.weights.shape))}: {', '.join(vars(self))})"


def trace_layers(network: Network, theta: Array, x: Array, y: Array) -> tuple[float, list[Layer]]:
    """L, and each layer from first to last."""
    logits, inputs = network.forward(theta, x)
    outputs = [*inputs[1:], network.objective.output(logits[-1])]
    loss, gradient, _ = network.backward(theta, x, y)
    deltas = network.deltas(theta, logits, y)
    columns = inputs, *network.split(theta), logits, outputs, deltas, *network.split(gradient)
    return float(loss), [Layer(*layer) for layer in zip(*columns, strict=True)]

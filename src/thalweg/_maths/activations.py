"""What a hidden unit does to its z, each function beside its derivative."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from array_api_compat import array_namespace

Array: TypeAlias = Any  # NumPy's, PyTorch's, or any other that follows the array API


class Activation(NamedTuple):
    function: Callable[[Array], Array]
    derivative: Callable[[Array], Array]


def linear(z: Array) -> Array:
    return z


def linear_derivative(z: Array) -> Array:
    return array_namespace(z).ones_like(z)


def sigmoid(z: Array) -> Array:
    """σ(z) = 1 / (1 + e⁻ᶻ), arranged so that the exponent is never positive."""
    xp = array_namespace(z)
    small = xp.exp(-xp.abs(z))
    return xp.where(z >= 0, 1 / (1 + small), small / (1 + small))


def sigmoid_derivative(z: Array) -> Array:
    a = sigmoid(z)
    return a * (1 - a)


def relu(z: Array) -> Array:
    xp = array_namespace(z)
    return xp.maximum(z, xp.zeros_like(z))


def relu_derivative(z: Array) -> Array:
    """The derivative at the kink counts as 1, which lets a layer that starts at zero learn."""
    return array_namespace(z).astype(z >= 0, z.dtype)


def tanh(z: Array) -> Array:
    return array_namespace(z).tanh(z)


def tanh_derivative(z: Array) -> Array:
    return 1 - tanh(z) ** 2


ACTIVATIONS = {
    "linear": Activation(linear, linear_derivative),
    "sigmoid": Activation(sigmoid, sigmoid_derivative),
    "relu": Activation(relu, relu_derivative),
    "tanh": Activation(tanh, tanh_derivative),
}

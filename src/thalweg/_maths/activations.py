"""What a hidden unit does to its z, each function beside its derivative."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from array_api_compat import array_namespace

from thalweg._maths.table import Table

Array: TypeAlias = Any  # NumPy's, PyTorch's, or any other that follows the array API

LEAK = 0.01  # a leaky ReLU's slope below zero


def namespace(array: Array) -> Any:
    """The library of an array. NumPy needs no adapter, whose import would slow a prediction by a tenth."""
    import numpy as np  # not above, since --help reads the names in this table

    return np if isinstance(array, np.ndarray | np.generic) else array_namespace(array)


@dataclass(frozen=True)
class Activation:
    """A hidden unit's function and its derivative, to pass as `activation`.

    The derivative is checked by nudging before any training. The model can be pickled, but not saved or
    exported, since a model file holds no code.

    Parameters
    ----------
    function : callable
        Maps an array z to f(z), element by element.
    derivative : callable
        Maps z to f′(z).

    Examples
    --------
    >>> import numpy as np, thalweg
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> sine = thalweg.Activation(np.sin, np.cos)
    >>> model = thalweg.Classifier(activation=sine, recipe="textbook", roles="raw", random_state=0)
    >>> model.fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    function: Callable[[Array], Array]
    derivative: Callable[[Array], Array]


def linear(z: Array) -> Array:
    return z


def linear_derivative(z: Array) -> Array:
    return namespace(z).ones_like(z)


def sigmoid(z: Array) -> Array:
    """σ(z) = 1 / (1 + e⁻ᶻ), arranged so that the exponent is never positive."""
    xp = namespace(z)
    small = xp.exp(-xp.abs(z))
    return xp.where(z >= 0, 1 / (1 + small), small / (1 + small))


def sigmoid_derivative(z: Array) -> Array:
    a = sigmoid(z)
    return a * (1 - a)


def relu(z: Array) -> Array:
    xp = namespace(z)
    return xp.maximum(z, xp.zeros_like(z))


def relu_derivative(z: Array) -> Array:
    """The derivative at the kink counts as 1, which lets a layer that starts at zero learn."""
    return namespace(z).astype(z >= 0, z.dtype)


def leaky_relu(z: Array) -> Array:
    return namespace(z).maximum(z, LEAK * z)


def leaky_relu_derivative(z: Array) -> Array:
    """The derivative at the kink is the leak, as in PyTorch."""
    xp = namespace(z)
    return xp.where(z > 0, xp.ones_like(z), xp.full_like(z, LEAK))


def tanh(z: Array) -> Array:
    return namespace(z).tanh(z)


def tanh_derivative(z: Array) -> Array:
    return 1 - tanh(z) ** 2


ACTIVATIONS = Table(
    {
        "linear": Activation(linear, linear_derivative),
        "sigmoid": Activation(sigmoid, sigmoid_derivative),
        "relu": Activation(relu, relu_derivative),
        "tanh": Activation(tanh, tanh_derivative),
        "leaky_relu": Activation(leaky_relu, leaky_relu_derivative),
    }
)

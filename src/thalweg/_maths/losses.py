"""Heads: how the last layer's sums z become a prediction ŷ, and a loss ℓ for each row.

Each output is paired with the loss for which ∂ℓ/∂z = ŷ − y. Losses are computed from z rather than
from ŷ, so a confident mistake costs much but never infinitely much. z and y are (rows, outputs).
"""

from collections.abc import Callable
from typing import NamedTuple

from array_api_compat import array_namespace

from thalweg._maths.activations import Array, linear, relu, sigmoid


class Head(NamedTuple):
    output: Callable[[Array], Array]
    loss: Callable[[Array, Array], Array]


def binary_cross_entropy(z: Array, y: Array) -> Array:
    """ℓ = −Σ [y log σ(z) + (1 − y) log(1 − σ(z))] = Σ [log(1 + eᶻ) − yz]."""
    xp = array_namespace(z)
    return xp.sum(relu(z) - y * z + xp.log1p(xp.exp(-xp.abs(z))), axis=1)


def log_softmax(z: Array) -> Array:
    xp = array_namespace(z)
    shifted = z - xp.max(z, axis=1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))


def softmax(z: Array) -> Array:
    """ŷ = eᶻ / Σ eᶻ."""
    return array_namespace(z).exp(log_softmax(z))


def cross_entropy(z: Array, y: Array) -> Array:
    """ℓ = −Σ y log ŷ, where each row of y sums to 1."""
    return -array_namespace(z).sum(y * log_softmax(z), axis=1)


def half_squared_error(z: Array, y: Array) -> Array:
    """ℓ = ½ Σ (z − y)²."""
    return array_namespace(z).sum((z - y) ** 2, axis=1) / 2


HEADS = {
    "sigmoid": Head(sigmoid, binary_cross_entropy),
    "softmax": Head(softmax, cross_entropy),
    "identity": Head(linear, half_squared_error),
}

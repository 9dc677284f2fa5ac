"""How the last layer's logits z become a prediction ŷ, and a loss ℓ for each row.

z and y are (rows, outputs). Each loss stands beside its gradient ∂ℓ/∂z, where the backward pass begins.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from thalweg._maths.activations import Array, linear, namespace, relu, sigmoid
from thalweg._maths.table import CUSTOM, Table, refuse_absent


@dataclass(frozen=True)
class Loss:
    """A loss and its derivative, to pass as `loss`.

    Both take two (rows, outputs) arrays, and give one of that shape. A `Regressor`'s are in the target's
    units. A `Classifier`'s `output` holds probabilities and its `y` zeros and ones, in one column if there
    are two classes. A row's loss is the sum over its outputs. The derivative is checked by nudging before
    any training.

    Parameters
    ----------
    function : callable
        Maps (output, y) to the loss.
    derivative : callable
        Maps (output, y) to the loss's derivative by the output.

    Examples
    --------
    >>> import numpy as np, thalweg
    >>> log_cosh = thalweg.Loss(lambda out, y: np.log(np.cosh(out - y)), lambda out, y: np.tanh(out - y))
    >>> model = thalweg.Regressor(loss=log_cosh, init="zeros", recipe="textbook", roles="raw")
    >>> model.fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(3).tolist()
    [7.0]
    """

    function: Callable[[Array, Array], Array]
    derivative: Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Objective:
    """A loss, and the activation of the output that it is measured on."""

    loss: str
    output_activation: str
    quantile: float = 0.5
    huber_delta: tuple[float, ...] = (1.0,)  # for all the outputs, or for each

    @property
    def suits_classes(self) -> bool:
        """Whether a classifier may have it. Engines then count right answers, in place of squared errors."""
        if self.loss == CUSTOM:
            return self.output_activation in ("sigmoid", "softmax")
        return self.loss in ("cross_entropy", "squared_error")

    def output(self, z: Array) -> Array:
        """ŷ."""
        return OUTPUT_ACTIVATIONS[self.output_activation].function(z)

    def value(self, z: Array, y: Array) -> Array:
        """Each row's ℓ."""
        return namespace(z).sum(LOSSES[self.loss].terms(self, z, y), axis=1)

    def gradient(self, z: Array, y: Array) -> Array:
        """∂ℓ/∂z."""
        return LOSSES[self.loss].gradient(self, z, y)


class OutputActivation(NamedTuple):
    function: Callable[[Array], Array]
    backward: Callable[[Array, Array], Array]  # from ŷ and ∂ℓ/∂ŷ to ∂ℓ/∂z
    inverse: Callable[[Array], Array]  # from ŷ to a z that gives it
    range: tuple[float, float]  # of ŷ


def log_softmax(z: Array) -> Array:
    xp = namespace(z)
    shifted = z - xp.max(z, axis=1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))


def softmax(z: Array) -> Array:
    """ŷ = eᶻ / Σ eᶻ."""
    return namespace(z).exp(log_softmax(z))


def softmax_backward(output: Array, gradient: Array) -> Array:
    """∂ŷᵢ/∂zⱼ = ŷᵢ(δᵢⱼ − ŷⱼ), so every output has a part in every logit's gradient."""
    return output * (gradient - namespace(output).sum(output * gradient, axis=1, keepdims=True))


def exp(z: Array) -> Array:
    return namespace(z).exp(z)


def log(output: Array) -> Array:
    return namespace(output).log(output)


def logit(output: Array) -> Array:
    return log(output / (1 - output))


OUTPUT_ACTIVATIONS = {
    "linear": OutputActivation(linear, lambda output, gradient: gradient, linear, (-inf, inf)),
    "sigmoid": OutputActivation(
        sigmoid, lambda output, gradient: gradient * output * (1 - output), logit, (0, 1)
    ),
    "softmax": OutputActivation(softmax, softmax_backward, log, (0, 1)),
    "exp": OutputActivation(exp, lambda output, gradient: gradient * output, log, (0, inf)),
}

_Formula = Callable[[Objective, Array, Array], Array]


class LossEntry(NamedTuple):
    terms: _Formula  # of ℓ, one for each output
    gradient: _Formula
    output_activations: tuple[str, ...]  # that it makes sense under, the usual one first
    degree: int  # multiplying ŷ, y and δ by c multiplies ℓ by c to this power
    title: str  # as scores and reports name it
    formula: str  # of one output's term, as a trace writes it. p is ŷ, and q the quantile
    aims_at_mean: bool = False  # whether the mean of y is its best constant guess


def custom_entry(terms: _Formula, gradient: _Formula) -> LossEntry:
    return LossEntry(terms, gradient, tuple(OUTPUT_ACTIVATIONS), 0, "custom loss", "loss({p}, {y})")


def cross_entropy(objective: Objective, z: Array, y: Array) -> Array:
    """−y log ŷ under a softmax, and −y log ŷ − (1 − y) log(1 − ŷ) = log(1 + eᶻ) − yz under a sigmoid.

    It is computed from z rather than from ŷ, so a confident mistake costs much but never infinitely much.
    """
    xp = namespace(z)
    if objective.output_activation == "softmax":
        return -y * log_softmax(z)
    return relu(z) - y * z + xp.log1p(xp.exp(-xp.abs(z)))


def poisson(objective: Objective, z: Array, y: Array) -> Array:
    """ŷ − y + y log(y/ŷ), which is half the deviance, where ŷ = eᶻ."""
    xp = namespace(z)
    return xp.exp(z) - y + y * (xp.log(xp.where(y > 0, y, xp.ones_like(y))) - z)


def output_minus_target(objective: Objective, z: Array, y: Array) -> Array:
    """In cross-entropy and Poisson loss, the logarithm's derivative cancels the activation's."""
    return objective.output(z) - y


_OfError = Callable[[Array, Objective], Array]


def _of_error(term: _OfError, derivative: _OfError) -> tuple[_Formula, _Formula]:
    """A loss that is a function of the error e = ŷ − y. The chain rule gives ∂ℓ/∂z."""

    def terms(objective: Objective, z: Array, y: Array) -> Array:
        return term(objective.output(z) - y, objective)

    def gradient(objective: Objective, z: Array, y: Array) -> Array:
        output, backward = objective.output(z), OUTPUT_ACTIVATIONS[objective.output_activation].backward
        return backward(output, derivative(output - y, objective))

    return terms, gradient


def _sign(e: Array) -> Array:
    return namespace(e).sign(e)


def _clipped(e: Array, objective: Objective) -> Array:
    xp, deltas = namespace(e), objective.huber_delta
    delta = xp.asarray(deltas, dtype=e.dtype, device=e.device) if len(deltas) > 1 else deltas[0]
    return e.clip(-delta, delta)


squared_error = _of_error(lambda e, _: e**2 / 2, lambda e, _: e)
absolute_error = _of_error(lambda e, _: abs(e), lambda e, _: _sign(e))
# e²/2 up to |e| = δ, and δ(|e| − δ/2) beyond.
huber = _of_error(lambda e, o: _clipped(e, o) * (e - _clipped(e, o) / 2), _clipped)
# For the quantile q: (1 − q)e for a prediction that is too high, and −qe for one that is too low.
pinball = _of_error(lambda e, o: relu(e) - o.quantile * e, lambda e, o: (_sign(e) + 1) / 2 - o.quantile)

_ONE_BY_ONE = ("linear", "sigmoid", "exp")
LOSSES = Table({
    "cross_entropy": LossEntry(
        cross_entropy, output_minus_target, ("sigmoid", "softmax"), 0,
        "cross-entropy", "−{y} × ln {p} − (1 − {y}) × ln(1 − {p})", aims_at_mean=True,
    ),
    "squared_error": LossEntry(
        *squared_error, (*_ONE_BY_ONE, "softmax"), 2,
        "half the squared error", "½({p} − {y})²", aims_at_mean=True,
    ),
    "absolute_error": LossEntry(*absolute_error, _ONE_BY_ONE, 1, "absolute error", "|{p} − {y}|"),
    "huber": LossEntry(*huber, _ONE_BY_ONE, 2, "Huber loss", "huber({p} − {y})"),
    "poisson": LossEntry(
        poisson, output_minus_target, ("exp",), 1,
        "half the Poisson deviance", "{p} − {y} + {y} × ln({y} / {p})", aims_at_mean=True,
    ),
    "quantile": LossEntry(
        *pinball, _ONE_BY_ONE, 1, "pinball loss", "max({q} × ({y} − {p}), (1 − {q}) × ({p} − {y}))"
    ),
}, absent=custom_entry(refuse_absent, refuse_absent))  # fmt: skip

"""Optimizers: each turns a gradient g into the direction d of the step θ ← θ − ηd.

All have the form `f(rule, gradient, first, second, t) -> (direction, first, second)`. `first` and
`second` are running sums of g and g² that start at zero, and t counts steps from 1. They change
nothing in place and work element by element, so they apply equally to all of θ or to a few rows of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from array_api_compat import array_namespace

from thalweg._maths.activations import Array
from thalweg._maths.table import Table, refuse_absent

Update = tuple[Array, Array, Array]

RMSPROP_BETA = 0.99


@dataclass(frozen=True)
class Optimizer:
    """An update rule, to pass as `optimizer` to an estimator or to `descend`.

    Parameters
    ----------
    step : callable
        ``step(theta, gradient, rate, state)`` returns the new `theta`. An estimator calls it once a batch,
        with all of a network's weights and biases in one flat array. `state` is a dictionary that starts
        empty and lasts for one descent, for whatever the rule remembers.

    Examples
    --------
    >>> import thalweg
    >>> def heavy_ball(theta, gradient, rate, state):
    ...     state["velocity"] = 0.5 * state.get("velocity", 0) + gradient
    ...     return theta - rate * state["velocity"]
    >>> rule = thalweg.Optimizer(heavy_ball)
    >>> thalweg.descend(lambda w: w**2, lambda w: 2 * w, 1.0, steps=2, optimizer=rule).points
    array([1.  , 0.8 , 0.54])
    """

    step: Callable[[Array, Array, float, dict[Any, Any]], Array]


@dataclass(frozen=True)
class Rule:
    name: str
    momentum: float = 0.9  # β for momentum, β₁ for Adam
    beta2: float = 0.999
    epsilon: float = 1e-8
    accumulator: float = 0.0  # G₀, the sum of squares that Adagrad starts from


def sgd(rule: Rule, gradient: Array, first: Array, second: Array, t: int) -> Update:
    """d = g."""
    return gradient, first, second


def momentum(rule: Rule, gradient: Array, first: Array, second: Array, t: int) -> Update:
    """v ← βv + g, and d = v."""
    v = rule.momentum * first + gradient
    return v, v, second


def adam(rule: Rule, gradient: Array, first: Array, second: Array, t: int) -> Update:
    """d = m̂ / (√v̂ + ε), where m̂ and v̂ are running means of g and g², corrected for starting at zero."""
    m = rule.momentum * first + (1 - rule.momentum) * gradient
    v = rule.beta2 * second + (1 - rule.beta2) * gradient**2
    m_hat = m / (1 - rule.momentum**t)
    v_hat = v / (1 - rule.beta2**t)
    return m_hat / (v_hat**0.5 + rule.epsilon), m, v


def adagrad(rule: Rule, gradient: Array, first: Array, second: Array, t: int) -> Update:
    """G ← G + g², and d = g / (√(G₀ + G) + ε)."""
    total = second + gradient**2
    return gradient / ((rule.accumulator + total) ** 0.5 + rule.epsilon), first, total


def rmsprop(rule: Rule, gradient: Array, first: Array, second: Array, t: int) -> Update:
    """v ← βv + (1 − β)g² with β = 0.99, and d = g / (√v + ε)."""
    v = RMSPROP_BETA * second + (1 - RMSPROP_BETA) * gradient**2
    return gradient / (v**0.5 + rule.epsilon), first, v


def rowwise_adagrad(rule: Rule, gradient: Array, second: Array) -> tuple[Array, Array]:
    """Adagrad with one G per row of a (rows, width) gradient, to which the row adds its mean square."""
    total = second + array_namespace(gradient).mean(gradient**2, axis=1)
    return gradient / ((rule.accumulator + total[:, None]) ** 0.5 + rule.epsilon), total


def step(theta: Array, direction: Array, rate: float, weight_decay: float = 0) -> Array:
    """θ ← θ(1 − η·decay) − ηd. The decay is decoupled: no optimizer rescales it."""
    return theta * (1 - rate * weight_decay) - rate * direction


class OptimizerEntry(NamedTuple):
    """Descent on a quadratic of largest curvature λ converges exactly when η < `bound(β)`/λ.

    Where an optimizer rescales each parameter's step, λ is the curvature after that rescaling.
    """

    update: Callable[[Rule, Array, Array, Array, int], Update]
    bound: Callable[[float], float]
    # How it gathers the g² that it rescales by, if it does. A "mean" is corrected for starting at zero.
    squares: Literal["", "sum", "mean", "uncorrected mean"] = ""
    usual_rate: float | None = None  # on scaled inputs; the others' rates come from the curvature
    # Whether `rowwise_adagrad` steps the first layer's weights instead. The rest then go at a lower rate.
    rowwise: bool = False
    step: Callable[[Array, Array, float, dict[Any, Any]], Array] | None = (
        None  # a caller's, in place of `update`
    )


def _adam_bound(beta: float) -> float:
    return (2 + 2 * beta) / (1 - beta)


OPTIMIZERS = Table(
    {
        "sgd": OptimizerEntry(sgd, lambda beta: 2.0),
        "momentum": OptimizerEntry(momentum, lambda beta: 2 + 2 * beta),
        "adam": OptimizerEntry(adam, _adam_bound, "mean", 0.003),
        "adagrad": OptimizerEntry(adagrad, lambda beta: 2.0, "sum", 0.05),
        "hybrid": OptimizerEntry(adam, _adam_bound, "mean", 0.06, rowwise=True),
        "rmsprop": OptimizerEntry(rmsprop, lambda beta: 2.0, "uncorrected mean", 0.002),
    },
    absent=OptimizerEntry(sgd, lambda beta: 2.0, step=refuse_absent),
)


def stability_bound(rule: Rule) -> float:
    return OPTIMIZERS[rule.name].bound(rule.momentum)

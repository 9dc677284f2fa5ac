"""Making table entries of a caller's own functions, and checking their derivatives by nudging."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._maths.activations import Activation, Array
from thalweg._maths.losses import OUTPUT_ACTIVATIONS, Loss, Objective, custom_entry
from thalweg._maths.optimizers import Optimizer, OptimizerEntry, sgd
from thalweg._maths.table import Custom

_EPSILON = float(np.finfo(float).eps)
_POINTS = 400
_MOST_OUTPUTS = 8  # of a loss, that are nudged


def named(value: Any) -> Any:
    """A caller's `Activation`, `Loss` or `Optimizer` as a name that the tables know, or else `value`."""
    if isinstance(value, Activation):
        function = partial(_call, "The activation's function", value.function)
        entry = Activation(
            function, partial(_call, "The activation's derivative", value.derivative, constant=True)
        )
        _check_activation(entry)
        return Custom(value, entry)
    if isinstance(value, Optimizer):
        return Custom(value, OptimizerEntry(sgd, _plain_bound, step=partial(_step, value)))
    return named_loss(value) if isinstance(value, Loss) else value


def named_loss(loss: Loss, centre: Array = 0.0, spread: Array = 1.0) -> Custom:
    """Where a network is trained on (y − centre) / spread, the caller's functions still see y's own units."""
    return Custom(loss, custom_entry(*(partial(own, loss, centre, spread) for own in (_terms, _gradient))))


def _call(subject: str, function: Callable[..., Any], *arrays: Array, constant: bool = False) -> Array:
    """Call a caller's function, which may give one number for all if it can be a `constant`.

    Copies go both ways, since the function may write to its arguments or reuse a buffer.
    """
    shape, value = arrays[0].shape, np.array(function(*(np.array(own, float) for own in arrays)))
    if value.dtype.kind not in "fiub" or value.shape not in (shape, () if constant else shape):
        got = f"shape {value.shape}" if value.shape else "one sum or mean of them all"
        got = got if value.dtype.kind in "fiub" else f"{value.tolist()!r:.60}"
        raise InputError(
            f"{subject} must return a number for each one that it is given: shape {shape}, not {got}."
        )
    return value.astype(float, copy=False) if value.shape else np.full(shape, value, float)


def _output(objective: Objective, z: Array) -> Array:
    """A probability never rounds to 0 or 1, where the caller's logarithm would be infinite."""
    output = objective.output(z)
    bounded = objective.output_activation in ("sigmoid", "softmax")
    return np.clip(output, 1e-300, 1 - _EPSILON, dtype=float) if bounded else output


def _terms(loss: Loss, centre: Array, spread: Array, objective: Objective, z: Array, y: Array) -> Array:
    return _call(
        "The loss's function", loss.function, centre + spread * _output(objective, z), centre + spread * y
    )


def _gradient(loss: Loss, centre: Array, spread: Array, objective: Objective, z: Array, y: Array) -> Array:
    output = _output(objective, z)
    arrays = centre + spread * output, centre + spread * y
    by_output = _call("The loss's derivative", loss.derivative, *arrays, constant=True)
    return OUTPUT_ACTIVATIONS[objective.output_activation].backward(output, spread * by_output)


def _plain_bound(beta: float) -> float:
    """That of plain descent, which is where a search for the rate begins."""
    return 2.0


def _step(optimizer: Optimizer, theta: Array, gradient: Array, rate: float, state: dict[Any, Any]) -> Array:
    return _call("The optimizer's step", lambda at, g: optimizer.step(at, g, rate, state), theta, gradient)


def _check_activation(activation: Activation) -> None:
    random = np.random.default_rng(0)
    z = (random.normal(size=(_POINTS, 1)) * random.choice([0.3, 1, 3, 8], (_POINTS, 1))).round(3)
    z = z[np.argsort(abs(abs(z[:, 0]) - 1))]  # a fault is shown at a point of ordinary size
    with _trying("activation", "z"):
        values, claimed = activation.function(z), activation.derivative(z)
        if len(undefined := z[~np.isfinite(values)]):
            raise InputError(
                f"The activation is not finite at z = {undefined[0]:g}, which a unit may well reach."
            )
        fault = _first_fault(lambda nudge: activation.function(z + nudge)[:, 0], claimed[:, 0], 1.0)
    if fault:
        raise _wrong_derivative("activation", f"z = {z[fault[0], 0]:g}", *fault[1:])


def check_loss(objective: Objective, y: Array) -> None:
    """Refuse a caller's loss whose derivative is wrong, on some of the targets and outputs like them."""
    entry, random = Objective(objective.loss, "linear"), np.random.default_rng(0)
    y = y[random.integers(y.shape[0], size=_POINTS)].toarray()
    if objective.output_activation in ("sigmoid", "softmax"):
        output, size = random.uniform(0.01, 0.99, y.shape).round(3), 0.1
    else:
        size = float(y.std(axis=0).max() or abs(y).max() or 1)
        output = y + size * random.normal(size=y.shape) * random.choice([0.03, 0.3, 1, 3], (_POINTS, 1))
        output = abs(output) if objective.output_activation == "exp" else output
    with _trying("loss", "output and y"):
        values, claimed = entry.value(output, y), entry.gradient(output, y)
        if not np.isfinite(values).any():
            raise InputError(
                f"The loss is not finite at output = {output[0, 0]:g} and y = {y[0, 0]:g}, or nearby."
            )
        for column, unit in enumerate(np.eye(min(y.shape[1], _MOST_OUTPUTS), y.shape[1])):
            nudged = partial(lambda unit, nudge: entry.value(output + nudge * unit, y), unit)
            if fault := _first_fault(nudged, claimed[:, column], size):
                point = f"output = {output[fault[0], column]:g} and y = {y[fault[0], column]:g}"
                raise _wrong_derivative("loss", point, *fault[1:])


def _first_fault(
    nudged: Callable[[float], Array], claimed: Array, size: float
) -> tuple[int, float, float] | None:
    """The first point whose claimed derivative is wrong, that derivative, and the measured one.

    A right derivative lies between the slopes ahead and behind, at a kink too, for some length of nudge.
    """
    here, wrong = nudged(0.0), np.ones(len(claimed), bool)
    for h in (1e-4 * size, 1e-6 * size):
        slopes = np.array([nudged(h) - here, here - nudged(-h)]) / h
        slack = 1e-5 * abs(slopes).max(axis=0) + 100 * _EPSILON * (abs(here) + np.nanmedian(abs(here))) / h
        between = (claimed >= slopes.min(axis=0) - slack) & (claimed <= slopes.max(axis=0) + slack)
        wrong &= np.isfinite(slopes).all(axis=0) & ~between
    place = int(wrong.argmax())
    return (place, float(claimed[place]), float(slopes[:, place].mean())) if wrong.any() else None


def _wrong_derivative(what: str, point: str, claimed: float, measured: float) -> InputError:
    return InputError(
        f"The {what}'s derivative is wrong. At {point} it gives {claimed:.6g}, but nudging the function "
        f"there shows a slope of {measured:.6g}."
    )


@contextmanager
def _trying(what: str, arguments: str) -> Iterator[None]:
    """Explain the errors of a function that was written for one number at a time."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {what} failed when it was called: {str(error).rstrip('.')}. Its function and derivative "
            f"must take {arguments} as NumPy arrays, so write np.sin for math.sin, and np.where for an if."
        ) from error

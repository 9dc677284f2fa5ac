"""What the caller asked for, checked. `None` stands for "auto"."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from thalweg._encoding.pretrained import located
from thalweg._errors import InputError
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.optimizers import OPTIMIZERS

MAX_LAYERS = 100
MAX_PARAMETERS = 500_000_000

_CHOICES = {
    "activation": tuple(ACTIVATIONS),
    "optimizer": (*OPTIMIZERS, "hybrid"),
    "schedule": ("constant", "linear"),
    "recipe": ("standard", "textbook"),
    "engine": ("fused", "reference"),
    "device": ("cpu", "cuda"),
    "decimal": ("point", "comma"),
    "date_order": ("dmy", "mdy"),
}
_SHARES = ("dropout", "input_dropout", "validation_fraction", "momentum")


@dataclass(frozen=True)
class Options:
    seed: int = 0
    threads: int = 1
    hidden: tuple[int, ...] | None = None
    activation: str | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    batch_size: int | str | None = None
    epochs: int | None = None
    schedule: str | None = None
    dropout: float | None = None
    input_dropout: float | None = None
    weight_decay: float | None = None
    validation_fraction: float | None = None
    momentum: float | None = None
    shuffle: bool | None = None
    roles: Mapping[Any, str] | str | None = None
    init: Any = None
    recipe: str | None = None
    engine: str | None = None
    device: str | None = None
    embedding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    class_weight: Any = None

    @property
    def textbook(self) -> bool:
        return self.recipe == "textbook"


def check_options(parameters: Mapping[str, Any], seed: int, threads: int) -> Options:
    """Options from an estimator's parameters, or an error that names the first nonsensical one."""
    given = {name: value for name, value in parameters.items() if not _is_word(value, "auto")}
    options = Options(seed, threads, **{name: _checked(name, value) for name, value in given.items()})
    if options.device == "cuda" and options.engine == "fused":
        raise InputError('The fused engine runs on the CPU alone. With device="cuda", leave engine on auto.')
    if options.device == "cuda":
        from thalweg._engines.tensors import gpu

        gpu()
    return options


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) < 2**31


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _checked(name: str, value: Any) -> Any:
    def refuse(wanted: str) -> InputError:
        return InputError(f'{name} cannot be {value!r:.80}. Give {wanted}, or leave it on "auto".')

    if name in _CHOICES:
        if not _is_word(value, *_CHOICES[name]):
            raise refuse("one of " + ", ".join(_CHOICES[name]))
    elif name in _SHARES:
        if not (_is_number(value) and 0 <= value < 1):
            raise refuse("a number from 0 up to, but not including, 1")
        return float(value)
    elif name in ("learning_rate", "weight_decay"):
        if not _is_number(value) or value < 0 or (value == 0 and name == "learning_rate"):
            raise refuse("a positive number" if name == "learning_rate" else "a number that is not negative")
        return float(value)
    elif name in ("epochs", "batch_size"):
        if name == "batch_size" and _is_word(value, "full"):
            return value
        if not _is_count(value):
            raise refuse("a whole number from 1 up" + (' or "full"' if name == "batch_size" else ""))
        return int(value)
    elif name == "hidden":
        widths = (value,) if _is_count(value) else value
        if (
            not isinstance(widths, tuple | list)
            or not all(map(_is_count, widths))
            or len(widths) > MAX_LAYERS
        ):
            raise refuse(f"up to {MAX_LAYERS} positive widths, such as (128, 64), or () for a single neuron")
        return tuple(map(int, widths))
    elif name == "shuffle":
        if not isinstance(value, bool | np.bool_):
            raise refuse("True or False")
        return bool(value)
    elif name == "roles":
        if not (_is_word(value, "raw") or isinstance(value, Mapping)):
            raise refuse('"raw" or a mapping from column to role, such as {"zip": "category"}')
    elif name == "init":
        if not _is_word(value, "zeros", "random"):
            layers = _given_layers(value)
            if layers is None:
                raise refuse(
                    '"zeros", "random", or a pair (weights, biases) of finite arrays whose shapes chain'
                )
            return layers
    elif name == "embedding":
        if value is not None and not hasattr(value, "__fspath__") and not (isinstance(value, str) and value):
            raise refuse("the name or folder of a sentence encoder")
        return None if value is None else located(value)
    elif name == "class_weight" and value is not None and not _is_word(value, "balanced"):
        usable = isinstance(value, Mapping) and all(_is_number(w) and w >= 0 for w in value.values())
        if not usable:
            raise InputError(
                f'class_weight cannot be {value!r:.80}. Give "balanced", or a mapping from label to weight.'
            )
    return value


def _given_layers(value: Any) -> tuple[list[np.ndarray], list[np.ndarray]] | None:
    try:
        weights, biases = ([np.array(layer, float) for layer in part] for part in value)
    except (TypeError, ValueError):
        return None
    if not 0 < len(weights) == len(biases) <= MAX_LAYERS + 1:
        return None
    for layer, (w, b) in enumerate(zip(weights, biases, strict=True)):
        chained = w.ndim == 2 and w.size and (layer == 0 or len(w) == len(biases[layer - 1]))
        if not (chained and b.shape == w.shape[1:] and np.isfinite(w).all() and np.isfinite(b).all()):
            return None
    return weights, biases

"""What the caller asked for, checked. `None` stands for "auto"."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._features.pretrained import located
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._messages import Either, Parameter
from thalweg._model.parameters import storable
from thalweg._model.summary import StoredParameter
from thalweg._training.config.shrinkage import Shrinkage

MAX_LAYERS = MAX_FOLDS = 100
MAX_PARAMETERS = 500_000_000

_CHOICES = {
    "activation": tuple(ACTIVATIONS),
    "optimizer": tuple(OPTIMIZERS),
    "loss": tuple(LOSSES),
    "output_activation": tuple(OUTPUT_ACTIVATIONS),
    "effort": ("thorough",),
    "schedule": ("constant", "linear"),
    "recipe": ("standard", "textbook"),
    "engine": ("fused", "reference"),
    "device": ("cpu", "cuda"),
    "decimal": ("point", "comma"),
    "date_order": ("dmy", "mdy"),
}
_NONE_BY_DEFAULT = ("class_weight", "precision", "costs", "max_size")
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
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
    embedding_prompt: str | None = None
    loss: str | None = None
    quantile: float = 0.5
    output_activation: str | None = None
    effort: str | None = None
    precision: float | None = None
    costs: Mapping[Any, float] | None = None
    max_size: int | None = None
    class_weight: Any = None
    parameters: dict[str, StoredParameter] = field(default_factory=dict)  # as they were given, for the file
    folds: int | None = None  # to cross-validate over
    shrinkage: Shrinkage | None = None  # while `max_size` is being met
    for_report: bool = False  # whether to keep the held-out rows, and measure what only a report shows

    @property
    def textbook(self) -> bool:
        return self.recipe == "textbook"


def check_options(parameters: Mapping[str, Any]) -> Options:
    """Options from an estimator's parameters, or an error that names the first nonsensical one."""
    given = {name: value for name, value in parameters.items() if not _is_word(value, "auto")}
    seed, threads = _seed(given.pop("random_state", None)), thread_count(given.pop("n_jobs", None))
    # With no step at all, the textbook's model shows its starting weights.
    unchecked = (
        _is_word(given.get("recipe"), "textbook") and type(given.get("epochs")) is int and not given["epochs"]
    )
    checked = {
        name: value if unchecked and name == "epochs" else _checked(name, value)
        for name, value in given.items()
        if name != "verbose"
    }
    options = Options(seed, threads, **checked, parameters=storable(parameters))
    if options.effort and options.textbook:
        cause = " mixes many networks, and the textbook's recipe runs just one. Leave one of the two out."
        raise InputError(Parameter("effort", "thorough"), cause, kind="parameter")
    if options.device == "cuda" and options.engine == "fused":
        raise InputError('The fused engine runs on the CPU alone. With device="cuda", leave engine on auto.')
    if options.device == "cuda":
        from thalweg._engines.tensors import gpu

        gpu()
    return options


def checked_folds(folds: Any) -> int:
    if not (_is_count(folds) and 2 <= folds <= MAX_FOLDS):
        cause = f" cannot be {folds!r:.80}. Give a whole number from 2 to {MAX_FOLDS}."
        raise InputError(Parameter("folds"), cause, kind="parameter")
    return int(folds)


def _seed(random_state: Any) -> int:
    """As scikit-learn reads `random_state`."""
    if random_state is None or random_state is np.random:
        return int(np.random.randint(2**30))
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        random_state = np.random.RandomState(int(random_state))
    if not isinstance(random_state, np.random.RandomState):
        raise InputError(f"The seed cannot be {random_state!r}. Give a whole number from 0 to 2³² − 1.")
    return int(random_state.randint(2**30))


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) < 2**31


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _checked(name: str, value: Any) -> Any:
    def refuse(wanted: str | Either) -> InputError:
        otherwise = Either(
            "" if name in _NONE_BY_DEFAULT else ', or leave it on "auto"', ", or leave the flag out"
        )
        cause = f" cannot be {value!r:.80}. Give "
        return InputError(Parameter(name), cause, wanted, otherwise, ".", kind="parameter")

    if value is None and name in _NONE_BY_DEFAULT:
        return None
    if name in _CHOICES:
        if not _is_word(value, *_CHOICES[name]):
            raise refuse("one of " + ", ".join(_CHOICES[name]))
    elif name in _SHARES:
        if not (_is_number(value) and 0 <= value < 1):
            raise refuse("a number from 0 up to, but not including, 1")
        return float(value)
    elif name in ("quantile", "precision"):
        if not (_is_number(value) and 0 < value < 1):
            raise refuse(f"a number between 0 and 1, such as {0.9 if name == 'quantile' else 0.95}")
        return float(value)
    elif name == "costs":
        if not (
            isinstance(value, Mapping) and value and all(_is_number(c) and c > 0 for c in value.values())
        ):
            raise refuse(
                Either("a mapping from label to a positive cost", "positive costs, as in Yes=5,No=1")
            )
    elif name == "max_size":
        if not (size := _bytes(value)):
            raise refuse("a number of bytes, or a size such as 1MB or 500kB")
        return size
    elif name == "embedding_prompt":
        if not isinstance(value, str):
            raise refuse("the text to put before each row's, which may be empty")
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
            raise refuse(
                Either(
                    f"up to {MAX_LAYERS} positive widths, such as (128, 64), or () for a single neuron",
                    f"up to {MAX_LAYERS} widths, such as 128,64, or 0 for no hidden layer",
                )
            )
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
                pair = "a pair (weights, biases) of finite arrays whose shapes chain"
                raise refuse(Either(f'"zeros", "random", or {pair}', "zeros or random"))
            return layers
    elif name == "embedding":
        if value is not None and not hasattr(value, "__fspath__") and not (isinstance(value, str) and value):
            raise refuse("the name or folder of a sentence encoder")
        return None if value is None else located(value)
    elif name == "class_weight" and not _is_word(value, "balanced"):
        usable = isinstance(value, Mapping) and all(_is_number(w) and w >= 0 for w in value.values())
        if not usable:
            raise refuse(
                Either(
                    '"balanced", or a mapping from label to weight', "balanced, or numbers as in spam=5,ham=1"
                )
            )
    return value


def _bytes(size: Any) -> int:
    """Zero if it is no size."""
    if _is_number(size):
        return max(int(size), 0)
    match = isinstance(size, str) and re.fullmatch(
        r"(\d{1,15}(?:\.\d+)?) ?([kmg]i?|)b?", size.strip().lower()
    )
    return int(float(match[1]) * _BYTES[match[2]]) if match else 0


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

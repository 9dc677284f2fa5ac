"""The outline of a model's recipe, history and summary, which `partial_fit` and reports take on trust.

An outline is a test, a tuple of the allowed values, a list of one outline for every item, or a dict of
outlines. A key that ends in "?" may be absent or null. Keys that no outline names are kept as they are.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._model.model import Model
from thalweg._model.packing import require

Test = Callable[[Any], bool]


def _whole(least: int = 0, most: int = 2**53) -> Test:
    return lambda value: (
        isinstance(value, int | np.integer) and not _flag(value) and least <= int(value) <= most
    )


def _number(value: Any) -> bool:
    return isinstance(value, float | np.floating) or _whole(-(2**53))(value)


def _between(least: float, below: float = math.inf) -> Test:
    return lambda value: _number(value) and least <= value < below


def _measure(value: Any) -> bool:
    return value is None or _number(value)


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _each(test: Test) -> Test:
    return lambda value: isinstance(value, dict) and all(map(test, value.values()))


def _pair(test: Test) -> Test:
    return lambda value: isinstance(value, list | tuple) and len(value) == 2 and all(map(test, value))


def _scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _parameter(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("pairs"), list) and all(map(_pair(_scalar), value["pairs"]))
    return all(map(_whole(1), value)) if isinstance(value, list) else _scalar(value)


_SHARE, _POSITIVE, _FINITE = _between(0, 1), _between(math.ulp(0)), _between(-1.797e308)
RECIPE = {
    "optimizer": (*OPTIMIZERS, "hybrid"),
    "schedule": ("constant", "linear"),
    "init": ("zeros", "random", "given"),
    "recipe": ("standard", "textbook"),
    "engine": ("fused", "reference"),
    "device": ("cpu", "cuda"),
    "hidden": [_whole(1)],
    "members": _whole(1),
    "seed": _whole(0, 2**31),
    "batch_size": lambda value: value == "full" or _whole(1, 2**40)(value),
    "roles": lambda value: value == "raw" or _each(_text)(value),
    "reasons": _each(_text),
    "embedding?": _text,
    **dict.fromkeys(["learning_rate", "head_rate"], _POSITIVE),
    **dict.fromkeys(["weight_decay", "accumulator", "calibration"], _between(0)),
    **dict.fromkeys(["epochs", "best_epoch", "patience"], _whole()),
    **dict.fromkeys(["dropout", "input_dropout", "momentum", "beta2", "averaging", "progress"], _SHARE),
    **dict.fromkeys(["shuffle", "fixed_biases", "refitted"], _flag),
    "validation_fraction": _between(0, 1.001),
}
_HISTORY = {
    **{name: [_measure] for name in ("validation_loss", "validation_score")},
    **{name: [_number] for name in ("loss", "score", "learning_rate", "gradient_norm")},
}
_SUMMARY = {
    "kind": ("text", "table", "mixed", "dense"),
    "metric": ("accuracy", "r2", "precision_at_1"),
    "score": _measure,
    "baseline": _measure,
    "rows": _whole(),
    "held_out_rows": _whole(),
    "notes": [_text],
    "outcome": _text,
    "rollbacks": [_whole()],
    "layer_gradients": [[_number]],
    "scale?": {"centre": [_FINITE], "spread": [_POSITIVE]},
    "race?": {"steps": _whole(), "limit": _measure, "laps": [_pair(_measure)]},
    "parameters?": _each(_parameter),
    "first_index?": _whole(0, 1),
    "columns?": [_text],
}


def check_outlines(model: Model) -> None:
    recipe, history, summary = model.recipe, model.history, model.summary
    _check(recipe, RECIPE | {"activation": (model.activation,)}, "recipe")
    _check(history, _HISTORY, "history")
    _check(summary, _SUMMARY, "summary")
    require(all(len(history[name]) == len(history["loss"]) for name in _HISTORY), "history")
    require(summary.keys() >= {"scale", "race"}, "summary")
    layers = len(model.weights)
    require(all(len(norms) == layers for norms in summary["layer_gradients"]), "summary.layer_gradients")
    if scale := summary.get("scale"):
        fitting = len(scale["centre"]) == len(scale["spread"]) == model.labels.outputs
        require(fitting and model.labels.task == "regression", "summary.scale")
    if names := summary.get("columns"):
        require(len(names) == model.encoder.n_features, "summary.columns")


def _check(value: Any, outline: Any, path: str) -> None:
    if isinstance(outline, dict):
        require(isinstance(value, dict), path)
        for key, inner in outline.items():
            name = key.removesuffix("?")
            if name == key or value.get(name) is not None:
                require(name in value, f"{path}.{name}")
                _check(value[name], inner, f"{path}.{name}")
    elif isinstance(outline, list):
        require(isinstance(value, list | tuple), path)
        for item in value:
            _check(item, outline[0], path)
    else:
        require(value in outline if isinstance(outline, tuple) else outline(value), path)

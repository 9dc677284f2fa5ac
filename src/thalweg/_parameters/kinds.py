"""The kinds of value that a parameter takes: how each is checked, and how it is read from a flag's text."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from thalweg._messages import Either

MAX_LAYERS = 100
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


@dataclass(frozen=True)
class Kind:
    """`check` gives a value in its plain form. It and `parse` raise ValueError for one that will not do."""

    type: str  # as a docstring names it
    wanted: str | Either  # ends the sentence "Give ..."
    check: Callable[[Any], Any]
    metavar: str  # stands for the value in --help. A switch has none
    parse: Callable[[str], Any] = str.lower
    repeatable: bool = False  # whether the flag's repeats are joined by commas


def _where(accepts: Callable[[Any], Any], convert: Callable[[Any], Any] = lambda value: value) -> Any:
    def check(value: Any) -> Any:
        if not accepts(value):
            raise ValueError
        return convert(value)

    return check


def is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) < 2**31


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def choice(names: Iterable[str], own: type | None = None) -> Kind:
    """One of a few words or, in Python, an instance of the public class `own`."""
    words = tuple(names)
    check = _where(lambda value: is_word(value, *words) or (own and isinstance(value, own)))
    listed, wanted = "{" + ", ".join(f'"{word}"' for word in words) + "}", "one of " + ", ".join(words)
    if own:
        python = f"{wanted}, or a thalweg.{own.__name__}"
        return Kind(f"{listed} or {own.__name__}", Either(python, wanted), check, "NAME")
    return Kind(listed, wanted, check, "|".join(words) if len(words) < 3 else "NAME")


def number(wanted: str, within: Callable[[float], bool], metavar: str) -> Kind:
    return Kind(
        "float", wanted, _where(lambda value: is_number(value) and within(value), float), metavar, float
    )


def mapping(
    wanted: Either,
    metavar: str,
    parse_value: Callable[[str], Any],
    accepts: Callable[[Mapping[Any, Any]], Any] = lambda _: True,
    word: str = "",
) -> Kind:
    """A mapping, which a flag spells as NAME=VALUE pairs, or else one `word`."""

    def parse(text: str) -> Any:
        return text if text == word else {name: parse_value(value) for name, value in _pairs(text).items()}

    check = _where(
        lambda value: accepts(value) if isinstance(value, Mapping) else word and is_word(value, word)
    )
    return Kind(f'dict or "{word}"' if word else "dict", wanted, check, metavar, parse, repeatable=True)


def _pairs(text: str) -> dict[str, str]:
    """A name may hold commas and = signs."""
    found, name = {}, ""
    for piece in text.split(","):
        start, equals, value = piece.rpartition("=")
        if equals:
            found[(name + start).strip()], name = value.strip(), ""
        else:
            name += piece + ","
    if name.strip(", "):
        raise ValueError
    return found


def _widths(value: Any) -> tuple[int, ...]:
    widths = (value,) if is_count(value) else value
    if not (isinstance(widths, tuple | list) and all(map(is_count, widths)) and len(widths) <= MAX_LAYERS):
        raise ValueError
    return tuple(map(int, widths))


def _parse_widths(text: str) -> tuple[int, ...]:
    text = text.strip("()[] ").lower()
    return () if text in ("0", "none") else tuple(map(int, text.replace(",", " ").split()))


def _bytes(size: Any) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]i?|)b?", str(size).strip().lower())
    count = size if is_number(size) else float(match[1]) * _BYTES[match[2]] if match else 0
    if count < 1:
        raise ValueError
    return int(count)


def _switch(value: Any) -> bool:
    import numpy as np

    if not isinstance(value, bool | np.bool_):
        raise ValueError
    return bool(value)


def _starting_weights(value: Any) -> Any:
    import numpy as np

    if is_word(value, "zeros", "random"):
        return value
    try:
        weights, biases = ([np.array(layer, float) for layer in part] for part in value)
    except TypeError:
        raise ValueError from None
    if not 0 < len(weights) == len(biases) <= MAX_LAYERS + 1:
        raise ValueError
    for layer, (w, b) in enumerate(zip(weights, biases, strict=True)):
        chained = w.ndim == 2 and w.size and (layer == 0 or len(w) == len(biases[layer - 1]))
        if not (chained and b.shape == w.shape[1:] and np.isfinite(w).all() and np.isfinite(b).all()):
            raise ValueError
    return weights, biases


def _descriptions(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if not (
        isinstance(value, Mapping)
        and value
        and all(isinstance(text, str) and text.strip() for text in value.values())
    ):
        raise ValueError
    return value


SHARE = number("a number from 0 up to, but not including, 1", lambda value: 0 <= value < 1, "SHARE")
COUNT = Kind("int", "a whole number from 1 up", _where(is_count, int), "N", int)
SWITCH = Kind("bool", "True or False", _switch, "")
TEXT = Kind("str", "a text, which may be empty", _where(lambda value: isinstance(value, str)), "TEXT", str)
SIZE = Kind("int or str", "a number of bytes, or a size such as 1MB or 500kB", _bytes, "SIZE", str)
BATCH = Kind(
    'int or "full"',
    'a whole number from 1 up or "full"',
    lambda value: value if is_word(value, "full") else COUNT.check(value),
    "N|full",
    lambda text: "full" if text.lower() == "full" else int(text),
)
WIDTHS = Kind(
    "tuple of int",
    Either(
        f"up to {MAX_LAYERS} positive widths, such as (128, 64), or () for a single neuron",
        f"up to {MAX_LAYERS} widths, such as 128,64, or 0 for no hidden layer",
    ),
    _widths,
    "N,N",
    _parse_widths,
)
START = Kind(
    '{"zeros", "random"} or tuple',
    Either(
        '"zeros", "random", or a pair (weights, biases) of finite arrays whose shapes chain',
        "zeros or random",
    ),
    _starting_weights,
    "zeros|random",
)
ENCODER = Kind(
    "str or path",
    "the name or folder of a sentence encoder",
    _where(lambda value: value is None or hasattr(value, "__fspath__") or (isinstance(value, str) and value)),
    "NAME",
    str,
)
DESCRIPTIONS = Kind(
    "dict or path",
    Either("a mapping from each class to a line that describes it, or a file of those", "a file's name"),
    _descriptions,
    "FILE",
    str,
)
# The seed and the number of cores are checked as scikit-learn and joblib read them, when a run begins.
INTEGER = Kind("int", "a whole number", lambda value: value, "N", int)

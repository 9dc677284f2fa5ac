"""Dataclasses to JSON and tensors, and back, as their fields' annotations direct.

A tensor is named by the path to its field, such as "encoder.blocks.0.keys". Reading builds only the classes
that the annotations name, and a field that has a default may be absent, so adding one keeps old files good.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

_INTEGERS = tuple(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", ""))
_DTYPES = ("bool", "float16", "float32", "float64", *_INTEGERS)
_MOST_TEXT_BYTES = 2**30
_fields = cache(get_type_hints)


class Unsound(ValueError):
    """What is stored cannot be what Thalweg wrote."""


def require(condition: Any, path: str) -> None:
    if not condition:
        raise Unsound(f"{path.strip('.')[:100]!r} is missing or invalid")


@dataclass
class Packer:
    """`kinds` names the classes that may stand for each protocol. If `narrow`, arrays shed unused bits."""

    kinds: Mapping[Any, Mapping[str, type]] = field(default_factory=dict)
    tensors: Tensors = field(default_factory=dict)
    narrow: bool = False

    def pack(self, value: Any, hint: Any, path: str) -> Any:
        """`value` as JSON. Its arrays go to `tensors`."""
        origin, inner = _parts(hint)
        if value is None or hint is Any:
            return value
        if origin is Union:
            return self.pack(value, inner, path)
        if origin in (bool, int, float, str):
            return origin(value)
        if origin in (list, tuple):
            return [self.pack(item, inner, f"{path}.{place}") for place, item in enumerate(value)]
        if origin is dict:
            return {key: self.pack(item, inner, f"{path}.{key}") for key, item in value.items()}
        if origin is np.ndarray:
            return self._pack_array(np.asarray(value, order="C"), path)
        if origin is pa.Array:
            return self._pack_strings(value, path)
        if hint in self.kinds:
            kind = {cls: name for name, cls in self.kinds[hint].items()}[type(value)]
            return {"kind": kind} | self.pack(value, type(value), path)
        if hasattr(hint, "to_json"):
            return value.to_json()
        return {
            name: self.pack(getattr(value, name), own, f"{path}.{name}".lstrip("."))
            for name, own in _fields(hint).items()
        }

    def unpack(self, stored: Any, hint: Any, path: str) -> Any:
        """The value that `pack` was given, or `Unsound` if `stored` does not fit `hint`."""
        try:
            return self._unpack(stored, hint, path)
        except Unsound:
            raise
        except (KeyError, TypeError, ValueError, OverflowError, OSError, pa.ArrowException):
            require(False, path or "model")

    def _unpack(self, stored: Any, hint: Any, path: str) -> Any:
        origin, inner = _parts(hint)
        if hint is Any:
            return stored
        if origin is Union:
            return None if stored is None else self.unpack(stored, inner, path)
        if origin in (bool, int, float, str):
            require(type(stored) is origin, path)
            return stored
        if origin in (list, tuple):
            require(type(stored) is list, path)
            return origin(self.unpack(item, inner, f"{path}.{place}") for place, item in enumerate(stored))
        require(type(stored) is dict, path)
        if origin is dict:
            return {key: self.unpack(item, inner, f"{path}.{key}") for key, item in stored.items()}
        if origin is np.ndarray:
            return self._unpack_array(stored["dtype"], get_args(inner)[0], path)
        if origin is pa.Array:
            return self._unpack_strings(path)
        if hint in self.kinds:
            return self.unpack(stored, self.kinds[hint][stored.pop("kind")], path)
        if hasattr(hint, "from_json"):
            return hint.from_json(stored)
        hints = _fields(hint)
        return hint(**{n: self.unpack(v, hints[n], f"{path}.{n}".lstrip(".")) for n, v in stored.items()})

    def _pack_array(self, array: NDArray[Any], path: str) -> dict[str, str]:
        require(array.dtype.name in _DTYPES, path)
        self.tensors[path] = _narrowed(array) if self.narrow and array.size and array.ndim else array
        return {"dtype": array.dtype.name}

    def _unpack_array(self, dtype: str, wanted: Any, path: str) -> NDArray[Any]:
        tensor = self.tensors[path]
        require(dtype in _DTYPES and (wanted is Any or np.dtype(wanted) == dtype), path)
        if dtype == "float32" and tensor.dtype == np.uint16:
            return np.left_shift(tensor, 16, dtype=np.uint32).view(np.float32)
        require(tensor.dtype == dtype or (dtype in _INTEGERS and np.can_cast(tensor.dtype, dtype)), path)
        return tensor.astype(dtype, copy=False)

    def _pack_strings(self, strings: pa.Array, path: str) -> dict[str, str]:
        _, ends, data = strings.buffers()
        offsets = np.frombuffer(ends, np.int64, len(strings) + 1, 8 * strings.offset)
        joined = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
        self.tensors[path] = np.frombuffer(pa.compress(joined, "zstd"), np.uint8)
        self._pack_array(np.diff(offsets), f"{path}.lengths")
        return {"dtype": "string"}

    def _unpack_strings(self, path: str) -> pa.Array:
        lengths = self._unpack_array("int64", Any, f"{path}.lengths")
        require(lengths.ndim == 1 and (lengths >= 0).all(), path)
        require(lengths.sum(dtype=float) <= _MOST_TEXT_BYTES, path)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        data = pa.decompress(self.tensors[path].tobytes(), int(offsets[-1]), "zstd")
        strings = pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(offsets), data)
        strings.validate(full=True)
        return strings


@cache
def _parts(hint: Any) -> tuple[Any, Any]:
    """What kind of thing `hint` describes, and the annotation of what that holds."""
    origin = get_origin(hint) or hint
    arguments = [argument for argument in get_args(hint) if argument not in (NoneType, ...)]
    if hasattr(origin, "__value__"):  # NDArray as a `type` statement
        return np.ndarray, np.dtype[arguments[0]]  # type: ignore[valid-type]
    return Union if origin is UnionType else origin, arguments[-1] if arguments else None


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Integers in the smallest type that holds them, and float32 as bfloat16's bits if that loses nothing."""
    if array.dtype == np.float32:
        low, high = (array.view(np.uint16)[..., half::2] for half in (0, 1))
        return array if low.any() else np.ascontiguousarray(high)
    if array.dtype.name not in _INTEGERS:
        return array
    least, most = int(array.min()), int(array.max())
    fitting = (name for name in _INTEGERS if np.iinfo(name).min <= least and most <= np.iinfo(name).max)
    return array.astype(next(name for name in fitting if np.can_cast(name, array.dtype)), copy=False)

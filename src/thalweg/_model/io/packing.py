"""Dataclasses to JSON and tensors, and back.

A value becomes a tree of dictionaries and lists, whose arrays are then moved out into tensors. A tensor is
named by its path in the tree, such as "encoder.encoders.0.keys". msgspec builds the dataclasses again, and
checks each field against its annotation. A field with a default may be absent, so adding one keeps old
files good.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._messages import Message

T = TypeVar("T")
Tensors = dict[str, NDArray[Any]]
Kinds = Mapping[str, type]  # the classes that may stand for a base class, by their names in files

_INTEGERS = tuple(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", ""))
_DTYPES = ("bool", "float16", "float32", "float64", *_INTEGERS)
_SCALARS = {str, int, float, bool, type(None)}
_FLOATS = ("float32", "float64")
_MOST_TEXT_BYTES, _MOST_TENSOR_BYTES = 2**30, 2**31
_FAULTS = (KeyError, IndexError, TypeError, ValueError, OverflowError, OSError, pa.ArrowException)


class Unsound(ValueError):
    """What is stored cannot be what Thalweg wrote."""


def require(condition: Any, path: str) -> None:
    if not condition:
        raise Unsound(f"{path.strip('.')[:100]!r} is missing or invalid")


def to_tree(value: Any, kinds: Kinds | None = None) -> Any:
    if type(value) in _SCALARS:
        return value
    if is_dataclass(value):
        kind = next(({"kind": name} for name, cls in (kinds or {}).items() if type(value) is cls), {})
        return kind | {field.name: to_tree(getattr(value, field.name), kinds) for field in fields(value)}
    if isinstance(value, dict):
        return {key: to_tree(item, kinds) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_tree(item, kinds) for item in value]
    return (
        value.item()
        if isinstance(value, np.generic)
        else str(value)
        if isinstance(value, Message | str)
        else value
    )


def from_tree(tree: Any, cls: type[T], kinds: Kinds | None = None) -> T:
    """Builds only the classes that the annotations and `kinds` name."""

    def build(hint: Any, value: Any) -> Any:
        if hint is Message:
            return Message(msgspec.convert(value, str))
        if hint is pa.Array:
            return value
        if np.ndarray in (hint, get_origin(hint)):
            (dtype,) = get_args(get_args(hint)[1])
            return value if dtype is Any else value.astype(dtype, casting="safe", copy=False)
        return msgspec.convert(value, (kinds or {})[value["kind"]], dec_hook=build)

    try:
        return msgspec.convert(tree, cls, dec_hook=build)
    except (*_FAULTS, AttributeError) as error:
        raise Unsound(f"a field is missing or invalid ({ascii(str(error))[1:-1]:.200})") from None


def detach(tree: Any, tensors: Tensors, narrow: bool = False, path: str = "") -> Any:
    """The tree as JSON, with its arrays moved into `tensors`. If `narrow`, they shed unused bits."""
    if type(tree) in _SCALARS:
        return tree
    if isinstance(tree, dict):
        return {key: detach(item, tensors, narrow, f"{path}.{key}".lstrip(".")) for key, item in tree.items()}
    if isinstance(tree, list):
        return [detach(item, tensors, narrow, f"{path}.{place}") for place, item in enumerate(tree)]
    if isinstance(tree, np.ndarray):
        require(tree.dtype.name in _DTYPES, path)
        array = np.asarray(tree, order="C")
        stored: dict[str, Any] = {"dtype": array.dtype.name}
        if narrow and array.size and array.ndim:
            step = _grid_step(array)
            array = (array / step).astype(np.int8) if step else _narrowed(array)
            stored |= {"step": step} if step else {}
            if step or (array.nbytes > 1000 and np.count_nonzero(_glance(array)) < _glance(array).size / 2):
                stored["zstd"] = [array.dtype.name, *array.shape]
                array = np.frombuffer(pa.compress(array.reshape(-1).view(np.uint8), "zstd"), np.uint8)
        tensors[path] = array
        return stored
    if isinstance(tree, pa.Array):
        _, ends, data = tree.buffers()
        offsets = np.frombuffer(ends, np.int64, len(tree) + 1, 8 * tree.offset)
        joined = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
        tensors[path] = np.frombuffer(pa.compress(joined, "zstd"), np.uint8)
        lengths = np.diff(offsets)
        tensors[f"{path}.lengths"] = _narrowed(lengths) if narrow and len(lengths) else lengths
        return {"dtype": "string"}
    return tree


def attach(stored: Any, tensors: Tensors, path: str = "") -> Any:
    """The tree that `detach` was given."""
    if path in tensors:
        try:
            if stored["dtype"] == "string":
                return _strings(tensors, path)
            tensor = _decompressed(tensors[path], *stored["zstd"]) if "zstd" in stored else tensors[path]
            if "step" in stored:
                require(tensor.dtype == np.int8 and stored["dtype"] in _FLOATS, path)
                with np.errstate(all="ignore"):
                    return tensor * np.dtype(stored["dtype"]).type(float(stored["step"]))
            return _widened(tensor, stored["dtype"])
        except _FAULTS:
            require(False, path)
    if isinstance(stored, dict):
        return {key: attach(item, tensors, f"{path}.{key}".lstrip(".")) for key, item in stored.items()}
    if isinstance(stored, list) and stored and isinstance(stored[0], dict | list):
        return [attach(item, tensors, f"{path}.{place}") for place, item in enumerate(stored)]
    return stored


def _strings(tensors: Tensors, path: str) -> pa.Array:
    lengths = _widened(tensors[f"{path}.lengths"], "int64")
    require(lengths.ndim == 1 and (lengths >= 0).all() and lengths.sum(dtype=float) <= _MOST_TEXT_BYTES, path)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    data = pa.decompress(tensors[path].tobytes(), int(offsets[-1]), "zstd")
    strings = pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(offsets), data)
    strings.validate(full=True)
    return strings


def _glance(array: NDArray[Any]) -> NDArray[Any]:
    return array.reshape(-1)[:: array.size // 5000 | 1]


def _grid_step(array: NDArray[Any]) -> float:
    """A power of two of which every weight is a multiple from −127 to 127, or 0 if there is none."""
    if array.dtype.name not in _FLOATS or array.ndim != 2 or array.size < 1000:
        return 0.0
    for values in (_glance(array), array):  # a glance rules out nearly every array
        sizes = abs(values[values != 0])
        if len(sizes) and not (np.frexp(step := sizes.min())[0] == 0.5 and sizes.max() <= 127 * step):
            return 0.0
    return float(step) if len(sizes) and not (array % step).any() else 0.0


def _decompressed(tensor: NDArray[Any], dtype: str, *shape: int) -> NDArray[Any]:
    require(dtype in _DTYPES and all(type(size) is int and size > 0 for size in shape), "zstd")
    size = math.prod(shape) * np.dtype(dtype).itemsize
    require(size <= _MOST_TENSOR_BYTES, "zstd")
    return np.frombuffer(bytearray(pa.decompress(tensor.tobytes(), size, "zstd")), dtype).reshape(shape)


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


def _widened(tensor: NDArray[Any], dtype: str) -> NDArray[Any]:
    if dtype == "float32" and tensor.dtype == np.uint16:
        return np.left_shift(tensor, 16, dtype=np.uint32).view(np.float32)
    fits = tensor.dtype == dtype or (dtype in _INTEGERS and np.can_cast(tensor.dtype, dtype))
    require(dtype in _DTYPES and fits, "dtype")
    return tensor.astype(dtype, copy=False)

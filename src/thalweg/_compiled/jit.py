"""Decorators for kernels, and the array types that they are annotated with.

A kernel is compiled once, for exactly its annotations, so no setting or memory layout compiles it again.
Kernels allocate nothing, check no bounds and release the GIL. Their machine code stands alone and is called
through ctypes, so only a process that has to compile one imports Numba.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.cache import StoredCode
from thalweg._compiled.declarations import Helper, Vector, annotations
from thalweg._compiled.machine import link

P = ParamSpec("P")
R = TypeVar("R")


Bytes = Annotated[NDArray[np.uint8], Vector(np.uint8)]
Float32s = Annotated[NDArray[np.float32], Vector(np.float32)]
Float64s = Annotated[NDArray[np.float64], Vector(np.float64)]
Int32s = Annotated[NDArray[np.int32], Vector(np.int32)]
Int64s = Annotated[NDArray[np.int64], Vector(np.int64)]
UInt64s = Annotated[NDArray[np.uint64], Vector(np.uint64)]
# A `Read` type also takes arrays that cannot be written, such as Arrow's buffers and memory maps.
ReadBytes = Annotated[NDArray[np.uint8], Vector(np.uint8, False)]
ReadFloat32s = Annotated[NDArray[np.float32], Vector(np.float32, False)]
ReadFloat64s = Annotated[NDArray[np.float64], Vector(np.float64, False)]
ReadInt32s = Annotated[NDArray[np.int32], Vector(np.int32, False)]
ReadInt64s = Annotated[NDArray[np.int64], Vector(np.int64, False)]
ReadUInt32s = Annotated[NDArray[np.uint32], Vector(np.uint32, False)]
ReadUInt64s = Annotated[NDArray[np.uint64], Vector(np.uint64, False)]

_CONTIGUOUS, _WRITABLE = 0x1, 0x400  # NumPy's flags
kernels: list["Kernel"] = []  # all that have been imported


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` into the kernels that call it."""
    return cast(Callable[P, R], Helper(function, "helper"))


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper for inner loops, which must vectorise across the call."""
    return cast(Callable[P, R], Helper(function, "inlined"))


def instruction(function: Callable[Concatenate[Any, P], R]) -> Callable[P, R]:
    """A helper that writes its own LLVM code, with the builder that it is given first.

    It gets each other argument as an LLVM value of the annotated type. An array is annotated `Any`, and
    comes as the pointer to its data.
    """
    return cast(Callable[P, R], Helper(function, "instruction"))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` callable from Python; it is loaded from the cache, or compiled, on first use.

    It takes arrays, numbers and named tuples of those, by position, and returns None or integers.
    """
    compiled = Kernel(function)
    kernels.append(compiled)
    return cast(Callable[P, R], wraps(function)(lambda *arguments: compiled.call(arguments)))


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.stored = function, StoredCode(function)
        self._entry: Any = None
        self._lock = threading.Lock()

    def load(self) -> None:
        with self._lock:
            if self._entry:
                return
            hints = annotations(self.function)
            returned = hints.pop("return")
            self._results = ctypes.c_int64 * (len(get_args(returned)) or returned is int)
            self._nested = [_is_record(hint) for hint in hints.values()]
            fields = list(_fields(hints))
            self._arrays = [
                (place, name, np.dtype(hint.dtype), _CONTIGUOUS | _WRITABLE * hint.writable)
                for place, (name, hint) in enumerate(fields)
                if isinstance(hint, Vector)
            ]
            c_types = [
                ctypes.py_object if isinstance(hint, Vector) else np.ctypeslib.as_ctypes_type(hint)
                for _, hint in fields
            ]
            self._memory, address = link(self.stored.fetch())
            self._entry = ctypes.CFUNCTYPE(ctypes.c_int32, *c_types, ctypes.c_void_p)(address)

    def call(self, arguments: tuple[Any, ...]) -> Any:
        if not self._entry:
            self.load()
        values: list[Any] = []
        for value, nested in zip(arguments, self._nested, strict=True):
            values += value if nested else (value,)
        for place, name, dtype, flags in self._arrays:
            array = values[place]
            is_vector = isinstance(array, np.ndarray) and array.ndim == 1
            if not (is_vector and array.dtype == dtype and array.flags.num & flags == flags):
                wanted = f"{'writable, ' * bool(flags & _WRITABLE)}contiguous vector of {dtype}"
                raise TypeError(f"{self.function.__name__} takes {name} as a {wanted}.")
        results = self._results()
        if self._entry(*values, results):
            raise IndexError(f"{self.function.__name__} went out of bounds, or has no branch for a code.")
        return results[0] if len(results) == 1 else tuple(results) or None


def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, tuple)


def _fields(hints: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The arguments as the machine code takes them, with each named tuple spread out."""
    for name, hint in hints.items():
        yield from annotations(hint).items() if _is_record(hint) else [(name, hint)]

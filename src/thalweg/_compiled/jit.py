"""Decorators for kernels, and the array types that they are annotated with.

A kernel is compiled once, for exactly its annotations, so no setting or memory layout compiles it again.
Kernels allocate nothing, check no bounds and release the GIL.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from thalweg._compiled.cache import KernelCache

P = ParamSpec("P")
R = TypeVar("R")

Bytes = Annotated[NDArray[np.uint8], types.uint8[::1]]
Float32s = Annotated[NDArray[np.float32], types.float32[::1]]
Float64s = Annotated[NDArray[np.float64], types.float64[::1]]
Int32s = Annotated[NDArray[np.int32], types.int32[::1]]
Int64s = Annotated[NDArray[np.int64], types.int64[::1]]
UInt64s = Annotated[NDArray[np.uint64], types.uint64[::1]]
# A `Read` type also takes arrays that cannot be written, such as Arrow's buffers and memory maps.
ReadBytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
ReadFloat32s = Annotated[NDArray[np.float32], types.Array(types.float32, 1, "C", readonly=True)]
ReadFloat64s = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
ReadInt32s = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]
ReadInt64s = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
ReadUInt32s = Annotated[NDArray[np.uint32], types.Array(types.uint32, 1, "C", readonly=True)]
ReadUInt64s = Annotated[NDArray[np.uint64], types.Array(types.uint64, 1, "C", readonly=True)]

_SCALARS = {
    int: types.int64,
    bool: types.boolean,
    float: types.float64,
    np.float32: types.float32,
    np.uint64: types.uint64,
}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},  # all but the flags that assume there is no NaN
    "_nrt": False,  # no reference counts: threads would contend for them on every slice
    "no_cfunc_wrapper": True,
}

_njit: Any = numba.njit  # its stubs leave out the options below
_loaders: list[Callable[[], object]] = []


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` into the kernels that call it."""
    return cast(Callable[P, R], _njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper for inner loops, which must vectorise across the call."""
    return cast(Callable[P, R], _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` callable from Python; it is loaded from the cache, or compiled, on first use."""
    dispatcher = _njit(**_OPTIONS)(function)
    ready = threading.Event()

    def load() -> None:
        with numba.core.compiler_lock.global_compiler_lock:
            if not ready.is_set():
                dispatcher._cache = KernelCache(function)
                dispatcher.compile(tuple(_field_types(function)))
                dispatcher.disable_compile()
                ready.set()

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        if not ready.is_set():
            load()
        return dispatcher(*arguments, **keywords)

    _loaders.append(load)
    return call


def load_imported_kernels() -> int:
    """Load or compile every kernel that has been imported, and count them."""
    for load in _loaders:
        load()
    return len(_loaders)


def _field_types(annotated: Any) -> list[Any]:
    hints = get_type_hints(annotated, include_extras=True)
    return [_numba_type(hint) for name, hint in hints.items() if name != "return"]


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types(_field_types(hint), hint)
    return _SCALARS[hint]

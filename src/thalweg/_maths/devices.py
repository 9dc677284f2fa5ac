"""The two things that the equations need and the array API lacks, for NumPy's arrays and PyTorch's alike."""

import weakref
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_numpy_array

from thalweg._maths.activations import Array

_copies: dict[tuple[int, Any], Array] = {}


def beside(like: Array, constant: Array) -> Array:
    """A NumPy array that never changes, on the device of `like`. It is sent there only once."""
    if is_numpy_array(like):
        return constant
    if (key := (id(constant), like.device)) not in _copies:
        _copies[key] = array_namespace(like).asarray(constant.copy(), device=like.device)
        weakref.finalize(constant, _copies.pop, key, None)
    return _copies[key]


def run_sums(values: Array, edges: Array) -> Array:
    """The sum of the values between each two of the NumPy array `edges`, which has no repeats."""
    if is_numpy_array(values):
        return np.add.reduceat(values, edges[:-1])
    return array_namespace(values).segment_reduce(values, "sum", offsets=beside(values, edges), unsafe=True)

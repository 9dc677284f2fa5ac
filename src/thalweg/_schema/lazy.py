"""Libraries that take longer to import than a few rows take to predict. Each is imported on first use."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["is_sparse", "pc", "sparse"]


class _LazyModule:
    """`importlib.util.LazyLoader` is not safe under threads before Python 3.12."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import pyarrow.compute as pc
    from scipy import sparse
else:
    pc, sparse = _LazyModule("pyarrow.compute"), _LazyModule("scipy.sparse")


def is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and sparse.issparse(value)

"""What kernels and their helpers declare, in the form that both the caller and the compiler read."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

Function = TypeVar("Function", bound=Callable[..., Any])


class Vector(NamedTuple):
    """A contiguous array of one dimension."""

    dtype: type
    writable: bool = True


class Helper:
    """A function that only kernels can call. `form` is the name of its decorator."""

    def __init__(self, function: Callable[..., Any], form: str) -> None:
        self.function, self.form = function, form


def exact(function: Function) -> Function:
    """Keep a helper's arithmetic as it is written, so that it gives the same bits on every processor."""
    vars(function)["exact"] = True
    return function


def annotations(annotated: Any) -> dict[str, Any]:
    """The types of a function's arguments or a named tuple's fields, with an array's as a `Vector`."""
    hints = get_type_hints(annotated, include_extras=True)
    return {name: getattr(hint, "__metadata__", [hint])[0] for name, hint in hints.items()}

"""The parameters as a docstring lists them."""

import inspect
import textwrap
from typing import TypeVar

from thalweg._parameters.table import DECLARED, Declaration

T = TypeVar("T")


def values_of(declared: Declaration) -> str:
    default = '"auto"' if declared.default == "auto" else declared.default
    return f"{declared.kind.type}, default={default}"


def with_parameters(documented: T) -> T:
    """Put a numpydoc entry for each parameter where the docstring says {parameters}."""
    entries = (
        f"{name} : {values_of(declared)}\n"
        + textwrap.fill(
            f"{declared.help} {declared.details}", 100, initial_indent="    ", subsequent_indent="    "
        )
        for name, declared in DECLARED.items()
    )
    documented.__doc__ = inspect.cleandoc(documented.__doc__ or "").replace(
        "{parameters}", "\n".join(entries)
    )
    return documented

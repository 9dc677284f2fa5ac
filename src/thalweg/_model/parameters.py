"""An estimator's parameters as JSON, so that a loaded model trains on as the saved one would have."""

from collections.abc import Mapping
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

# These describe the machine and the start of a run, not the model.
_NOT_STORED = {"n_jobs", "verbose", "device"}


def storable(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings become lists of pairs, to keep their keys' types. Weights and generators are left out."""
    stored: dict[str, Any] = {}
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            stored[name] = {"pairs": [[_plain(key), _plain(entry)] for key, entry in value.items()]}
        elif name == "hidden" and isinstance(value, tuple | list):
            stored[name] = [int(width) for width in value]
        elif name not in _NOT_STORED and isinstance(value, str | Integral | float | np.generic | PathLike):
            stored[name] = _plain(value)
    return stored


def restored(stored: Mapping[str, Any] | None, known: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _restored(value) for name, value in (stored or {}).items() if name in known.keys() - _NOT_STORED
    }


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) else str(value)


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(value["pairs"])
    return tuple(value) if isinstance(value, list) else value

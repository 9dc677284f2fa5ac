"""Small neural networks on text and tables, trained by gradient descent.

The names in `__all__` are the whole public surface. Each is imported on first use, so that
`thalweg --help` does not wait for the engine.
"""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thalweg._errors import DivergenceError
    from thalweg._estimators import Classifier, Regressor, check_gradient
    from thalweg._estimators.comparison import compare
    from thalweg._estimators.cross_validation import cross_validate
    from thalweg._estimators.files import load, train
    from thalweg._estimators.topics import topics
    from thalweg._explain.descend import descend
    from thalweg._jobs.read import read
    from thalweg._maths.activations import Activation
    from thalweg._maths.curvature import stable_rate
    from thalweg._maths.losses import Loss
    from thalweg._maths.optimizers import Optimizer
    from thalweg._model.predictor import Predictor

__version__ = "0.3.0"
__all__ = [
    "Activation",
    "Classifier",
    "DivergenceError",
    "Loss",
    "Optimizer",
    "Predictor",
    "Regressor",
    "check_gradient",
    "compare",
    "cross_validate",
    "descend",
    "load",
    "read",
    "stable_rate",
    "topics",
    "train",
]

_HOMES = {
    "read": "_jobs.read",
    "load": "_estimators.files",
    "train": "_estimators.files",
    "topics": "_estimators.topics",
    "compare": "_estimators.comparison",
    "Predictor": "_model.predictor",
    "cross_validate": "_estimators.cross_validation",
    "DivergenceError": "_errors",
    "descend": "_explain.descend",
    "Activation": "_maths.activations",
    "Loss": "_maths.losses",
    "Optimizer": "_maths.optimizers",
    "stable_rate": "_maths.curvature",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'thalweg' has no attribute {name!r}")
    collecting = gc.isenabled()
    gc.disable()  # importing makes many objects and no garbage, and collecting meanwhile adds a sixth
    try:
        globals()[name] = getattr(import_module(f"thalweg.{_HOMES.get(name, '_estimators')}"), name)
    finally:
        if collecting:
            gc.enable()
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

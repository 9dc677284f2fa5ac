"""The estimators' methods that show the backward pass."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thalweg._errors import InputError
from thalweg._maths.checking import function_error, gradient_error
from thalweg._maths.network import Network
from thalweg._maths.table import is_absent
from thalweg._maths.trace import trace_layers
from thalweg._model.model import Model
from thalweg._targets.encoded import Targets, check_domain

if TYPE_CHECKING:
    from thalweg._explain.trace import Trace


class Backpropagation:
    if TYPE_CHECKING:

        @property
        def _fitted(self) -> Model: ...

        def encode(self, X: Any) -> Any: ...

    def gradient(self, X: Any, y: Any) -> tuple[list[NDArray[np.float64]], list[NDArray[np.float64]]]:
        """The mean loss's gradient on these rows, by backpropagation, shaped as `weights_` and `biases_`.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.

        Returns
        -------
        weights, biases : list of ndarray
            The gradient for each layer.

        Examples
        --------
        >>> import thalweg
        >>> model = thalweg.Regressor(recipe="textbook", init="zeros", epochs=0).fit([[1], [2]], [2, 4])
        >>> weights, biases = model.gradient([[1], [2]], [2, 4])
        >>> weights[0].tolist(), biases[0].tolist()
        ([[-5.0]], [-3.0])
        """
        network, theta, x, targets = self._loss_terms(X, y)
        return network.split(network.backward(theta, x, targets)[1])

    def trace(self, X: Any, y: Any) -> "Trace":
        """One forward and backward pass at the present weights, which it leaves as they are.

        It has the mean `loss`, and `layers`, each with its `z`, `a`, `delta` (∂L/∂z), `weight_gradient`
        and `bias_gradient`. It displays as a worked calculation.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.

        Returns
        -------
        Trace
            The pass, layer by layer.

        Examples
        --------
        >>> import thalweg
        >>> model = thalweg.Regressor(recipe="textbook", init="zeros", epochs=0).fit([[1], [2]], [2, 4])
        >>> model.trace([[1], [2]], [2, 4]).layers[0].weight_gradient.tolist()
        [[-5.0]]
        """
        from thalweg._explain.trace import Trace

        network, theta, x, targets = self._loss_terms(X, y)
        return Trace(*trace_layers(network, theta, x, targets), targets, network)

    def _loss_terms(self, X: Any, y: Any) -> tuple[Network, NDArray[np.float64], Any, NDArray[np.float64]]:
        model, x = self._fitted, self.encode(X).astype(np.float64)
        if is_absent(model.recipe.loss):
            raise InputError(
                "This model was trained with a loss of your own, and its file holds no code. To look at its "
                "gradients, use the estimator that was fitted, or a pickle of it."
            )
        if not x.shape[0]:
            raise InputError("There are no rows to measure the loss on. Give at least one.")
        targets = Targets.read(model.labels, y, x.shape[0], None, None).y
        check_domain(model.recipe.objective, targets)
        return model.network, model.theta(), x, targets.toarray()


@overload
def check_gradient(model: Backpropagation, X: Any, y: Any) -> float: ...
@overload
def check_gradient(
    f: Callable[[Any], Any], gradient: Callable[[Any], ArrayLike], point: ArrayLike
) -> float: ...
def check_gradient(*arguments: Any, **named: Any) -> float:
    """Measure how far a gradient is from the slopes that nudging shows.

    ``check_gradient(model, X, y)`` checks backpropagation near a fitted model's weights, on these rows.
    ``check_gradient(f, gradient, point)`` checks any function of a number or an array, near `point`.

    Returns
    -------
    float
        The worst relative error over some random directions. A right gradient gives about 1e-8.

    Examples
    --------
    >>> import thalweg
    >>> thalweg.check_gradient(lambda w: w**3, lambda w: 3 * w**2, 2.0) < 1e-6
    True
    >>> thalweg.check_gradient(lambda w: w**3, lambda w: 3 * w, 2.0) < 1e-6
    False
    """
    first = arguments[0] if arguments else named.get("model", named.get("f"))
    if isinstance(first, Backpropagation):
        return _model_error(*arguments, **named)
    if not callable(first):
        raise InputError(
            "check_gradient takes a Thalweg model with X and y, or a function with its gradient and a point, "
            f"but was given a {type(first).__name__} first."
        )
    return function_error(*arguments, **named)


def _model_error(model: Backpropagation, X: Any, y: Any) -> float:
    network, theta, x, targets = model._loss_terms(X, y)
    return gradient_error(
        lambda point: network.loss(point, x, targets),
        lambda point: network.backward(point, x, targets)[1],
        theta,
    )

"""The estimators' methods that show the backward pass."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from thalweg._maths.checking import gradient_error
from thalweg._maths.network import Network
from thalweg._model.model import Model
from thalweg._targets.encoded import Targets


class Backpropagation:
    if TYPE_CHECKING:

        @property
        def _fitted(self) -> Model: ...

        def encode(self, X: Any) -> Any: ...

    def gradient(self, X: Any, y: Any) -> tuple[list[NDArray[np.float64]], list[NDArray[np.float64]]]:
        """The mean loss's gradient on these rows, by backpropagation, shaped as `weights_` and `biases_`."""
        network, theta, x, targets = self._loss_terms(X, y)
        return network.split(network.backward(theta, x, targets)[1])

    def _loss_terms(self, X: Any, y: Any) -> tuple[Network, NDArray[np.float64], Any, NDArray[np.float64]]:
        model, x = self._fitted, self.encode(X).astype(np.float64)
        targets = Targets.read(model.labels, y, x.shape[0], None, None)
        return model.network, model.theta(), x, targets.y.toarray()


def check_gradient(model: Backpropagation, X: Any, y: Any) -> float:
    """The relative error of backpropagation against finite differences, near a fitted model's weights.

    A right gradient gives about 1e-8.
    """
    network, theta, x, targets = model._loss_terms(X, y)
    return gradient_error(
        lambda point: network.loss(point, x, targets),
        lambda point: network.backward(point, x, targets)[1],
        theta,
    )

"""The estimator for numbers."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from thalweg._estimators.base import Estimator
from thalweg._parameters.docstring import with_parameters


@with_parameters
class Regressor(RegressorMixin, Estimator):
    """A network that predicts a number, or several, from texts, a table or a matrix.

    What is set is obeyed exactly, and every "auto" is chosen from the data.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    recipe_ : dict
        What each "auto" became, and under "reasons", why.
    history_ : dict
        Lists with an entry for each epoch, such as "loss" and "validation_loss".
    weights_, biases_ : list of ndarray
        Each layer's (fan_in, fan_out) weights, and its biases.

    Examples
    --------
    >>> import thalweg
    >>> X = [[area] for area in range(20, 220)]
    >>> model = thalweg.Regressor(random_state=0).fit(X, [3 * area for (area,) in X])
    >>> round(model.predict([[100]])[0], -2).item()
    300.0
    """

    __module__ = "thalweg"  # the name that pickles store, and that skops is told to trust
    _regression = True

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows, which may bring new words.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.
        sample_weight : array-like, optional
            Each row's weight.

        Returns
        -------
        self

        Examples
        --------
        >>> import thalweg
        >>> model = thalweg.Regressor(random_state=0)
        >>> for _ in range(3):
        ...     model = model.partial_fit([[1], [2], [3]], [2, 4, 6])
        >>> len(model.history_["loss"])
        3
        """
        return self._partial_fit(X, y, None, sample_weight)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict each row's number.

        Parameters
        ----------
        X : table, list of str, array or sparse matrix
            The rows, with the columns that training had.

        Returns
        -------
        ndarray
            A number for each row, or a column for each output if y had several.

        Examples
        --------
        >>> import thalweg
        >>> X, y = [[area] for area in range(20, 420)], [3 * area for area in range(20, 420)]
        >>> model = thalweg.Regressor(random_state=0).fit(X, y)
        >>> round(model.predict([[100]])[0], -2).item()
        300.0
        """
        return self._prediction(X).predicted()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """A lower and an upper bound for each row, which hold the truth for a share `coverage` of rows.

        The width follows the held-out errors at similar predictions, and grows outside the training range.

        Returns
        -------
        ndarray of shape (rows, 2), or (rows, outputs, 2)

        Examples
        --------
        >>> import numpy as np, thalweg
        >>> x = np.random.default_rng(0).uniform(0, 100, (1000, 1))
        >>> model = thalweg.Regressor(random_state=0).fit(x, 3 * x[:, 0])
        >>> lower, upper = model.predict_interval([[200]])[0]
        >>> bool(lower < 600 < upper)
        True
        """
        return self._prediction(X).interval(coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R², the share of the variance in y that the predictions account for.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.
        sample_weight : array-like, optional
            Each row's weight.

        Returns
        -------
        float
            1 for perfect predictions, and 0 for always guessing the mean.

        Examples
        --------
        >>> import thalweg
        >>> X, y = [[area] for area in range(20, 420)], [3 * area for area in range(20, 420)]
        >>> model = thalweg.Regressor(random_state=0).fit(X, y)
        >>> model.score([[50.5], [150.5]], [151.5, 451.5]) > 0.99
        True
        """
        outputs, y, sample_weight = self._outputs_beside(X, y, sample_weight)
        return float(r2_score(self._fitted.labels.values(y), outputs, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

"""The estimator for classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from thalweg._estimators.base import Estimator
from thalweg._model.trust.rule import choose
from thalweg._parameters.docstring import with_parameters
from thalweg._targets.encoded import check_rows, read_weights


@with_parameters
class Classifier(ClassifierMixin, Estimator):
    """A network that predicts one label a row, or several, from texts, a table or a matrix.

    What is set is obeyed exactly, and every "auto" is chosen from the data.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    recipe_ : dict
        What each "auto" became, and under "reasons", why.
    history_ : dict
        Lists with an entry for each epoch, such as "loss" and "validation_loss".
    weights_, biases_ : list of ndarray
        Each layer's (fan_in, fan_out) weights, and its biases.

    Examples
    --------
    >>> import thalweg
    >>> texts = ["a joy", "a bore", "what a joy", "such a bore"]
    >>> model = thalweg.Classifier(random_state=0).fit(texts, ["good", "bad", "good", "bad"])
    >>> model.predict(["pure joy"]).tolist()
    ['good']
    """

    __module__ = "thalweg"  # the name that pickles store, and that skops is told to trust

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows, which may bring new words and new labels.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.
        classes : array-like, optional
            Labels that y may lack. The first call needs two classes, here or in y.
        sample_weight : array-like, optional
            Each row's weight.

        Returns
        -------
        self

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.partial_fit(["so odd", "a joy"], ["odd", "good"]).classes_.tolist()
        ['bad', 'good', 'odd']
        """
        return self._partial_fit(X, y, classes, sample_weight)

    def predict(self, X: Any) -> Any:
        """Each row's label: the likeliest or, with `costs`, the one with the least expected cost.

        With several labels a row, it gives every label that is likelier than not, in the form that y had. It
        answers every row, whatever the `precision`; `decide` is the method that abstains.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["fine"] * 20, ["stays"] * 14 + ["leaves"] * 6
        >>> model = thalweg.Classifier(costs={"leaves": 9}, random_state=0).fit(texts, labels)
        >>> model.predict(["fine"]).tolist()
        ['leaves']
        """
        return self._prediction(X).predicted()

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give each row's calibrated probabilities.

        Parameters
        ----------
        X : table, list of str, array or sparse matrix
            The rows, with the columns that training had.

        Returns
        -------
        ndarray
            A column for each of `classes_`.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> bad, good = model.predict_proba(["pure joy"])[0]
        >>> bool(good > bad)
        True
        """
        return self._prediction(X).probabilities

    def decide(self, X: Any) -> Any:
        """As `predict`, but None for a row that the model cannot answer as surely as `precision` asks.

        A row that is unlike the training rows gets None too. `rule_` has the limits.

        Examples
        --------
        >>> import numpy as np, thalweg
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000, 1))
        >>> y = np.where(x + noise / 2 > 0, "high", "low")[:, 0]
        >>> model = thalweg.Classifier(precision=0.95, hidden=(), random_state=0).fit(x, y)
        >>> model.decide([[-1.5], [0.0], [1.5]]).tolist()
        ['low', None, 'high']
        """
        return self._prediction(X).decided()

    def predict_set(self, X: Any, coverage: float = 0.9) -> list[list[Any]]:
        """Each row's plausible labels, likeliest first. A set is never empty.

        The sets hold the true label for a share `coverage` of each class's rows. A warning names any class
        that had too few held-out rows for that to be promised.

        Examples
        --------
        >>> import numpy as np, thalweg
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000, 1))
        >>> y = np.where(x + noise / 2 > 0, "high", "low")[:, 0]
        >>> model = thalweg.Classifier(hidden=(), random_state=0).fit(x, y)
        >>> [sorted(own) for own in model.predict_set([[-1.5], [0.0]], coverage=0.95)]
        [['low'], ['high', 'low']]
        """
        return self._prediction(X).label_sets(coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`. A row with several labels is right only if all of them are.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.
        sample_weight : array-like, optional
            Each row's weight.

        Returns
        -------
        float
            The share of the rows that are right.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.score(["pure joy", "such a bore"], ["good", "good"])
        0.5
        """
        labels, (outputs, y, sample_weight) = self._fitted.labels, self._outputs_beside(X, y, sample_weight)
        truth = labels.locate(y)[0]
        check_rows(len(outputs), truth.shape[0])
        answers = choose(labels.task, outputs, self._fitted.rule)
        if labels.task == "multilabel":
            (chosen := sparse.csr_array(answers)).resize(truth.shape)
            right = np.diff((truth != chosen).indptr) == 0
        else:
            right = truth.indices == answers
        return float(np.average(right, weights=read_weights(sample_weight, len(right))))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        return self._fitted.labels.class_array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

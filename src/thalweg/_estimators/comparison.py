"""`thalweg.compare`."""

import os
from typing import Any

from thalweg._estimators.files import model_of
from thalweg._jobs import evaluate
from thalweg._jobs.labelled import LabelledArrays


def compare(first: Any, second: Any, X: Any, y: Any, *, sample_weight: Any = None) -> dict[str, Any]:
    """Test which of two models is better, on labelled rows that neither has seen.

    The test is paired, so the luck of the rows, which both models share, cancels.

    Parameters
    ----------
    first, second : Classifier, Regressor, Predictor or path
        The model that you have, and the one that may replace it.
    X, y
        The rows and their labels, as `fit` takes them.
    sample_weight : array-like, optional
        Each row's weight.

    Returns
    -------
    dict
        The dictionary of `thalweg compare --json`. Its ``better`` is "first", "second", or None if the rows
        cannot tell, and ``figures`` has the change in every score.

    Examples
    --------
    >>> import thalweg
    >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
    >>> right = thalweg.Classifier(random_state=0).fit(texts, labels)
    >>> wrong = thalweg.Classifier(random_state=0).fit(texts, labels[::-1])
    >>> thalweg.compare(wrong, right, ["pure joy", "such a bore"] * 10, labels)["better"]
    'second'
    """
    models = {"first": first, "second": second}
    names = [os.fspath(own) if isinstance(own, str | os.PathLike) else name for name, own in models.items()]
    rows = LabelledArrays(X, y, sample_weight, getattr(first, "n_jobs", None))
    return evaluate.compare(model_of(first), model_of(second), rows, names)

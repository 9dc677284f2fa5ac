"""`thalweg.compare`."""

import os
from typing import Any

from thalweg._estimators.files import model_of
from thalweg._jobs import evaluate
from thalweg._jobs.labelled import LabelledArrays


def compare(
    first: Any,
    second: Any,
    X: Any,
    y: Any,
    metric: str | None = None,
    label: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    by: Any = None,
) -> dict[str, Any]:
    """Test which of two models is better, on labelled rows that neither has seen.

    The test is paired, so the luck of the rows, which both models share, cancels.

    Parameters
    ----------
    first, second : Classifier, Regressor, Predictor or path
        The model that you have, and the one that may replace it.
    X, y
        The rows and their labels, as `fit` takes them.
    metric : str, optional
        The score that decides: any that `evaluate` gives, such as "roc_auc", "cost" or, with `label`,
        "recall". By default it is what the models were trained for.
    label : optional
        The class that the figures of one class are about.
    sample_weight, groups, by : optional
        As `evaluate` takes them. With `by`, the result says in which slices the second model is worse.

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
    rows = LabelledArrays(X, y, sample_weight, getattr(first, "n_jobs", None), groups, by)
    return evaluate.compare(model_of(first), model_of(second), rows, names, metric, label)

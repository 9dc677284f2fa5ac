"""The estimators' methods that show what was learned."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._model.model import LabelledData, Model
from thalweg._schema.frames import is_collection


class Insight:
    if TYPE_CHECKING:

        @property
        def _fitted(self) -> Model: ...

    n_jobs: int | None

    def evaluate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        threshold: float | None = None,
        label: Any = None,
        groups: Any = None,
        by: Any = None,
    ) -> dict[str, Any]:
        """Score the model on labelled rows that it has not seen, with 95% intervals.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.
        sample_weight : array-like, optional
            Each row's weight.
        threshold : float, optional
            For two classes or several labels a row: the probability above which a label is the answer.
        label : optional
            The class that `threshold`, average precision, lift and the error rates are about.
        groups : str or array-like, optional
            A column's name, or each row's group. The intervals then count groups, and not rows.
        by : str, list of str or mapping, optional
            Columns to slice the rows by: names in X, or a mapping from a name to each row's value.

        Returns
        -------
        dict
            The dictionary of `thalweg evaluate --json`. Under "promises" it says whether these rows refute
            the model's precision or coverage, and under "by" it has each slice's scores.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> scores = model.evaluate(["pure joy", "such a bore"], ["good", "good"], by={"site": ["a", "b"]})
        >>> scores["accuracy"], scores["by"]["site"]["b"]["accuracy"]
        (0.5, 0.0)
        """
        from thalweg._jobs.evaluate import evaluate
        from thalweg._jobs.labelled import LabelledArrays

        rows = LabelledArrays(X, y, sample_weight, self.n_jobs, groups, by)
        return evaluate(self._fitted, rows, threshold, label)

    def explain(self, label: Any = None) -> list[dict[str, Any]]:
        """The words, categories and ranges that the model leans on, strongest first.

        Each record has a `feature`, the `label` that it favours, its `effect` on that label's log-odds or on
        a regression's prediction, the distinct training `rows` that have it, and a `verdict`: "evidence", or
        "unproven" where those rows cannot tell it from coincidence. With `label`, the list is of all that
        raises that class, even where a feature favours another more.

        Parameters
        ----------
        label : optional
            The class to explain.

        Returns
        -------
        list of dict
            The records, strongest first.

        Examples
        --------
        >>> import thalweg
        >>> texts = [f"{word} number {k}" for k in range(200) for word in ("joy", "bore")]
        >>> model = thalweg.Classifier(random_state=0).fit(texts, ["good", "bad"] * 200)
        >>> "joy" in model.explain("good")[0]["feature"]
        True
        """
        from thalweg._explain.findings import findings

        return findings(self._fitted, label=label)

    def explain_rows(self, X: Any, label: Any = None) -> list[dict[str, Any]]:
        """For each row, the predicted `label`, its `probability`, and each word's or column's contribution.

        The `contributions` add up to `output` − `baseline`, the latter being the output for `baseline_row`.
        With `label`, all of these are about that class, whichever one a row is predicted to have.

        Parameters
        ----------
        X : table, list of str, array or sparse matrix
            The rows, with the columns that training had.
        label : optional
            The class to explain.

        Returns
        -------
        list of dict
            A record for each row, with its largest contribution first.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> (row,) = model.explain_rows(["pure joy"])
        >>> row["label"], row["contributions"][0]["feature"]
        ('good', 'joy')
        """
        from thalweg._explain.contributions import explain_rows

        return explain_rows(self._fitted, X, label)

    def explain_columns(self, X: Any, y: Any, label: Any = None) -> list[dict[str, Any]]:
        """A record for each `column`, most needed first, from labelled rows that training never saw.

        `importance` is how much the loss rises when the column is shuffled, as a share of a constant guess's.
        `curve` is the mean `prediction` at each `value`: a number, or the probability of `label`.

        Parameters
        ----------
        X, y
            The rows and their labels, as `fit` takes them.
        label : optional
            The class to explain.

        Returns
        -------
        list of dict
            A record for each column.

        Examples
        --------
        >>> import thalweg
        >>> X = {"area": [k % 97 for k in range(400)], "floor": [k % 7 for k in range(400)]}
        >>> y = [3 * area for area in X["area"]]
        >>> model = thalweg.Regressor(random_state=0).fit(X, y)
        >>> [record["column"] for record in model.explain_columns(X, y)]
        ['area', 'floor']
        """
        from thalweg._explain.columns import explain_columns

        return explain_columns(self._fitted, X, y, label)

    def suggest(self, X: Any, rows: int = 200) -> NDArray[np.intp]:
        """Pick the rows to label next: uncertain ones, which are unlike each other.

        Parameters
        ----------
        X : table, list of str, array or sparse matrix
            The rows, with the columns that training had.
        rows : int, default 200
            How many to pick.

        Returns
        -------
        ndarray
            Their positions in X, best first.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.suggest(["a joy", "a puzzle", "a bore"], rows=1).tolist()
        [1]
        """
        from thalweg._explain.suggestions import suggest

        return suggest(self._fitted, X, rows, thread_count(self.n_jobs))

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None) -> None:
        """Write one HTML page on the training run and the findings, which works offline.

        With labelled rows, best ones that training never saw, it also shows the mistakes, and quotes a few.

        Parameters
        ----------
        path : path
            Where to write it.
        X, y : optional
            Labelled rows, as `fit` takes them.

        Examples
        --------
        >>> import thalweg
        >>> texts, labels = ["a joy", "a bore"] * 10, ["good", "bad"] * 10
        >>> model = thalweg.Classifier(random_state=0).fit(texts, labels)
        >>> model.report("films.html", ["pure joy", "such a bore"], ["good", "good"])
        """
        from thalweg._explain.report import write_report

        if (X is None) != (y is None):
            raise InputError("A report's X and y go together. Give both, or neither.")
        write_report(self._fitted, path, None if X is None else LabelledData(self._fitted, X, y))

    def _keep_sample(self, X: Any, y: Any) -> Self:
        """Keep some rows of one or two numbers, for a notebook to draw the model over."""
        from thalweg._explain.boundary import sample_rows

        if not is_collection(X):
            with suppress(InputError):  # training may have left out rows whose labels cannot be read
                self._sample = sample_rows(self._fitted, X, y)
        return self

    def _html_repr(self) -> str:
        """What scikit-learn's hooks show in a notebook: once fitted, the model's own card."""
        if not hasattr(self, "_model"):
            from sklearn.utils import estimator_html_repr

            return str(estimator_html_repr(self))
        from thalweg._explain.card import draw_model

        return draw_model(self._fitted, type(self).__name__, vars(self).get("_sample"))

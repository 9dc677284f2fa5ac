"""The estimators' methods that show what was learned."""

import os
from typing import TYPE_CHECKING, Any

from thalweg._errors import InputError
from thalweg._model.model import LabelledData, Model


class Insight:
    if TYPE_CHECKING:

        @property
        def _fitted(self) -> Model: ...

    def explain(self) -> list[dict[str, Any]]:
        """The words, categories and ranges that the model leans on, strongest first.

        Each record has a `feature`, the `label` that it favours, its `effect` on that label's log-odds or on
        a regression's prediction, the distinct training `rows` that have it, and a `verdict`: "evidence", or
        "unproven" where those rows cannot tell it from coincidence.
        """
        from thalweg._explain.findings import findings

        return findings(self._fitted)

    def explain_rows(self, X: Any, label: Any = None) -> list[dict[str, Any]]:
        """For each row, the predicted `label`, its `probability`, and each word's or column's contribution.

        The `contributions` add up to `output` − `baseline`, the latter being the output for `baseline_row`.
        With `label`, all of these are about that class, whichever one a row is predicted to have.
        """
        from thalweg._explain.contributions import explain_rows

        return explain_rows(self._fitted, X, label)

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None) -> None:
        """Write one HTML page on the training run and the findings, which works offline.

        With labelled rows, best ones that training never saw, it also shows the mistakes, and quotes a few.
        """
        from thalweg._explain.report import write_report

        if (X is None) != (y is None):
            raise InputError("A report's X and y go together. Give both, or neither.")
        write_report(self._fitted, path, None if X is None else LabelledData(self._fitted, X, y))

    def _html_repr(self) -> str:
        """What scikit-learn's hooks show in a notebook: once fitted, the model's own card."""
        if not hasattr(self, "_model"):
            from sklearn.utils import estimator_html_repr

            return str(estimator_html_repr(self))
        from thalweg._explain.card import draw_model

        return draw_model(self._fitted, type(self).__name__)

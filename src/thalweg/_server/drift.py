"""Drift over a server's life, where a month of ordinary rows must not hide an hour of odd ones."""

import threading
from collections import Counter
from contextlib import suppress
from typing import Any

from thalweg._errors import InputError
from thalweg._model.model import Model
from thalweg._model.trust.drift import DriftMonitor
from thalweg._model.trust.prediction import Prediction

_WINDOW_ROWS = 2000


class RecentDrift:
    """Counts add up for ever. Findings are of the last full window of rows, and of the rows since."""

    def __init__(self, model: Model) -> None:
        self._monitor = DriftMonitor(model)
        self._counts: Counter[tuple[str, str]] = Counter()
        self._findings: list[dict[str, Any]] = []
        self._lock = threading.Lock()

    def add(self, prediction: Prediction) -> None:
        # Rows that were each readable may not be so together, which is no fault of this request.
        with self._lock, suppress(InputError):
            self._monitor.add(prediction)
            if self._monitor.rows >= _WINDOW_ROWS:
                self._counts.update(self._monitor.counts())
                self._findings, self._monitor = self._monitor.findings(), DriftMonitor(prediction.model)

    def read(self) -> tuple[Counter[tuple[str, str]], set[tuple[str, str]]]:
        """By column and kind: the rows counted, and what has drifted."""
        with self._lock:
            counts, findings = self._counts.copy(), list(self._findings)
            with suppress(InputError):
                counts.update(self._monitor.counts())
                findings += self._monitor.findings()
        return counts, {(finding["column"] or "", finding["kind"]) for finding in findings}

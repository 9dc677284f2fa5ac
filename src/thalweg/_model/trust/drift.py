"""Comparing rows with the training rows, a batch at a time, in memory that does not grow.

A difference is reported if it is large enough to matter, and too large for chance at this number of rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._model.model import Model
from thalweg._model.trust.prediction import Prediction, lacking
from thalweg._model.trust.profile import (
    UNKNOWN,
    Floats,
    cells_of,
    count_below,
    count_predictions,
    measure,
    profiled_columns,
    take,
)
from thalweg._schema.cells import as_strings
from thalweg._wording import listed, quoted

_FALSE_ALARMS = 1e-3  # the most chance that rows like the training rows raise one
_TESTS_A_COLUMN = 25
# The least rise in a share of odd cells, and the least shift in a distribution, that is worth reporting.
_EFFECTS, _GROSS_EFFECTS = (0.02, 0.1), (0.1, 0.3)
_SAMPLE_SHARE, _FIRST_ROWS = 1 / 50, 300
_PENDING_ROWS, _PENDING_BATCHES, _BLOCK_ROWS = 2000, 100, 50_000
_MOST_SPELLINGS = 1000


class DriftMonitor:
    """With `gross`, it looks at a random sample of the rows, and reports only what is plainly wrong."""

    def __init__(self, model: Model, gross: bool = False) -> None:
        if model.profile is None:
            raise lacking(model, "drift")
        self.model, self.profile, self.gross = model, model.profile, gross
        self.columns = profiled_columns(model.encoder)
        self.rows = 0  # that have been counted
        self._gaps, self._odd = np.zeros((2, len(self.columns)))
        self._below, self._predicted = (
            np.zeros_like(self.profile.below),
            np.zeros_like(self.profile.predicted),
        )
        places = [place for place, column in enumerate(self.columns) if column.role == "category"]
        self._trained = dict(zip(places, self.profile.categories, strict=True))
        self._categories = {place: np.zeros_like(counts) for place, counts in self._trained.items()}
        self._unknown: dict[int, Counter[str]] = defaultdict(Counter)
        self._pending: list[tuple[Any, Floats]] = []
        self._taken, self._random = 0, np.random.default_rng(0)

    def add(self, prediction: Prediction) -> None:
        X, outputs = prediction.X, prediction.outputs
        rows = np.arange(len(outputs))
        if self.gross:
            count = max(self._random.binomial(len(rows), _SAMPLE_SHARE), _FIRST_ROWS - self._taken)
            rows = np.sort(self._random.choice(len(rows), min(count, len(rows)), replace=False))
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            self._pending.append((X if len(block) == len(outputs) else take(X, block), outputs[block]))
            self._taken += len(block)
            if self._taken - self.rows >= _PENDING_ROWS or len(self._pending) >= _PENDING_BATCHES:
                self._count_pending()

    def _count_pending(self) -> None:
        """Small batches wait for each other, since measuring costs much the same for one row as for many."""
        pending, self._pending = self._pending, []
        if not pending:
            return
        batches = [X for X, _ in pending]
        if all(isinstance(X, pa.Table) and X.schema == getattr(batches[0], "schema", None) for X in batches):
            batches = [pa.concat_tables(batches)]
        for X in batches:
            self._count(X)
        outputs = np.concatenate([outputs for _, outputs in pending])
        self._predicted += count_predictions(outputs, self.model.labels.task, self.profile.predicted_edges)
        self.rows += len(outputs)

    def _count(self, X: Any) -> None:
        values, profile = measure(self.model.encoder, X), self.profile
        self._gaps += np.isnan(values).sum(axis=0)
        self._odd += ((values < profile.low) | (values > profile.high)).sum(axis=0)
        self._below += count_below(values, profile.edges)
        for place, counts in self._categories.items():
            codes = values[:, place]
            counts += np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(counts))
            if (codes == UNKNOWN).any() and len(self._unknown[place]) < _MOST_SPELLINGS:
                cells = cells_of(self.model.encoder, X)[place].filter(codes == UNKNOWN)[:_MOST_SPELLINGS]
                self._unknown[place].update(cell[:80] for cell in as_strings(cells).to_pylist())

    def findings(self) -> list[dict[str, Any]]:
        """Records with `column`, `kind` and `message`. The column of the predictions' mix is None."""
        if self._taken < 2:  # one row proves nothing, and would pay for measuring
            return []
        self._count_pending()
        found: list[dict[str, Any]] = [
            {"column": column.name, "kind": kind, "message": f"Column {quoted(column.name)} {text}."}
            for place, column in enumerate(self.columns if self.rows else ())
            for kind, text in self._of_column(place)
        ]
        if self.rows and (text := self._of_predictions()):
            found.append(
                {"column": None, "kind": "predictions", "message": f"The predictions have shifted: {text}."}
            )
        return found

    def counts(self) -> dict[tuple[str, str], int]:
        """By column and kind, the rows with a gap or an odd cell.

        A text is odd if it has more unknown terms than nineteen held-out texts in twenty.
        """
        self._count_pending()
        strange, found = self.rows - self._gaps - self._below[:, -1], {}
        kinds = {"category": "unknown_categories", "text": "unknown_words"}
        for place, column in enumerate(self.columns):
            odd = strange * bool(self.profile.rows[place]) if column.role == "text" else self._odd
            found[column.name, "gaps"] = int(self._gaps[place])
            found[column.name, kinds.get(column.role, "out_of_range")] = int(odd[place])
        return found

    def _of_column(self, place: int) -> Iterator[tuple[str, str]]:
        profile, role = self.profile, self.columns[place].role
        rows, gaps, odd = profile.rows[place], self._gaps[place], self._odd[place]
        if self._has_risen(gaps, profile.gaps[place], rows):
            yield "gaps", f"has new gaps: {_compared(gaps / self.rows, profile.gaps[place], 'are blank')}"
        # A new row is as likely to have an unknown category as a training row was to have a unique one.
        expected = np.count_nonzero(self._trained[place] == 1) / rows if role == "category" else 0.0
        present, trained = self.rows - gaps, rows * (1 - profile.gaps[place])
        if self._has_risen(odd, expected, rows):
            if role == "category":
                commonest = listed([cell for cell, _ in self._unknown[place].most_common(3)])
                yield (
                    "unknown_categories",
                    f"has unknown categories in {_share(odd / self.rows)} of the rows, such as {commonest}",
                )
            else:
                ends = " to ".join(_spelled(end[place], role) for end in (profile.low, profile.high))
                yield (
                    "out_of_range",
                    f"is outside its training range, {ends}, in {_share(odd / self.rows)} of the rows",
                )
        elif role == "category":
            now, then = self._categories[place] / max(present, 1), self._trained[place] / max(trained, 1)
            if (code := self._furthest(now - then, present, trained)) is not None:
                name = quoted(self.model.encoder.encoders[place].spellings[code])  # type: ignore[attr-defined]
                yield "distribution", f"has shifted: {_compared(now[code], then[code], f'are {name}')}"
        else:
            now, then = self._below[place] / max(present, 1), profile.below[place]
            # Fewer unknown words than the held-out rows had are no cause for concern.
            shifts = np.minimum(now - then, 0) if role == "text" else now - then
            if (edge := self._furthest(shifts, present, trained)) is None:
                return
            value = profile.edges[place, edge]
            if role == "text":
                what = f"have over {value:.0%} of their terms unknown" if value else "have an unknown term"
                yield (
                    "unknown_words",
                    f"has many unknown words: {_compared(1 - now[edge], 1 - then[edge], what)}",
                )
            else:
                what = f"are {'no later than' if role == 'date' else 'at most'} {_spelled(value, role)}"
                yield "distribution", f"has shifted: {_compared(now[edge], then[edge], what)}"

    def _of_predictions(self) -> str:
        profile, labels = self.profile, self.model.labels
        now, then = self._predicted / self.rows, profile.predicted
        if (place := self._furthest(now - then, self.rows, profile.predicted_rows)) is None:
            return ""
        if labels.task == "regression":
            what = f"are predicted at most {_spelled(profile.predicted_edges[place], 'number')}"
        else:
            what = f"are predicted {quoted(labels.classes[place])}"
        return _compared(now[place], then[place], what)

    @property
    def _surprise(self) -> float:
        """−log of the chance that one test may have of a false alarm."""
        return float(np.log(_TESTS_A_COLUMN * (len(self.columns) + 1) / _FALSE_ALARMS))

    def _has_risen(self, count: float, before: float, rows_before: float) -> bool:
        """By the likelihood ratio of two shares against one, which holds up for rare events too."""
        now = count / self.rows
        if not rows_before or now - before < (_GROSS_EFFECTS if self.gross else _EFFECTS)[0]:
            return False
        pooled = (count + before * rows_before) / (self.rows + rows_before)
        return (
            self.rows * _divergence(now, pooled) + rows_before * _divergence(before, pooled) > self._surprise
        )

    def _furthest(self, shifts: Floats, rows: float, rows_before: float) -> int | None:
        """Which share has moved the most, if it passes Hoeffding's bound for two samples."""
        if not (len(shifts) and rows and rows_before):
            return None
        chance = np.sqrt(self._surprise / 2 * (1 / rows + 1 / rows_before))
        place = int(np.argmax(abs(shifts) + 1e-9 * shifts))
        return (
            place
            if abs(shifts[place]) > max(chance, (_GROSS_EFFECTS if self.gross else _EFFECTS)[1])
            else None
        )


def _divergence(p: float, q: float) -> float:
    return sum(a * np.log(a / b) for a, b in ((p, q), (1 - p, 1 - q)) if a > 0)


def _share(share: float) -> str:
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def _compared(now: float, then: float, what: str) -> str:
    return f"{_share(now)} of the rows {what}, against {_share(then)} in training"


def _spelled(value: float, role: str) -> str:
    if role == "date":
        return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00").replace("T", " ")
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"

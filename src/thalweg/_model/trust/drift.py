"""Comparing rows with the training rows, a batch at a time, in memory that does not grow.

A difference is reported if it is large enough to matter, and too large for chance at this number of rows.
Rows in groups, or close in time, count as the independent rows that they are worth.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._features.categorical import UNKNOWN
from thalweg._model.model import Model
from thalweg._model.trust.groups import group_size, read_groups
from thalweg._model.trust.prediction import Prediction, lacking
from thalweg._model.trust.profile import (
    Floats,
    cells_of,
    count_below,
    flag_predictions,
    measure,
    profiled_columns,
    take,
)
from thalweg._schema.cells import as_strings
from thalweg._schema.matching import find_column
from thalweg._wording import listed, quoted

_FALSE_ALARMS = 1e-3  # the most chance that rows like the training rows raise one
_TESTS_A_COLUMN = 25
# The least change that is worth reporting in a share of odd cells, and in a distribution.
_EFFECTS, _GROSS_EFFECTS = (0.02, 0.1), (0.1, 0.3)
_FACTOR = 3  # by which a small share must grow or shrink
# Novelty sees what no column shows, such as new classes, but faintly. So it is tested at 0.1% by itself.
_NOVELTY_SURPRISE, _NOVELTY_EFFECT = 3.09**2 / 2, 0.04
_PREDICTIONS, _NOVELTY = -2, -1  # their places after the columns'
_SAMPLE_SHARE, _FEWEST_ROWS = 1 / 50, 300
_PENDING_ROWS, _PENDING_BATCHES, _BLOCK_ROWS = 2000, 100, 50_000
_MOST_SPELLINGS = 1000
_ONCE = 1.5  # a continued model's counts need not be whole
_DECADES = 30 * 365 * 86400.0


class DriftMonitor:
    """With `gross`, it looks at a random sample of the rows, and reports only what is plainly wrong."""

    def __init__(self, model: Model, gross: bool = False) -> None:
        if model.profile is None:
            raise lacking(model, "drift")
        self.model, self.profile, self.gross = model, model.profile, gross
        self.columns = profiled_columns(model.encoder)
        self.rows = self._novel = 0  # that have been counted
        self._small, self._large = _GROSS_EFFECTS if gross else _EFFECTS
        self._gaps, self._odd = np.zeros((2, len(self.columns)))
        self._below, self._predicted = (
            np.zeros_like(self.profile.below),
            np.zeros_like(self.profile.predicted),
        )
        self._clocks = [
            own.role == "date" or place in self.profile.clocks for place, own in enumerate(self.columns)
        ]
        # Time may move on, though not as far as a wrong unit or century takes it.
        with np.errstate(all="ignore"):
            ahead = np.maximum(
                10 * (self.profile.high - self.profile.low),
                [_DECADES * (own.role == "date") for own in self.columns],
            )
            self._high = self.profile.high + np.where(self._clocks, ahead, 0)
        places = [place for place, column in enumerate(self.columns) if column.role == "category"]
        self._trained = dict(zip(places, self.profile.categories, strict=True))
        self._categories = {place: np.zeros_like(counts) for place, counts in self._trained.items()}
        self._unknown: dict[int, Counter[str]] = defaultdict(Counter)
        self._groups: list[pa.Array] = []  # the first rows' cells, if the model was trained on named groups
        self._pending: list[tuple[Any, Floats]] = []
        self._group_size = 1.0
        self._taken, self._random = 0, np.random.default_rng(0)
        # Each row draws a lot. The sample is the rows with the least lots, wherever in the file they stand.
        self._least_lots, self._reserve = np.ones(_FEWEST_ROWS), list[tuple[Any, Floats, Floats]]()

    def add(self, prediction: Prediction) -> None:
        X, logits = prediction.X, prediction.logits
        rows = np.arange(len(logits))
        if self.gross:
            lots = self._random.random(len(rows))
            self._least_lots = np.partition(np.append(self._least_lots, lots), _FEWEST_ROWS - 1)[
                :_FEWEST_ROWS
            ]
            if len(spare := rows[(lots >= _SAMPLE_SHARE) & (lots <= self._least_lots[-1])]):
                self._reserve.append(
                    (X if len(spare) == len(rows) else take(X, spare), logits[spare], lots[spare])
                )
            rows = rows[lots < _SAMPLE_SHARE]
        self._take(X, logits, rows)

    def _take(self, X: Any, logits: Floats, rows: np.ndarray) -> None:
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            self._pending.append((X if len(block) == len(logits) else take(X, block), logits[block]))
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
        values, logits = np.vstack([*map(self._count, batches)]), np.concatenate([own for _, own in pending])
        model, profile, outputs = self.model, self.profile, self.model.recipe.objective.output(logits)
        self._predicted += flag_predictions(outputs, model.labels.task, profile.predicted_edges).sum(axis=0)
        if model.novelty and profile.novel and not self.gross:
            self._novel += int(
                (model.novelty(self.columns, profile, values, logits) > profile.novel[0]).sum()
            )
        self.rows += len(logits)

    def _count(self, X: Any) -> Floats:
        values, profile = measure(self.model.encoder, X), self.profile
        if (name := self.model.seen.group) and isinstance(X, pa.Table) and self.rows < _BLOCK_ROWS:
            place = find_column(X.column_names, name)
            self._groups += [] if place is None else [as_strings(X.column(place))]
        self._gaps += np.isnan(values).sum(axis=0)
        self._odd += ((values < profile.low) | (values > self._high)).sum(axis=0)
        self._below += count_below(values, profile.edges)
        for place, counts in self._categories.items():
            codes = values[:, place]
            counts += np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(counts))
            if (codes == UNKNOWN).any() and len(self._unknown[place]) < _MOST_SPELLINGS:
                cells = cells_of(self.model.encoder, X)[place].filter(codes == UNKNOWN)[:_MOST_SPELLINGS]
                self._unknown[place].update(cell[:80] for cell in as_strings(cells).to_pylist())
        return values

    def findings(self) -> list[dict[str, Any]]:
        """Records with `column`, `kind` and `message`. The last two kinds are of no one column."""
        while self._reserve:
            X, logits, lots = self._reserve.pop()
            self._take(X, logits, np.flatnonzero(lots <= self._least_lots[-1]))
        if self._taken < 2:  # one row proves nothing, and would pay for measuring
            return []
        self._count_pending()
        usual = self.profile.grouping.size if self.profile.grouping else 1
        self._group_size = (
            group_size(read_groups(pa.chunked_array(self._groups))) if self._groups else min(usual, self.rows)
        )
        found: list[dict[str, Any]] = [
            {"column": column.name, "kind": kind, "message": f"Column {quoted(column.name)} {text}."}
            for place, column in enumerate(self.columns)
            for kind, text in self._of_column(place)
        ]
        if not found and (text := self._of_novelty()):
            found.append({"column": None, "kind": "novelty", "message": text})
        if text := self._of_predictions():
            found.append({"column": None, "kind": "predictions", "message": text})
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
        if not (rows := profile.rows[place]):
            return
        gaps, odd, usual = self._gaps[place] / self.rows, self._odd[place] / self.rows, profile.gaps[place]
        if self._has_risen(gaps, usual, place):
            yield "gaps", f"has new gaps: {_compared(gaps, usual, 'are blank')}"
        elif gaps < usual and self._changed(np.array([gaps]), np.array([usual]), *self._evidence(place)) == 0:
            yield "gaps", f"has fewer gaps: {_compared(gaps, usual, 'are blank')}"

        expected = 0.0
        if role == "category":  # a new row's is unknown as often as a training row's, or group's, was unique
            unique = self._trained[place].sum(where=self._trained[place] < _ONCE) / rows
            left_out = max(1 - profile.gaps[place] - self._trained[place].sum() / rows, 0)  # for being unique
            expected = min(left_out + (profile.grouping.unknown[place] if profile.grouping else unique), 1)
        if not self._has_risen(odd, expected, place):
            now, then = self._evidence(place)
            if max(gaps, usual) < 1 and not self._clocks[place]:
                yield from self._of_distribution(place, now * (1 - gaps), then * (1 - usual))
        elif role == "category":
            commonest = listed([cell for cell, _ in self._unknown[place].most_common(3)])
            yield (
                "unknown_categories",
                f"has unknown categories in {_share(odd)} of the rows, such as {commonest}",
            )
        else:
            ends = " to ".join(_spelled(end[place], role) for end in (profile.low, profile.high))
            yield "out_of_range", f"is outside its training range, {ends}, in {_share(odd)} of the rows"

    def _of_distribution(self, place: int, rows: float, rows_before: float) -> Iterator[tuple[str, str]]:
        """Among the cells that are not blank."""
        profile, role, present = self.profile, self.columns[place].role, self.rows - self._gaps[place]
        if role == "category":
            # The unknown categories have been judged, so the known ones are compared among themselves.
            counts, trained = self._categories[place], self._trained[place]
            if not (counts.any() and trained.any()):
                return
            now, then, rows = counts / counts.sum(), trained / trained.sum(), rows * counts.sum() / present
            names = self.model.encoder.encoders[place].spellings  # type: ignore[attr-defined]
            if text := self._of_mix(now, then, rows, rows_before, lambda code: f"are {quoted(names[code])}"):
                yield "distribution", f"has shifted: {text}"
            return
        now, then = self._below[place] / present, profile.below[place]
        if role == "text":  # the training texts themselves have fewer unknown words than the held-out ones
            now = np.minimum(now, then)
        if (edge := self._changed(now, then, rows, rows_before)) is None:
            return
        value = profile.edges[place, edge]
        if role == "text":
            what = f"have over {value:.0%} of their terms unknown" if value else "have an unknown term"
            yield "unknown_words", f"has many unknown words: {_compared(1 - now[edge], 1 - then[edge], what)}"
        else:
            what = f"are at most {_spelled(value, role)}"
            yield "distribution", f"has shifted: {_compared(now[edge], then[edge], what)}"

    def _of_predictions(self) -> str:
        profile, labels, now = self.profile, self.model.labels, self._predicted / self.rows
        usual = profile.predicted if profile.predicted_in_training is None else profile.predicted_in_training
        # Anything between the held-out rows' mix and the training rows' is to be expected.
        then = np.clip(now, np.minimum(profile.predicted, usual), np.maximum(profile.predicted, usual))

        def what(place: int) -> str:
            if labels.task == "regression":
                return f"are predicted at most {_spelled(profile.predicted_edges[place], 'number')}"
            costs = self.model.rule and self.model.rule.costs is not None
            return f"are {'likeliest to be' if costs else 'predicted'} {quoted(labels.classes[place])}"

        text = self._of_mix(now, then, *self._evidence(_PREDICTIONS), what, labels.task == "multiclass")
        return text and f"The predictions have shifted: {text}."

    def _of_novelty(self) -> str:
        if not self.profile.novel:
            return ""
        now, then = self._novel / self.rows, self.profile.novel[1]
        if (
            now - then < _NOVELTY_EFFECT
            or _surprise(now, then, *self._evidence(_NOVELTY)) < _NOVELTY_SURPRISE
        ):
            return ""
        what = _compared(now, then, "are unusual")
        return f"More rows are unlike the training rows, as when new classes appear: {what}."

    def _of_mix(
        self, now: Floats, then: Floats, rows: float, rows_before: float, what: Callable[[int], str],
        exclusive: bool = True,
    ) -> str:  # fmt: skip
        """One share may have changed or, of `exclusive` kinds, many small ones."""
        if (place := self._changed(now, then, rows, rows_before)) is not None:
            return _compared(now[place], then[place], what(place))
        if not (exclusive and rows and rows_before):
            return ""
        # The total variation distance, less a bound on its mean under chance, against McDiarmid's bound.
        pooled, noise = (now * rows + then * rows_before) / (rows + rows_before), 1 / rows + 1 / rows_before
        excess = (abs(now - then) - np.sqrt(pooled * (1 - pooled) * noise)).sum() / 2
        if excess <= max(np.sqrt(self._surprising * noise / 2), self._large):
            return ""
        fallen = now < then
        some = (
            f"{what(int(np.argmax(then - now)))} or one of {fallen.sum() - 1:,} others that have become rarer"
        )
        return _compared(now[fallen].sum(), then[fallen].sum(), some)

    def _evidence(self, place: int) -> tuple[float, float]:
        """How many independent rows these rows are worth, and how many the training rows were."""
        profile, grouping = self.profile, self.profile.grouping
        if not grouping:
            counts = np.append(
                profile.rows, [profile.predicted_rows, profile.novel[2] if profile.novel else 0]
            )
            return self.rows, counts[place]
        effect = 1 + grouping.correlations[place] * (self._group_size - 1)
        return self.rows / effect, grouping.independent_rows[place]

    @property
    def _surprising(self) -> float:
        """−log of the chance that one test may have of a false alarm."""
        return float(np.log(_TESTS_A_COLUMN * (len(self.columns) + 1) / _FALSE_ALARMS))

    def _has_risen(self, now: float, then: float, place: int) -> bool:
        """Of odd cells. Where training had none and most rows now do, the groups are not counted."""
        broken = now >= 0.5 and then < 0.005
        evidence = (self.rows, self.profile.rows[place]) if broken else self._evidence(place)
        return bool(now - then >= self._small and _surprise(now, then, *evidence) > self._surprising)

    def _changed(self, now: Floats, then: Floats, rows: float, rows_before: float) -> int | None:
        """Which share has moved the most, of those that moved far, or severalfold, and beyond chance."""
        shifts = abs(now - then)
        small, large = np.sort([np.where(now + then < 1, own, 1 - own) for own in (now, then)], axis=0)
        matters = (shifts > self._large) | (
            (shifts >= self._small) & (large >= _FACTOR * small) & (not self.gross)
        )
        found = [
            k
            for k in np.flatnonzero(matters)
            if _surprise(now[k], then[k], rows, rows_before) > self._surprising
        ]
        return int(max(found, key=lambda k: (shifts[k].round(9), now[k]))) if found else None


def _surprise(now: float, then: float, rows: float, rows_before: float) -> float:
    """The log-likelihood ratio of two shares against one, which holds up for rare events too."""
    if not (rows and rows_before):
        return 0.0
    pooled = (now * rows + then * rows_before) / (rows + rows_before)
    return rows * _divergence(now, pooled) + rows_before * _divergence(then, pooled)


def _divergence(p: float, q: float) -> float:
    return sum(a * np.log(a / b) for a, b in ((p, q), (1 - p, 1 - q)) if a > 0 and b > 0)


def _share(share: float) -> str:
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def _compared(now: float, then: float, what: str) -> str:
    return f"{_share(now)} of the rows {what}, against {_share(then)} in training"


def _spelled(value: float, role: str) -> str:
    if role == "date":
        return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00").replace("T", " ")
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"

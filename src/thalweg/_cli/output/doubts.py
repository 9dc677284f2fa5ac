"""The result of `audit`, with rows numbered as in the file: for a terminal, as JSON, and as a table."""

from typing import Any

import numpy as np
import pyarrow as pa
from rich.console import Console

from thalweg._answers.columns import beside
from thalweg._cli.output.terminal import entry, figure, indented, percent, plain, short, table
from thalweg._cli.rows import python_cells
from thalweg._cli.training.examples import Examples
from thalweg._metrics.suspects import find_conflicts
from thalweg._training.cross_validation import Folds
from thalweg._wording import counted

_SUSPECTS, _CONFLICTS, _COPIES = 15, 5, 4  # shown in a terminal


class Audit:
    def __init__(self, folds: Folds, examples: Examples) -> None:
        self.examples, self.scores, self.suspects = examples, folds.scores, folds.suspects
        self.conflicts = find_conflicts(folds._targets.labels, folds._targets.y, folds._fingerprints)
        self.numbers: list[int] = examples.numbers.tolist()
        self.inputs = [] if examples.layout.sparse is not None else examples.layout.inputs

    def record(self) -> dict[str, Any]:
        return {
            "rows": len(self.numbers),
            "scores": [score if np.isfinite(score) else None for score in self.scores],
            "suspects": [own | {"row": self.numbers[own["row"]]} for own in self.suspects],
            "conflicts": [
                own | {"rows": [self.numbers[row] for row in own["rows"]]} for own in self.conflicts
            ],
        }

    def table(self) -> pa.Table:
        """The suspects in order, and then the other rows that are in a conflict. Each has its own cells."""
        records, groups = {own["row"]: own for own in self.suspects}, {}
        for own in self.conflicts:
            for row, label in zip(own["rows"], own["labels"], strict=True):
                records.setdefault(row, {"label": label})
                groups[row] = self.numbers[own["rows"][0]]
        found = {
            "row": pa.array([self.numbers[row] for row in records], pa.int64()),
            **{key: pa.array([own.get(key) for own in records.values()]) for key in ("label", "suggestion")},
            "probability": pa.array([own.get("probability") for own in records.values()], pa.float64()),
            "conflict": pa.array([groups.get(row) for row in records], pa.int64()),
        }
        cells = self.examples.table.select(self.inputs).take(pa.array(list(records), pa.int64()))
        joined = beside(dict(zip(self.inputs, cells.columns, strict=True)), found)
        return joined.select([*found, *joined.column_names[: len(self.inputs)]])

    def show(self, screen: Console, saved: bool) -> None:
        count = plain(f"{len(self.suspects):,} of {counted(len(self.numbers), 'row')}", "bold")
        entry(screen, "Suspects", count, ", by models that never saw them; the likeliest to be wrong first")
        rows = [
            (
                str(self.numbers[own["row"]]),
                _label(own["label"]),
                _label(own["suggestion"]),
                self._glimpse(own["row"]),
                *([] if own["probability"] is None else [percent(own["probability"])]),
            )
            for own in self.suspects[:_SUSPECTS]
        ]
        if rows:
            headings = ["row", "label", "suggestion", "cells", "label's chance"][: len(rows[0])]
            indented(screen, table(headings, rows, words=4))
        screen.print()
        count = plain(counted(len(self.conflicts), "set"), "bold")
        entry(screen, "Conflicts", count, " of rows that look alike to the model, but differ in their labels")
        sets = [(self._copies(own), self._glimpse(own["rows"][0])) for own in self.conflicts[:_CONFLICTS]]
        if sets:
            indented(screen, table(["rows and their labels", "cells"], sets, words=2))
        if not saved and (len(self.suspects) > _SUSPECTS or len(self.conflicts) > _CONFLICTS):
            screen.print()
            entry(screen, "Next", "Add ", plain("-o doubts.csv", "bold"), " to save them all.")

    def _copies(self, conflict: dict[str, Any]) -> str:
        """The first row with each label."""
        firsts: dict[str, int] = {}
        for row, label in zip(conflict["rows"], conflict["labels"], strict=True):
            firsts.setdefault(_label(label), self.numbers[row])
        shown = [f"{number}: {label}" for label, number in firsts.items()][:_COPIES]
        rest = len(conflict["rows"]) - len(shown)
        return ", ".join(shown + [f"and {rest:,} more"] * bool(rest))

    def _glimpse(self, row: int) -> str:
        cells = (python_cells(self.examples.table[name].slice(row, 1))[0] for name in self.inputs[:20])
        return short(", ".join(" ".join(str(cell).split()) for cell in cells if cell not in (None, "")), 60)


def _label(label: Any) -> str:
    if isinstance(label, list):
        return short(", ".join(map(_label, label)) or "(none)")
    return figure(label) if isinstance(label, float) else short(label)

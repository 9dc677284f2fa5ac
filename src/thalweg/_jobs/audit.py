"""Finding the rows of some files whose labels look wrong, and the duplicates whose labels conflict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._answers.columns import beside
from thalweg._errors import InputError
from thalweg._files.examples import FileExamples
from thalweg._files.layout import TrainingFiles, lay_out
from thalweg._files.rows import LabelledRows, row_columns
from thalweg._messages import Parameter
from thalweg._metrics.suspects import find_conflicts
from thalweg._training import pipeline
from thalweg._training.config.options import check_options
from thalweg._training.data.files import in_memory
from thalweg._training.progress import Observer

Record = dict[str, Any]


@dataclass(frozen=True)
class Audit:
    """In `suspects` and `conflicts`, a row is a position in `examples`."""

    examples: FileExamples
    scores: list[float]
    suspects: list[Record]
    conflicts: list[Record]

    @property
    def cells(self) -> pa.Table:
        layout = self.examples.layout
        return self.examples.table.select([] if layout.sparse is not None else layout.inputs)

    def places(self, rows: list[int]) -> dict[str, pa.Array]:
        return row_columns(self.examples.rows.source, self.examples.numbers[rows])

    def record(self) -> Record:
        """The dictionary of `audit --json`, with each row as it stands in its file."""
        places = pa.table(self.places([own["row"] for own in self.suspects])).to_pylist()
        return {
            "rows": len(self.examples.numbers),
            "scores": [score if np.isfinite(score) else None for score in self.scores],
            "suspects": [own | place for own, place in zip(self.suspects, places, strict=True)],
            "conflicts": [
                own | {f"{name}s": cells.to_pylist() for name, cells in self.places(own["rows"]).items()}
                for own in self.conflicts
            ],
        }

    def table(self) -> pa.Table:
        """The suspects in order, and then the other rows that are in a conflict. Each has its own cells."""
        records, groups = {own["row"]: own for own in self.suspects}, {}
        for own in self.conflicts:
            for row, label in zip(own["rows"], own["labels"], strict=True):
                records.setdefault(row, {"label": label})
                groups[row] = self.examples.numbers[own["rows"][0]]
        found = {
            **self.places(list(records)),
            **{key: pa.array([own.get(key) for own in records.values()]) for key in ("label", "suggestion")},
            "probability": pa.array([own.get("probability") for own in records.values()], pa.float64()),
            "conflict": pa.array([groups.get(row) for row in records], pa.int64()),
        }
        rows = pa.array(list(records), pa.int64())
        joined = beside({name: self.cells[name].take(rows) for name in self.cells.column_names}, found)
        return joined.select([*found, *joined.column_names[: self.cells.num_columns]])


def audit(files: TrainingFiles, parameters: Mapping[str, Any], observer: Observer, folds: int) -> Audit:
    if files.validation:
        raise InputError("An audit holds out every row in turn. Give the --validation file as another FILE.")
    if given := [name for name in ("teacher", "descriptions") if parameters.get(name)]:
        raise InputError("An audit learns from the true labels alone. Leave out ", Parameter(given[0]), ".")
    layout = lay_out(source := files.open(files.paths), files, parameters)
    options = check_options({**parameters, "roles": layout.roles or "auto"})
    options = replace(
        options, time=layout.time or False
    )  # folds in time would check none of the earliest rows
    examples = FileExamples.read(LabelledRows(source, layout.target, layout.separator), layout, files.task)
    assert examples
    found = pipeline.cross_validate(in_memory(files, examples, observer), options, observer, folds)
    conflicts = find_conflicts(found._targets.labels, found._targets.y, found._fingerprints)
    return Audit(examples, found.scores, found.suspects, conflicts)

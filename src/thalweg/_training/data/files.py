"""Files as a data source: read into memory where they fit, and otherwise a batch at a time."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from thalweg._errors import InputError, locating_rows
from thalweg._features.encoder import read_input
from thalweg._files.examples import FileExamples, read_validation
from thalweg._files.layout import Layout, TrainingFiles
from thalweg._files.rows import LabelledRows, locator
from thalweg._messages import Parameter, Row
from thalweg._reading import Source
from thalweg._schema.cells import as_strings, is_list, plain
from thalweg._schema.roles import find_roles
from thalweg._schema.spelling import way_of
from thalweg._targets.forms import Entries, read_entries
from thalweg._training.data.reservoir import (
    MOST_BYTES,
    PARTITION_IDS,
    PartitionReader,
    ReservoirSample,
    RowBatch,
)
from thalweg._training.data.source import DataSource
from thalweg._training.progress import Observer

_MOST_IN_MEMORY = 500_000_000  # bytes of rows, past which streaming is as quick and leaves the machine usable
_BASE_BYTES = 600_000_000  # that a run needs whatever its rows
_GROWTH = 12  # a run in memory peaks at up to this many times the size of its rows


def room_for_rows() -> int:
    """The most bytes of rows to train on in memory."""
    return min(max((memory_limit() - _BASE_BYTES) // _GROWTH, MOST_BYTES), _MOST_IN_MEMORY)


def memory_limit() -> int:
    """The least of the machine's memory, the limits of this process, and those of its container."""
    limits = [psutil.virtual_memory().total]
    if sys.platform != "win32":
        import resource

        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    groups = [Path()]
    with suppress(OSError):
        groups += [
            Path(line.split(":", 2)[2][1:]) for line in Path("/proc/self/cgroup").read_text().splitlines()
        ]
    for group in {parent for own in groups for parent in (own, *own.parents)}:
        for name in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limit for limit in limits if limit > 0)


def in_memory(files: TrainingFiles, examples: FileExamples, observer: Observer) -> DataSource:
    locate, layout = locator(examples.rows.source, examples.numbers), examples.layout
    with locating_rows(locate):
        arguments = layout.arguments(examples.table)
    arguments |= _announce(files, examples, len(examples.numbers), observer)
    return DataSource(regression=examples.task == "regression", locate=locate, **arguments)


def _announce(
    files: TrainingFiles, examples: FileExamples, count: int, observer: Observer, notes: Sequence[str] = ()
) -> dict[str, Any]:
    """Tell the observer what the rows are. Returns the fields of a `DataSource` for any validation rows."""
    if examples.task == "regression" and examples.layout.weighs_classes:
        cause = " is for classes, and the target is a number. Name a column with "
        raise InputError(Parameter("class_weight"), cause, Parameter("weight"), ".")
    overviews = [examples.overview("Rows", count, notes), examples.describe_task(guessed=files.task is None)]
    if not (held := read_validation(files, examples)):
        observer.loaded(overviews)
        return {}
    observer.loaded([*overviews, held.overview("Held out", len(held.numbers))])
    with locating_rows(locate := locator(held.rows.source, held.numbers, named=True)):
        return {"X_val": held.layout.X(held.table), "y_val": held.y, "locate_validation": locate}


@dataclass(frozen=True)
class FileReader(PartitionReader):
    """Reads the `partitions` of a source. While the sample is drawn, a batch's X has every column."""

    files: TrainingFiles
    layout: Layout
    source: Source
    partitions: list[Source]

    def batches(self, partition: Source, number: int) -> Iterator[RowBatch]:
        return map(self._arguments, self._tables(self._rows(partition), number))

    def survey(self, partition: Source, number: int) -> ReservoirSample:
        rows = self._rows(partition)
        sample = self.sample_of(self._tables(rows, number))
        return replace(sample, left_out=rows.left_out, notes=tuple(partition.notes))

    def classes(self, batch: RowBatch) -> Entries:
        return read_entries(batch.y if is_list(batch.y) else as_strings(batch.y), as_lists=True)

    def settle(
        self, sample: ReservoirSample, observer: Observer
    ) -> tuple[PartitionReader, RowBatch, dict[str, Any]]:
        rows = replace(self._rows(self.source), left_out=sample.left_out.copy())
        if not sample.batch:
            raise rows.no_rows()
        examples = FileExamples.of(rows, sample.batch.X, sample.batch.ids, self.layout, self.files.task)
        validation = _announce(self.files, examples, sample.rows, observer, sample.notes)
        drawn, regression = (
            RowBatch(examples.numbers, examples.table, examples.y),
            examples.task == "regression",
        )
        if regression:  # a row of each value would overweigh the rare ones
            drawn = drawn.take(self.keys(drawn.ids) <= np.uint64(sample.limit))
        settled = replace(self, regression=regression, layout=self._with_spelling(drawn))
        return settled, settled._arguments(drawn), validation

    def changed_file(self) -> Path | None:
        return self.source.changed()

    def locate(self, partition: int, row: int) -> Row:
        return self.partitions[partition].locate(row, named=len(self.partitions) > 1)

    def _rows(self, partition: Source) -> LabelledRows:
        return LabelledRows(partition, self.layout.target, self.layout.separator, self.regression)

    def _tables(self, rows: LabelledRows, number: int) -> Iterator[RowBatch]:
        for table, numbers in rows.batches():
            if len(numbers):
                yield RowBatch(number * PARTITION_IDS + numbers, table, plain(table[self.layout.target]))

    def _arguments(self, batch: RowBatch) -> RowBatch:
        with locating_rows(self.locator(batch.ids)):
            arguments = self.layout.arguments(batch.X)
            return RowBatch(batch.ids, **arguments | {"X": read_input(arguments["X"])})

    def _with_spelling(self, sample: RowBatch) -> Layout:
        """How weights and times are written. One stretch of a file, such as one day, may not show it."""
        layout, settings = self.layout, {"number": "decimal", "date": "date_order"}
        names = list(dict.fromkeys(filter(None, (layout.weight, layout.time))))
        found = find_roles(sample.X.select(names), None, layout.decimal, layout.date_order) if names else []
        ways: Any = {settings[own.role]: way_of(own.style) or "auto" for own in found if own.role in settings}
        return replace(layout, **ways)

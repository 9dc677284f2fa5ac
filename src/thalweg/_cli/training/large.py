"""Files that are not read into memory: deciding that they do not fit, and reading their rows in batches."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

from thalweg._cli.rows import LabelledRows
from thalweg._cli.training.examples import Layout
from thalweg._cli.training.request import Request
from thalweg._errors import locating_rows
from thalweg._features.encoder import read_input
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
from thalweg._training.progress import Observer

_MOST_IN_MEMORY = 500_000_000  # bytes of rows, past which streaming is as quick and leaves the machine usable
_BASE_BYTES = 600_000_000  # that a run needs whatever its rows
_GROWTH = 12  # a run in memory peaks at up to this many times the size of its rows
_COUNTS = ("unlabelled", "empty", "totals")


class DoesNotFit(Exception):
    pass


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


def read_within(room: float, rows: LabelledRows) -> tuple[pa.Table, np.ndarray]:
    """All the rows, unless they outgrow `room`. Only reading tells how large a pipe or a packed file is."""
    tables, numbers = [], []
    for table, places in rows.batches() if room > 0 else ():
        tables.append(table)
        numbers.append(places)
        if (room := room - table.nbytes) <= 0:
            break
    if room <= 0:
        raise DoesNotFit
    if not any(map(len, numbers)):
        raise rows.no_rows()
    return pa.concat_tables(tables), np.concatenate(numbers)


@dataclass(frozen=True)
class FileReader(PartitionReader):
    """A partition is a source. While the sample is drawn, a batch's X has every column."""

    request: Request
    source: Source
    layout: Layout
    names: list[str]  # of the partitions
    spelling: tuple[str, str] = ("auto", "auto")

    def batches(self, partition: Source, number: int) -> Iterator[RowBatch]:
        return map(self._arguments, self._tables(self._rows(partition), number))

    def survey(self, partition: Source, number: int) -> ReservoirSample:
        rows = self._rows(partition)
        sample = self.sample_of(self._tables(rows, number))
        left_out = Counter({name: getattr(rows, name) for name in _COUNTS})
        return replace(sample, left_out=left_out, notes=tuple(partition.notes))

    def classes(self, batch: RowBatch) -> Entries:
        return read_entries(batch.y if is_list(batch.y) else as_strings(batch.y), as_lists=True)

    def settle(
        self, sample: ReservoirSample, observer: Observer
    ) -> tuple[PartitionReader, RowBatch, dict[str, Any]]:
        def sampled(rows: LabelledRows) -> tuple[pa.Table, np.ndarray]:
            vars(rows).update(sample.left_out)
            if not sample.batch:
                raise rows.no_rows()
            return sample.batch.X, sample.batch.ids

        examples = self.request.examples(self.source, self.layout, sampled)
        examples.notes[:] = dict.fromkeys([*sample.notes, *examples.notes])
        overviews, validation = self.request.describe(examples, sample.rows, self.source)
        observer.loaded(overviews)
        drawn, regression = (
            RowBatch(examples.numbers, examples.table, examples.y),
            examples.task == "regression",
        )
        if regression:  # a row of each value would overweigh the rare ones
            drawn = drawn.take(self.keys(drawn.ids) <= np.uint64(sample.limit))
        settled = replace(self, regression=regression, spelling=self._spelling(drawn.X))
        return settled, settled._arguments(drawn), validation

    def changed_file(self) -> Path | None:
        return self.source.changed()

    def partition_name(self, number: int) -> str:
        return self.names[number] if len(self.names) > 1 else ""

    def _rows(self, partition: Source) -> LabelledRows:
        return LabelledRows(partition, self.layout.target, self.layout.separator, self.regression)

    def _tables(self, rows: LabelledRows, number: int) -> Iterator[RowBatch]:
        for table, numbers in rows.batches():
            if len(numbers):
                yield RowBatch(number * PARTITION_IDS + numbers, table, plain(table[self.layout.target]))

    def _arguments(self, batch: RowBatch) -> RowBatch:
        with locating_rows(self.locator(batch.ids)):
            arguments = self.layout.arguments(batch.X, *self.spelling)
            return RowBatch(batch.ids, **arguments | {"X": read_input(arguments["X"])})

    def _spelling(self, drawn: pa.Table) -> tuple[str, str]:
        """How weights and times are written. One stretch of a file, such as one day, may not show it."""
        ways = dict(zip(("number", "date"), self.request.spelling, strict=True))
        if names := list(dict.fromkeys(filter(None, (self.layout.weight, self.layout.time)))):
            for column in find_roles(drawn.select(names), None, *self.request.spelling):
                if column.role in ways:
                    ways[column.role] = way_of(column.style) or "auto"
        return ways["number"], ways["date"]

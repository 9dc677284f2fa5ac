"""Parquet, with its types kept."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.files import File, Reader
from thalweg._reading.header import name_columns

# Compression hides how large rows are until some have been read.
_FIRST_ROWS = 16


class ParquetReader(Reader):
    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        with self._open() as parquet:
            limits.check_columns(parquet.metadata.num_columns, file.name)
            flat = _flatten(pa.Table.from_batches([], parquet.schema_arrow))
        names = name_columns(flat.column_names, self)
        self.spare += tuple(name for name in names if name.startswith("__index_level_"))
        self.schema = pa.schema(zip(names, map(_plain_type, flat.schema.types), strict=True))

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        with self.file.binary() as stream:
            try:
                yield pq.ParquetFile(stream, buffer_size=limits.MEGABYTE // 16, pre_buffer=False)
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise InputError(
                    f"{self.name} is a damaged or incomplete Parquet file "
                    f"({str(error).strip()}). Save it again."
                ) from None

    def batches(self) -> Iterator[pa.Table]:
        with self._open() as parquet:
            first = next(parquet.iter_batches(_FIRST_ROWS), None)
            if first is None:
                return
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            stored = max(group.total_byte_size / max(group.num_rows, 1) for group in groups)
            row_bytes = max(stored, self._plain(first).nbytes / max(first.num_rows, 1), 64)
            for batch in parquet.iter_batches(max(int(limits.BATCH_BYTES / row_bytes), 1)):
                yield self._plain(batch)

    def _plain(self, batch: pa.RecordBatch) -> pa.Table:
        table = _flatten(pa.Table.from_batches([batch])).rename_columns(self.schema.names).cast(self.schema)
        table.validate(full=True)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if (
                column.type == pa.string()
                and (pc.max(pc.binary_length(column)).as_py() or 0) > limits.MAX_CELL_BYTES
            ):
                raise limits.too_long(f"A cell in column {name!r} of {self.name}")
        return table


def _flatten(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """One spelling for each kind of column, whichever program wrote the file."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if kind in (pa.large_string(), pa.string_view(), pa.null()):
        return pa.string()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_plain_type(kind.value_type))
    return kind

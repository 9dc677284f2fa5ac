"""Parquet, with its types kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.files import File, Reader
from thalweg._reading.header import name_columns

# Compression hides how large rows are until some have been read.
_FIRST_ROWS = 16
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


class ParquetReader(Reader):
    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        with self._open() as parquet:
            limits.check_columns(parquet.metadata.num_columns, file.name)
            first = list(islice(parquet.iter_batches(_FIRST_ROWS, use_threads=False), 1))
            flat = _flatten(pa.Table.from_batches(first, parquet.schema_arrow))
            names = name_columns(flat.column_names, self)
            self.spare += tuple(name for name in names if name.startswith("__index_level_"))
            self.schema = pa.schema(zip(names, map(_type_of, flat.columns), strict=True))
            self.row_bytes = self._plain(flat).nbytes / max(flat.num_rows, 1)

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
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            stored = (group.total_byte_size / max(group.num_rows, 1) for group in groups)
            for batch in parquet.iter_batches(
                max(int(limits.BATCH_BYTES / max(64, self.row_bytes, *stored)), 1)
            ):
                yield self._plain(_flatten(pa.Table.from_batches([batch])))

    def _cast(self, column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray | pa.Array:
        if isinstance(column.type, pa.ListViewType | pa.LargeListViewType):  # Arrow's own cast garbles these
            return pa.array(column.to_pylist(), field.type)
        try:
            return column.cast(field.type)
        except pa.ArrowInvalid:
            if field.type != pa.string():
                raise
        self.note(f"Column {field.name!r} of {self.name} has bytes that are not UTF-8, which are replaced.")
        cells = column.cast(pa.large_binary()).to_pylist()
        return pa.array([cell and cell.decode(errors="replace") for cell in cells], pa.string())

    def _plain(self, flat: pa.Table) -> pa.Table:
        table = pa.table(list(map(self._cast, flat.columns, self.schema)), schema=self.schema)
        table.validate(full=True)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if (
                column.type == pa.string()
                and (pc.max(pc.binary_length(column)).as_py() or 0) > limits.MAX_CELL_BYTES
            ):
                raise limits.too_long(f"A cell in column {name!r} of {self.name}")
        return table


def _flatten(table: pa.Table) -> pa.Table:
    for place, field in enumerate(table.schema):
        marked = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
        if getattr(field.type, "extension_name", marked) in ("pandas.period", "pandas.interval"):
            table = table.set_column(place, field.name, _as_pandas_spells(table.select([place])))
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _as_pandas_spells(column: pa.Table) -> pa.Array:
    """Periods and intervals, whose stored numbers mean nothing without pandas."""
    try:
        import pandas.core.arrays.arrow.extension_types  # noqa: F401
    except ImportError:
        name = column.column_names[0]
        raise InputError(f"Column {name!r} holds pandas' periods or intervals. Install pandas.") from None
    # Arrow gives a field its extension type when it reads a schema.
    (field,) = pa.ipc.read_schema(column.schema.serialize())
    cells = column[0].combine_chunks()
    cells = cells if cells.type == field.type else field.type.wrap_array(cells)
    return pa.array(cells.to_pandas().astype("string"), pa.string())


def _type_of(first: pa.ChunkedArray) -> pa.DataType:
    """Impala, Hive and older Spark store strings as binary, so that is text if its first cells are."""
    text, other = _plain_type(first.type, pa.string()), _plain_type(first.type, pa.binary())
    try:
        return text if text == other else first.cast(text).type
    except pa.ArrowException:
        return other


def _plain_type(kind: pa.DataType, binary: pa.DataType) -> pa.DataType:
    """One spelling for each kind of column, whichever program wrote the file."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type, binary)
    if kind in (pa.large_string(), pa.string_view(), pa.null()):
        return pa.string()
    if isinstance(kind, _LISTS):
        return pa.list_(_plain_type(kind.value_type, binary))
    return binary if kind in _BINARY else kind

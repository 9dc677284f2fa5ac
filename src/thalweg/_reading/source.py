"""Any number of files as one table."""

import copy
import difflib
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from thalweg._errors import InputError
from thalweg._reading.files import STANDARD_INPUT, File, Reader
from thalweg._reading.folders import FolderReader, files_under
from thalweg._reading.formats import TABLE_SUFFIXES, open_reader
from thalweg._reading.header import name_key
from thalweg._reading.options import ReadOptions
from thalweg._reading.svmlight import SvmlightReader

PathLike = str | os.PathLike[str]


class Source:
    """Files whose columns agree by name, read one after another, as often as needed.

    `target` is the label's column where the format has one. `spare` columns have no name in the header, or
    hold a row's origin. `sparse` is None, except for svmlight: there it is the range of the feature indices,
    and `sparse_matrix(batch, len(source.sparse), source.sparse.start)` gives a batch's matrix.
    """

    def __init__(self, readers: list[Reader]) -> None:
        self._readers = readers
        first = readers[0]
        self.name = first.name if len(readers) == 1 else f"{first.name} and {len(readers) - 1:,} more"
        self.target = first.target
        self.spare = first.spare
        self._positions = [_match_columns(first, reader) for reader in readers]
        self.schema = pa.schema(
            (name, _common_type(name, self._types_at(index))) for index, name in enumerate(first.schema.names)
        )
        self.columns: list[str] = self.schema.names
        self.sparse: range | None = None
        if isinstance(first, SvmlightReader):
            files = [reader for reader in readers if isinstance(reader, SvmlightReader)]
            self.sparse = range(
                min(file.first_index for file in files), max(file.last_index for file in files) + 1
            )

    @property
    def notes(self) -> list[str]:
        """What the user should know. Some notes appear only once the rows have been read."""
        return [note for reader in self._readers for note in reader.notes]

    def batches(self) -> Iterator[pa.Table]:
        """Every row in order, in tables of up to about 16 MB that all have `schema`."""
        for reader, positions in zip(self._readers, self._positions, strict=True):
            for batch in reader.batches():
                columns = [
                    pa.nulls(batch.num_rows, kind)
                    if position is None
                    else _cast(batch.column(position), kind)
                    for position, kind in zip(positions, self.schema.types, strict=True)
                ]
                yield pa.table(columns, schema=self.schema)

    def read(self) -> pa.Table:
        return pa.concat_tables(list(self.batches()) or [self.schema.empty_table()])

    def split(self) -> list["Source"]:
        """A source for each file, all with this schema."""
        sources = [copy.copy(self) for _ in self._readers]
        for source, reader, positions in zip(sources, self._readers, self._positions, strict=True):
            source._readers, source._positions, source.name = [reader], [positions], reader.name
        return sources

    def _types_at(self, index: int) -> set[pa.DataType]:
        pairs = zip(self._readers, (positions[index] for positions in self._positions), strict=True)
        return {reader.schema.field(position).type for reader, position in pairs if position is not None}


def open_source(paths: PathLike | Iterable[PathLike], options: ReadOptions | None = None) -> Source:
    """Open local files or folders, or standard input as `-`."""
    options = options or ReadOptions()
    readers: list[Reader] = []
    for name in expand([paths] if isinstance(paths, str | os.PathLike) else paths):
        inside = files_under(Path(name)) if name != STANDARD_INPUT and Path(name).is_dir() else None
        if inside is None:
            readers.append(open_reader(File(name, options)))
        elif _holds_tables(Path(name), inside):
            readers += [open_reader(File(path, options)) for path in inside]
        else:
            readers.append(FolderReader(Path(name), inside, options))
    if not readers:
        raise InputError("No file was given. Name one, or - for standard input.")
    return Source(readers)


def expand(paths: Iterable[PathLike]) -> list[str]:
    """The paths, which all exist, with patterns such as `parts/*.csv` filled in where the shell did not."""
    names = []
    for name in (os.fspath(path) for path in paths):
        if name == STANDARD_INPUT or (name and Path(name).exists()):
            names.append(name)
        elif "://" in name:
            raise InputError(f"{name} is an address, and Thalweg reads local files only. Download it first.")
        elif matches := sorted(glob.glob(name)):  # noqa: PTH207
            names += matches
        else:
            path = Path(name)
            beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
            close = difflib.get_close_matches(path.name, beside, n=1, cutoff=0.8)
            cure = f"Did you mean {path.with_name(close[0])}?" if close else "Check its name and folder."
            raise InputError(f"The file {name} does not exist. {cure}")
    return names


def _holds_tables(folder: Path, paths: list[Path]) -> bool:
    tables = [Path(path.name.lower().removesuffix(".gz")).suffix in TABLE_SUFFIXES for path in paths]
    if any(tables) and all(path.parent == folder for path in paths) and not all(tables):
        raise InputError(
            f"{folder} holds tables among other files. Name those to read, as in {folder}/*.csv."
        )
    return bool(tables) and all(tables)


def _match_columns(first: Reader, other: Reader) -> list[int | None]:
    """Where each of the first file's columns stands in another file."""
    exact = {name: position for position, name in enumerate(other.schema.names)}
    loose = {name_key(name): position for name, position in exact.items()}
    positions = [exact.get(name, loose.get(name_key(name))) for name in first.schema.names]
    pairs = zip(first.schema.names, positions, strict=True)
    missing = [
        (other, name, first) for name, position in pairs if position is None and name not in first.spare
    ]
    used = set(positions)
    extra = [(first, name, other) for name, at in exact.items() if at not in used and name not in other.spare]
    for lacking, name, having in missing + extra:
        raise InputError(
            f"{lacking.name} has no column {name!r}, which {having.name} has. "
            "Files that are read together need the same columns, in any order."
        )
    return positions


def _common_type(name: str, kinds: set[pa.DataType]) -> pa.DataType:
    if len(kinds) == 1:
        return kinds.pop()
    if all(map(pa.types.is_integer, kinds)) and pa.uint64() not in kinds:
        return pa.int64()
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds):
        return pa.float64()
    leaves = [kind.value_type if pa.types.is_list(kind) else kind for kind in kinds]
    if any(pa.types.is_nested(kind) or pa.types.is_binary(kind) for kind in leaves):
        raise InputError(
            f"Column {name!r} holds different kinds of value in different files. Save them alike."
        )
    return pa.list_(pa.string()) if any(map(pa.types.is_list, kinds)) else pa.string()


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_list(kind) and not pa.types.is_list(column.type):
        cells = column.cast(pa.string()).combine_chunks()
        return pa.ListArray.from_arrays(
            pa.array(range(len(cells) + 1), pa.int32()), cells, mask=pc.is_null(cells)
        )
    return column if column.type == kind else column.cast(kind, safe=False)

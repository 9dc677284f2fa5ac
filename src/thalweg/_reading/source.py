"""Any number of files as one table."""

import bisect
import copy
import difflib
import glob
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import Row
from thalweg._reading.durations import durations_written
from thalweg._reading.files import STANDARD_INPUT, File, Reader, suffix_of
from thalweg._reading.folders import FolderReader, files_under, refuse_versioned
from thalweg._reading.formats import TABLE_SUFFIXES, open_reader
from thalweg._reading.header import name_key
from thalweg._reading.options import ReadOptions
from thalweg._wording import listed

PathLike = str | os.PathLike[str]
Version = tuple[int, ...]


class Source:
    """Files whose columns agree by name, read one after another, as often as needed.

    `target` and `weight` are columns that the format marks. `spare` columns have no name in the header, or
    hold a row's origin. `sparse` is None, except for svmlight: there it is the range of the feature indices,
    and `sparse_matrix(batch, len(source.sparse), source.sparse.start)` gives a batch's matrix.
    """

    def __init__(self, readers: list[Reader], versions: dict[Path, Version]) -> None:
        self._readers, self._versions = readers, versions
        self._starts = [0]  # how many rows come before each file, as far as they have been read
        first = readers[0]
        self.name = first.name if len(readers) == 1 else f"{first.name} and {len(readers) - 1:,} more"
        self.target = first.target
        self.weight = next((reader.weight for reader in readers if reader.weight), None)
        self.spare = first.spare
        self._positions = [_match_columns(first, reader) for reader in readers]
        self.schema = pa.schema(
            (name, _common_type(name, self._types_at(index))) for index, name in enumerate(first.schema.names)
        )
        self.columns: list[str] = self.schema.names
        spans = [reader.sparse for reader in readers if reader.sparse is not None]
        self.sparse = range(min(s.start for s in spans), max(s.stop for s in spans)) if spans else None

    @property
    def notes(self) -> list[str]:
        """What the user should know. Some notes appear only once the rows have been read."""
        return [note for reader in self._readers for note in reader.notes]

    def batches(self) -> Iterator[pa.Table]:
        """Every row in order, in tables of up to about 16 MB that all have `schema`.

        Only JSON Lines from a live pipe may widen a column's type as they go, as from whole numbers to text.
        """
        done = 0
        for place, (reader, positions) in enumerate(zip(self._readers, self._positions, strict=True)):
            self._starts[place : place + 1], is_alike = [done], reader.schema == self.schema
            for batch in reader.batches():
                done += batch.num_rows
                if is_alike:
                    yield batch
                    continue
                columns = [
                    pa.nulls(batch.num_rows, kind)
                    if position is None
                    else _cast(batch.column(position), kind)
                    for position, kind in zip(positions, self.schema.types, strict=True)
                ]
                yield pa.table(columns, schema=self.schema)

    def locate(self, number: int, named: bool = False) -> Row:
        """The file and the row of one that `batches` has given, counted from 1 through all the files.

        A lone file is left unnamed, unless `named`.
        """
        place = max(bisect.bisect_left(self._starts, number) - 1, 0)
        return self._readers[place].locate(number - self._starts[place], named or len(self._readers) > 1)

    def read(self) -> pa.Table:
        return pa.concat_tables(list(self.batches()) or [self.schema.empty_table()])

    def changed(self) -> Path | None:
        """A file that has been written to, replaced or removed since it was opened."""
        return next((path for path, version in self._versions.items() if _version(path) != version), None)

    def split(self) -> list["Source"]:
        """A source for each file, all with this schema."""
        sources = [copy.copy(self) for _ in self._readers]
        for source, reader, positions in zip(sources, self._readers, self._positions, strict=True):
            source._readers, source._positions, source.name = [reader], [positions], reader.name
            source._starts = [0]
        return sources

    def _types_at(self, index: int) -> set[pa.DataType]:
        pairs = zip(self._readers, (positions[index] for positions in self._positions), strict=True)
        return {reader.schema.field(position).type for reader, position in pairs if position is not None}


class _Partition(Reader):
    """A file with the columns that its folders' names hold, as Hive, Spark and pandas write `shop=Elm/`."""

    def __init__(self, reader: Reader, cells: dict[str, str | None]) -> None:
        self.name, self.notes, self.spare = reader.name, reader.notes, reader.spare
        self.reader, self.cells = reader, cells
        self.schema = pa.schema([*reader.schema, *((name, pa.string()) for name in cells)])

    def batches(self) -> Iterator[pa.Table]:
        for batch in self.reader.batches():
            added = (pa.repeat(pa.scalar(cell, pa.string()), len(batch)) for cell in self.cells.values())
            yield pa.table([*batch.columns, *added], names=self.schema.names)


def open_source(paths: PathLike | Iterable[PathLike], options: ReadOptions | None = None) -> Source:
    """Open local files or folders, or standard input as `-`."""
    names = expand(paths)
    if not names:
        raise InputError("No file was given. Name one, or - for standard input.")
    options = options or ReadOptions()
    options = options if len(names) == 1 else replace(options, live=False)
    parts = {Path(name).parent for name in names if len(names) > 1 or Path(name).is_dir()}
    refuse_versioned(
        {above for part in parts for above in (part, *part.parents) if _is_partition(part, above)}
    )
    readers: list[Reader] = []
    versions: dict[Path, Version] = {}
    for name in names:
        path = Path(name)
        inside = files_under(path) if name != STANDARD_INPUT and path.is_dir() else None
        tables, skipped = _tables_among(path, inside or [])
        if name != STANDARD_INPUT:
            versions |= {file: _version(file) for file in tables or inside or [path] if file.is_file()}
        if inside is None:
            readers.append(open_reader(File(name, options)))
        elif tables:
            filled = [table for table in tables if table.stat().st_size] or tables
            readers += [open_reader(File(table, options)) for table in filled]
            if empty := sorted(str(table.relative_to(path)) for table in set(tables) - set(filled)):
                readers[-1].note(f"Skipped what is empty in {path}: {listed(empty)}.")
            if skipped:
                readers[-1].note(
                    f"Skipped {listed(skipped)} in {path}, as a name that begins with _ marks no data."
                )
        else:
            readers.append(FolderReader(path, inside, options))
    named = Counter(os.path.realpath(reader.name) for reader in readers)
    if again := next((own for own in readers if named[os.path.realpath(own.name)] > 1), None):
        again.note(f"{again.name} is among the files more than once, so its rows are repeated.")
    return Source(_with_partitions(readers, names, options), versions)


def _is_partition(folder: Path, above: Path) -> bool:
    return all("=" in name for name in folder.relative_to(above).parts)


def _version(path: Path) -> Version:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _with_partitions(readers: list[Reader], names: list[str], options: ReadOptions) -> list[Reader]:
    """A folder named `key=value` is a column, unless all that the user named is inside it and nobody asks."""

    def cells(path: Path) -> dict[str, str | None]:
        pairs = (map(unquote, part.split("=", 1)) for part in path.parts if "=" in part[1:])
        return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}

    shared = set.intersection(*(set(cells(Path(name)).items()) for name in names))
    found = [cells(Path(reader.name).parent) for reader in readers]
    taken = ({key for key, _ in shared} - set(options.expected)) | set(readers[0].schema.names)
    keys = [key for key in found[0] if key not in taken and all(key in own for own in found)]
    if not keys or readers[0].target:
        return readers
    return [
        _Partition(reader, {key: own[key] for key in keys})
        for reader, own in zip(readers, found, strict=True)
    ]


def expand(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """The paths, which all exist, with patterns such as `parts/*.csv` filled in where the shell did not."""
    if hasattr(paths, "columns") or hasattr(paths, "read"):  # either would pass for a list of names
        cure = "Rows in memory go to the fit of a Classifier or a Regressor."
        raise InputError(f"Give the path of a file, not this {type(paths).__name__}. {cure}")
    names = []
    for name in (os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)):
        if name == STANDARD_INPUT or (name and Path(name).exists()):
            names.append(name)
        elif "://" in name:
            raise InputError(f"{name} is an address, and Thalweg reads local files only. Download it first.")
        elif matches := _matches(name):
            names += matches
        else:
            path = Path(name)
            beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
            close = difflib.get_close_matches(path.name, beside, n=1, cutoff=0.8)
            cure = f"Did you mean {path.with_name(close[0])}?" if close else "Check its name and folder."
            raise InputError(f"The file {name} does not exist. {cure}")
    return names


def _matches(pattern: str) -> list[str]:
    """`**` stands for folders at any depth, and passes over what reading a folder would."""
    found = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    if "**" not in (spelled := Path(pattern).parts):
        return found
    files = (name for name in found if Path(name).is_file())
    return [name for name in files if all(part in spelled or _is_data(part) for part in Path(name).parts)]


def _is_data(name: str) -> bool:
    """As in Arrow's datasets, a name that begins with _ is a tool's own, unless it is a partition's."""
    return name[0] != "_" or "=" in name


def _tables_among(folder: Path, paths: list[Path]) -> tuple[list[Path], list[str]]:
    """The folder's tables, or none if it holds a text file for each row; and the names of those skipped."""
    names = {path: path.relative_to(folder) for path in paths}
    own = [path for path in paths if all(map(_is_data, names[path].parts))]
    tables = [path for path in own if suffix_of(path) in TABLE_SUFFIXES]
    others = [path for path in own if suffix_of(path) not in TABLE_SUFFIXES]
    skipped = sorted(str(names[path]) for path in set(paths) - set(own) if suffix_of(path) in TABLE_SUFFIXES)
    if skipped and not own:
        raise InputError(f"Every table in {folder} has a name that begins with _. Name the files to read.")
    if tables and others:
        if all(path.parent == folder for path in others):
            pattern = "*/" * (len(tables[0].relative_to(folder).parts) - 1) + "*" + tables[0].suffix
            raise InputError(
                f"{folder} holds tables among other files. Name those to read, as in {folder}/{pattern}."
            )
        return [], []
    return tables, skipped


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
    if column.type == kind:
        return column
    column = pa.chunked_array(durations_written(column))
    if pa.types.is_list(kind) and not pa.types.is_list(column.type):
        cells = column.cast(pa.string()).combine_chunks()
        return pa.ListArray.from_arrays(
            pa.array(range(len(cells) + 1), pa.int32()), cells, mask=cells.is_null()
        )
    return column.cast(kind, safe=False)

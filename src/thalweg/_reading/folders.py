"""A folder for each class, with a text file for each row."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import Row
from thalweg._reading import limits
from thalweg._reading.files import File, Reader
from thalweg._reading.options import ReadOptions
from thalweg._wording import counted

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "_success", "_metadata", "_common_metadata"}
_SYSTEM_FILES |= {"_temporary"}  # Spark's unfinished work
_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


def refuse_versioned(folders: Iterable[Path]) -> None:
    """Only the log of such a table says which of its files are current."""
    for folder in folders:
        for log, kind in _LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder} is {kind} table, whose files also hold rows that were changed or deleted. "
                    "Export its current rows as Parquet or CSV."
                )


def files_under(folder: Path) -> list[Path]:
    """Every file at any depth, in a fixed order, less those that operating systems and tools leave behind."""

    def wanted(name: str) -> bool:
        return not name.startswith((".", "~$")) and name.lower() not in _SYSTEM_FILES

    def fail(error: OSError) -> None:
        raise error

    found, visited = [], set()
    for root, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if {"_delta_log", ".hoodie", "metadata"}.intersection(folders):
            refuse_versioned([Path(root)])
        visited.add(Path(root).resolve())
        folders[:] = [name for name in folders if wanted(name) and Path(root, name).resolve() not in visited]
        found += [Path(root, name) for name in names if wanted(name) and Path(root, name).is_file()]
    return sorted(found)


class FolderReader(Reader):
    """Without subfolders, the files are rows with no label."""

    target = "label"
    spare = ("file",)

    def __init__(self, folder: Path, paths: list[Path], options: ReadOptions) -> None:
        super().__init__(str(folder))
        self.folder, self.options = folder, options
        self.paths = [path for path in paths if path.parent != folder] or paths
        if not paths:
            raise InputError(f"{folder} has no files. Give it a subfolder of text files for each class.")
        if loose := len(paths) - len(self.paths):
            self.note(f"Skipped {counted(loose, 'file')} in {folder}, outside the classes' subfolders.")
        text = options.text_column if options.text_column not in (None, "label", "file") else "text"
        self.schema = pa.schema((name, pa.string()) for name in (text, "label", "file"))

    def locate(self, number: int, named: bool) -> Row:
        return Row(0, str(self.paths[number - 1]), located=True)

    def batches(self) -> Iterator[pa.Table]:
        rows: list[tuple[str, str | None, str]] = []
        size = 0
        for path in self.paths:
            file, text = File(path, self.options), ""
            for piece in file.pieces(limits.MEGABYTE):
                if len(text := text + file.decode(*piece)) > limits.MAX_CELL_BYTES:
                    raise limits.too_long(str(path))
            name = os.fsencode(path.relative_to(self.folder).as_posix()).decode(errors="backslashreplace")
            rows.append((text, name.partition("/")[0] if "/" in name else None, name))
            size += len(text)
            if size >= limits.BATCH_BYTES or path is self.paths[-1]:
                yield pa.table(list(map(list, zip(*rows, strict=True))), schema=self.schema)
                rows, size = [], 0

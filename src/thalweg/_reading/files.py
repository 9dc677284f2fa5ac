"""One local file, as bytes or as text, and what every format's reader has in common."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.options import ReadOptions

STANDARD_INPUT = "-"


class File:
    """A file that can be read again and again. Standard input and pipes are spooled to disk to be so."""

    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self.options = options
        self.name = str(path)
        self.path = Path(path)
        self.suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        if self.name == STANDARD_INPUT:
            self.name = "standard input"
            self._spool(sys.stdin.buffer)
        elif not self.path.is_file():
            with self.path.open("rb") as pipe:
                self._spool(pipe)

    def _spool(self, stream: IO[bytes]) -> None:
        descriptor, name = tempfile.mkstemp(prefix="thalweg-")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        weakref.finalize(self, os.close, descriptor)
        # Where the copy can be reached without its name, even kill -9 leaves nothing behind.
        if (nameless := Path(f"/proc/{os.getpid()}/fd/{descriptor}")).exists():
            self.path.unlink()
            self.path = nameless
        with self.path.open("wb") as spool:
            shutil.copyfileobj(stream, spool)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as stream:
            if not stream.peek(2).startswith(b"\x1f\x8b"):
                yield stream
                return
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream))
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(
                    f"{self.name} is a damaged or incomplete gzip file ({error}). Copy or compress it again."
                ) from None

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The text below any skipped lines, with every kind of line end as a line feed."""
        encoding = self.options.encoding
        unmarked = "utf-8-sig" if encoding.lower().replace("-", "") == "utf8" else encoding
        try:
            with self.binary() as stream, io.TextIOWrapper(stream, unmarked) as text:
                for _ in range(self.options.skip):
                    if not text.readline(limits.MAX_CELL_BYTES):
                        break
                yield text
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {encoding} text{self._undecodable_line()}. Name its encoding, as in "
                "--encoding cp1252 (a CSV file from Excel), --encoding utf-16 or --encoding latin-1."
            ) from None

    def _undecodable_line(self) -> str:
        line = 1
        try:
            with self.binary() as stream, io.TextIOWrapper(stream, self.options.encoding, "replace") as text:
                while piece := text.read(limits.MEGABYTE):
                    before, found, _ = piece.partition("\ufffd")
                    line += before.count("\n")
                    if found:
                        return f" (see line {line:,})"
        except UnicodeError:
            pass
        return ""

    def blocks(self, size: int | None = None) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with the number of its first line. Every line ends in a line feed."""
        line = self.options.skip + 1
        with self.text() as text:
            while block := text.read(size or limits.BATCH_BYTES):
                unfinished = len(block) - block.rfind("\n") - 1
                if unfinished:
                    rest = text.readline(max(limits.MAX_CELL_BYTES - unfinished, 0) + 1).removesuffix("\n")
                    if unfinished + len(rest) > limits.MAX_CELL_BYTES:
                        raise limits.too_long(self.place(line + block.count("\n")))
                    block += rest + "\n"
                yield line, block
                line += block.count("\n")

    def place(self, line: int) -> str:
        return f"Line {line:,} of {self.name}"


class Reader(ABC):
    """One file in one format.

    `target` is the column that the format marks as the label. `spare` columns are not for learning from,
    unless the user asks for them. `notes` may grow while batches are read.
    """

    schema: pa.Schema
    target: str | None = None
    spare: tuple[str, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []

    @abstractmethod
    def batches(self) -> Iterator[pa.Table]: ...

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def excerpt(text: str, length: int = 60) -> str:
    """The start of a user's line, quoted for a message."""
    return repr(text[:length] + "…" * (len(text) > length))

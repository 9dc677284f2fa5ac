"""One local file, as bytes or as text, and what every format's reader has in common."""

import codecs
import gzip
import io
import re
import sys
import tempfile
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import Row
from thalweg._reading import limits
from thalweg._reading.options import ReadOptions
from thalweg._reading.pipes import Pipe

STANDARD_INPUT = "-"
_GZIP = b"\x1f\x8b"
_MAY_GO_ON = re.compile(rb"(\r|[\xc0-\xff][\x80-\xbf]*|)\Z")  # a line end or a character, in UTF-8


class File:
    """A file that can be read again and again. What comes from a pipe is copied to be so.

    With `options.live`, only a pipe's start is copied, and the file is `arriving`: its rest can be read once.
    """

    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self.options = options
        self.path = Path(path)
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.suffix = suffix_of(self.path)
        self._pipe: Pipe | None = None
        if path == STANDARD_INPUT or not self.path.is_file():
            self._pipe = Pipe(sys.stdin.buffer if path == STANDARD_INPUT else self.path.open("rb", 0))
            self._copy = tempfile.SpooledTemporaryFile(limits.PIPE_BYTES, prefix="thalweg-")  # noqa: SIM115
            weakref.finalize(self, self._copy.close)
            start = b""
            while self.arriving and start.count(b"\n") <= options.skip and len(start) < limits.BATCH_BYTES:
                start += self._pipe.read(limits.BATCH_BYTES, patient=True)
            self._keep(start)
            if not options.live or start.startswith(_GZIP) or start.count(b"\n") <= options.skip:
                self.wait_for_end()

    @property
    def arriving(self) -> bool:
        return self._pipe is not None and not self._pipe.ended

    def wait_for_end(self) -> None:
        """Copy the rest of a pipe, for a format that cannot be read in one pass."""
        while self._pipe and self.arriving:
            self._keep(self._pipe.read(limits.BATCH_BYTES))

    def _keep(self, data: bytes) -> None:
        try:
            self._copy.seek(0, io.SEEK_END)
            self._copy.write(data)
        except OSError as error:
            raise InputError(
                f"Cannot copy {self.name} to the temporary folder: {error.strerror}. "
                "Name a file instead, or set TMPDIR to another folder."
            ) from None

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with nullcontext(self._copy) if self._pipe else self.path.open("rb") as stream:
            stream.seek(0)
            packed = stream.read(2) == _GZIP
            stream.seek(0)
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb") if packed else stream)
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(
                    f"{self.name} is a damaged or incomplete gzip file ({error}). Copy or compress it again."
                ) from None

    def _bytes(self, size: int, wait: bool) -> Iterator[bytes]:
        """Ends with an empty piece, unless it stops at what has arrived."""
        with self.binary() as stream:
            while data := stream.read(size):
                yield data
        while wait and self._pipe and self.arriving:
            yield self._pipe.read(size)
        if not self.arriving:
            yield b""

    def pieces(self, size: int, wait: bool = True, returns: bool = True) -> Iterator[tuple[int, bytes]]:
        """The text below any skipped lines, in whole characters, with the number of each piece's first line.

        It comes as UTF-8 that `decode` has yet to check: making strings would double the time that a CSV file
        takes. Lines end in a line feed. Without `returns`, a lone carriage return ends no line, unless the
        file has no other line ends. Without `wait`, the text stops at what has arrived.
        """
        codec, line, held = codecs.lookup(self.options.encoding), 1, b""
        decoder, mark = codec.incrementaldecoder(), codecs.BOM_UTF8
        if not returns:
            with self.binary() as stream:
                start = stream.read(2**16)
            returns = b"\r" in start and b"\n" not in start
        for data in self._bytes(size, wait):
            try:
                piece = held + (data if codec.name == "utf-8" else decoder.decode(data, not data).encode())
            except UnicodeError as error:
                raise self._undecodable(error, data, line) from None
            held = _MAY_GO_ON.findall(piece[-4:])[0] if data else b""
            if piece := piece.removesuffix(held):
                piece, mark = piece.removeprefix(mark), b""
            if b"\r" in piece:
                piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n" if returns else b"\r")
            *skipped, piece = piece.split(b"\n", max(self.options.skip + 1 - line, 0))
            line += len(skipped)
            if piece and line > self.options.skip:
                yield line, piece
                line += count_lines(piece)

    def blocks(self, size: int, wait: bool = True, returns: bool = True) -> Iterator[tuple[int, bytes]]:
        """As `pieces`, in whole lines. The last line ends in a line feed too."""
        unfinished = bytearray()
        for line, piece in self.pieces(size, wait, returns):
            end = piece.rfind(b"\n") + 1
            if len(unfinished) + (piece.find(b"\n") if end else len(piece)) > limits.MAX_CELL_BYTES:
                raise limits.too_long(self.place(line))
            if end:
                yield line, b"".join([unfinished, memoryview(piece)[:end]])
                unfinished.clear()
            unfinished += piece[end:]
        if unfinished and not self.arriving:
            yield line + count_lines(piece), bytes(unfinished) + b"\n"

    def lines(self, returns: bool) -> Iterator[tuple[int, list[str]]]:
        """A batch of lines at a time, with the number of the first."""
        for line, block in self.blocks(limits.BATCH_BYTES, returns=returns):
            yield line, self.decode(line, block).split("\n")[:-1]

    def decode(self, line: int, piece: bytes) -> str:
        try:
            return piece.decode()
        except UnicodeError as error:
            raise self._undecodable(error, piece, line) from None

    def _undecodable(self, error: UnicodeError, data: bytes, line: int) -> InputError:
        line += data.count(b"\n", 0, getattr(error, "start", 0))
        return InputError(
            f"{self.name} is not {self.options.encoding} text (see line {line:,}). Name its encoding, as in "
            "--encoding cp1252 (a CSV file from Excel), --encoding utf-16 or --encoding latin-1."
        )

    def place(self, line: int) -> str:
        return f"Line {line:,} of {self.name}"


def count_lines(text: bytes) -> int:
    return int(
        np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    )  # a third of `bytes.count`'s time


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


class Reader(ABC):
    """One file in one format.

    `target` and `weight` are the columns that the format marks as such. `spare` columns are not for learning
    from, unless the user asks for them. `notes` may grow while batches are read.
    """

    schema: pa.Schema
    target: str | None = None
    weight: str | None = None
    spare: tuple[str, ...] = ()
    sparse: range | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []

    @abstractmethod
    def batches(self) -> Iterator[pa.Table]: ...

    def locate(self, number: int, named: bool) -> Row:
        """Where one of its rows is, counted from 1. Unless `named`, the file goes without saying."""
        return Row(number, self.name if named else "", located=True)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def excerpt(text: str, length: int = 60) -> str:
    """The start of a user's line, quoted for a message."""
    return repr(text[:length] + "…" * (len(text) > length))

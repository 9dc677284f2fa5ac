"""What the user can say about how a file is laid out."""

import io
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from thalweg._errors import InputError

FORMATS = ("csv", "json", "parquet", "xlsx", "fasttext", "svmlight", "text")

_FORMAT_NAMES = {"tsv": "csv", "jsonl": "json", "libsvm": "svmlight"}
_DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_KINDS: dict[str, tuple[Any, str]] = {
    "header": (bool, "True, or False if the first row is data"),  # to pandas, 0 means that there is one
    "skip": (Integral, "the number of lines above the header"),
    "sheet": (str | None, "the sheet's name"),
}


@dataclass(frozen=True)
class ReadOptions:
    """The reading flags, and what the caller hopes to find.

    `expected` names columns that the caller needs: a row that holds them is the header, whatever stands
    above it. With `text_column`, a file that is no table is plain text, a line a row, under that name.
    With `live`, the caller reads the rows only once, and wants those of a pipe as soon as they arrive.
    """

    format: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    skip: int = 0
    header: bool = True
    quotes: bool = True
    sheet: str | None = None
    expected: tuple[str, ...] = ()
    text_column: str | None = None
    live: bool = False

    def __post_init__(self) -> None:
        for name, (kind, wanted) in _KINDS.items():
            if not isinstance(value := getattr(self, name), kind):
                raise InputError(f"{name} cannot be {value!r}. Give {wanted}.")
        if self.format is not None:
            object.__setattr__(self, "format", _FORMAT_NAMES.get(self.format.lower(), self.format.lower()))
            if self.format not in FORMATS:
                raise InputError(f"--format {self.format} is unknown. Choose from {', '.join(FORMATS)}.")
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if (
                len(delimiter) != 1
                or delimiter in '"\r\n\0'
                or not (delimiter.isascii() or delimiter.isprintable())
            ):
                raise InputError(
                    f"--delimiter {self.delimiter!r} cannot separate cells. "
                    "Give one character other than a quote, such as ';', or the word tab or space."
                )
            object.__setattr__(self, "delimiter", delimiter)
        if self.skip < 0:
            raise InputError("--skip counts the lines above the header, so it must be 0 or more.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding} is unknown. Common ones are utf-8, cp1252, latin-1 and utf-16."
            ) from None

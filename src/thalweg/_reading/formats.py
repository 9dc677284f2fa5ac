"""Which reader a file needs. The content decides, since standard input and many data sets have no suffix."""

import re
from collections import Counter
from dataclasses import replace

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.delimited import DelimitedReader
from thalweg._reading.dialect import take_sample
from thalweg._reading.files import File, Reader
from thalweg._reading.header import row_with_names
from thalweg._reading.lines import LABEL, FastTextReader, PlainTextReader
from thalweg._reading.records import JsonReader
from thalweg._reading.svmlight import LINE, SvmlightReader

TABLE_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
_SIGNATURES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx"}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as xlsx, without a password",
    b"%PDF-": "a PDF document. Save its table as CSV",
    b"SQLite format 3\0": "an SQLite database. Export its table as CSV",
    b"ARROW1": "an Arrow file. Save it as Parquet",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
}
_JSON_START = re.compile(r'\s*+(?:```[a-z]*+\s*+)?(?:\[\s*+\]\s*+$|(?:\[\s*+)?\{\s*+["}]|\[\s*+")')
_ARFF_START = re.compile(r"(?>(?:\s|%.*+)*)@relation\s.*+(?>(?:\s|%.*+)*)@attribute\s", re.IGNORECASE)
_HEAD_LINES = 200


def open_reader(file: File) -> Reader:
    with file.binary() as stream:
        start = stream.read(32)
    if not start:
        raise InputError(f"{file.name} is empty: it has no rows. Check that it was saved completely.")
    for signature, description in _FOREIGN.items():
        if start.startswith(signature):
            raise InputError(f"{file.name} is {description}.")
    if start[8:].startswith(b'{"__metadata__"'):
        raise InputError(
            f"{file.name} is a model, where a file of data belongs. Check the order of the arguments."
        )
    signed = next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)
    name = file.options.format or signed or _text_format(file)
    if name not in ("csv", "json", "text"):
        file.wait_for_end()
    match name:
        case "parquet":  # imported here, as is the next, to keep them out of every other file's start-up
            from thalweg._reading.parquet import ParquetReader

            return ParquetReader(file)
        case "xlsx":
            from thalweg._reading.workbook import WorkbookReader

            return WorkbookReader(file)
        case "json":
            return JsonReader(file)
        case "fasttext":
            return FastTextReader(file)
        case "svmlight":
            return SvmlightReader(file)
        case "text":
            reader = PlainTextReader(file)
            if file.suffix not in ("", ".txt") and not file.options.format:
                reader.note(f"Read {file.name} as plain text, a line a row.")
            return reader
    return DelimitedReader(file, _head(file))


def _head(file: File) -> str:
    """Whole lines from the start: enough to see the layout, and not much more."""
    head = ""
    for block in file.blocks(2**16, wait=False):
        head += file.decode(*block)
        if head.count("\n") >= _HEAD_LINES or len(head) >= limits.MEGABYTE:
            break
    return head


def _text_format(file: File) -> str:
    options = file.options
    start = file.decode(*next(file.pieces(2**16, wait=False, returns=False), (0, b"")))
    if start.count("\0") > len(start) / 4:
        raise InputError(f"{file.name} is not {options.encoding} text. If it is text, name its --encoding.")
    by_suffix = TABLE_SUFFIXES.get(file.suffix)
    if by_suffix == "parquet":
        return by_suffix
    if options.delimiter:
        return "csv"
    if _ARFF_START.match(start) and not options.skip:
        raise InputError(
            f"{file.name} is in Weka's ARFF format, which Thalweg does not read. Save it as CSV."
        )
    if by_suffix == "json" or _JSON_START.match(start):
        return "json"
    lines = [line for line in start.split("\n")[:_HEAD_LINES] if line.strip() and not line.startswith("#")]
    labelled = [LABEL.search(line) is not None for line in lines]
    if any(labelled[:1]) if by_suffix else 2 * sum(labelled) >= len(lines) > 0:
        return "fasttext" if options.header or not by_suffix else "csv"
    if not by_suffix and not options.text_column and _is_svmlight(lines):
        return "svmlight"
    return "text" if options.text_column and not _is_table(file) else "csv"


def _is_svmlight(lines: list[str]) -> bool:
    matches = [LINE.fullmatch(line) for line in lines]
    return 2 * sum(bool(match and match["pairs"]) for match in matches) >= len(lines) > 0


def _is_table(file: File) -> bool:
    """Whether a file that could be plain text has the text's column in a header, or cells on every line."""
    options, column = file.options, file.options.text_column or ""
    if options.header and file.suffix in TABLE_SUFFIXES:
        return True
    sample = take_sample(_head(file), replace(options, expected=(column,)))
    named = row_with_names(sample.rows, [column])
    if options.header and named is not None and (named == 0 or len(sample.rows[named]) > 1):
        below = Counter(len(row) for row in sample.rows[named + 1 :] if row)
        return len(sample.rows[named]) == 1 or 2 * below[len(sample.rows[named])] >= below.total()
    if not options.header and (column.isdigit() or file.suffix in TABLE_SUFFIXES):
        return column.isdigit() or sample.regularity == 1
    # In prose, a comma or a semicolon has a space after it.
    prose = sample.delimiter != "\t" and f"{sample.delimiter} " in _head(file).partition("\n")[0]
    regular = take_sample(_head(file), replace(options, quotes=False, expected=())).regularity == 1
    return sample.widths.total() > 1 and (regular or sample.regularity == 1) and not prose

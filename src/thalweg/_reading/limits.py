"""Sizes past which a file is refused, and the size of a batch."""

from thalweg._errors import InputError

MEGABYTE = 2**20

BATCH_BYTES = 16 * MEGABYTE
BATCH_CELLS = 2_000_000
PIPE_BYTES = 64 * MEGABYTE  # of a pipe's copy in memory, past which it moves to the temporary folder

MAX_CELL_BYTES = 16 * MEGABYTE
MAX_COLUMNS = 20_000
MAX_JSON_BYTES = 64 * MEGABYTE
MAX_JSON_DEPTH = 32
MAX_JSON_GAPS = 10_000_000  # cells of keys that records lack, where those are 99 in 100
MAX_SPARSE_INDEX = 2**24
MAX_SPARSE_GAPS = 2**20  # features to train on, where the file has under one value for every 100
MAX_WORKBOOK_BYTES = 1024 * MEGABYTE
MAX_WORKBOOK_CELLS = 30_000_000


def check_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Save data this wide in the svmlight format."
        )


def check_sparse_width(index: int, values: int, name: str) -> None:
    """A network has weights for every index up to the highest, whether any row uses it or not."""
    if index > max(100 * values, MAX_SPARSE_GAPS):
        raise InputError(
            f"{name} has an index of {index:,} but only {values:,} values, and the limit for so few is "
            f"{MAX_SPARSE_GAPS:,}. Number the features from 1, without gaps."
        )


def too_long(place: str) -> InputError:
    return InputError(
        f"{place} is longer than {MAX_CELL_BYTES // MEGABYTE} MB, which is the limit. Shorten or remove it."
    )

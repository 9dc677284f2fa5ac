"""One column's cells in a few plain Arrow types, whatever type they came in."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thalweg._errors import InputError
from thalweg._wording import quoted

# Up to this many cells, a Python loop is quicker than setting up Arrow's kernels.
FEW = 48

Cells: TypeAlias = pa.Array | pa.ChunkedArray

_STRINGS = frozenset({pa.string().id, pa.large_string().id})
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def is_string(array: Cells) -> bool:
    return array.type.id in _STRINGS


def is_list(array: Cells) -> bool:
    return isinstance(array.type, _LISTS)


def plain(array: Cells) -> pa.Array:
    """The cells in one piece, with dictionaries, views and extension types unwrapped."""
    if isinstance(array, pa.ChunkedArray):
        if array.num_chunks == 1:
            array = array.chunk(0)
        elif array.num_chunks == 0:
            array = pa.nulls(0, array.type)
        else:
            # One piece of the narrow string type cannot pass 2 GB.
            array = (array.cast(pa.large_string()) if is_string(array) else array).combine_chunks()
    kind = array.type
    if kind.id in _STRINGS:
        return array
    if isinstance(kind, pa.DictionaryType):
        return plain(array.dictionary).take(array.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return plain(array.storage)
    if pa.types.is_string_view(kind):
        return array.cast(pa.large_string())
    return array


def as_strings(array: Cells) -> pa.Array:
    """The cells as a CSV file would spell them. NaN becomes null, and a list its items."""
    array = plain(array)
    if is_string(array):
        return array
    if pa.types.is_floating(array.type):
        array = array.cast(pa.float32()) if pa.types.is_float16(array.type) else array
        array = pc.if_else(pc.is_nan(array), None, array)
    if is_list(array):
        rows = array.to_pylist()
        joined = [", ".join(str(item) for item in row or () if item is not None) for row in rows]
        return pa.array(joined, pa.large_string())
    try:
        return array.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array(
            [None if cell is None else str(cell) for cell in array.to_pylist()], pa.large_string()
        )


def read_text(array: Cells) -> pa.LargeStringArray:
    """The cells as text. A missing cell is the empty text."""
    strings = as_strings(array)
    if strings.null_count:
        strings = strings.fill_null("")
    return strings if pa.types.is_large_string(strings.type) else strings.cast(pa.large_string())


@dataclass(frozen=True)
class Distinct:
    """A column of strings as its distinct values, stripped, in order of first appearance.

    `codes` has an index into `values` for each row, and `counts` the rows of each value. A missing
    cell is "". Cells that differ in padding alone are one value.
    """

    codes: np.ndarray
    values: pa.Array
    counts: np.ndarray

    def first_row(self, index: int) -> int:
        return int(np.argmax(self.codes == index))


def distinct(array: Cells) -> Distinct:
    encoded = as_strings(array).dictionary_encode(null_encoding="encode")
    stripped = pc.utf8_trim_whitespace(encoded.dictionary.fill_null(""))
    codes = encoded.indices.to_numpy()
    if not stripped.equals(encoded.dictionary):
        merged = stripped.dictionary_encode()
        codes, stripped = merged.indices.to_numpy()[codes], merged.dictionary
    return Distinct(codes, stripped, np.bincount(codes, minlength=len(stripped)))


def matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {quoted(value)}. Choose one of: {', '.join(choices)}.")

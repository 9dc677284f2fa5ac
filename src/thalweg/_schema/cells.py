"""One column's cells in a few plain Arrow types, whatever type they came in."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._schema.lazy import pc
from thalweg._wording import quoted

# Up to this many cells, a Python loop is quicker than setting up Arrow's kernels, several times over for one
# row. It also spares a new process the imports of pandas and pyarrow.compute. A test holds both ways equal.
FEW = 48
EXACT = 2**53  # up to which a float holds every whole number

Cells: TypeAlias = pa.Array | pa.ChunkedArray

_STRINGS = frozenset({pa.string().id, pa.large_string().id})
_BINARIES = frozenset({pa.binary().id, pa.large_binary().id, pa.binary_view().id, pa.binary(1).id})
_LIST_VIEWS = (pa.ListViewType, pa.LargeListViewType)
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, *_LIST_VIEWS)


def is_string(array: Cells) -> bool:
    return array.type.id in _STRINGS


def is_list(array: Cells) -> bool:
    return isinstance(array.type, _LISTS)


def few_cells(cells: Sequence[object]) -> pa.Array | None:
    """Strings, floats or integers, with gaps, built from buffers since `pa.array` imports pandas."""
    present = [cell is not None and (type(cell) is not float or cell == cell) for cell in cells]
    kinds = {type(cell) for cell, there in zip(cells, present, strict=True) if there}
    if not kinds:
        return pa.nulls(len(cells))
    filled: list[Any] = [cell if there else None for cell, there in zip(cells, present, strict=True)]
    if kinds == {str}:
        texts = [(cell or "").encode() for cell in filled]
        kind, parts = pa.large_string(), [np.array([0, *accumulate(map(len, texts))]), b"".join(texts)]
    elif kinds in ({int}, {float}):
        kind, dtype = (pa.int64(), np.int64) if kinds == {int} else (pa.float64(), np.float64)
        parts = [np.array([0 if cell is None else cell for cell in filled], dtype)]
    else:
        return None
    valid = None if all(present) else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(kind, len(cells), [valid, *map(pa.py_buffer, parts)])


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    """Numbers or booleans as `pa.array` gives them, but without its import of pandas, which takes 0.3 s."""
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(data)])


def as_numpy(array: pa.Array) -> np.ndarray:
    """Numbers or booleans as `to_numpy` gives them, which imports pandas too."""
    if array.null_count or not len(array) or isinstance(array, pa.ChunkedArray):
        return array.to_numpy(zero_copy_only=False) if len(array) else np.empty(0, _dtype(array.type))
    data, stop = array.buffers()[1], array.offset + len(array)
    if pa.types.is_boolean(array.type):
        return np.unpackbits(np.frombuffer(data, np.uint8), count=stop, bitorder="little")[
            array.offset :
        ].view(bool)
    return np.frombuffer(data, _dtype(array.type), stop)[array.offset :]


def _dtype(kind: pa.DataType) -> str:
    return f"float{kind.bit_width}" if pa.types.is_floating(kind) else str(kind)


def plain(array: Cells) -> pa.Array:
    """The cells in one piece, with dictionaries, views, extension types and UTF-8 bytes unwrapped."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else _joined(array)
    kind = array.type
    if kind.id in _STRINGS:
        return array
    if isinstance(kind, pa.DictionaryType):
        return plain(array.dictionary).take(array.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return plain(array.storage)
    if isinstance(kind, _LIST_VIEWS):
        ends = np.concatenate([[0], np.cumsum(array.value_lengths().fill_null(0))])
        return pa.LargeListArray.from_arrays(ends, array.flatten(), mask=array.is_null())
    if kind.id in _BINARIES or pa.types.is_string_view(kind):
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.large_string())
    return array


def _joined(array: pa.ChunkedArray) -> pa.Array:
    if not array.num_chunks:
        return pa.nulls(0, array.type)
    if isinstance(array.type, pa.DictionaryType):
        # Arrow cannot unify dictionaries that hold a null, or that together outgrow their indices.
        array = pa.chunked_array([plain(chunk.dictionary).take(chunk.indices) for chunk in array.chunks])
    # One piece of the narrow string type cannot pass 2 GB.
    return (array.cast(pa.large_string()) if is_string(array) else array).combine_chunks()


def as_strings(array: Cells) -> pa.Array:
    """The cells as a CSV file would spell them. NaN becomes null, and a list its items."""
    array = plain(array)
    if is_string(array):
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), pa.large_string())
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


def as_list(array: Cells) -> list[str]:
    """A few cells as stripped strings. A missing cell is empty."""
    array = plain(array)
    cells = (array if pa.types.is_integer(array.type) else as_strings(array)).to_pylist()
    return ["" if cell is None else str(cell).strip() for cell in cells]


def read_text(array: Cells) -> pa.LargeStringArray:
    """The cells as text. A missing cell is the empty text."""
    strings = as_strings(array)
    if strings.null_count and len(strings) <= FEW:
        return few_cells([cell or "" for cell in strings.to_pylist()])
    return _wide(_filled(strings))


_EMPTY = pa.StringArray.from_buffers(1, pa.py_buffer(bytes(8)), pa.py_buffer(b""))


def _filled(strings: pa.Array) -> pa.Array:
    return pc.coalesce(strings, _EMPTY.cast(strings.type)[0]) if strings.null_count else strings


def _wide(strings: pa.Array) -> pa.LargeStringArray:
    """Strings with no gaps, under 64-bit offsets. Arrow's `cast` would import its compute module."""
    if pa.types.is_large_string(strings.type) or not len(strings):
        return strings if len(strings) else pa.nulls(0, pa.large_string())
    _, offsets, data = strings.buffers()
    wide = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset).astype(np.int64)
    return pa.LargeStringArray.from_buffers(len(strings), pa.py_buffer(wide), data or pa.py_buffer(b""))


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
    if 0 < len(array) <= FEW:
        places: dict[str, int] = {}
        codes = np.array([places.setdefault(cell, len(places)) for cell in as_list(array)], np.int32)
        return Distinct(codes, few_cells(list(places)), np.bincount(codes))
    encoded = as_strings(array).dictionary_encode(null_encoding="encode")
    stripped = pc.utf8_trim_whitespace(_filled(encoded.dictionary))
    codes = as_numpy(encoded.indices)
    if not stripped.equals(encoded.dictionary):
        merged = stripped.dictionary_encode()
        codes, stripped = as_numpy(merged.indices)[codes], merged.dictionary
    return Distinct(codes, stripped, np.bincount(codes, minlength=len(stripped)))


def matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return as_numpy(pc.match_substring_regex(strings, pattern))


def holds(strings: pa.Array, sign: str) -> bool:
    """Whether any cell has this ASCII sign, by a look at the bare bytes."""
    _, offsets, data = strings.buffers()
    if not len(strings) or data is None:
        return False
    ends = np.frombuffer(
        offsets,
        np.int64 if pa.types.is_large_string(strings.type) else np.int32,
        strings.offset + len(strings) + 1,
    )
    return sign.encode() in data[int(ends[strings.offset]) : int(ends[-1])].to_pybytes()


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {quoted(value)}. Choose one of: {', '.join(choices)}.")

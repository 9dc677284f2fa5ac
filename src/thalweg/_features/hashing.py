"""A hash of each row's cells, which is the same in any file, batch or release.

A fitter's fingerprints only compare the rows of one table. These hashes are stored with a model, so a change
to them would make its training rows look new. Tests pin them.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._compiled.jit import ReadBytes, ReadInt64s, UInt64s, kernel
from thalweg._features.encoder import READERS, Encoder
from thalweg._features.interface import bits
from thalweg._features.matrices import MatrixFitter
from thalweg._features.text.counting import buffers
from thalweg._schema.categories import read_categories
from thalweg._schema.cells import few_cells, read_text
from thalweg._schema.frames import as_column

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: Hashes) -> Hashes:
    """SplitMix64's mixing: one to one, and every bit of a result depends on every bit of its value."""
    values = values * _ODD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)


def row_hashes(
    encoder: Encoder, X: Any, numbers: dict[int, NDArray[np.float64]] | None = None, threads: int = 1
) -> Hashes:
    """A hash of the columns that `encoder` uses, for each row of an X from `read_input`.

    Letter case, spacing and a fraction's digits past single precision do not count. `numbers` has any columns
    that are parsed already, by their places among those that are used.
    """
    if encoder.matrix:
        if isinstance(X, pa.Table):
            X = encoder.numbers(X)
        elif encoder.columns and X.shape[1] == len(encoder.columns):
            X = X[:, encoder.places]
        return mixed(MatrixFitter(_single(X), raw=True).fingerprints(threads))

    hashes = np.zeros(X.shape[0], np.uint64)
    for place, cells in enumerate(encoder.cells(X)):
        column = encoder.used[place]
        if column.role == "text":
            own = _text_hashes(read_text(cells))
        elif column.role == "category":
            own = _category_hashes(cells)
        else:
            values = (numbers or {}).get(place)
            values = READERS[column.role](cells, column) if values is None else values
            whole = np.floor(values)
            own = bits(whole if column.role == "date" else np.where(whole == values, whole, _single(values)))
        hashes = (hashes ^ own) * _ODD
        hashes ^= hashes >> np.uint64(32)
    return mixed(hashes)


def group_hashes(groups: Any) -> Hashes:
    """A hash of each row's group, or 0 for a row that has none."""
    return mixed(_category_hashes(as_column(groups)))


def _single(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def _category_hashes(cells: Any) -> Hashes:
    codes, keys, _ = read_categories(cells)
    return _text_hashes(few_cells([*keys, ""]))[codes]


def _text_hashes(texts: pa.Array) -> Hashes:
    hashes = np.empty(len(texts), np.uint64)
    _hash_texts(*buffers(texts), hashes)
    return hashes


@kernel
def _hash_texts(data: ReadBytes, offsets: ReadInt64s, hashes: UInt64s) -> None:
    """Sums a hash of every run of eight bytes, after leaving out spaces and the bit of ASCII's case."""
    for row in range(len(hashes)):
        total, run = np.uint64(0), np.uint64(0)
        for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            byte = np.uint64(data[place])
            counts = np.uint64(byte > 32)
            run = run << np.uint64(8) * counts | (byte | np.uint64(32)) * counts
            product = run * _ODD
            total += (product ^ product >> np.uint64(32)) * counts
        hashes[row] = total

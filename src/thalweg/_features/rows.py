"""Sparse rows as three bare arrays, which cost nothing to make and which kernels take as they are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.jit import Float32s, Int32s, Int64s, ReadFloat32s, ReadInt32s, ReadInt64s, kernel
from thalweg._compiled.threads import in_parallel, row_spans
from thalweg._errors import InputError
from thalweg._schema.lazy import sparse

_ROWS_IN_CACHE = 1024


class Rows(NamedTuple):
    """CSR: row r has `values` at the columns `indices`, from indptr[r] to indptr[r + 1]."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float32]

    def matrix(self, width: int) -> sparse.csr_array:
        if self.indptr[-1] >= 2**31:
            raise InputError(
                "These rows encode to over 2³¹ numbers. Train with the command, which streams large files."
            )
        shape = len(self.indptr) - 1, width
        return sparse.csr_array((self.values, self.indices, self.indptr.astype(np.int32)), shape)


class Repeated(NamedTuple):
    """Row r is row `codes[r]` of `distinct`. They are written out only once, beside the other columns'."""

    distinct: Rows
    codes: NDArray[np.int32]


class ColumnRows(NamedTuple):
    """Each column's encoded rows and its number of inputs, before they are put side by side."""

    parts: Sequence[Rows | Repeated]
    widths: Sequence[int]


def stack(parts: Sequence[Rows]) -> Rows:
    """One run of rows after another."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0] + [part.indptr[-1] for part in parts])
    ends = [part.indptr[1:] + start for part, start in zip(parts, starts, strict=False)]
    indices = np.concatenate([part.indices for part in parts])
    values = np.concatenate([part.values for part in parts])
    return Rows(np.concatenate([[0], *ends]), indices, values)


def side_by_side(parts: Sequence[Rows | Repeated], widths: Sequence[int], threads: int = 1) -> Rows:
    """The same rows of several columns, joined."""
    whole, starts = [part for part in parts if isinstance(part, Rows)], [0, *accumulate(widths)]
    if len(whole) == len(parts) == 1:
        return whole[0]
    if len(whole) == len(parts) and len(whole[0].indptr) == 2:
        indices = np.concatenate([part.indices + start for part, start in zip(whole, starts, strict=False)])
        values = np.concatenate([part.values for part in whole])
        return Rows(np.array([0, len(values)], np.int64), indices, values)

    each = np.arange(len(whole[0].indptr) - 1 if whole else 0, dtype=np.int32)
    coded = [Repeated(part, each) if isinstance(part, Rows) else part for part in parts]
    indptr = np.zeros(len(coded[0].codes) + 1, np.int64)
    np.cumsum(sum(np.diff(rows.indptr).take(codes) for rows, codes in coded), out=indptr[1:])
    joined = Rows(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32))
    ends = indptr.copy()

    def join(span: tuple[int, int]) -> None:
        for first in range(*span, _ROWS_IN_CACHE):
            run = slice(first, min(first + _ROWS_IN_CACHE, span[1]))
            for (rows, codes), start in zip(coded, starts, strict=False):
                _append_rows(*rows, codes[run], start, ends[run], joined.indices, joined.values)

    in_parallel(join, row_spans(indptr, threads), threads)
    return joined


@kernel
def _append_rows(
    indptr: ReadInt64s, indices: ReadInt32s, values: ReadFloat32s, codes: ReadInt32s, shift: int,
    ends: Int64s, all_indices: Int32s, all_values: Float32s,
) -> None:  # fmt: skip
    """Add the entries of each row's code, `shift` columns along, at `ends[row]`, and move the ends on."""
    for row in range(len(codes)):
        end, code = np.uint64(ends[row]), codes[row]
        for entry in range(np.uint64(indptr[code]), np.uint64(indptr[code + 1])):
            all_indices[end], all_values[end] = indices[entry] + shift, values[entry]
            end += np.uint64(1)
        ends[row] = end

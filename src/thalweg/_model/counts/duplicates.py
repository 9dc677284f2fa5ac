"""Telling copies of a row from new rows, since only new ones are evidence."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.jit import ReadInt32s, ReadInt64s, ReadUInt32s, UInt64s, kernel
from thalweg._compiled.threads import in_parallel, row_spans
from thalweg._features.categorical import CategoryEncoder
from thalweg._features.encoder import Encoder
from thalweg._features.matrices import MatrixFitter
from thalweg._features.numeric import NumberEncoder
from thalweg._features.text.tokens import WORD, term_kinds
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._schema.lazy import is_sparse

SEEN_BYTES = 1 << 15
_ODD = np.uint64(0x9E3779B97F4A7C15)


def row_prints(encoder: Encoder, x: Any, threads: int = 1, known: Any = slice(None)) -> NDArray[np.uint64]:
    """A number for each encoded row, from its `known` inputs, which stays as the vocabulary grows.

    Of a text, only the set of words counts.
    """
    if not is_sparse(x):
        return MatrixFitter(x, raw=True).fingerprints()
    parts = []
    for place, own in enumerate(encoder.encoders or [encoder.matrix]):
        assert own
        salts = np.arange(2 + (place << 24), 2 + (place << 24) + 2 * own.width, 2).astype(np.uint32)
        parts.append(salts * (term_kinds(own.keys) == WORD) if isinstance(own, TextEncoder) else salts + 1)
    if encoder.embedding:  # a text's vector varies in its last digits with the texts around it
        parts.append(np.zeros(encoder.embedding.width, np.uint32))
    salts = np.zeros(encoder.n_inputs, np.uint32)
    salts[known] = np.concatenate(parts)[known]
    indptr, prints = x.indptr.astype(np.int64), np.empty(x.shape[0], np.uint64)
    indices, bits = np.ascontiguousarray(x.indices, np.int32), np.ascontiguousarray(x.data, np.float32)

    def print_span(span: tuple[int, int]) -> None:
        _sum_salts(indptr[span[0] :], indices, bits.view(np.uint32), salts, prints[span[0] : span[1]])

    in_parallel(print_span, row_spans(indptr, threads, least=1_000_000), threads)
    return prints


@kernel
def _sum_salts(
    indptr: ReadInt64s, indices: ReadInt32s, bits: ReadUInt32s, salts: ReadUInt32s, prints: UInt64s
) -> None:
    """An odd salt takes in its input's value, an even one only its presence, and zero nothing."""
    for row in range(len(prints)):
        total = np.uint64(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            salt = np.uint64(salts[np.uint64(indices[entry])])
            mixed = (salt | (salt & np.uint64(1)) * np.uint64(bits[entry]) << np.uint64(32)) * _ODD
            total += mixed ^ mixed >> np.uint64(29)
        prints[row] = total


def repeats_by_nature(encoder: Encoder, rows: int) -> bool:
    """Whether the columns allow so few different rows that separate cases are bound to look alike."""
    levels = [
        len(own.keys)
        if isinstance(own, CategoryEncoder)
        else max(map(len, own.knots), default=2)
        if isinstance(own, NumberEncoder)
        else math.inf
        for own in encoder.encoders
    ]
    return bool(levels) and 5 * math.prod(map(float, levels)) <= rows


def one_of_each(prints: NDArray[np.uint64]) -> NDArray[np.intp]:
    """A row for each print. Copies may differ in their labels, so their order must not choose among them."""
    order = np.random.default_rng(0).permutation(len(prints))
    return np.sort(order[np.unique(prints[order], return_index=True)[1]])


def were_seen(seen: NDArray[np.uint8], prints: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """`seen` has one bit for many possible rows, so it may mistake a new row for a copy, but holds none."""
    return np.unpackbits(seen).view(bool)[_bit(prints)]


def with_seen(seen: NDArray[np.uint8], prints: NDArray[np.uint64]) -> NDArray[np.uint8]:
    bits = np.unpackbits(seen)
    bits[_bit(prints)] = 1
    return np.packbits(bits)


def _bit(prints: NDArray[np.uint64]) -> NDArray[np.intp]:
    return ((prints * _ODD >> np.uint64(40)) % np.uint64(8 * SEEN_BYTES)).astype(np.intp)

"""Counting the terms of many texts, with a result that does not depend on the number of threads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel, row_spans
from thalweg._errors import InputError
from thalweg._features.rows import Rows, stack
from thalweg._features.text import row_kernels
from thalweg._features.text import table_kernels as kernels
from thalweg._features.text.tokens import USUAL_ROOM, Grams, Scratch, characters, most_terms, scratch_for
from thalweg._messages import Row

_CALL_BYTES = 4_000_000  # of text per kernel call, so that Ctrl-C is answered
_MOST_ROOM = 1 << 22  # for one text's terms, at 32 bytes each. It is full at two thirds


def buffers(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The UTF-8 bytes and row offsets of a large-string array, without a copy."""
    _, offsets, data = texts.buffers()
    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    return np.frombuffer(data or b"", np.uint8), np.frombuffer(
        offsets, np.int64, len(texts) + 1, 8 * texts.offset
    )


def key_table(keys: NDArray[np.uint64], room: int = 0) -> NDArray[np.uint64]:
    """A table from each key to its position, with room for `room` keys in all."""
    slots = np.zeros(2 << int(1.5 * max(len(keys), room, 1)).bit_length(), np.uint64)
    kernels.insert_keys(slots, 0, keys)
    return slots


def look_up(
    texts: pa.Array, grams: Grams, slots: NDArray[np.uint64], threads: int
) -> tuple[Rows, NDArray[np.int64]]:
    """The counts of the terms in `slots`, and each text's number of distinct terms, known or not."""
    data, all_offsets = buffers(texts)
    lengths = np.empty(len(texts), np.int64)

    def look_up_span(span: tuple[int, int]) -> Rows:
        offsets = all_offsets[span[0] : span[1] + 1]
        longest, counts = _start(offsets, grams)
        scratch, row = scratch_for(longest, grams), 0
        while row < len(offsets) - 1:
            counts = _with_room(counts, row, len(scratch.keys))
            done = kernels.look_up_terms(
                *(data, _next_call(offsets, row), characters(), grams, scratch, slots),
                *(counts.indptr[row:], counts.indices, counts.values, lengths[span[0] + row :]),
            )
            scratch, row = scratch if done else _larger(scratch, longest, grams, span[0] + row), row + done
        return Rows(counts.indptr, counts.indices[: counts.indptr[-1]], counts.values[: counts.indptr[-1]])

    return stack(in_parallel(look_up_span, row_spans(all_offsets, threads), threads)), lengths


@dataclass(frozen=True)
class Corpus:
    """Every term of some texts, numbered in order of first use.

    Each part is a run of rows with a numbering of its own, which `numberings` maps to the common one.
    """

    keys: NDArray[np.uint64]
    spans: NDArray[np.int64]  # (terms, 2): where a term is spelled in `data`
    data: NDArray[np.uint8]
    parts: list[Rows]
    numberings: list[NDArray[np.int32]]
    threads: int

    def lengths(self) -> NDArray[np.int64]:
        """Each text's number of distinct terms."""
        return np.concatenate([np.diff(part.indptr) for part in self.parts])

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each text, equal for texts that differ only in case or spacing."""
        prints = np.empty(sum(len(part.indptr) - 1 for part in self.parts), np.uint64)
        self._each(
            lambda part, numbering, rows: row_kernels.sum_keys(*part, self.keys.take(numbering), prints[rows])
        )
        return prints

    def rows_with(self, counted: NDArray[np.bool_]) -> NDArray[np.int32]:
        """For each term, how many of the `counted` rows hold it."""
        lengths = counted.astype(np.int64)

        def count_part(part: Rows, numbering: NDArray[np.int32], rows: slice) -> NDArray[np.int32]:
            by_class, starts = (
                np.zeros(len(numbering), np.int32),
                np.concatenate([[0], np.cumsum(lengths[rows])]),
            )
            row_kernels.count_by_class(
                part.indptr, part.indices, starts, np.zeros(starts[-1], np.int32), 1, by_class
            )
            return by_class

        total = np.zeros(len(self.keys), np.int32)
        for numbering, by_class in zip(self.numberings, self._each(count_part), strict=True):
            np.add.at(total, numbering, by_class)
        return total

    def select(self, terms: NDArray[Any]) -> Rows:
        """The counts of `terms` alone, numbered as they are listed."""
        columns = np.full(len(self.keys), -1, np.int32)
        columns[terms] = np.arange(len(terms))
        indptr = np.zeros(sum(len(part.indptr) - 1 for part in self.parts) + 1, np.int64)

        def measure(part: Rows, numbering: NDArray[np.int32], rows: slice) -> NDArray[np.int32]:
            local = columns.take(numbering)
            row_kernels.count_kept(part.indptr, part.indices, local, indptr[1:][rows])
            return local

        local = dict(zip(map(id, self.parts), self._each(measure), strict=True))
        np.cumsum(indptr, out=indptr)
        pa.default_memory_pool().release_unused()  # a fit's memory peaks here, so hand back what is free
        kept = Rows(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32))
        self._each(
            lambda part, _, rows: row_kernels.copy_kept(
                *part, local[id(part)], indptr[rows.start :], *kept[1:]
            )
        )
        return kept

    def _each(self, function: Callable[[Rows, NDArray[np.int32], slice], Any]) -> list[Any]:
        firsts = np.cumsum([0] + [len(part.indptr) - 1 for part in self.parts])
        work = list(zip(self.parts, self.numberings, map(slice, firsts, firsts[1:]), strict=False))
        return in_parallel(lambda item: function(*item), work, self.threads)

    def spellings(self, terms: NDArray[Any]) -> pa.Array:
        """Each of `terms` as the texts spell it; empty for a run of letters."""
        return strings_at(self.data, self.spans.take(terms, axis=0))


def strings_at(data: NDArray[np.uint8], spans: NDArray[np.int64]) -> pa.Array:
    """The strings between each pair of byte positions."""
    offsets = np.append(0, np.cumsum(spans[:, 1] - spans[:, 0], dtype=np.int64))
    joined = np.empty(offsets[-1], np.uint8)
    kernels.copy_spans(data, spans.ravel(), joined)
    return pa.LargeStringArray.from_buffers(len(spans), pa.py_buffer(offsets), pa.py_buffer(joined))


def count(texts: pa.Array, grams: Grams, threads: int) -> Corpus:
    """Find and count every term of `texts`."""
    data, offsets = buffers(texts)
    counted = in_parallel(
        lambda span: _count_run(data, offsets, span, grams), row_spans(offsets, threads), threads
    )
    terms, numberings = counted[0][0], [np.arange(counted[0][0].known, dtype=np.int32)]
    numberings += [terms.absorb(other, threads) for other, _ in counted[1:]]
    spans = terms.spans[: 2 * terms.known].reshape(-1, 2)
    return Corpus(terms.keys[: terms.known], spans, data, [part for _, part in counted], numberings, threads)


class _Terms:
    """A growing table of terms."""

    def __init__(self, data: NDArray[np.uint8], expected: int) -> None:
        self.data, self.known, self.unlisted = data, 0, 0
        self.keys, self.spans = np.empty(0, np.uint64), np.empty(0, np.int64)
        self.make_room(expected)

    def make_room(self, more: int) -> None:
        if self.known + more > len(self.keys):
            self.slots = key_table(self.keys[: self.known], self.known + more)
            self._grow(_room(self.slots))
            kernels.mark_capitalised(self.slots, self.keys[: self.known], self.spans, self.data)

    def absorb(self, other: "_Terms", threads: int) -> NDArray[np.int32]:
        """Add the terms of later texts, and return their numbers here.

        Only one thread can write to the table, so the new terms stay out of it until another call needs them.
        """
        known, listed = self.known, self.known - self.unlisted
        if known > _room(self.slots):
            self.slots = key_table(self.keys[:known])
        else:
            kernels.insert_keys(self.slots, listed, self.keys[listed:known])
        keys, numbering = other.keys[: other.known], np.empty(other.known, np.int32)
        shares = [slice(len(keys) * k // threads, len(keys) * (k + 1) // threads) for k in range(threads)]
        in_parallel(
            lambda share: kernels.find_keys(self.slots, keys[share], numbering[share]), shares, threads
        )
        new = np.flatnonzero(numbering < 0)
        numbering[new] = np.arange(known, known + len(new), dtype=np.int32)
        if known + len(new) > len(self.keys):
            self._grow(2 * (known + len(new)))

        def merge(share: slice) -> None:
            spans = other.spans[2 * share.start :]
            kernels.merge_terms(self.data, keys[share], spans, numbering[share], known, self.keys, self.spans)

        in_parallel(merge, shares, threads)
        self.known, self.unlisted = known + len(new), len(new)
        return numbering

    def _grow(self, room: int) -> None:
        self.keys = _grown(self.keys[: self.known], room)
        self.spans = _grown(self.spans[: 2 * self.known], 2 * room)


def _room(slots: NDArray[np.uint64]) -> int:
    """How many keys a table holds before its lookups slow down."""
    return len(slots) * 3 // 8


def _larger(scratch: Scratch, longest: int, grams: Grams, row: int) -> Scratch:
    """More working space, for the text at position `row`, which has outgrown `scratch`."""
    if len(scratch.keys) >= _MOST_ROOM:
        cause = f" has more distinct words and phrases than the limit of {_MOST_ROOM * 2 / 3e6:.1f} million."
        raise InputError("The text in ", Row(row + 1), cause, " Split it into several rows, or shorten it.")
    return scratch_for(longest, grams, scratch)


def _count_run(
    data: NDArray[np.uint8], offsets: NDArray[np.int64], span: tuple[int, int], grams: Grams
) -> tuple[_Terms, Rows]:
    offsets = offsets[span[0] : span[1] + 1]
    longest, counts = _start(offsets, grams)
    scratch, row = scratch_for(longest, grams), 0
    terms = _Terms(data, _expected_terms(int(offsets[-1] - offsets[0]), grams))
    while row < len(offsets) - 1:
        counts = _with_room(counts, row, len(scratch.keys))
        call = _next_call(offsets, row)
        done, terms.known, wanted = kernels.count_terms(
            *(data, call, characters(), grams, scratch, terms.slots, terms.keys, terms.spans, terms.known),
            *(counts.indptr[row:], counts.indices, counts.values),
        )
        terms.make_room(wanted)
        row += done
        scratch = scratch if wanted >= 0 else _larger(scratch, longest, grams, span[0] + row)
    if span[0]:  # only the first run's table is looked into again
        del terms.slots
    return terms, counts


def _expected_terms(size: int, grams: Grams) -> int:
    """By Heaps' law. A table that is too large wastes the cache, and one that is too small is rebuilt."""
    return min(int(size**0.8 * (grams.words - 0.3 + bool(grams.longest))), 1 << 22) + 1


def _start(offsets: NDArray[np.int64], grams: Grams) -> tuple[int, Rows]:
    """The longest text's size, and empty counts with room for ordinary prose."""
    size = int(offsets[-1] - offsets[0])
    longest = size if len(offsets) <= 2 else int(np.diff(offsets).max())
    room = most_terms(size, grams) // 4 + min(most_terms(longest, grams), USUAL_ROOM)
    return longest, Rows(
        np.zeros(len(offsets), np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    )


def _with_room(counts: Rows, row: int, more: int) -> Rows:
    used = int(counts.indptr[row])
    if used + more <= len(counts.indices):
        return counts
    room = 2 * used + more
    return Rows(counts.indptr, _grown(counts.indices[:used], room), _grown(counts.values[:used], room))


def _grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    grown = np.empty(size, array.dtype)
    grown[: len(array)] = array
    return grown


def _next_call(offsets: NDArray[np.int64], row: int) -> NDArray[np.int64]:
    if offsets[-1] - offsets[row] <= _CALL_BYTES:
        return offsets[row:]
    return offsets[row : np.searchsorted(offsets, offsets[row] + _CALL_BYTES) + 1]

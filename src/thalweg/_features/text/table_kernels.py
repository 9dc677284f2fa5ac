"""Kernels that count terms and look them up.

A table maps keys to indices by open addressing: slot i holds a key at 2i, or zero, and its index at 2i + 1.
Its lookups miss the cache, so each loop first asks for the slots that it is about to need.
"""

import numpy as np

from thalweg._compiled.instructions import prefetch
from thalweg._compiled.jit import (
    Bytes,
    Float32s,
    Int32s,
    Int64s,
    ReadBytes,
    ReadInt32s,
    ReadInt64s,
    ReadUInt32s,
    ReadUInt64s,
    UInt64s,
    inlined,
    kernel,
)
from thalweg._features.text.tokens import Grams, Scratch, find_terms

_AHEAD = 24
_ONE, _TWO = np.uint64(1), np.uint64(2)
_INDEX = np.uint64(0xFFFFFFFF)
_CAPITALISED = np.uint64(1 << 32)


@inlined
def _home(slots: ReadUInt64s, key: np.uint64) -> np.uint64:
    return (key >> np.uint64(20)) & np.uint64(len(slots) - 2)


@inlined
def _slot(slots: ReadUInt64s, key: np.uint64) -> np.uint64:
    """Where `key` is, or the empty slot where it belongs."""
    slot = _home(slots, key)
    while slots[slot] != key and slots[slot] != 0:
        slot = (slot + _TWO) & np.uint64(len(slots) - 2)
    return slot


@inlined
def _is_capital(byte: int) -> bool:
    return 65 <= byte <= 90


@kernel
def insert_keys(slots: UInt64s, known: int, keys: ReadUInt64s) -> None:
    """Add keys that the table lacks, numbered from `known`."""
    for place in range(len(keys)):
        prefetch(slots, _home(slots, keys[min(place + _AHEAD, len(keys) - 1)]))
        slot = _slot(slots, keys[place])
        slots[slot], slots[slot + _ONE] = keys[place], known + place


@kernel
def find_keys(slots: ReadUInt64s, keys: ReadUInt64s, indices: Int32s) -> None:
    """Each key's index in the table, or −1."""
    for place in range(len(keys)):
        prefetch(slots, _home(slots, keys[min(place + _AHEAD, len(keys) - 1)]))
        slot = _slot(slots, keys[place])
        indices[place] = np.int64(slots[slot + _ONE]) if slots[slot] else -1


@kernel
def count_terms(
    data: ReadBytes,
    offsets: ReadInt64s,
    table: ReadUInt32s,
    grams: Grams,
    scratch: Scratch,
    slots: UInt64s,
    keys: UInt64s,
    spans: Int64s,
    known: int,
    indptr: Int64s,
    indices: Int32s,
    counts: Float32s,
) -> tuple[int, int, int]:
    """Count the terms of texts into CSR arrays, adding new terms to the table, `keys` and `spans`.

    A term's span is the bytes of its first use, or of its first use that does not begin with an ASCII
    capital. Stops when out of room, and returns the rows done, the terms known and the room wanted,
    which is −1 if it is `scratch` that is too small.
    """
    for row in range(len(offsets) - 1):
        text, entry = data[offsets[row] : offsets[row + 1]], indptr[row]
        found = find_terms(text, table, grams, scratch)
        if found < 0 or known + found > len(keys) or entry + found > len(indices):
            return row, known, found
        for term in range(min(found, _AHEAD)):
            prefetch(slots, _home(slots, scratch.keys[term]))
        row_indices, row_counts = indices[entry:], counts[entry:]
        for term in range(found):
            prefetch(slots, _home(slots, scratch.keys[np.uint64(min(term + _AHEAD, found - 1))]))
            key, before = scratch.keys[term], known
            slot = _slot(slots, key)
            if slots[slot] == 0:
                slots[slot], slots[slot + _ONE], keys[known] = key, np.uint64(known) | _CAPITALISED, key
                spans[2 * known] = spans[2 * known + 1] = 0
                known += 1
            index = np.int64(slots[slot + _ONE] & _INDEX)
            if slots[slot + _ONE] & _CAPITALISED:
                first, length = divmod(scratch.origins[term], 4)
                plain = length == 0 or not _is_capital(text[scratch.starts[first]])
                if length and (plain or known > before):
                    spans[2 * index] = offsets[row] + scratch.starts[first]
                    spans[2 * index + 1] = offsets[row] + scratch.stops[first + length - 1]
                if plain:
                    slots[slot + _ONE] = index
            row_indices[term], row_counts[term] = index, scratch.counts[term]
        indptr[row + 1] = entry + found
    return len(offsets) - 1, known, 0


@kernel
def mark_capitalised(slots: UInt64s, keys: ReadUInt64s, spans: ReadInt64s, data: ReadBytes) -> None:
    """Tell a rebuilt table which terms still await a plain spelling."""
    for term in range(len(keys)):
        if spans[2 * term + 1] and _is_capital(data[spans[2 * term]]):
            slots[_slot(slots, keys[term]) + _ONE] |= _CAPITALISED


@kernel
def merge_terms(
    data: ReadBytes, keys: ReadUInt64s, spans: ReadInt64s, numbering: ReadInt32s, known: int,
    all_keys: UInt64s, all_spans: Int64s,
) -> None:  # fmt: skip
    """Record the terms of later texts under their common numbers, spelled as `count_terms` would."""
    for term in range(len(keys)):
        index, start, stop = numbering[term], spans[2 * term], spans[2 * term + 1]
        if index >= known or (
            stop and _is_capital(data[all_spans[2 * index]]) and not _is_capital(data[start])
        ):
            all_keys[index], all_spans[2 * index], all_spans[2 * index + 1] = keys[term], start, stop


@kernel
def copy_spans(data: ReadBytes, spans: ReadInt64s, joined: Bytes) -> None:
    """Write the spans of `data` one after another."""
    size = 0
    for span in range(len(spans) // 2):
        for byte in data[spans[2 * span] : spans[2 * span + 1]]:
            joined[size] = byte
            size += 1


@kernel
def look_up_terms(
    data: ReadBytes,
    offsets: ReadInt64s,
    table: ReadUInt32s,
    grams: Grams,
    scratch: Scratch,
    slots: ReadUInt64s,
    indptr: Int64s,
    indices: Int32s,
    counts: Float32s,
    lengths: Int64s,
) -> int:
    """Count the known terms of texts into CSR arrays; `lengths` counts the unknown ones too.

    Stops when out of room, and returns the rows done.
    """
    for row in range(len(offsets) - 1):
        entry = indptr[row]
        found = find_terms(data[offsets[row] : offsets[row + 1]], table, grams, scratch)
        if found < 0 or entry + found > len(indices):
            return row
        for term in range(min(found, _AHEAD)):
            prefetch(slots, _home(slots, scratch.keys[term]))
        for term in range(found):
            prefetch(slots, _home(slots, scratch.keys[np.uint64(min(term + _AHEAD, found - 1))]))
            slot = _slot(slots, scratch.keys[term])
            indices[np.uint64(entry)], counts[np.uint64(entry)] = slots[slot + _ONE], scratch.counts[term]
            entry += slots[slot] != 0
        indptr[row + 1], lengths[row] = entry, found
    return len(offsets) - 1

"""The tokeniser: one UTF-8 text to the 64-bit keys of its distinct terms.

A token is a run of letters and digits, or one other character that is not a space. A term is a token, a
phrase of two or three tokens, or a run of letters inside a token. The low two bits of a key give its kind.
Stored models depend on these keys: changing one needs a new encoder version.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.jit import Int32s, ReadBytes, ReadUInt32s, ReadUInt64s, UInt64s, helper, inlined

WORD, PHRASE, LETTERS = 1, 2, 3
SPACE, LETTER, SINGLE, MARK = range(4)
VALUE = (1 << 30) - 1
BASE = np.uint64(0x9E3779B97F4A7C15)
ODD = np.uint64(0xD6E8FEB86659FD93)
EDGE = np.uint64(32)
USUAL_ROOM = 1 << 21  # for the distinct terms of one text


class Grams(NamedTuple):
    """Which terms are made: phrases of up to `words` tokens, and runs of `shortest` to `longest` letters."""

    words: int = 1
    shortest: int = 0
    longest: int = 0


class Scratch(NamedTuple):
    """One thread's working space. After `find_terms`, the last three describe the text's distinct terms."""

    hashes: UInt64s
    starts: Int32s
    stops: Int32s
    letters: UInt64s
    seen: Int32s
    keys: UInt64s
    counts: Int32s
    origins: Int32s  # the index of the token at which a term first begins, times four, plus its length


def term_kinds(keys: ReadUInt64s) -> NDArray[np.uint8]:
    """Whether each term is a WORD, a PHRASE or LETTERS."""
    return keys.astype(np.uint8) & np.uint8(3)


def most_terms(size: int, grams: Grams) -> int:
    """An upper bound on the terms in a text of `size` bytes."""
    return (size + 2) * (grams.words + (3 * (grams.longest - grams.shortest + 1) if grams.longest else 0))


def scratch_for(size: int, grams: Grams, too_small: Scratch | None = None) -> Scratch:
    """Working space for texts of up to `size` bytes. A huge one seldom has as many terms as it might."""
    tokens = size + 3
    terms = 2 * len(too_small.keys) if too_small else min(most_terms(size, grams), USUAL_ROOM)
    wide, narrow = np.empty(2 * tokens + terms, np.uint64), np.empty(2 * tokens + 10 * terms, np.int32)
    rest = narrow[2 * tokens :]
    return Scratch(
        hashes=wide[:tokens],
        starts=narrow[:tokens],
        stops=narrow[tokens : 2 * tokens],
        letters=wide[tokens : 2 * tokens],
        seen=rest[2 * terms :],
        keys=wide[2 * tokens :],
        counts=rest[:terms],
        origins=rest[terms : 2 * terms],
    )


@cache
def characters() -> ReadUInt32s:
    """Each code point's kind and folded value; `tools/character_table.py` defines them."""
    with files(__package__).joinpath("characters.npz").open("rb") as file:
        table = np.load(file)["difference"]
    for start in range(0, len(table), 1 << 16):
        table[start : start + (1 << 16)] += np.arange(start, start + (1 << 16), dtype=np.uint32)
    return table


@inlined
def _decode(text: ReadBytes, at: int) -> tuple[int, int]:
    """The code point at a byte position and the position after it. Broken UTF-8 stays within bounds."""
    lead = np.int64(text[np.uint64(at)])
    if lead < 0xC0:
        return int(lead), at + 1
    length = int(2 + (lead >= 0xE0) + (lead >= 0xF0))
    point, stop = lead & (0x7F >> length), min(at + length, len(text))
    for position in range(at + 1, stop):
        point = point << 6 | text[position] & 0x3F
    return min(int(point), 0x10FFFF), stop


@inlined
def _key(value: np.uint64, kind: int) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * ODD
    value = (value ^ (value >> np.uint64(32))) * ODD
    return (value ^ (value >> np.uint64(32))) << np.uint64(2) | np.uint64(kind)


@helper
def _split(text: ReadBytes, table: ReadUInt32s, scratch: Scratch) -> int:
    """Fill in each token's polynomial hash and byte span, from index 1, and count the tokens.

    Word boundaries are unpredictable, so the loop selects and overwrites rather than branches on them.
    """
    hashes, starts, stops = scratch.hashes, scratch.starts, scratch.stops
    count, previous, value, at = 0, SPACE, np.uint64(0), 0
    while at < len(text):
        point, following = _decode(text, at)
        entry = np.int64(table[np.uint64(point)])
        kind, letter = entry >> 30, np.uint64(entry & VALUE)
        if kind == MARK:
            if previous != SPACE:
                value += letter
                hashes[count], stops[count] = value, following
        else:
            continues = (kind == LETTER) & (previous == LETTER)
            starts[np.uint64(count + 1)] = at
            count += int((kind != SPACE) & (not continues))
            value = (value & (np.uint64(0) - np.uint64(continues))) * BASE + letter
            token = np.uint64(count * (kind != SPACE))
            hashes[token], stops[token] = value, following
            previous = int(kind)
        at = following
    return int(count)


@helper
def _add_letter_runs(text: ReadBytes, table: ReadUInt32s, grams: Grams, scratch: Scratch, found: int) -> int:
    """Append the runs of letters in one token, whose two edges count as letters. −1 if out of room."""
    letters, length, at = scratch.letters, 1, 0
    letters[0] = EDGE
    while at < len(text):
        point, at = _decode(text, at)
        if table[point] >> 30 == MARK:
            letters[length - 1] += np.uint64(table[point] & VALUE)
        else:
            letters[length] = table[point] & VALUE
            length += 1
    letters[length] = EDGE
    for first in range(length):
        if found + grams.longest > len(scratch.keys):
            found = _merge_repeats(scratch, found)
            if 3 * (found + grams.longest) > 2 * len(scratch.keys):
                return -1
        value = np.uint64(0)
        for size in range(1, min(grams.longest, length + 1 - first) + 1):
            value = value * BASE + letters[first + size - 1]
            if size >= grams.shortest:
                scratch.keys[found], scratch.counts[found], scratch.origins[found] = (
                    _key(value, LETTERS),
                    1,
                    0,
                )
                found += 1
    return found


@helper
def _merge_repeats(scratch: Scratch, found: int) -> int:
    """Keep each key's first place, with its count, through a hash set that fits the first-level cache."""
    keys, counts, origins, seen = scratch.keys, scratch.counts, scratch.origins, scratch.seen
    size = 1
    while size < 4 * found:
        size *= 2
    for place in range(size):
        seen[place] = -1
    mask, distinct = np.uint64(size - 1), 0
    for index in range(found):
        key = keys[index]
        slot = (key >> np.uint64(2)) & mask
        while seen[slot] >= 0 and keys[np.uint64(seen[slot])] != key:
            slot = (slot + np.uint64(1)) & mask
        if seen[slot] >= 0:
            counts[np.uint64(seen[slot])] += counts[index]
        else:
            new = np.uint64(distinct)
            seen[slot], keys[new], counts[new], origins[new] = distinct, key, counts[index], origins[index]
            distinct += 1
    return distinct


@helper
def _add_phrases(first: int, tokens: int, owned: int, grams: Grams, scratch: Scratch, found: int) -> int:
    """Append the words and phrases of a run of tokens. Those that begin past the first `owned` count as 0."""
    words, shorter = scratch.keys[found:], found
    for length in range(1, grams.words + 1):
        terms = max(tokens - length + 1, 0)
        made, counts, origins = scratch.keys[found:], scratch.counts[found:], scratch.origins[found:]
        if length == 1:
            hashes = scratch.hashes[first + 1 :]
            for token in range(terms):
                made[token] = _key(hashes[token], WORD)
        else:
            heads, tails = scratch.keys[shorter:], words[length - 1 :]
            for token in range(terms):
                made[token] = _key(heads[token] * BASE + tails[token], PHRASE)
        for token in range(terms):
            counts[token], origins[token] = token < owned, 4 * (first + token + 1) + length
        shorter, found = found, found + terms
    return found


@helper
def find_terms(text: ReadBytes, table: ReadUInt32s, grams: Grams, scratch: Scratch) -> int:
    """Leave the distinct terms of `text` in `scratch`, and count them. −1 if it is too small.

    A long text is taken in runs of tokens, which overlap by a phrase, so only its distinct terms need room.
    """
    tokens = _split(text, table, scratch)
    first = found = 0
    while first < tokens:
        run = min((len(scratch.keys) - found) // grams.words, tokens - first)
        owned = run if first + run == tokens else run - grams.words + 1
        found = _add_phrases(first, run, owned, grams, scratch, found)
        first += owned
        if first < tokens:
            found = _merge_repeats(scratch, found)
            if 3 * found > 2 * len(scratch.keys):
                return -1
    if grams.longest:
        for token in range(1, tokens + 1):
            word = text[scratch.starts[token] : scratch.stops[token]]
            found = _add_letter_runs(word, table, grams, scratch, found)
            if found < 0:
                return -1
    return _merge_repeats(scratch, found)

"""The tokeniser and the weighing of terms as ONNX operators, key for key as in `_features/text`.

ONNX has no unsigned running sum, so the hashes are int64, whose sums and products wrap to the same bits.
A Loop takes the texts one by one, so memory follows the longest text, and no row affects another.
Some runtimes fail on a tensor with no entries, so every text has a blank term, whose key and weights are 0.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._features.text.row_kernels import DAMPED, FAMILIAR
from thalweg._features.text.tokens import (
    BASE,
    EDGE,
    LETTER,
    LETTERS,
    MARK,
    ODD,
    PHRASE,
    SPACE,
    VALUE,
    WORD,
    Grams,
    characters,
)
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._model.onnx.graph import Value, concatenate

_BASE, _ODD = BASE.view(np.int64), ODD.view(np.int64)
_PAGE = 128  # code points; most pages of the character table are alike, and are stored once
_RADIX = 1024  # of an exponent's three digits


def text_product(encoder: TextEncoder, data: Value, offsets: Value, weights: NDArray[Any]) -> list[Value]:
    """X·W for the texts between the offsets, and the (rows, 1) counts of their known terms and of all."""
    graph, width = data.graph, weights.shape[1]
    keys = np.append(encoder.keys.view(np.int64), 0)
    order = np.argsort(keys % (len(keys) | 1))  # as `_places` needs them
    weights, scales = np.pad(weights, ((0, 1), (0, 0)))[order], np.pad(encoder.scales, (0, 1))[order]

    def row_product(row: Value) -> list[Value]:
        start, stop = offsets[row].unsqueeze(0), offsets[row + 1].unsqueeze(0)
        # Slice would pass over offsets that lie outside the bytes, and Reshape refuses them.
        text = graph.op("Reshape", graph.op("Slice", data, start, stop), stop - start, allowzero=1)
        terms = _terms(_letters(*_characters(_code_points(text))), encoder.grams)
        distinct, _, _, counts = graph.results("Unique", [terms], [np.int64] * 4)
        places, known = _places(distinct, keys[order])
        places, counts = places[known], counts[known]
        sizes = [(_size(own) - 1).astype(np.float32).unsqueeze(0) for own in (places, distinct)]
        if encoder.gain:
            x = _weighed(encoder, counts, graph.constant(scales)[places], *sizes)
        else:
            x = counts.astype(np.float32)
        rows = graph.constant(weights)[places].astype(graph.dtype)
        return [(x.astype(graph.dtype).unsqueeze(0) @ rows).squeeze(0), *sizes]

    return graph.repeat(_size(offsets) - 1, row_product, [width, 1, 1])


def _size(vector: Value) -> Value:
    return vector.op("Size", dtype=np.int64)


def _code_points(text: Value) -> Value:
    """With a space after them. Every byte is read as the first of four, and the surplus bits are dropped."""
    constant = text.graph.constant
    padded = text.astype(np.int64).op("Concat", [ord(" ")] * 4, axis=0)
    lengths = np.digitize(np.arange(256), [0, 0xC0, 0xE0, 0xF0])
    leads, tails = padded[:-3], padded & 0x3F
    bits = constant(np.arange(256) & np.where(lengths > 1, 0x7F >> lengths, 0x7F))[leads]
    for following in (tails[1:-2], tails[2:-1], tails[3:]):
        bits = bits * 64 + following
    points = (bits // constant(64 ** (4 - lengths))[leads])[~(leads & 0xC0).equals(0x80)]
    return points.minimum(0x10FFFF)


def _characters(points: Value) -> tuple[Value, Value]:
    """Each code point's kind and folded value."""
    constant, table = points.graph.constant, characters()
    differences = (table - np.arange(len(table), dtype=np.uint32)).view(f"V{4 * _PAGE}")
    pages, places = np.unique(differences, return_inverse=True)
    starts = constant(places * _PAGE, np.int32)[points // _PAGE].astype(np.int64)
    entries = constant(pages.view(np.int32))[starts + points % _PAGE].astype(np.int64) + points
    return (entries & 0xFFFFFFFF) // (VALUE + 1), entries & VALUE


def _letters(kinds: Value, values: Value) -> Value:
    """The tokens' letters, each with its marks added, and a zero before, between and after the tokens."""
    graph, bases = kinds.graph, ~kinds.equals(MARK)
    # The kind of the last character before each that is not a mark.
    previous = graph.op("Concat", [SPACE], kinds[bases], axis=0)[
        bases.astype(np.int64).cumsum(exclusive=True)
    ]
    before, kind = np.divmod(np.arange(16), 4)
    kept = np.where(kind == MARK, before, kind) != SPACE
    steps = np.where((kind == MARK) | ~kept, 0, np.where((before == LETTER) & (kind == LETTER), 1, 2))
    pairs = previous * 4 + kinds
    ends = graph.constant(steps)[pairs].cumsum()
    zeros = graph.op("Expand", [0], ends[-1:] + 1)
    return zeros.op(
        "ScatterElements", ends - 1, values * graph.constant(kept, np.int64)[pairs], reduction="add"
    )


def _terms(letters: Value, grams: Grams) -> Value:
    """The keys of all the words, phrases and runs of letters, with their repeats."""
    # Tokens of no letters come last, enough to make one term of every length. Such terms are blanked.
    letters = letters.op("Concat", [0] * max(grams), axis=0)
    edges, positions = letters.equals(0), letters.graph.op("Range", 0, _size(letters), 1)
    bounds = positions[edges]
    # A token's hash is Σ letter·Bᵈ, where d letters of the token come after that one.
    remaining = bounds[edges.astype(np.int64).cumsum(exclusive=True)] - positions - 1
    words = _keys((letters * _power_of_base(remaining)).cumsum()[bounds].diff(), WORD)
    real = (bounds.diff() - 1).minimum(1)
    terms = [words * real]
    for length in range(2, grams.words + 1):
        terms.append(_keys(terms[-1][:-1] * _BASE + words[length - 1 :], PHRASE) * real[length - 1 :])
    if grams.longest:
        terms.append(_letter_runs(letters.unless(edges, EDGE), letters.minimum(1), grams))
    return concatenate(terms, 0)


def _power_of_base(exponents: Value) -> Value:
    factors = []
    for unit in (1, _RADIX, _RADIX**2):
        powers = np.array([pow(int(BASE), digit * unit, 2**64) for digit in range(_RADIX)], np.uint64)
        factors.append(exponents.graph.constant(powers.view(np.int64))[exponents // unit % _RADIX])
    return factors[0] * factors[1] * factors[2]


def _letter_runs(letters: Value, inside: Value, grams: Grams) -> Value:
    """The keys of the runs that hold a letter, and have an edge nowhere but at their ends."""
    hashes, real = letters, inside[:-1].maximum(inside[1:])
    runs = [(letters[:-1], real)]
    for size in range(2, grams.longest + 1):
        hashes = hashes[:-1] * _BASE + letters[size - 1 :]
        if size > 2:
            real = real[:-1] * inside[size - 2 : -1]
        runs.append((hashes, real))
    hashes, real = (
        concatenate(list(part), 0) for part in zip(*runs[max(grams.shortest - 1, 0) :], strict=True)
    )
    return _keys(hashes, LETTERS) * real


def _keys(hashes: Value, kind: int) -> Value:
    for factor in (_ODD, _ODD, 4):
        high = hashes.astype(np.uint64).op("BitShift", 32, direction="RIGHT").astype(np.int64)
        hashes = (hashes ^ high) * factor
    return hashes + kind


def _places(terms: Value, keys: NDArray[np.int64]) -> tuple[Value, Value]:
    """Each term's place among the keys, and whether it has one. The keys are in order of their remainders.

    LabelEncoder would do this, but builds its table anew at every start, and not every runtime has it.
    """
    graph, buckets = terms.graph, len(keys) | 1
    sizes = np.bincount(keys % buckets, minlength=buckets)
    most = sizes.max()
    starts = graph.constant(np.cumsum(sizes) - sizes, np.int32)[terms % buckets].astype(np.int64)
    candidates = graph.constant(np.append(keys, [4] * most))[starts.unsqueeze(1) + np.arange(most)]
    # No key is 4, so at most one candidate matches. This is its place in the bucket, from 1.
    matches = candidates.equals(terms.unsqueeze(1)).astype(np.float32)
    found = (matches @ np.arange(1, most + 1)[:, None]).squeeze(1).astype(np.int64)
    return starts + found - 1, found > 0


def _weighed(encoder: TextEncoder, counts: Value, scales: Value, known: Value, total: Value) -> Value:
    """As `weigh_rows`, for the `known` terms among a text's `total`."""
    values = counts.graph.constant(DAMPED)[counts.minimum(len(DAMPED) - 1)] * scales
    familiar = (known / (total.maximum(1) * FAMILIAR)).minimum(1)
    words, letters = (
        part * gain / (part.reduce("SumSquare", 0) + 1e-30).op("Sqrt")
        for part, gain in ((values.maximum(0), encoder.gain), (values.minimum(0), -encoder.letter_gain))
    )
    return (words + letters) * (familiar * familiar)

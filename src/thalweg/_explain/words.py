"""Sharing what texts' terms contribute among the words that a reader sees."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.text.tokens import LETTER, MARK, PHRASE, SPACE, characters, term_kinds
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._schema.column import Column


class Word(NamedTuple):
    start: int
    stop: int
    contribution: float


def token_spans(texts: list[str]) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """For each of the tokeniser's tokens, which text it is in, and where in that text it begins and ends."""
    kinds = characters()[np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le"), np.uint32)] >> 30
    places = np.flatnonzero(kinds != MARK)
    kinds = kinds[places]
    begins = np.flatnonzero((kinds != LETTER) | (np.append(SPACE, kinds[:-1]) != LETTER))
    tokens = np.flatnonzero(kinds[begins] != SPACE)
    starts, stops = places[begins[tokens]], places[begins[tokens + 1]]
    offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
    rows = np.searchsorted(offsets, starts, "right") - 1
    return rows, starts - offsets[rows], stops - offsets[rows]


def share_among_words(
    texts: list[str], encoder: TextEncoder, column: Column, contributions: sparse.csr_array
) -> tuple[list[list[Word]], list[float]]:
    """Each text's words, and what none of them could claim of its row of `contributions`, which has a column
    for each term. A term is divided evenly among the words that make it up."""
    rows, starts, stops = token_spans(texts)
    entries = contributions.sorted_indices().tocoo()
    keys = entries.row.astype(np.int64) * encoder.width + entries.col
    owners, shorter = sparse.csr_array((len(rows), len(keys))), None
    for length in range(1, min(encoder.grams.words, len(rows)) + 1):
        count = len(rows) - length + 1
        ends = np.where(rows[:count] == rows[-count:], stops[-count:], 0)  # a phrase stays in its text
        spans = zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=False)
        pieces = pa.array([texts[row][start:end] for row, start, end in spans], pa.large_string())
        distinct = pieces.dictionary_encode()
        terms = encoder.encode(distinct.dictionary, column, 1).matrix(encoder.width)
        terms.data = (length == 1) | (term_kinds(encoder.keys[terms.indices]) == PHRASE)
        terms.eliminate_zeros()
        found = terms[distinct.indices.to_numpy()].tocoo()
        wanted = rows[found.row] * encoder.width + found.col
        places = np.searchsorted(keys, wanted)
        kept = np.append(keys, -1)[places] == wanted
        made = within = sparse.csr_array(
            (np.ones(kept.sum()), (found.row[kept], places[kept])), (count, len(keys))
        )
        if shorter is not None:
            made = within - within.multiply(shorter[:-1].maximum(shorter[1:]))
        owners += sum(sparse.eye_array(len(rows), count, k=-k) for k in range(length)) @ made
        shorter = within
    claims = owners.sum(axis=0)
    shares = owners @ (entries.data / np.maximum(claims, 1))
    words = list(map(Word._make, zip(starts.tolist(), stops.tolist(), shares.tolist(), strict=True)))
    bounds = np.searchsorted(rows, np.arange(len(texts) + 1)).tolist()
    unclaimed = np.bincount(entries.row, entries.data * (claims == 0), len(texts))
    return [words[bounds[row] : bounds[row + 1]] for row in range(len(texts))], unclaimed.tolist()

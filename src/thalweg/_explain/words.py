"""Sharing what a text's terms contribute among the words that a reader sees."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.text.tokens import _LETTER, _MARK, _SPACE, PHRASE, characters, term_kinds
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._schema.column import Column


class Word(NamedTuple):
    start: int
    stop: int
    contribution: float


def token_spans(text: str) -> list[tuple[int, int]]:
    """Where each of the tokeniser's tokens begins and ends."""
    kinds = characters()[np.frombuffer(text.encode("utf-32-le"), np.uint32)] >> 30
    places = np.flatnonzero(kinds != _MARK)
    kinds = kinds[places]
    begins = np.flatnonzero((kinds != _LETTER) | (np.append(_SPACE, kinds[:-1]) != _LETTER))
    bounds = np.append(places[begins], len(text)).tolist()
    return [(bounds[k], bounds[k + 1]) for k in np.flatnonzero(kinds[begins] != _SPACE).tolist()]


def share_among_words(
    text: str,
    block: TextEncoder,
    column: Column,
    terms: NDArray[np.int32],
    contributions: NDArray[np.float64],
) -> tuple[list[Word], float]:
    """Each term is divided evenly among the words that make it up. Also returns what no word could claim."""
    spans = token_spans(text)
    if not spans or not len(terms):
        return [], float(contributions.sum())
    order = np.argsort(terms)
    terms, contributions = terms[order], contributions[order]
    owners, shorter = sparse.csr_array((len(spans), len(terms))), None
    for length in range(1, min(block.grams.words, len(spans)) + 1):
        count = len(spans) - length + 1
        pieces = [text[spans[k][0] : spans[k + length - 1][1]] for k in range(count)]
        x = block.encode(pa.array(pieces, pa.large_string()), column, 1).matrix(block.width)
        places = np.minimum(np.searchsorted(terms, x.indices), len(terms) - 1)
        wanted = (terms[places] == x.indices) & (length == 1 or term_kinds(block.keys[x.indices]) == PHRASE)
        made = within = sparse.csr_array((wanted.astype(float), places, x.indptr), (count, len(terms)))
        if shorter is not None:
            made = within - within.multiply(shorter[:-1].maximum(shorter[1:]))
        owners += sum(sparse.eye_array(len(spans), count, k=-k) for k in range(length)) @ made
        shorter = within
    claims = owners.sum(axis=0)
    shares = owners @ (contributions / np.maximum(claims, 1))
    words = [Word(*span, share) for span, share in zip(spans, shares.tolist(), strict=True)]
    return words, float(contributions[claims == 0].sum())

"""A text column's vocabulary, and the weight of each term in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel, row_spans
from thalweg._features.interface import ColumnEncoder, FitContext
from thalweg._features.rows import Rows
from thalweg._features.text import row_kernels
from thalweg._features.text.counting import Corpus, buffers, count, key_table, look_up, strings_at
from thalweg._features.text.table_kernels import find_keys
from thalweg._features.text.tokens import LETTERS, WORD, Grams, term_kinds
from thalweg._schema.cells import read_text
from thalweg._schema.column import Column

if TYPE_CHECKING:
    from scipy import sparse

# Up to so many terms, phrases and runs of letters are kept even if only one row has them. Those help most
# with a handful of classes: two have rows enough each, and many make every term cost a wide row of weights.
_FEW_TERMS, _FEW_TERMS_FOR_A_HANDFUL = 30_000, 150_000
_MOST_CLASSES = 32  # past which classes are counted together, so that the counts stay small
# A rare class is told by rare words, which the letters of common ones would crowd out of a full vocabulary.
_VERY_MANY_CLASSES, _WORD_WEIGHT = 500, 8
_SMOOTHING = 1.0  # rows at the prior that are added to each term's counts
_GAINS = (0.8, 0.6)
_FLOOR = 0.15  # the scale of a term that says nothing by itself


@dataclass(frozen=True, eq=False)
class TextEncoder(ColumnEncoder):
    """One input for each term. With a `gain` of 0 the inputs are bare counts."""

    grams: Grams
    gain: float  # the length of a row's words and phrases
    letter_gain: float  # and of its runs of letters
    keys: NDArray[np.uint64]
    scales: NDArray[np.float32]  # negative for runs of letters
    rows: NDArray[np.int32]  # how many training rows hold the term
    spellings: pa.Array  # large strings, empty for runs of letters and for what `spelling_only` left out

    @property
    def width(self) -> int:
        return len(self.keys)

    @cached_property
    def _slots(self) -> NDArray[np.uint64]:
        return key_table(self.keys)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_slots"}

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows:
        return self.weigh(*look_up(read_text(cells), self.grams, self._slots, threads), threads)

    def unknown_shares(self, cells: pa.Array) -> NDArray[np.float64]:
        """The share of each text's terms that the vocabulary lacks; NaN for an empty one."""
        known, terms = look_up(read_text(cells), self.grams, self._slots, 1)
        return 1 - np.diff(known.indptr) / np.where(terms > 0, terms, np.nan)

    def weigh(self, counts: Rows, lengths: NDArray[np.int64], threads: int) -> Rows:
        """Turn counts into inputs, in place."""

        def weigh_span(span: tuple[int, int]) -> None:
            indptr = counts.indptr[span[0] : span[1] + 1]
            row_kernels.weigh_rows(
                indptr, *counts[1:], self.scales, lengths[span[0] :], self.gain, self.letter_gain
            )

        if self.gain:
            in_parallel(weigh_span, row_spans(counts.indptr, threads), threads)
        return counts

    def spelling_only(self, terms: NDArray[np.int64]) -> "TextEncoder":
        """This encoder, without the spellings of any other terms."""
        data, offsets = buffers(self.spellings)
        spans = np.zeros((self.width, 2), np.int64)
        spans[terms] = np.column_stack([offsets[terms], offsets[terms + 1]])
        return replace(self, spellings=strings_at(data, spans))

    def spelled_by(self, other: "TextEncoder") -> "TextEncoder":
        """This encoder, with the spellings that it lacks taken from `other`."""
        places, lacking = np.empty(self.width, np.int32), np.diff(buffers(self.spellings)[1]) == 0
        find_keys(other._slots, self.keys, places)
        chosen = np.where(lacking & (places >= 0), self.width + places, np.arange(self.width))
        return replace(self, spellings=pa.concat_arrays([self.spellings, other.spellings]).take(chosen))

    def extended(self, cells: pa.Array, context: FitContext, threads: int) -> "TextEncoder":
        """This encoder with the new terms of some more texts after its own, as far as there is room."""
        seen, _ = TextFitter(cells, threads, self.grams).fit(replace(context, plain=not self.gain))
        places = np.empty(seen.width, np.int32)
        find_keys(self._slots, seen.keys, places)
        rows = self.rows.copy()
        rows[places[places >= 0]] += seen.rows[places >= 0]
        new = np.flatnonzero(places < 0)[: max(context.most_terms - self.width, 0)]
        return replace(
            self,
            keys=np.concatenate([self.keys, seen.keys[new]]),
            scales=np.concatenate(
                [self.scales, np.copysign(np.maximum(abs(seen.scales[new]), 1), seen.scales[new])]
            ),
            rows=np.concatenate([rows, seen.rows[new]]),
            spellings=pa.concat_arrays([self.spelled_by(seen).spellings, seen.spellings.take(new)]),
        )


class TextFitter:
    pruned_to: int | None = None  # so many of the terms that tell most of the target, for a small file

    def __init__(self, cells: pa.Array, threads: int, grams: Grams | None = None) -> None:
        self._texts, self._threads = read_text(cells), threads
        self.grams = grams or choose_grams(self._texts)
        self._corpus: Corpus | None = count(self._texts, self.grams, threads)

    @property
    def corpus(self) -> Corpus:
        self._corpus = self._corpus or count(self._texts, self.grams, self._threads)
        return self._corpus

    def release(self) -> None:
        """Free the counts, which take three times the texts' memory. A later fit counts them again."""
        self._corpus = None

    def fingerprints(self) -> NDArray[np.uint64]:
        return self.corpus.fingerprints()

    def evidence(self, context: FitContext) -> float:
        """The words' χ² against the classes, less chance and two deviations. Words overlap: it may pass 1."""
        corpus = self.corpus
        words = np.flatnonzero((term_kinds(corpus.keys) == WORD) & (corpus.rows_with(context.rows) >= 5))
        by_class = class_counts(corpus.select(words), len(words), context.classes, corpus.threads)
        by_class = by_class[by_class.any(axis=1)][:, by_class.any(axis=0)]
        if min(by_class.shape) < 2:
            return 0.0
        expected = np.outer(by_class.sum(axis=1), by_class.sum(axis=0) / by_class.sum())
        freedom = by_class.shape[1] - 1
        chance = freedom * len(by_class) + 2 * (2 * freedom * len(by_class)) ** 0.5
        return float(
            max(np.sum((by_class - expected) ** 2 / expected) - chance, 0) / (freedom * context.rows.sum())
        )

    def fit(self, context: FitContext) -> tuple[TextEncoder, Rows]:
        corpus, threads = self.corpus, self.corpus.threads
        rows = corpus.rows_with(context.rows)
        few = _FEW_TERMS_FOR_A_HANDFUL if 2 < context.classes.shape[1] <= 16 else _FEW_TERMS
        word_weight = _WORD_WEIGHT if context.classes.shape[1] > _VERY_MANY_CLASSES else 1
        terms = (
            np.flatnonzero(rows)
            if context.plain
            else choose_terms(corpus.keys, rows, few, context.most_terms, word_weight)
        )
        keys, counts = corpus.keys.take(terms), corpus.select(terms)
        if context.plain:
            gains, scales = (0.0, 0.0), np.ones(len(terms), np.float32)
        else:
            words, letters = _GAINS if self.grams.longest else (1.0, 0.0)
            gains = words * context.scale, letters * context.scale
            scales = term_scales(keys, class_counts(counts, len(terms), context.classes, threads))
        if self.pruned_to:  # rows × scale² goes with the G statistic of a term against the target
            kept = np.sort(np.argsort(-(rows[terms] * scales**2), kind="stable")[: self.pruned_to])
            terms, keys, counts = terms[kept], keys[kept], corpus.select(terms[kept])
            scales = (scales[kept].view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)  # as bfloat16
        encoder = TextEncoder(self.grams, *gains, keys, scales, rows.take(terms), corpus.spellings(terms))
        return encoder, encoder.weigh(counts, corpus.lengths(), threads)


def choose_grams(texts: pa.Array) -> Grams:
    """Letters help where a text has few words to go on, or there are few texts. Elsewhere they only cost.

    Scripts without spaces have a token a character, so their words need phrases of three.
    """
    data, offsets = buffers(texts)
    size = int(offsets[-1] - offsets[0])
    sample = data[offsets[0] : offsets[-1] : size // 20_000 | 1]
    words = 3 if size and np.mean((sample >= 0xE0) & (sample <= 0xE9) & (sample != 0xE2)) > 0.15 else 2
    return (
        Grams(words, 2, 5) if size <= 1_500_000 or size <= min(200 * len(texts), 20_000_000) else Grams(words)
    )


def choose_terms(
    keys: NDArray[np.uint64], rows: NDArray[np.int32], few: int, most: int, word_weight: int = 1
) -> NDArray[np.intp]:
    """The terms in the most rows. A word outranks other terms in as many, and counts if seen just once.

    Each row that has a word counts `word_weight` times.
    """
    is_word = term_kinds(keys) == WORD
    rank = (
        2 * np.minimum(rows if word_weight == 1 else rows * np.where(is_word, word_weight, 1), 1000) + is_word
    )
    at_least = np.cumsum(np.bincount(rank, minlength=4)[::-1])[::-1]
    lowest = 2 if at_least[2] <= min(few, most) else 3 + int(np.sum(at_least[3:] > most))
    return np.flatnonzero(rank >= min(lowest, 2000))[:most]


def class_counts(counts: Rows, terms: int, classes: "sparse.csr_array", threads: int) -> NDArray[np.int32]:
    """(terms, classes): how many rows of each class hold each term."""
    width = min(classes.shape[1], _MOST_CLASSES)
    starts, folded = classes.indptr.astype(np.int64), (classes.indices % width).astype(np.int32)

    def count_span(span: tuple[int, int]) -> NDArray[np.int32]:
        by_class, indptr = np.zeros(terms * width, np.int32), counts.indptr[span[0] : span[1] + 1]
        row_kernels.count_by_class(indptr, counts.indices, starts[span[0] :], folded, width, by_class)
        return by_class

    first, *others = in_parallel(count_span, row_spans(counts.indptr, threads), threads)
    for other in others:
        first += other
    return first.reshape(terms, width)


def term_scales(keys: NDArray[np.uint64], by_class: NDArray[np.int32]) -> NDArray[np.float32]:
    """A term is scaled by how much it tells of the label.

    √(8·KL) is close to naive Bayes's log-count ratio for two even classes, and serves any number.
    """
    totals = np.einsum("ij->j", by_class, dtype=np.float64) + 1
    divergences = np.empty(len(keys), np.float32)
    row_kernels.measure_divergence(by_class.ravel(), totals / totals.sum(), _SMOOTHING, divergences)
    scales = np.sqrt(8 * divergences) + np.float32(_FLOOR)
    return np.where(term_kinds(keys) == LETTERS, -scales, scales)

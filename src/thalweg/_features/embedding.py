"""A sentence encoder's vectors as inputs: a stretch for each text column, after the columns' own inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features.interface import FitContext
from thalweg._features.pretrained import Pretrained, Progress, Vectors
from thalweg._features.rows import Rows
from thalweg._schema.cells import read_text

_MOST_REMEMBERED = 50_000_000  # numbers; past these, a streamed fit's memory stops growing


@dataclass(frozen=True, eq=False)
class CachingPretrained(Pretrained):
    """The encoder during one fit, which embeds no text twice. A pickled copy remembers nothing."""

    known: dict[bytes, Vectors] = field(default_factory=dict, init=False, repr=False)

    may_download = True  # on a cluster's workers, since the user named it

    @staticmethod
    def of(source: Pretrained) -> "CachingPretrained":
        return CachingPretrained(*_settings(source))

    def embed(self, texts: list[str], threads: int, progress: Progress | None = None) -> Vectors:
        keys = [blake2b(text.encode(), digest_size=16).digest() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self.known}
        fresh = dict(zip(new, super().embed(list(new.values()), threads, progress), strict=True))
        if len(self.known) * len(self.probe) < _MOST_REMEMBERED:
            self.known.update(fresh)
        vectors = [fresh[key] if key in fresh else self.known[key] for key in keys]
        return np.array(vectors, np.float32).reshape(len(texts), len(self.probe))

    def __reduce__(self) -> tuple[Any, ...]:
        return CachingPretrained, _settings(self)


@dataclass(frozen=True, eq=False)
class EmbeddingEncoder:
    """A text's inputs are length × gain × (its unit vector − the centre). An empty text sets none."""

    source: Pretrained
    centres: NDArray[np.float32]  # (text columns, a vector's size)
    gains: NDArray[np.float32]  # which bring each text column's centred vectors back to about unit length
    length: float  # of a text's inputs, beside about 1 for its words

    @property
    def width(self) -> int:
        return self.centres.size

    def without_cache(self) -> "EmbeddingEncoder":
        """Without the vectors of a fit's texts, which a finished model must not hold."""
        return replace(self, source=Pretrained(*_settings(self.source)))

    def encode(self, columns: list[pa.Array], threads: int) -> Rows:
        texts, codes = distinct_texts(columns, self.source.has_tokens)
        return self.rows(_unit(self.source.embed(texts, threads)), codes)

    def rows(self, vectors: Vectors, codes: NDArray[np.intp]) -> Rows:
        present, size = codes >= 0, self.centres.shape[1]
        columns = np.nonzero(present)[1]
        values = vectors[codes[present]]
        # With one column, broadcasting saves two arrays as large as the result.
        own = columns if len(self.gains) > 1 else slice(None)
        values -= self.centres[own]
        values *= self.gains[own, None] * np.float32(self.length)
        indices = np.arange(self.width, dtype=np.int32).reshape(-1, size)[columns]
        return Rows(np.append(0, np.cumsum(present.sum(axis=1)) * size), indices.ravel(), values.ravel())


@dataclass(frozen=True, eq=False)
class EmbeddingFitter:
    """The text columns of a training table, embedded."""

    source: Pretrained
    texts: list[str]  # the distinct ones
    codes: NDArray[np.intp]  # as from `distinct_texts`
    vectors: Vectors  # of unit length

    @staticmethod
    def of(
        source: Pretrained, columns: list[pa.Array], threads: int, progress: Progress
    ) -> "EmbeddingFitter":
        source, (texts, codes) = CachingPretrained.of(source), distinct_texts(columns, source.has_tokens)
        return EmbeddingFitter(source, texts, codes, _unit(source.embed(texts, threads, progress)))

    def fit(self, context: FitContext, alone: bool) -> tuple[EmbeddingEncoder, Rows]:
        """`alone` is whether the table has nothing but text."""
        centres = np.zeros((self.codes.shape[1], self.vectors.shape[1]), np.float32)
        gains = np.ones(len(centres), np.float32)
        for column, codes in enumerate(self.codes[context.rows].T):
            counts = np.bincount(codes + 1, minlength=len(self.vectors) + 1)[1:].astype(np.float32)
            if not context.plain and np.count_nonzero(counts) > 1:
                centres[column] = counts @ self.vectors / counts.sum()
                # Unit vectors lie at a mean squared distance of 1 − |centre|² from their centre.
                spread = max(1 - float(centres[column] @ centres[column]), 0.01) ** 0.5
                gains[column] = 1 / spread
        encoder = EmbeddingEncoder(
            self.source, centres, gains, _length(context) if alone and not context.plain else 1.0
        )
        return encoder, encoder.rows(self.vectors, self.codes)


def _settings(source: Pretrained) -> tuple[Any, ...]:
    return tuple(getattr(source, field.name) for field in fields(Pretrained))


def _length(context: FitContext) -> float:
    """At ten rows a class, most words are coincidences, so vectors lead. By a hundred, they are equals."""
    return float(np.clip(np.sqrt(100 * context.classes.shape[1] / context.rows.sum()), 1, 3))


def distinct_texts(
    columns: list[pa.Array], filled: Callable[[str], bool] = bool
) -> tuple[list[str], NDArray[np.intp]]:
    """The texts that are not blank, and (rows, columns) places among them, with −1 for a blank."""
    places: dict[str, int] = {}
    codes = [
        [
            places.setdefault(text, len(places)) if filled(text) else -1
            for text in map(str.strip, cells.to_pylist())
        ]
        for cells in map(read_text, columns)
    ]
    return list(places), np.array(codes, np.intp).T


def _unit(vectors: Vectors) -> Vectors:
    """In place. Not every encoder gives vectors of one length."""
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), np.float32(1e-12))[:, None]
    return vectors

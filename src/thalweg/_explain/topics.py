"""Grouping texts into topics by k-means, on their TF-IDF or sentence vectors, and naming each by words."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features.components import Vectors, components, unit_rows
from thalweg._features.pretrained import Pretrained, Progress
from thalweg._features.text.tfidf import TfIdf
from thalweg._features.text.tokens import LETTERS, term_kinds
from thalweg._features.text.vocabulary import TextFitter

Rows = NDArray[np.intp]

_WORDS_SIZE, _VECTOR_SIZE = 100, 100  # components
_WORDS_WEIGHT = 0.5  # beside a sentence vector's 1
_MOST_FITTED = 20_000  # distinct texts that place the centres; the others join the nearest
_TELLING, _CANDIDATES = 5, 60


class CountedTexts:
    """Some texts' terms, each text's `first` row, the text that each row is a `copy_of`, and their TF-IDF."""

    def __init__(self, texts: pa.Array, threads: int) -> None:
        self.texts, self.corpus = texts, TextFitter(texts, threads).corpus
        prints = self.corpus.fingerprints()
        _, self.first, self.copy_of = np.unique(prints, return_index=True, return_inverse=True)
        # The first rows that have words.
        self.distinct = np.isin(np.arange(len(texts)), self.first) & (self.corpus.lengths() > 0)

    @cached_property
    def terms(self) -> TfIdf:
        return TfIdf.of(self.corpus, self.distinct)


def find_topics(
    counted: CountedTexts,
    count: int,
    threads: int,
    encoder: Pretrained | None = None,
    progress: Progress | None = None,
) -> list[Rows]:
    """The rows of up to `count` topics, most typical first. The largest topic is first.

    A blank text is in no topic. Copies count once in forming the topics, and come after the distinct rows.
    """
    texts, first, distinct = counted.texts, counted.first, counted.distinct
    if not distinct.any():
        return []
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(distinct))[:_MOST_FITTED]
    fitted = np.isin(np.arange(len(texts)), drawn)
    x = unit_rows(components(counted.terms.vectors, fitted, _WORDS_SIZE))
    if encoder:
        vectors = encoder.embed([text.strip() for text in texts.take(first).to_pylist()], threads, progress)
        meanings = unit_rows(components(unit_rows(vectors), fitted[first], _VECTOR_SIZE))
        x = unit_rows(np.hstack([meanings[counted.copy_of], _WORDS_WEIGHT * x]))
    closeness = x @ _centres(x[fitted], count).T
    topic = np.where(counted.corpus.lengths() > 0, closeness.argmax(axis=1), -1)
    order = np.lexsort((-closeness.max(axis=1), ~distinct))
    return sorted((order[topic[order] == own] for own in np.unique(topic[topic >= 0])), key=len, reverse=True)


def _centres(x: Vectors, count: int) -> Vectors:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    count = min(count, len(np.unique(x.round(4), axis=0)))
    with threadpool_limits(1):  # its threads change the rounding, and so the topics
        return unit_rows(KMeans(count, n_init=5, random_state=0).fit(x).cluster_centers_)


def telling_words(counted: CountedTexts, groups: list[Rows]) -> list[list[str]]:
    """For each group, the words and phrases that are common in it and rare outside. No word comes twice."""
    corpus, terms, distinct = counted.corpus, counted.terms, counted.distinct
    spelled = np.flatnonzero(term_kinds(corpus.keys[terms.terms]) != LETTERS)
    has = terms.vectors[:, spelled] != 0
    everywhere, names = has[distinct].sum(axis=0), []
    for rows in (counted.first[np.unique(counted.copy_of[rows])] for rows in groups):
        inside = has[rows].sum(axis=0)
        share, elsewhere = inside / len(rows), (everywhere - inside + 1) / (distinct.sum() - len(rows) + 2)
        merit = np.sqrt(share) * np.log(np.maximum(share / elsewhere, 1)) * (inside >= min(len(rows), 2))
        best = np.argsort(-merit, kind="stable")[: min(np.count_nonzero(merit), _CANDIDATES)]
        words: list[str] = []
        for term in corpus.spellings(terms.terms[spelled[best]]).to_pylist():
            term = " ".join(term.lower().split())
            pieces = [piece for word in words for piece in word.split()]
            repeats = any(
                own in piece or piece in own for own in term.split() for piece in pieces if len(own) > 2
            )
            if term[0].isalnum() and term[-1].isalnum() and not repeats and term not in " ".join(words):
                words.append(term)
        names.append(words[:_TELLING])
    return names

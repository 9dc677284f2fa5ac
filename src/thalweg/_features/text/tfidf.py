"""TF-IDF vectors, for comparing texts when there are no labels to say which terms matter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.text.counting import Corpus
from thalweg._features.text.tokens import LETTERS, term_kinds

_MOST_TERMS = 100_000


@dataclass(frozen=True, eq=False)
class TfIdf:
    """`vectors` has a row of unit length for each text, and a column for each of the corpus's `terms`."""

    vectors: sparse.csr_array
    terms: NDArray[np.intp]

    @classmethod
    def of(cls, corpus: Corpus, counted: NDArray[np.bool_]) -> "TfIdf":
        """Terms are kept if two of the `counted` texts have them. Runs of letters weigh as much as words."""
        having = corpus.rows_with(counted)
        terms = np.sort(np.argsort(-having, kind="stable")[: min(np.sum(having > 1), _MOST_TERMS)])
        indptr, indices, counts = corpus.select(terms)
        rarity = np.log((1 + counted.sum()) / having[terms]).astype(np.float32)
        values = (1 + np.log(counts)) * rarity[indices]
        rows = np.repeat(np.arange(len(counted), dtype=np.int32), np.diff(indptr))
        for part in (2 * rows + (term_kinds(corpus.keys[terms]) == LETTERS)[indices], rows):
            values /= np.sqrt(np.bincount(part, values**2)).astype(np.float32)[part]
        return cls(sparse.csr_array((values, indices, indptr), (len(counted), len(terms))), terms)

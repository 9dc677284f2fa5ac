"""What the teacher's sentence encoder makes of the rows, and of the classes' descriptions."""

from dataclasses import dataclass

import numpy as np

from thalweg._features.components import Vectors, unit_rows
from thalweg._features.embedding import distinct_texts
from thalweg._features.fitter import TableFitter
from thalweg._features.pretrained import Pretrained
from thalweg._features.sentences.tuning import tuned
from thalweg._training.progress import Log, counting, timed_steps
from thalweg._training.teacher.self_training import Mask

Embedded = tuple[list[Vectors], Vectors | None]


@dataclass(eq=False)
class Sentences:
    """Embeds the `rows` once. If it `tunes`, it does so again for a fold that holds out tuned rows."""

    encoder: Pretrained
    fitter: TableFitter
    rows: Mask
    descriptions: list[str]  # of each class; empty where it has none
    tunes: bool
    seed: int
    log: Log
    _first: tuple[Mask, Embedded] | None = None

    def embed(self, labelled: Mask, y: Vectors) -> Embedded:
        """Each text column's vectors, and each row's cosine to each class's description, or NaN."""
        if self._first and not (self._first[0] & ~labelled).any():
            return self._first[1]
        tuned_on = labelled & self.tunes
        embedded = self._embed(self._tuned(tuned_on, y) if tuned_on.any() else self.encoder)
        self._first = self._first or (tuned_on, embedded)
        return embedded

    def _tuned(self, rows: Mask, y: Vectors) -> Pretrained:
        self.log.observer.stage("Tuning")
        texts, codes = distinct_texts([cells.filter(rows) for cells in self.fitter.texts])
        joined = [" ".join(texts[code] for code in row if code >= 0) for row in codes]
        return tuned(self.encoder, joined, y[rows], self.fitter.threads, self.seed, timed_steps(self.log))

    def _embed(self, encoder: Pretrained) -> Embedded:
        self.log.observer.stage("Embedding")
        texts, own_codes = distinct_texts([cells.filter(self.rows) for cells in self.fitter.texts])
        codes = np.full((len(self.rows), own_codes.shape[1]), -1)
        codes[self.rows] = own_codes
        vectors = unit_rows(encoder.embed(texts, self.fitter.threads, counting(self.log, "distinct texts")))
        vectors = np.vstack([vectors, vectors.mean(axis=0)])  # the last is for a blank text
        self.log.observer.stage("Labelling")
        columns = [vectors[own] for own in codes.T]
        if not any(self.descriptions):
            return columns, None
        described = unit_rows(encoder.last_layer(encoder.embed(self.descriptions, self.fitter.threads)))
        likeness = sum(unit_rows(encoder.last_layer(own)) @ described.T for own in columns)
        return columns, np.where(np.array(self.descriptions) != "", likeness, np.float32(np.nan))

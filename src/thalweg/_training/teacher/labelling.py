"""The teacher, which labels the pile anew for each split, from that split's training labels alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from thalweg._features.components import Vectors, components, unit_rows
from thalweg._features.fitter import TableFitter
from thalweg._features.interface import FitContext
from thalweg._features.rows import side_by_side
from thalweg._features.text.tfidf import TfIdf
from thalweg._features.text.vocabulary import TextFitter
from thalweg._model.summary import Teaching
from thalweg._targets.encoded import Targets, membership
from thalweg._training.teacher.self_training import (
    Mask,
    discriminant,
    joined_views,
    ridge,
    self_trained,
    surest,
)
from thalweg._training.teacher.sentences import Sentences

_VECTOR_SIZE, _WORDS_SIZE, _COLUMN_SIZE = 384, 128, 16  # components of each kind of view
_WORDS_WEIGHT, _COLUMN_WEIGHT = 0.3, 0.0  # beside a sentence vector's 1, unless the labels show otherwise
_FEW_CLASSES, _KEPT_OF_MANY = 12, 0.8  # with more, only this share of each class's rows is labelled
_DESCRIPTION_ROWS = 10  # true labels that a class's description is worth
_TRUE_WEIGHT = 3.0  # of a true label in the network's loss, against one of the teacher's


@dataclass(frozen=True, eq=False)
class Teacher:
    """With no `sentences` it has only the words and the other columns to go on."""

    fitter: TableFitter
    targets: Targets  # the true ones
    pile: Mask  # the unlabelled rows to learn from
    known: Mask  # the labelled rows that it may learn from, when they are not held out
    sentences: Sentences | None

    def taught(self, training: Mask) -> Targets:
        """The targets with labels for the pile, which owe nothing to any row outside `training`."""
        labelled, targets = training & self.known, self.targets
        y = membership(targets.labels, targets.y).astype(np.float32).toarray()
        vectors, likeness = self.sentences.embed(labelled, y) if self.sentences else ([], None)
        x = joined_views(*self._views(vectors, labelled | self.pile), y, labelled)
        several = targets.labels.task == "multilabel"
        many, scores, kept = y.shape[1] > _FEW_CLASSES and not several, np.zeros_like(y), self.pile
        if labelled.any():
            scores = discriminant(x, y, labelled) if many else ridge(x, y, labelled.astype(np.float32))
        if likeness is not None:
            scores = _with_descriptions(scores, likeness, y[labelled].sum(axis=0), self.pile)
        if many:
            kept = surest(scores, self.pile, _KEPT_OF_MANY)
        elif not several:
            scores = self_trained(x, y, labelled, self.pile, scores)
        if several:
            chosen = _several_labels(scores, y[labelled], self.pile)
        else:
            chosen = scores.argmax(axis=1)[:, None] == np.arange(y.shape[1])
        labels = sparse.csr_array(np.where(kept[:, None], chosen, y), dtype=np.float64)
        outputs = labels[:, 1:] if targets.labels.task == "binary" else labels
        return replace(targets, y=outputs, label_weight=kept + _TRUE_WEIGHT * targets.counted())

    def record(self, training: Mask) -> Teaching:
        own, rows = self.sentences, int(np.sum(training & self.pile))
        return Teaching(
            own.encoder.name if own else None,
            rows,
            bool(own and own.tunes),
            bool(own and any(own.descriptions)),
        )

    def _views(self, vectors: list[Vectors], seen: Mask) -> tuple[list[Vectors], list[float]]:
        """Each way of seeing a row, as fitted on the `seen` rows, and its usual weight."""
        views = [unit_rows(components(own, seen, _VECTOR_SIZE)) for own in vectors]
        weights, columns = [1.0] * len(views), self.fitter.fitters
        for text in (own for own in columns if isinstance(own, TextFitter)):
            views.append(unit_rows(components(TfIdf.of(text.corpus, seen).vectors, seen, _WORDS_SIZE)))
            weights.append(_WORDS_WEIGHT if vectors else 1.0)
        unlabelled = FitContext(seen, sparse.csr_array((len(seen), 1)), plain=False, most_terms=0)
        for encoder, rows in (own.fit(unlabelled) for own in columns if not isinstance(own, TextFitter)):
            inputs = side_by_side([rows], [encoder.width]).matrix(encoder.width)
            views.append(components(inputs, seen, _COLUMN_SIZE))
            weights.append(_COLUMN_WEIGHT)
        return views, weights


def _with_descriptions(scores: Vectors, likeness: Vectors, counts: Vectors, pile: Mask) -> Vectors:
    """Each class's description and its labelled rows, mixed by how many of those there are.

    Some descriptions are nearer to every text than others, so each one's mean over the pile is taken away.
    """
    described = ~np.isnan(likeness[0])
    likeness = np.nan_to_num(likeness - likeness[pile].mean(axis=0))
    likeness /= likeness[pile][:, described].std() + 1e-12
    scores = scores - scores.mean(axis=1, keepdims=True)
    share = described * _DESCRIPTION_ROWS / (_DESCRIPTION_ROWS + counts)
    return (share * likeness + (1 - share) * scores / (scores[pile].std() + 1e-12)).astype(np.float32)


def _several_labels(scores: Vectors, true: Vectors, pile: Mask) -> Mask:
    """As many labels a row as the labelled rows have on average, and at least one if all of those do."""
    counts = true.sum(axis=1) if len(true) else np.ones(1)
    if counts.all():
        scores = np.where(scores == scores.max(axis=1, keepdims=True), scores.max() + 1, scores)
    return scores >= np.quantile(scores[pile], 1 - counts.mean() / scores.shape[1], method="higher")

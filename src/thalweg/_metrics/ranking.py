"""ROC AUC and average precision for each label, from a stream of scores."""

from collections.abc import Iterator

import numpy as np

_MOST_CELLS = 2**22
_MOST_BINS = 2**16


class Ranking:
    """Keeps the scores, and is exact, up to a few million of them. Past that it counts them in fine bins."""

    def __init__(self, labels: int) -> None:
        self._labels = labels
        self._bins = min(_MOST_BINS, _MOST_CELLS // labels)
        self._kept: list[tuple[np.ndarray, np.ndarray]] = []
        self._cells = 0
        self._counts: np.ndarray | None = None

    def add(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        """Both are (rows, labels); `truth` is boolean."""
        self._kept.append((probabilities.copy(), truth))
        self._cells += truth.size
        if self._cells > _MOST_CELLS:
            self._count_kept()

    def _count_kept(self) -> None:
        if self._counts is None:
            self._counts = np.zeros((self._labels, self._bins, 2), np.int64)
        while self._kept:
            probabilities, truth = self._kept.pop()
            # Bins of equal width in the logit stay fine where confident predictions crowd together.
            with np.errstate(divide="ignore"):
                logits = np.log(probabilities) - np.log1p(-probabilities)
            bins = np.rint((logits.clip(-25, 25) + 25) / 50 * (self._bins - 1)).astype(np.intp)
            cells = (np.arange(self._labels) * self._bins + bins) * 2 + truth
            np.add.at(self._counts.reshape(-1), cells.ravel(), 1)

    def _levels(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each label, the negatives and the positives at each score, from the lowest score up."""
        if self._counts is not None:
            yield from ((counts[:, 0], counts[:, 1]) for counts in self._counts)
            return
        scores, truth = (np.concatenate(parts) for parts in zip(*self._kept, strict=True))
        for label in range(self._labels):
            level = np.unique(scores[:, label], return_inverse=True)[1]
            yield np.bincount(level, ~truth[:, label]), np.bincount(level, truth[:, label])

    def means(self) -> dict[str, float | None]:
        """Both metrics, averaged over the labels that some rows have and some lack."""
        areas, precisions = [], []
        for negatives, positives in self._levels():
            if not (negatives.any() and positives.any()):
                continue
            share = positives / positives.sum()
            areas.append(share @ (np.cumsum(negatives) - negatives / 2) / negatives.sum())
            found, chosen = np.cumsum(positives[::-1]), np.cumsum((positives + negatives)[::-1])
            precisions.append(share[::-1] @ (found / np.maximum(chosen, 1)))
        return {
            "roc_auc": float(np.mean(areas)) if areas else None,
            "average_precision": float(np.mean(precisions)) if areas else None,
        }

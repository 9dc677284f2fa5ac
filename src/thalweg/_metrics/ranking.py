"""How well probabilities put rows in order: ROC AUC and average precision for each label, and lift.

scikit-learn's versions need every row's every probability at once, and give no interval.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._metrics.intervals import SHARE, Estimate, Floats

_MOST_CELLS = 2**22
_MOST_BINS = 2**16
_MOST_LEVELS = 2**18  # past so many rows, a few neighbours in the ranking count as tied


class Ranking:
    """Keeps the probabilities of one label, or up to a few million of several.

    Past that it counts them in fine bins, and has no intervals.
    """

    def __init__(self, labels: int) -> None:
        self._labels = labels
        self._bins = min(_MOST_BINS, _MOST_CELLS // labels)
        self._kept: list[tuple[Floats, NDArray[np.bool_], Floats]] = []
        self._cells = 0
        self._counts: Floats | None = None

    def add(self, probabilities: Floats, truth: NDArray[np.bool_], weight: Floats) -> None:
        """The first two are (rows, labels)."""
        self._kept.append((probabilities.copy(), truth.copy(), weight))
        self._cells += truth.size
        if self._cells > _MOST_CELLS and self._labels > 1:
            self._count_kept()

    def take(self, rows: NDArray[np.intp]) -> "Ranking":
        """Some of the rows. Once they are in bins, those cannot be told from the rest, and it is empty."""
        part = Ranking(self._labels)
        if self._counts is None and self._kept:
            probabilities, truth, weight = self._joined()
            part._kept = [(probabilities[rows], truth[rows], weight[rows])]
        return part

    def _joined(self) -> tuple[Floats, NDArray[np.bool_], Floats]:
        if len(self._kept) > 1:
            probabilities, truth, weight = map(np.concatenate, zip(*self._kept, strict=True))
            self._kept = [(probabilities, truth, weight)]
        return self._kept[0]

    def _count_kept(self) -> None:
        if self._counts is None:
            self._counts = np.zeros((self._labels, self._bins, 2))
        while self._kept:
            probabilities, truth, weight = self._kept.pop()
            # Bins of equal width in the logit stay fine where confident predictions crowd together.
            with np.errstate(divide="ignore"):
                logits = np.log(probabilities) - np.log1p(-probabilities.clip(max=1))
            bins = np.rint((logits.clip(-25, 25) + 25) / 50 * (self._bins - 1)).astype(np.intp)
            cells = (np.arange(self._labels) * self._bins + bins) * 2 + truth
            np.add.at(self._counts.reshape(-1), cells.ravel(), np.repeat(weight, self._labels))

    def _levels(self) -> Iterator[tuple[NDArray[Any], NDArray[np.intp]]]:
        """For each label, the weight of its negatives and its positives at each probability from the lowest
        up, and where in that table each kept row falls."""
        if self._counts is not None:
            yield from ((counts, np.empty(0, np.intp)) for counts in self._counts)
            return
        for label in range(self._labels if self._kept else 0):
            probabilities, truth, weight = self._joined()
            own = probabilities[:, label]
            levels = np.unique(np.sort(own)[:: -(-len(own) // _MOST_LEVELS)])
            cells = 2 * (np.searchsorted(levels, own, "right") - 1) + truth[:, label]
            yield np.bincount(cells, weight, 2 * len(levels)).reshape(-1, 2), cells

    def means(self) -> dict[str, Estimate]:
        """Both metrics, averaged over the labels that some rows have and some lack."""
        means = {}
        for name, metric in {"roc_auc": _area, "average_precision": _average_precision}.items():
            values, total = [], 0.0
            for counts, cells in self._levels():
                if counts.any(axis=0).all():
                    value, influence = metric(*(counts / counts.sum()).T)
                    values.append(value)
                    total += np.column_stack(influence).ravel()[cells]
            known = np.divide(total, len(values)) if values and self._counts is None else None
            means[name] = Estimate(float(np.mean(values)) if values else None, known, SHARE)
        return means

    def lift(self) -> list[dict[str, Any]]:
        """For one label, the rows in tenths from the likeliest down. Tied rows are shared between tenths."""
        counts = next(self._levels())[0][::-1]
        if not counts.any(axis=0).all():
            return []
        rows, found = (np.cumsum([0, *part]) / part.sum() for part in (counts.sum(axis=1), counts[:, 1]))
        captured, usual = (
            np.interp(np.linspace(0, 1, 11), rows, found),
            float(counts[:, 1].sum() / counts.sum()),
        )
        return [
            {"decile": decile, "rate": lift * usual, "lift": lift, "captured": float(captured[decile])}
            for decile, lift in enumerate((10 * np.diff(captured)).tolist(), 1)
        ]


def _area(negatives: Floats, positives: Floats) -> tuple[float, tuple[Floats, Floats]]:
    """The chance that a positive outranks a negative, and DeLong's influence of each kind at each level."""
    beaten = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    beating = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    area = float(positives @ beaten / positives.sum())
    return area, ((beating - area) / negatives.sum(), (beaten - area) / positives.sum())


def _average_precision(negatives: Floats, positives: Floats) -> tuple[float, tuple[Floats, Floats]]:
    """A row has a part in the precision at every positive that it is level with or above."""
    chosen = np.maximum(np.cumsum((positives + negatives)[::-1])[::-1], 1e-300)
    precision, share = np.cumsum(positives[::-1])[::-1] / chosen, positives / positives.sum()
    average, diluting = float(share @ precision), -np.cumsum(share * precision / chosen)
    return average, (diluting, diluting + np.cumsum(share / chosen) + (precision - average) / positives.sum())

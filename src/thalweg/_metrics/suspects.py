"""Rows whose labels look wrong to models that never saw them.

As in confident learning, a label's probability is measured against the mean that its class's rows get, so a
rare or hard class is not suspect as a whole.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._metrics.intervals import Floats
from thalweg._targets.labels import Labels

_UNLIKELY = 0.25  # of the probability that a label usually gets
_FAR = 2.5  # times the error that nine rows in ten stay within, which is four deviations of a normal error

# Each row's doubt (zero unless it is a suspect), its suggested outputs, and its label's probability.
_Doubts = tuple[Floats, NDArray[Any], Floats | None]


def find_suspects(labels: Labels, outputs: Floats, y: Any) -> list[dict[str, Any]]:
    """Records with `row`, `label`, `suggestion` and `probability`, likeliest mislabelled first.

    `outputs` are out of fold, and NaN for a row that no fold predicted. `y` is as `Labels.encode` gives it.
    `probability` is the given label's or, among several, that of the least likely choice. A number has none.
    """
    rows = np.flatnonzero(~np.isnan(outputs).any(axis=1))
    if not len(rows):
        return []
    truth = y[rows].toarray() if sparse.issparse(y) else y[rows]
    examine = {"regression": _numbers, "multilabel": _several_labels}.get(labels.task, _one_label)
    doubts, suggestions, probabilities = examine(outputs[rows], truth)
    order = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts)]
    chances = [None] * len(order) if probabilities is None else probabilities[order].tolist()
    given, suggested = spelled_labels(labels, truth[order]), spelled_labels(labels, suggestions[order])
    return [
        {"row": row, "label": label, "suggestion": suggestion, "probability": chance}
        for row, label, suggestion, chance in zip(
            rows[order].tolist(), given, suggested, chances, strict=True
        )
    ]


def spelled_labels(labels: Labels, targets: NDArray[Any]) -> list[Any]:
    if labels.task == "multilabel":
        return [[labels.classes[place] for place in np.flatnonzero(row)] for row in targets]
    return labels.decode(targets).tolist()


def _one_label(outputs: Floats, truth: Floats) -> _Doubts:
    both = outputs.shape[1] == 1
    probabilities = np.hstack([1 - outputs, outputs]) if both else outputs
    given = truth[:, 0].astype(np.intp) if both else truth.argmax(axis=1)
    own = probabilities[np.arange(len(given)), given]
    # One imagined ordinary row in each class lets a class of a single row, such as a misspelling, be doubted.
    usual = ((np.bincount(given, own) + own.mean()) / (np.bincount(given) + 1))[given]
    doubted = (own < _UNLIKELY * usual) & (probabilities.argmax(axis=1) != given)
    return doubted * _surprise(own, usual), outputs, own


def _several_labels(outputs: Floats, truth: Floats) -> _Doubts:
    """Each label's presence or absence is a class of its own."""
    has = truth > 0.5
    own = np.where(has, outputs, 1 - outputs)
    means = [(own * side).sum(axis=0) / np.maximum(side.sum(axis=0), 1) for side in (has, ~has)]
    usual = np.where(has, *means)
    # A label that the model misses more often than not is not made doubtful by one more miss.
    doubted = (own < _UNLIKELY * usual) & (usual >= 0.5)
    return (doubted * _surprise(own, usual)).max(axis=1), has ^ doubted, np.where(doubted, own, 1).min(axis=1)


def _surprise(own: Floats, usual: Floats) -> Floats:
    return np.log(np.maximum(usual, 1e-300) / np.maximum(own, 1e-300))


def _numbers(outputs: Floats, truth: Floats) -> _Doubts:
    errors = abs(outputs - truth)
    # Where nearly all rows are fitted exactly, an error must still be a hundredth of the target's spread.
    usual = np.quantile(np.maximum(errors, 0.01 * abs(truth - np.median(truth, axis=0))), 0.9, axis=0)
    sizes = np.divide(errors, usual, out=np.zeros(errors.shape), where=usual > 0).max(axis=1)
    return sizes * (sizes > _FAR), outputs, None


def find_conflicts(
    labels: Labels, y: sparse.csr_array, fingerprints: NDArray[np.uint64]
) -> list[dict[str, Any]]:
    """Records with the `rows` that are copies of each other but disagree, and their `labels`."""
    _, firsts, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
    leaders = firsts[groups]
    rows = np.flatnonzero(np.isin(leaders, leaders[(y != y[leaders]).sum(axis=1) > 0]))
    found: dict[int, dict[str, Any]] = {}
    for row, label in zip(rows.tolist(), spelled_labels(labels, y[rows].toarray()), strict=True):
        record = found.setdefault(leaders[row], {"rows": [], "labels": []})
        record["rows"].append(row)
        record["labels"].append(label)
    return list(found.values())

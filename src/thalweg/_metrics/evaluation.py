"""Score a stream of predictions against the true labels, keeping at most a few numbers a row."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._metrics.ranking import Ranking
from thalweg._schema.categories import folded
from thalweg._targets.forms import Label
from thalweg._targets.tasks import Labels

Batches = Iterable[tuple[np.ndarray, Any]]

_Z = 1.959964  # 95% of a normal distribution lies within this many deviations
_TINY = float(np.finfo(np.float64).eps)
_RELIABILITY_BINS = 15
_MIN_CONFIDENCES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_CONFUSIONS = 10


def evaluate(labels: Labels, batches: Batches, threshold: float = 0.5) -> dict[str, Any]:
    """The metrics of `batches` of (the head's outputs, y). A metric that these rows leave undefined is None.

    Every task gives `task`, `rows`, `metric` (the key of the main score), `interval` (its 95%
    interval) and `baseline` (the main score of `baseline_guess`, the best constant on these rows).
    """
    if labels.task == "regression":
        return {"task": labels.task} | _score_numbers(labels, batches)
    return {"task": labels.task} | _score_classes(labels, batches, threshold)


def _check_rows(predictions: int, labelled: int) -> None:
    if predictions != labelled:
        raise InputError(f"X has {predictions:,} rows but y has {labelled:,}. Give one label for each row.")


def _no_rows() -> InputError:
    return InputError("There are no rows with a label to evaluate on. Give at least one.")


def _score_numbers(labels: Labels, batches: Batches) -> dict[str, Any]:
    truths, errors = [], []
    for outputs, y in batches:
        if len(outputs):
            truths.append(labels.values(y))
            _check_rows(len(outputs), len(truths[-1]))
            errors.append(outputs - truths[-1])
    if not truths:
        raise _no_rows()
    truth, error = np.concatenate(truths), np.concatenate(errors)
    mean = truth.mean(axis=0)
    squares, spreads = error**2, (truth - mean) ** 2
    r2, interval = None, None
    if (np.ptp(truth, axis=0) > 0).all() and spreads.any(axis=0).all():
        variance = spreads.mean(axis=0)
        unexplained = squares.mean(axis=0) / variance
        r2 = float(1 - unexplained.mean())
        # The delta method: each row's influence on a ratio of two means.
        influence = ((squares - unexplained * spreads) / variance).mean(axis=1)
        margin = _Z * float(influence.std(ddof=1)) / math.sqrt(len(truth))
        interval = [r2 - margin, min(1.0, r2 + margin)]
    return {
        "rows": len(truth),
        "metric": "r2",
        "r2": r2,
        "interval": interval,
        "baseline": None if r2 is None else 0.0,
        "baseline_guess": mean.tolist() if labels.form == "matrix" else float(mean[0]),
        "rmse": math.sqrt(squares.mean()),
        "mae": float(np.abs(error).mean()),
        "baseline_rmse": math.sqrt(spreads.mean()),
        "baseline_mae": float(np.abs(truth - np.median(truth, axis=0)).mean()),
    }


class _Tally:
    """What the metrics of classes need from each batch."""

    def __init__(self, labels: Labels, threshold: float) -> None:
        self.labels, self.threshold = labels, threshold
        self.support, self.chosen, self.hits = np.zeros((3, len(labels.classes)), np.int64)
        self.unknown: Counter[Label] = Counter()
        self._spellings: dict[str, Label] = {}
        self.confusions: Counter[tuple[Label, Label]] = Counter()
        self.ranking = Ranking(labels.outputs)
        self.confidence: list[np.ndarray] = []
        self.right: list[np.ndarray] = []
        self.loss, self.loss_terms = 0.0, 0

    def add(self, outputs: np.ndarray, y: Any) -> None:
        task, classes = self.labels.task, self.labels.classes
        found, unknown = self.labels.locate(y)
        _check_rows(len(outputs), found.shape[0])
        unknown = [self._spellings.setdefault(folded(str(label)), label) for label in unknown]
        for label, count in zip(unknown, found.sum(axis=0)[len(classes) :], strict=True):
            self.unknown[label] += int(count)
        truth = found[:, : len(classes)].astype(bool).toarray()
        probabilities = np.hstack([1 - outputs, outputs]) if task == "binary" else outputs
        top = (outputs[:, 0] > self.threshold).astype(np.intp) if task == "binary" else outputs.argmax(axis=1)
        rows = np.arange(len(top))
        self.confidence.append(probabilities[rows, top])
        self.right.append(truth[rows, top])
        self.ranking.add(outputs, truth[:, 1:] if task == "binary" else truth)

        if task == "multilabel":
            chosen = outputs > self.threshold
            likelihoods = np.where(truth, outputs, 1 - outputs)
        else:
            chosen = top[:, None] == np.arange(len(classes))
            likelihoods = probabilities[truth]
            names, wrong = [*classes, *unknown], ~self.right[-1]
            pairs = zip(found.indices[wrong].tolist(), top[wrong].tolist(), strict=True)
            self.confusions.update((names[actual], names[predicted]) for actual, predicted in pairs)
        self.loss -= float(np.log(np.maximum(likelihoods, _TINY)).sum())
        self.loss_terms += likelihoods.size
        self.support += truth.sum(axis=0)
        self.chosen += chosen.sum(axis=0)
        self.hits += (truth & chosen).sum(axis=0)

    def per_class(self) -> list[dict[str, Any]]:
        known = zip(
            self.labels.classes, self.support.tolist(), self.chosen.tolist(), self.hits.tolist(), strict=True
        )
        unknown = [(label, self.unknown[label], 0, 0) for label in sorted(self.unknown, key=str)]
        return [
            {
                "label": label,
                "rows": rows,
                "predicted": chosen,
                "precision": _ratio(hits, chosen),
                "recall": _ratio(hits, rows),
                "f1": _ratio(2 * hits, rows + chosen),
            }
            for label, rows, chosen, hits in [*known, *unknown]
        ]


def _score_classes(labels: Labels, batches: Batches, threshold: float) -> dict[str, Any]:
    tally = _Tally(labels, threshold)
    for outputs, y in batches:
        if len(outputs):
            tally.add(np.asarray(outputs, np.float64), y)
    if not tally.right:
        raise _no_rows()
    confidence, right = np.concatenate(tally.confidence), np.concatenate(tally.right)
    table = tally.per_class()
    scores = [row["f1"] for row in table if row["f1"] is not None]
    commonest = max(table, key=lambda row: row["rows"])
    metric = "precision_at_1" if labels.task == "multilabel" else "accuracy"
    result = {
        "rows": len(right),
        "metric": metric,
        metric: float(right.mean()),
        "interval": _wilson(float(right.mean()), len(right)),
        "baseline": commonest["rows"] / len(right),
        "baseline_guess": commonest["label"],
        "macro_f1": _ratio(sum(scores), len(scores)),
        "micro_f1": _ratio(2 * tally.hits.sum(), sum(row["rows"] + row["predicted"] for row in table)),
        **tally.ranking.means(),
        "log_loss": _ratio(tally.loss, tally.loss_terms),
        **_calibration(confidence, right),
        "coverage": _coverage(confidence, right, metric),
        "per_class": table,
        "unknown_labels": [
            {"label": row["label"], "rows": row["rows"]} for row in table[len(labels.classes) :]
        ],
    }
    if labels.task != "multilabel":
        ranked = sorted(tally.confusions.items(), key=lambda item: (-item[1], str(item[0])))
        result["confusions"] = [
            {"label": label, "predicted": predicted, "rows": rows}
            for (label, predicted), rows in ranked[:_MOST_CONFUSIONS]
        ]
    return result


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _wilson(share: float, rows: int) -> list[float]:
    """Wilson's interval, which holds for few rows and for shares near 0 or 1."""
    pull = _Z**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return [max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))]


def _calibration(confidence: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """How far the top label's probability is from how often it is right, in bins of equal width."""
    bins = np.minimum((confidence * _RELIABILITY_BINS).astype(np.intp), _RELIABILITY_BINS - 1)
    rows, claimed, earned = np.bincount(bins), np.bincount(bins, confidence), np.bincount(bins, right)
    return {
        "expected_calibration_error": float(np.abs(claimed - earned).sum() / len(right)),
        "reliability": [
            {
                "low": index / _RELIABILITY_BINS,
                "high": (index + 1) / _RELIABILITY_BINS,
                "rows": int(rows[index]),
                "confidence": _ratio(claimed[index], rows[index]),
                "accuracy": _ratio(earned[index], rows[index]),
            }
            for index in np.flatnonzero(rows).tolist()
        ],
    }


def _coverage(confidence: np.ndarray, right: np.ndarray, metric: str) -> list[dict[str, Any]]:
    """The share of rows that get an answer, and the score on them, as the least confidence rises."""
    table = []
    for least in _MIN_CONFIDENCES:
        answered = right[confidence >= least]
        if least == 0 or len(answered) < len(right) or least == _MIN_CONFIDENCES[-1]:
            table.append(
                {
                    "min_confidence": least,
                    "rows": len(answered),
                    "coverage": len(answered) / len(right),
                    metric: _ratio(answered.sum(), len(answered)),
                }
            )
    return table

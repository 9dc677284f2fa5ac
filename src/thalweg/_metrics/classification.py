"""The scores of predicted classes, from batches of which only a few numbers a row are kept."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._maths.losses import Objective
from thalweg._metrics import confidence
from thalweg._metrics.intervals import POSITIVE, SHARE, Estimate, Floats, mean, ratio
from thalweg._metrics.loss import TINY, loss_terms
from thalweg._metrics.ranking import Ranking
from thalweg._model.trust.rule import choose, class_probabilities
from thalweg._schema.categories import folded
from thalweg._targets.forms import Label
from thalweg._targets.labels import Labels

_MOST_CONFUSIONS = 10


class _Rows(NamedTuple):
    """What is kept of each row. With a threshold, its answer may not be its likeliest class."""

    answer: NDArray[np.intp]
    answer_probability: Floats
    right: NDArray[np.bool_]
    top_probability: Floats
    top_right: NDArray[np.bool_]
    known: NDArray[np.bool_]  # whether its label is one that the model has
    log_loss: Floats
    loss: Floats


class ClassScorer:
    """Of two classes, `positive` is the one that the threshold, average precision and lift are about."""

    def __init__(
        self, labels: Labels, objective: Objective, threshold: float, positive: int, costs: Floats | None
    ) -> None:
        self.labels, self.objective, self.threshold, self.positive = labels, objective, threshold, positive
        self.metric = "precision_at_1" if labels.task == "multilabel" else "accuracy"
        self.names: list[Label] = list(labels.classes)  # and then the labels that the model does not know
        self.costs = costs  # of getting a row of each class wrong
        self._unknown: dict[str, int] = {}
        self._ranking = Ranking(labels.outputs)
        self._rows: list[_Rows] = []
        self._truth: list[sparse.csr_array] = []
        self._chosen: list[sparse.csr_array] = []
        self._decisions: list[NDArray[np.intp]] = []

    def read(self, y: Any) -> sparse.csr_array:
        """A column for each of `names`."""
        found, unknown = self.labels.locate(y)
        places = list(range(len(self.labels.classes)))
        for label in unknown:
            places.append(self._unknown.setdefault(folded(str(label)), len(self.names)))
            self.names += [label] * (places[-1] == len(self.names))
        columns, shape = np.array(places)[found.indices], (found.shape[0], len(self.names))
        return sparse.csr_array((found.data, columns, found.indptr), shape) > 0

    def add(
        self,
        outputs: Floats,
        found: sparse.csr_array,
        weight: Floats,
        decisions: NDArray[np.intp] | None = None,
    ) -> None:
        binary, several = self.labels.task == "binary", self.labels.task == "multilabel"
        truth, rows = found[:, : len(self.labels.classes)].toarray(), np.arange(len(outputs))
        probabilities = class_probabilities(outputs, self.labels.task)
        top = probabilities.argmax(axis=1)
        threshold, place = self.threshold if binary or several else None, self.positive if binary else None
        chosen = choose(self.labels.task, outputs, None, threshold, place)
        answer = top if several else chosen
        ranked = [self.positive] if binary else slice(None)
        self._ranking.add(probabilities[:, ranked], truth[:, ranked], weight)
        if several:
            log_loss = -np.log(np.maximum(np.where(truth, outputs, 1 - outputs), TINY)).mean(axis=1)
        else:
            log_loss = -np.log(np.maximum(probabilities[rows, truth.argmax(axis=1)], TINY))
        known = truth.any(axis=1) | several
        loss = loss_terms(self.objective, outputs, truth[:, -outputs.shape[1] :].astype(float)).sum(axis=1)
        picks = (part[rows, place] for place in (answer, top) for part in (probabilities, truth))
        self._rows.append(_Rows(answer, *picks, known, log_loss * known, loss * known))  # type: ignore[call-arg]
        self._truth.append(found)
        chosen = chosen if several else answer[:, None] == np.arange(truth.shape[1])
        self._chosen.append(sparse.csr_array(chosen))
        self._decisions += [] if decisions is None else [decisions]

    def result(self, weight: Floats) -> tuple[dict[str, Estimate], dict[str, Any]]:
        """The figures that have an interval, and the rest."""
        rows = _Rows(*map(np.concatenate, zip(*self._rows, strict=True)))
        truth, chosen = self._stacked(self._truth), self._stacked(self._chosen)
        hits, both = truth.multiply(chosen), truth + chosen
        estimates = {
            self.metric: mean(rows.right, weight, SHARE),
            "macro_f1": _macro_f1(hits, both, weight),
            "micro_f1": ratio(2 * hits.sum(axis=1), both.sum(axis=1), weight, SHARE),
            **self._ranking.means(),
            "log_loss": ratio(rows.log_loss, rows.known, weight, POSITIVE),
            "loss": ratio(rows.loss, rows.known, weight, POSITIVE),
        }
        table, classes, totals = (
            self._per_class(truth, chosen, weight),
            len(self.labels.classes),
            weight @ truth,
        )
        unknown = sorted(table[classes:], key=lambda row: str(row["label"]))
        rest = {
            "baseline": float(totals.max() / weight.sum()),
            "baseline_guess": self.names[totals.argmax()],
            "baseline_loss": self._baseline_loss(totals[:classes], float(weight @ rows.known)),
            **confidence.calibration(rows.top_probability, rows.top_right, weight),
            "coverage": confidence.coverage(rows.answer_probability, rows.right, weight, self.metric),
            "per_class": table[:classes] + unknown,
            "unknown_labels": [{"label": row["label"], "rows": row["rows"]} for row in unknown],
        }
        if self.labels.task != "multilabel":
            rest["confusions"] = self._confusions(truth.indices[~rows.right], rows.answer[~rows.right])
        if self.labels.task == "binary":
            rest |= {"positive_label": self.names[self.positive], "lift": self._ranking.lift()}
        if self._decisions:
            rest["rule"] = confidence.rule(np.concatenate(self._decisions), truth, weight, self.costs)
        return estimates, rest

    def _stacked(self, parts: list[sparse.csr_array]) -> sparse.csr_array:
        for part in parts:
            part.resize(part.shape[0], len(self.names))
        return sparse.vstack(parts, "csr").astype(float)

    def _per_class(
        self, truth: sparse.csr_array, chosen: sparse.csr_array, weight: Floats
    ) -> list[dict[str, Any]]:
        """`rows` and `predicted` count rows, whatever their weights."""
        parts = weight @ truth, weight @ chosen, weight @ truth.multiply(chosen)
        return [
            {
                "label": label,
                "rows": int(rows),
                "predicted": int(predicted),
                "precision": confidence.share(hits, given),
                "recall": confidence.share(hits, actual),
                "f1": confidence.share(2 * hits, actual + given),
            }
            for label, rows, predicted, actual, given, hits in zip(
                self.names, truth.sum(axis=0), chosen.sum(axis=0), *parts, strict=True
            )
        ]

    def _baseline_loss(self, totals: Floats, whole: float) -> float | None:
        """Of always predicting each class's share of the rows."""
        if not whole:
            return None
        shares = totals[None, -self.labels.outputs :] / whole
        having, lacking = (
            loss_terms(self.objective, shares, np.full(shares.shape, side)) for side in (1.0, 0.0)
        )
        return float((shares * having + (1 - shares) * lacking).sum())

    def _confusions(self, actual: NDArray[Any], answers: NDArray[np.intp]) -> list[dict[str, Any]]:
        pairs = Counter((self.names[a], self.names[b]) for a, b in zip(actual, answers, strict=True))
        ranked = sorted(pairs.items(), key=lambda item: (-item[1], str(item[0])))[:_MOST_CONFUSIONS]
        return [{"label": label, "predicted": predicted, "rows": rows} for (label, predicted), rows in ranked]


def _macro_f1(hits: sparse.csr_array, both: sparse.csr_array, weight: Floats) -> Estimate:
    """Over the labels that some row has or is given. `both` counts a row once for each of the two."""
    sizes = weight @ both / weight.sum()
    if not (present := np.count_nonzero(sizes)):
        return Estimate(None)
    inverse = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    scores = 2 * (weight @ hits) / weight.sum() * inverse
    influence = (2 * (hits @ inverse) - both @ (scores * inverse)) / present
    return Estimate(float(scores.sum() / present), influence, SHARE)

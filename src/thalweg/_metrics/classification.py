"""The scores of predicted classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._metrics import confidence
from thalweg._metrics.confidence import fraction
from thalweg._metrics.intervals import POSITIVE, SHARE, Estimate, Floats, mean, ratio, share
from thalweg._metrics.loss import TINY, loss_terms
from thalweg._metrics.ranking import Ranking
from thalweg._metrics.scorer import Scorer
from thalweg._model.model import Model
from thalweg._model.trust.prediction import Prediction, sets_of
from thalweg._model.trust.rule import choose, class_probabilities, confidence_in
from thalweg._schema.categories import folded
from thalweg._targets.forms import Label
from thalweg._targets.labels import Labels

_MOST_CONFUSIONS = 10


class ClassScorer(Scorer):
    """`positive` is the place of the class that a threshold, the ranking and the error rates are about.

    For a comparison, `shared` has the classes of both models, and `costs` are those that both are held to. A
    class that this model lacks then has a probability of zero.
    """

    def __init__(
        self, model: Model, threshold: float | None, positive: int | None, shared: Labels | None = None,
        costs: Floats | None = None,
    ) -> None:  # fmt: skip
        super().__init__(model)
        self.labels, self.threshold, self.compared = shared or model.labels, threshold, shared is not None
        self.several = model.labels.task == "multilabel"
        self.metric = "precision_at_1" if self.several else "accuracy"
        self.positive = 1 if positive is None and self.labels.task == "binary" else positive
        self.costs = costs if shared else model.rule.costs if model.rule else None
        self.names: list[Label] = list(self.labels.classes)  # and then the labels that no model knows
        self._own = np.array([self.labels.place(label) for label in model.labels.classes])
        self._unknown: dict[str, int] = {}
        self._ranking = Ranking(len(self.names) if self.positive is None else 1)

    def take(self, rows: NDArray[np.intp]) -> Self:
        part = super().take(rows)
        part._ranking = self._ranking.take(rows)
        return part

    def observe(self, prediction: Prediction) -> Floats:
        return prediction.abstains()[:, None].astype(float)

    def read(self, y: Any) -> sparse.csr_array:
        """A column for each of `names`."""
        found, unknown = self.labels.locate(y)
        places = list(range(len(self.labels.classes)))
        for label in unknown:
            places.append(self._unknown.setdefault(folded(str(label)), len(self.names)))
            self.names += [label] * (places[-1] == len(self.names))
        columns, shape = np.array(places)[found.indices], (found.shape[0], len(self.names))
        return sparse.csr_array((found.data, columns, found.indptr), shape) > 0

    def add(self, outputs: Floats, observed: Floats, found: sparse.csr_array, weight: Floats) -> None:
        task, rule, own = self.model.labels.task, self.model.rule, self._own
        truth = found[:, : len(self.labels.classes)].toarray()
        probabilities = self._widened(class_probabilities(outputs, task))
        answers = choose(task, outputs, rule, self.threshold, None if self.compared else self.positive)
        top = probabilities.argmax(axis=1)
        if self.several:
            answer, chosen = top, self._widened(answers)
            log_loss = -np.log(np.maximum(np.where(truth, probabilities, 1 - probabilities), TINY)).mean(
                axis=1
            )
        else:
            answer, chosen = own[answers], own[answers][:, None] == np.arange(truth.shape[1])
            log_loss = -np.log(np.maximum(confidence_in(truth.argmax(axis=1), probabilities), TINY))
        ranked = slice(None) if self.positive is None else [self.positive]
        self._ranking.add(probabilities[:, ranked], truth[:, ranked], weight)
        targets, rows = truth[:, own[-outputs.shape[1] :]].astype(float), np.arange(len(truth))
        batch = {
            "truth": found,
            "chosen": _as_wide(chosen, found),
            "answer": answer.astype(np.int32),
            "confidence": probabilities[rows, answer],
            "right": truth[rows, answer],
            "top_confidence": probabilities[rows, top],
            "top_right": truth[rows, top],
            "known": (known := truth.any(axis=1) | self.several),
            "log_loss": log_loss * known,
            "loss": loss_terms(self.objective, outputs, targets).sum(axis=1) * known,
            "answered": observed[:, 0] == 0,
            # The model's rule is scored as it stands, whatever threshold the caller has put in its place.
            "rightly": truth[rows, answer if self.several else own[choose(task, outputs, rule)]],
        }
        if self.coverage:
            sets = self._widened(sets_of(self.model, outputs, self.coverage))
            batch |= {
                "covered": (truth & sets).sum(axis=1) == found.sum(axis=1),
                "in_set": _as_wide(truth & sets, found),
            }
            batch["size"] = sets.sum(axis=1, dtype=np.int32)
        self.keep(batch)

    def _widened(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a column for each of the model's classes to one for each shared class."""
        if not self.compared:
            return values
        wide = np.zeros((len(values), len(self.labels.classes)), values.dtype)
        wide[:, self._own] = values
        return wide

    def estimates(self, weight: Floats) -> dict[str, Estimate]:
        rows, truth, chosen = self.rows, self.rows["truth"], self.rows["chosen"]
        ranked = self._ranking.means()  # first, since its passing needs are the largest
        hits, both = truth.multiply(chosen), truth + chosen
        counts = 2 * np.diff(hits.indptr), np.diff(truth.indptr) + np.diff(chosen.indptr)
        found = {
            self.metric: share(rows["right"], weight),
            # Two models are averaged over the same classes, whichever others either of them may have guessed.
            "macro_f1": _macro_f1(hits, both, weight, weight @ (truth if self.compared else both) > 0),
            "micro_f1": ratio(*counts, weight, SHARE),
            **ranked,
            "log_loss": ratio(rows["log_loss"], rows["known"], weight, POSITIVE),
            "loss": ratio(rows["loss"], rows["known"], weight, POSITIVE),
        }
        if self.costs is not None:
            found["cost"] = mean(self._stakes() * ~rows["right"], weight)
        if self.positive is not None:
            actual, given = self._of_positive()
            found["predicted_positive"] = share(given, weight)
            found["false_positive_rate"] = share(given, weight, ~actual)
            found["false_negative_rate"] = share(~given, weight, actual)
        return found

    def more_estimates(self, weight: Floats) -> dict[str, Estimate]:
        rows, answered, rightly = self.rows, self.rows["answered"], self.rows["rightly"]
        found = {
            "expected_calibration_error": confidence.calibration_error(
                rows["top_confidence"], rows["top_right"], weight
            ),
            "answered": share(answered, weight),
            "right": share(rightly, weight, answered),
            "answered_right": share(rightly & answered, weight),
        }
        if self.costs is not None:
            found["answered_cost"] = mean(self._stakes() * (answered & ~rightly), weight)
        if self.coverage:
            found["covered"] = share(rows["covered"], weight)
        if self.positive is not None:
            actual, given = self._of_positive()
            found["precision"], found["recall"] = share(actual, weight, given), share(given, weight, actual)
            found["f1"] = ratio(np.int8(2) * (actual & given), actual + given.astype(np.int8), weight, SHARE)
        return found

    def details(self, weight: Floats) -> dict[str, Any]:
        rows, classes, totals = self.rows, len(self.labels.classes), weight @ self.rows["truth"]
        table = self._per_class(weight)
        unknown = sorted(table[classes:], key=lambda row: str(row["label"]))
        found = {
            "baseline": float(totals.max() / weight.sum()),
            "baseline_guess": self.names[totals.argmax()],
            "baseline_loss": self._baseline_loss(totals[:classes], float(weight @ rows["known"])),
            "reliability": confidence.reliability(rows["top_confidence"], rows["top_right"], weight),
            "coverage": confidence.coverage(rows["confidence"], rows["right"], weight, self.metric),
            "per_class": table[:classes] + unknown,
            "unknown_labels": [{"label": row["label"], "rows": row["rows"]} for row in unknown],
        }
        if self.costs is not None:
            stakes = (weight * self._stakes()) @ rows["truth"]
            found["baseline_cost"] = float((stakes.sum() - stakes.max()) / weight.sum())
        if not self.several:
            found["confusions"] = self._confusions()
        if self.positive is not None:
            found |= {"positive_label": self.names[self.positive], "lift": self._ranking.lift()}
        return found

    def misses(self) -> Floats:
        wrong = (~self.rows["right"]).astype(float)
        return wrong if self.costs is None else wrong * self._stakes() / self._stakes().max()

    def lacking(self) -> list[dict[str, Any]]:
        """Each `label` that some `rows` have and the model does not know."""
        counts = self.rows["truth"].sum(axis=0)
        places = np.setdiff1d(np.flatnonzero(counts), self._own)
        return [{"label": self.names[place], "rows": int(counts[place])} for place in places]

    def _stakes(self) -> Floats:
        """The cost of getting each row wrong, which is 1 for an unknown label."""
        assert self.costs is not None
        return self.rows["truth"] @ np.pad(
            self.costs, (0, len(self.names) - len(self.costs)), constant_values=1
        )

    def _of_positive(self) -> list[NDArray[np.bool_]]:
        """Which rows have the positive class, and which were given it."""
        return [self.rows[name][:, [self.positive]].toarray()[:, 0] > 0 for name in ("truth", "chosen")]

    def _per_class(self, weight: Floats) -> list[dict[str, Any]]:
        """`rows` and `predicted` count rows, whatever their weights."""
        truth, chosen = self.rows["truth"], self.rows["chosen"]
        actual, given, hits = weight @ truth, weight @ chosen, weight @ truth.multiply(chosen)
        covered = weight @ self.rows["in_set"] if self.coverage else None
        return [
            {
                "label": self.names[k],
                "rows": int(rows),
                "predicted": int(predicted),
                "precision": fraction(hits[k], given[k]),
                "recall": fraction(hits[k], actual[k]),
                "f1": fraction(2 * hits[k], actual[k] + given[k]),
                "covered": None if covered is None else fraction(covered[k], actual[k]),
            }
            for k, (rows, predicted) in enumerate(zip(truth.sum(axis=0), chosen.sum(axis=0), strict=True))
        ]

    def _baseline_loss(self, totals: Floats, whole: float) -> float | None:
        """The loss of always predicting each class's share of the rows."""
        if not whole:
            return None
        shares = totals[None, -self.labels.outputs :] / whole
        having, lacking = (
            loss_terms(self.objective, shares, np.full(shares.shape, side)) for side in (1.0, 0.0)
        )
        return float((shares * having + (1 - shares) * lacking).sum())

    def _confusions(self) -> list[dict[str, Any]]:
        wrong, width = ~self.rows["right"], len(self.names)
        codes = self.rows["truth"].indices[wrong].astype(np.int64) * width + self.rows["answer"][wrong]
        found = zip(*(own.tolist() for own in np.unique(codes, return_counts=True)), strict=True)
        pairs = {(self.names[code // width], self.names[code % width]): rows for code, rows in found}
        ranked = sorted(pairs.items(), key=lambda item: (-item[1], str(item[0])))[:_MOST_CONFUSIONS]
        return [{"label": label, "predicted": predicted, "rows": rows} for (label, predicted), rows in ranked]


def _as_wide(flags: NDArray[np.bool_], like: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(np.count_nonzero(flags), bool), np.nonzero(flags)), like.shape)


def _macro_f1(
    hits: sparse.csr_array, both: sparse.csr_array, weight: Floats, counted: NDArray[np.bool_]
) -> Estimate:
    """The mean F1 of the `counted` labels. `both` adds up the true labels and those that were given."""
    if not counted.any():
        return Estimate(None)
    inverse = np.divide(weight.sum(), weight @ both, out=np.zeros(len(counted)), where=counted)
    scores = 2 * (weight @ hits) / weight.sum() * inverse
    influence = (2 * (hits @ inverse) - both @ (scores * inverse)) / counted.sum()
    return Estimate(float(scores.sum() / counted.sum()), influence, SHARE)

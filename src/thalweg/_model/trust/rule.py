"""What a model answers, given its outputs: the one definition that every prediction and score goes through.

An answer is a regression's outputs, one class, or the labels that are likelier than not. Costs change which
class is the answer. A decision is the answer, or none where a promised precision makes the model abstain.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._targets.labels import Labels

Floats = NDArray[np.float64]

LIKELY = 0.5  # a row has each of several labels whose probability is above this
RISK = 0.05  # how often a threshold's promise may fail, over draws of the held-out rows
# Where each sequence of tests starts, as a share of the rows, and its share of the risk.
_STARTS = ((0.0, 0.1), (0.1, 0.2), (0.4, 0.7))


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """It picks the class with the largest probability × `weights`.

    With a `precision`, it abstains if that class's probability is below `confidence`, or the row's novelty is
    above `novelty`. A `confidence` of None abstains always, since nothing could be promised.
    """

    weights: NDArray[np.float64]  # for each class
    costs: NDArray[np.float64] | None = None  # as the caller gave them
    precision: float | None = None
    confidence: float | None = None
    novelty: float | None = None
    # How it did on the held-out rows.
    rows: int = 0
    answered: float = 1.0
    right: float | None = None  # among those answered
    weak_classes: tuple[tuple[int, float], ...] = ()  # each one's index, and how often that answer was right
    cost: tuple[float, float] | None = None  # a row, and that of answering with the likeliest class

    def abstains(self, confidence: Floats, novelty: Floats | None) -> NDArray[np.bool_]:
        """For each row, from its answer's probability and its novelty."""
        if self.precision is None:
            return np.zeros(len(confidence), bool)
        unsure = confidence < (np.inf if self.confidence is None else self.confidence)
        return unsure if self.novelty is None or novelty is None else unsure | (novelty > self.novelty)


def class_probabilities(outputs: Floats, task: str) -> Floats:
    """A column for each class. A network has only one output for two classes."""
    return np.hstack([1 - outputs, outputs]) if task == "binary" else outputs


def choose(
    task: str,
    outputs: Floats,
    rule: DecisionRule | None = None,
    threshold: float | None = None,
    place: int | None = None,
) -> NDArray[Any]:
    """Each row's answer: a class's index, a flag for each of several labels, or a regression's outputs.

    A `threshold` takes the rule's place. The class at `place`, or the second, is the answer where its
    probability is above it. Of several labels a row, it applies to the one at `place`, or to all.
    """
    if task == "regression":
        return outputs
    probabilities = class_probabilities(outputs, task)
    if task == "multilabel":
        limits = np.full(outputs.shape[1], LIKELY)
        limits[slice(None) if place is None else place] = LIKELY if threshold is None else threshold
        return probabilities > limits
    if threshold is None:
        return np.argmax(probabilities * rule.weights if rule else probabilities, axis=1)
    place, others = 1 if place is None else place, probabilities.copy()
    others[:, place] = -1
    return np.where(probabilities[:, place] > threshold, place, others.argmax(axis=1))


def as_labels(labels: Labels, answers: NDArray[Any]) -> Any:
    """Answers from `choose`, in the form that y had."""
    return labels.class_array[answers] if answers.ndim == 1 else labels.decode(answers)


def confidence_in(answers: NDArray[np.intp], probabilities: Floats) -> Floats:
    """The probability of each row's class."""
    return probabilities[np.arange(len(answers)), answers]


def fewest_rows(precision: float) -> int:
    """How many answers, all of them right, it takes to promise `precision`."""
    return int(np.ceil(np.log(RISK * _STARTS[-1][1]) / np.log(precision)))


def least_confidence(
    confidence: NDArray[np.float64], right: NDArray[np.bool_], precision: float
) -> float | None:
    """The lowest threshold above which answers are right at least `precision` of the time, if there is one.

    Thresholds are tested from high to low by the exact binomial test, stopping at the first that fails, which
    spends the risk only once. An early test may fail by chance, so three sequences share the risk.
    """
    from scipy.special import bdtr

    order = np.argsort(-confidence, kind="stable")
    last_of_ties = np.flatnonzero(np.diff(confidence[order], append=-1.0))
    answered, wrong = last_of_ties + 1, np.cumsum(~right[order])[last_of_ties]
    p_values, passed = bdtr(wrong, answered, 1 - precision), []
    for start, share in _STARTS:
        first = np.searchsorted(
            answered, min(max(start * len(order), 4 * fewest_rows(precision)), len(order))
        )
        run = np.logical_and.accumulate(p_values[first:] <= RISK * share).sum()
        passed += [first + run - 1] * bool(run)
    return float(confidence[order[last_of_ties[max(passed)]]]) if passed else None

"""What a model answers, given its outputs: the one definition that every prediction and score goes through.

An answer is a regression's outputs, one class, or the labels that are likelier than not. Costs change which
class is the answer. A decision is the answer, or none where a promised precision makes the model abstain.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._model.trust.groups import Floats, Groups, correlation, design_effect, group_size
from thalweg._targets.labels import Labels

LIKELY = 0.5  # a row has each of several labels whose probability is above this
RISK = 0.05  # how often a threshold's promise may fail, over draws of the held-out rows
_RISK_SHARES = (0.7, 0.2, 0.1)  # of the three sequences of tests
_MARGIN = 1.05  # on the mistakes, since the final network is not the very one that was measured
_GROUPED_THRESHOLDS = 100  # that are tried, since each needs a pass over the rows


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
    return int(np.ceil(np.log(RISK * _RISK_SHARES[0]) / np.log(precision)))


def least_confidence(
    confidence: Floats, right: NDArray[np.bool_], precision: float, groups: Groups = None
) -> float | None:
    """The lowest threshold above which answers are right at least `precision` of the time, if there is one.

    Thresholds are tested from high to low by the exact binomial test, stopping at the first that fails, which
    spends the risk only once. The tests start where the model's own probabilities give them the best chance.
    Those may be off, so two more sequences start at fixed places. Rows in `groups` count as the independent
    rows that they are worth.
    """
    from scipy.special import betainc

    order = np.argsort(-confidence, kind="stable")
    counts = np.flatnonzero(np.diff(confidence[order], append=-1.0)) + 1  # ties are answered together
    right, effects = right[order], np.ones(len(counts))
    if groups is not None:
        counts = counts[np.unique(np.linspace(0, len(counts) - 1, _GROUPED_THRESHOLDS).astype(np.intp))]
        groups, overall = groups[order], correlation(right, groups[order])
        # The surest answers have few mistakes, which are taken to come together at least as all mistakes do.
        effects = np.array(
            [
                max(
                    design_effect(right[:count], groups[:count]),
                    1 + overall * (group_size(groups[:count]) - 1),
                )
                for count in counts
            ]
        )
    answered, passed = counts / effects, []
    p_values, foreseen = (
        betainc(np.maximum(answered - wrong, 1e-9), wrong + 1, precision)
        for wrong in (
            _MARGIN * np.cumsum(1.0 - each)[counts - 1] / effects for each in (right, confidence[order])
        )
    )
    fewest = fewest_rows(precision)
    fixed = (
        np.argmax(np.append(rows[:-1], True)) for rows in (counts >= 0.4 * len(order), answered >= 4 * fewest)
    )
    starts = np.argmin(np.where(answered >= fewest, foreseen, 2)), *fixed
    for first, share in zip(starts, _RISK_SHARES, strict=True):
        run = np.logical_and.accumulate(p_values[first:] <= RISK * share).sum()
        passed += [first + run - 1] * bool(run)
    return float(confidence[order[counts[max(passed)] - 1]]) if passed else None

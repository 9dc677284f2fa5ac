"""The decision rule: which class to answer with, and when to abstain."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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

    def picks(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.argmax(probabilities * self.weights, axis=1)

    def decisions(
        self, probabilities: NDArray[np.float64], novelty: NDArray[np.float64] | None
    ) -> NDArray[np.intp]:
        """A class's index for each row, or −1."""
        picks = self.picks(probabilities)
        if self.precision is None:
            return picks
        least = np.inf if self.confidence is None else self.confidence
        answers = probabilities[np.arange(len(picks)), picks] >= least
        if self.novelty is not None and novelty is not None:
            answers &= novelty <= self.novelty
        return np.where(answers, picks, -1)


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

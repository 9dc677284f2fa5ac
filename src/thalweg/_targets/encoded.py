"""The caller's y and weights, as the loss takes them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._maths.losses import OUTPUT_ACTIVATIONS, Objective
from thalweg._messages import Parameter, Row
from thalweg._schema.frames import unmasked
from thalweg._schema.lazy import sparse
from thalweg._targets.labels import Labels
from thalweg._targets.scale import TargetScale as TargetScale
from thalweg._wording import listed

_BANDS = 4


@dataclass(frozen=True)
class Targets:
    labels: Labels
    y: sparse.csr_array  # (rows, outputs)
    row_weight: NDArray[np.float64] | None  # the caller's alone, which scores are weighted by
    class_factors: NDArray[np.float64] | None
    label_weight: NDArray[np.float64] | None = None  # beside a pile: 0 for no label, and most for a true one

    @classmethod
    def read(cls, labels: Labels, y: Any, rows: int, sample_weight: Any, class_weight: Any) -> Targets:
        encoded = labels.encode(y)
        check_rows(rows, encoded.shape[0])
        row_weight = read_weights(sample_weight, rows)
        targets = cls(labels, encoded, row_weight, _class_factors(labels, encoded, row_weight, class_weight))
        if targets.weight is not None and not targets.weight.any():
            raise InputError("Every row's weight is zero. Give at least one row a positive weight.")
        return targets

    @cached_property
    def weight(self) -> NDArray[np.float64] | None:
        """Each row's weight in the loss. A row with several labels takes the mean of theirs."""
        factors = [own for own in (self.row_weight, self.label_weight) if own is not None]
        if self.class_factors is not None:
            members = membership(self.labels, self.y)
            counts = np.diff(members.indptr)
            factors.append(np.where(counts > 0, members @ self.class_factors / np.maximum(counts, 1), 1.0))
        return np.prod(factors, axis=0) if factors else None

    def counted(self) -> NDArray[np.bool_]:
        """The rows that have any weight."""
        return np.ones(self.y.shape[0], bool) if self.weight is None else self.weight > 0

    def classes(self, rows: NDArray[np.bool_]) -> sparse.csr_array:
        """For each of `rows`, its classes or its quartile of a numeric target. Other rows have none."""
        if self.labels.task == "regression":
            values = self.y[:, [0]].toarray()[:, 0]
            edges = np.quantile(values[rows], np.arange(1, _BANDS) / _BANDS)
            members = _one_hot(
                np.searchsorted(edges, values) + np.searchsorted(edges, values, "right"), 2 * _BANDS
            )
        else:
            members = membership(self.labels, self.y)
        lengths = np.diff(members.indptr)
        kept, indptr = np.repeat(rows, lengths), np.concatenate([[0], np.cumsum(lengths * rows)])
        return sparse.csr_array((members.data[kept], members.indices[kept], indptr), members.shape)

    def strata(self) -> NDArray[np.intp] | None:
        """Each row's class, or the rarest of its labels; −1 if it has none."""
        if self.labels.task == "regression":
            return None
        members = membership(self.labels, self.y)
        if self.labels.task != "multilabel":
            return members.indices.astype(np.intp)
        order = np.argsort(np.bincount(members.indices, minlength=members.shape[1]), kind="stable")
        rarest = np.full(members.shape[0], len(order))
        rows = np.repeat(np.arange(members.shape[0]), np.diff(members.indptr))
        np.minimum.at(rarest, rows, np.argsort(order)[members.indices])
        return np.append(order, -1)[rarest]


def check_rows(rows: int, labelled: int) -> None:
    if rows != labelled:
        raise InputError(f"X has {rows:,} rows but y has {labelled:,}. Give one label for each row.")


def check_domain(objective: Objective, y: sparse.csr_array) -> None:
    """Refuse the first target that the output can never approach."""
    name = objective.output_activation
    low, high = OUTPUT_ACTIVATIONS[name].range
    setting = Parameter("loss", objective.loss)
    if objective.loss not in ("poisson", "cross_entropy") or name == "softmax":
        setting = Parameter("output_activation", name)
    if len(outside := np.flatnonzero((y.data < low) | (y.data > high))):
        row, wanted = (
            np.searchsorted(y.indptr, outside[0], "right"),
            "from 0 to 1" if high == 1 else "of 0 or more",
        )
        raise InputError(
            "The target in ", Row(int(row)), f" is {y.data[outside[0]]:.12g}, but ", setting,
            f" needs targets {wanted}. Correct or rescale them, or leave that setting out.",
        )  # fmt: skip
    if name == "softmax" and len(uneven := np.flatnonzero(abs((totals := y.sum(axis=1)) - 1) > 1e-3)):
        raise InputError(
            "The targets in ", Row(int(uneven[0]) + 1), f" add up to {totals[uneven[0]]:.6g}, but ", setting,
            " needs shares that add up to 1. Divide each row by its sum, or choose a sigmoid.",
        )  # fmt: skip


def membership(labels: Labels, y: sparse.csr_array) -> sparse.csr_array:
    """A column for each class, where the network has but one for two."""
    return _one_hot(np.diff(y.indptr), 2) if labels.task == "binary" else y


def _one_hot(codes: NDArray[Any], width: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), width))


def mean_one(weight: NDArray[np.float64] | None, rows: Any = slice(None)) -> NDArray[np.float64] | None:
    """Weights that average 1 over `rows`, so that their unit does not act as a learning rate."""
    return None if weight is None else weight / weight.max() / (weight[rows] / weight.max()).mean()


def read_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    try:
        weight = np.asarray(unmasked(sample_weight)).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers, one for each row.") from None
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise InputError(
            f"sample_weight has shape {weight.shape}, but X has {rows:,} rows. Give one for each."
        )
    if len(bad := np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))):
        raise InputError(
            "The weight in ", Row(int(bad[0]) + 1), f" is {weight[bad[0]]}. Give numbers from 0 up."
        )
    return weight


def balanced_factors(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The classes' weights that give each the same share of the loss, from each one's total."""
    return totals.sum() / max(np.count_nonzero(totals), 1) / np.where(totals > 0, totals, np.inf)


def _class_factors(
    labels: Labels, y: sparse.csr_array, row_weight: NDArray[np.float64] | None, class_weight: Any
) -> NDArray[np.float64] | None:
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        totals = membership(labels, y).T @ (np.ones(y.shape[0]) if row_weight is None else row_weight)
        return balanced_factors(totals)
    places = np.array([labels.place(label) for label in class_weight], np.intp)
    # As in scikit-learn, a fold that lacks a class is no mistake, but a misspelt class is.
    if (places < 0).any() and (places >= 0).sum() < len(labels.classes):
        unknown = [label for label, place in zip(class_weight, places, strict=True) if place < 0]
        raise InputError(
            f"class_weight names {listed(unknown)}, but the classes are {listed(list(labels.classes))}."
        )
    factors = np.ones(len(labels.classes) + 1)
    factors[places] = list(class_weight.values())
    return factors[:-1]

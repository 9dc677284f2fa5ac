"""Encoding all the rows as their sample was encoded, less those that training must not see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._encoding.categories import read_categories
from thalweg._encoding.encoder import Encoder
from thalweg._encoding.frames import as_column
from thalweg._encoding.labels import Labels
from thalweg._encoding.matrices import MatrixDraft, stored_as
from thalweg._engines.interface import Examples
from thalweg._errors import InputError
from thalweg._training.material import Material
from thalweg._training.pilot import Part, Supply, joined
from thalweg._training.targets import Scale, Targets, membership, read_weights


@dataclass(frozen=True)
class Unseen:
    """The held-out rows, and what marks another row as their twin, their group's or their time's."""

    ids: NDArray[np.int64]
    prints: NDArray[np.uint64]
    groups: frozenset[str]
    after: float
    inputs: slice  # those that the prints are of

    @classmethod
    def of(cls, held: Part, trained: Part, x: Any, encoder: Encoder) -> "Unseen":
        groups = () if held.groups is None else read_categories(as_column(held.groups))[1]
        after = np.inf if held.times is None else _last_before(trained.times, held.times.min())
        # A text's vector varies in its last digits with the texts around it, which would hide a twin.
        inputs = slice(encoder.starts[-1] if encoder.embedding else None)
        return cls(held.ids, _prints(x, inputs), frozenset(groups), after, inputs)

    def among(self, part: Part, x: Any) -> NDArray[np.bool_]:
        found = np.isin(part.ids, self.ids) | np.isin(_prints(x, self.inputs), self.prints)
        if self.groups:
            codes, keys, _ = read_categories(as_column(part.groups))
            found |= np.array([*(key in self.groups for key in keys), False])[codes]
        return found if part.times is None else found | (part.times > self.after)


def _prints(x: Any, inputs: slice) -> NDArray[np.uint64]:
    return MatrixDraft(x if inputs.stop is None else x[:, inputs], raw=True).fingerprints()


def _last_before(times: NDArray[np.float64], moment: float) -> float:
    return float(times[times < moment].max(initial=-np.inf))


@dataclass(frozen=True)
class Tally:
    """Sums over training rows. The last of `shares` is the weight of the rows that count towards no class."""

    rows: int = 0
    size: int = 0
    totals: Any = 0.0  # each class's weight
    shares: Any = 0.0  # the same, with a row's weight split between its labels

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Weighing:
    """From the caller's weights to the loss's, which take in the classes' and average 1 over all the rows."""

    labels: Labels
    factors: NDArray[np.float64] | None
    mean: float

    def applied(self, examples: Examples) -> Examples:
        weight = Targets(self.labels, examples.y, examples.weight, self.factors).weight
        return examples if weight is None else replace(examples, weight=weight / self.mean)


@dataclass(frozen=True)
class Feed:
    """All that is needed to encode a partition, wherever it is. It holds no rows."""

    supply: Supply
    encoder: Encoder
    labels: Labels
    scale: Scale | None
    is_sparse: bool
    shuffle: bool
    factors: NDArray[np.float64] | None  # the classes' weights, if the caller named them
    balanced: bool
    unseen: Unseen | None = None

    @classmethod
    def of(cls, supply: Supply, sample: Part, material: Material, class_weight: Any, shuffle: bool) -> "Feed":
        labels, balanced = material.labels, isinstance(class_weight, str)
        targets = Targets.read(labels, sample.y, len(sample), sample.sample_weight, class_weight)
        factors, is_sparse = None if balanced else targets.class_factors, sparse.issparse(material.examples.x)
        feed = cls(supply, material.encoder, labels, material.scale, is_sparse, shuffle, factors, balanced)
        if not (held := sample.take(targets.counted() & ~material.rows)):
            return feed
        unseen = Unseen.of(held, sample.take(material.rows), feed._inputs(held, 1), material.encoder)
        return replace(feed, unseen=unseen)

    def encode(self, partition: Any, number: int, threads: int) -> Iterator[Examples]:
        """A partition's training rows, with the caller's weights, each part shuffled within itself."""
        for part in filter(len, self.supply.parts(partition, number)):
            with self.supply.counting(part.ids):
                x, y = self._inputs(part, threads), self.labels.encode(part.y)
                weight = read_weights(part.sample_weight, len(part))
            kept = Targets(self.labels, y, weight, self.factors).counted()
            rows = np.flatnonzero(kept & ~self.unseen.among(part, x) if self.unseen else kept)
            if self.shuffle:
                rows = np.random.default_rng([self.supply.seed, 5, part.ids[0]]).permutation(rows)
            if len(rows):
                yield Examples(x, self.scale.applied(y) if self.scale else y, weight).take(rows)

    def tally(self, examples: Examples) -> Tally:
        x, weight = examples.x, np.ones(len(examples)) if examples.weight is None else examples.weight
        size = 32 * len(examples) + (x.data.nbytes + x.indices.nbytes if self.is_sparse else x.nbytes)
        if self.factors is None and not self.balanced:
            return Tally(len(examples), size, 0.0, np.array([weight.sum()]))
        members = membership(self.labels, examples.y)
        counts = np.diff(members.indptr)
        shares = np.append(members.T @ (weight / np.maximum(counts, 1)), weight[counts == 0].sum())
        return Tally(len(examples), size, members.T @ weight, shares)

    def weighing(self, tally: Tally) -> Weighing:
        if not tally.rows:
            raise InputError(
                "Every row repeats one that is held out. Set the validation fraction to 0, or give more rows."
            )
        factors, totals = self.factors, tally.totals
        if self.balanced:
            factors = totals.sum() / max(np.count_nonzero(totals), 1) / np.where(totals > 0, totals, np.inf)
        total = tally.shares[-1] + (0 if factors is None else tally.shares[:-1] @ factors)
        return Weighing(self.labels, factors, float(total / tally.rows))

    def _inputs(self, part: Part, threads: int) -> Any:
        return stored_as(self.encoder.transform(part.X, threads), self.is_sparse)


def stacked(runs: Sequence[Examples]) -> Examples:
    return Examples(*map(joined, zip(*((run.x, run.y, run.weight) for run in runs), strict=True)))

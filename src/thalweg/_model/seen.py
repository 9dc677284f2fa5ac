"""What a model remembers of the rows that it and its ancestors were trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from thalweg._features.hashing import Hashes
from thalweg._model.recipe import Count, Finite

_BITS_A_ROW, _FEWEST_BITS_A_ROW = 16, 2
_MOST_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class RowFilter:
    """A Bloom filter with one bit for each row: the bit at its hash modulo `span`.

    Every row that was added matches, and so does at least 3% of all other rows, so no row can be recovered
    from it. A filter that would be too large keeps only its first bytes, and matches every row past them.
    """

    packed: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(1, np.uint8))
    span: Annotated[int, Meta(ge=8, le=2**34)] = 8  # a power of two
    rows: Count = 0  # about how many distinct ones were added

    def __post_init__(self) -> None:
        if self.packed.ndim != 1 or self.span.bit_count() != 1 or not 0 < 8 * len(self.packed) <= self.span:
            raise ValueError("packed or span")

    @property
    def false_match_rate(self) -> float:
        """The share of new rows that match."""
        return 1 - int(np.unpackbits(~self.packed).sum()) / self.span

    def covered(self, hashes: Hashes) -> Hashes:
        """Those whose bits are in the part that is kept."""
        return hashes[hashes % np.uint64(self.span) < 8 * len(self.packed)]

    def matches(self, hashes: Hashes) -> NDArray[np.bool_]:
        places = np.minimum(hashes % np.uint64(self.span), 8 * len(self.packed))
        return np.append(np.unpackbits(self.packed).view(bool), True)[places]

    def added(self, hashes: Hashes, groups: Hashes | None = None) -> "RowFilter":
        """With some more rows, and the groups that they are in, which are not counted."""
        bits = np.unpackbits(self.packed)
        free = len(bits) - int(np.count_nonzero(bits))
        bits[self.covered(hashes) % np.uint64(self.span)] = 1
        # Each distinct row leaves a bit free with the chance 1 − 1/span.
        new = self.span * math.log(max(free, 1) / max(len(bits) - int(np.count_nonzero(bits)), 1))
        if groups is not None:
            bits[self.covered(groups) % np.uint64(self.span)] = 1
        return replace(self, packed=np.packbits(bits), rows=self.rows + round(new))

    def resized(self, more: int = 0, most_bytes: int = _MOST_BYTES) -> "RowFilter":
        """Of the size that suits its rows and so many more. Every row that matched still does."""
        rows, most = max(self.rows + more, 1), 8 << max(most_bytes.bit_length() - 1, 0)
        roomy, tight = (1 << (bits * rows - 1).bit_length() for bits in (_BITS_A_ROW, _FEWEST_BITS_A_ROW))
        span = min(max(min(roomy, most), tight), 2**34)
        whole = np.pad(self.packed, (0, self.span // 8 - len(self.packed)), constant_values=255)
        if span < self.span:
            whole = np.bitwise_or.reduce(whole.reshape(-1, span // 8))
        size = min(span, most) // 8
        return replace(self, packed=np.tile(whole, math.ceil(size / len(whole)))[:size], span=span)


@dataclass(frozen=True, eq=False)
class SeenRows:
    """The training rows of a model and its ancestors, and how rows were held out from them.

    A continued model holds out its rows in the same way, and only from those that are new.
    """

    filter: RowFilter = field(default_factory=RowFilter)
    complete: bool = False  # whether the filter has them all. Formats 1 and 2 stored none
    held_out: Literal["auto", "random", "groups", "time"] = "auto"
    group: str | None = None  # the column of groups, if it had a name; and so for the next two
    time: str | None = None
    weight: str | None = None
    latest: Finite | None = None  # of the rows' times

    def with_room(self, rows: int) -> "SeenRows":
        return replace(self, filter=self.filter.resized(rows))

    def added(self, hashes: Hashes, groups: Hashes | None, times: Sequence[float]) -> "SeenRows":
        """With some more training rows, for which it has room."""
        latest = max(times if self.latest is None else [self.latest, *times], default=None)
        return replace(self, filter=self.filter.added(hashes, groups).resized(), latest=latest)

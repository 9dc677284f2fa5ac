"""Signs on a network's weights that make its outputs rise or fall with some of its inputs.

Give each of those inputs a sign s of 1 or −1, and each hidden unit a sign t: 1 if it is to rise with every
s × input, −1 if it is to fall, and 0 if it is to ignore them. An output has t = 1. Activations never fall,
so the signs hold if every weight that leaves a signed input or unit has the sign of s × t, or is zero.
The falling units are what lets a network of ReLUs bend both ways.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_SIGNED = 3 / 8  # of a hidden layer's units rise, and as many fall


class SignedRows(NamedTuple):
    """The rows of one layer's weights that leave a signed input or unit."""

    rows: NDArray[np.int64]
    sources: NDArray[np.float32]  # s for each of the rows
    targets: NDArray[np.float32]  # t for each column


def signed_rows(
    widths: tuple[int, ...], inputs: tuple[tuple[int, int], ...], linear_units: int
) -> Iterator[SignedRows]:
    """For each layer. `inputs` has the place and the sign of each input that is constrained."""
    rows, sources = np.array(inputs).T
    for layer, width in enumerate(widths[1:], 2):
        rising = width if layer == len(widths) else max(math.ceil(_SIGNED * width), linear_units)
        targets = np.zeros(width, np.float32)
        targets[:rising], targets[rising : rising + round(_SIGNED * width)] = 1, -1
        yield SignedRows(rows.astype(np.int64), sources.astype(np.float32), targets)
        rows = np.flatnonzero(targets)
        sources = targets[rows]

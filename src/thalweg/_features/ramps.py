"""A number as inputs that never fall when it rises, for a column whose effect must be monotone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Ramps:
    """An input for each bin, which rises by its `scale` as a number goes from the bin's `low` to its `high`.

    All are zero at the middle knot, so most of a row's are. Past each of the two `edges` they go on changing
    as they did across the outer coarse bin, for up to `reach` times its width.
    """

    lows: Floats
    highs: Floats
    scales: Floats
    middle: float
    edges: Floats
    inner: Floats  # the other end of each outer coarse bin
    reach: float

    @classmethod
    def of(cls, knots: tuple[Floats, ...], scales: tuple[float, ...], reach: float) -> "Ramps":
        """`knots` and `scales` have an entry for each level of bins, coarsest first."""
        lows, highs = np.concatenate([own[:-1] for own in knots]), np.concatenate([own[1:] for own in knots])
        each, coarse = np.repeat(scales, [len(own) - 1 for own in knots]), knots[0]
        return cls(lows, highs, each, coarse[len(coarse) // 2], coarse[[0, -1]], coarse[[1, -2]], reach)

    def __call__(self, values: Floats) -> Floats:
        """(values, bins)"""
        with np.errstate(over="ignore", invalid="ignore"):
            steps = np.clip((values[:, None] - self.edges) / (self.edges - self.inner), 0, self.reach)
        below, above = np.nan_to_num(steps).T[..., None] * self.slopes[:, None]
        return self.inside(values) - self.inside(np.array([self.middle])) + below + above

    def inside(self, values: Floats) -> Floats:
        passed = np.clip(values[:, None], self.lows, self.highs) / 2 - self.lows / 2
        return passed / np.maximum(self.highs / 2 - self.lows / 2, 5e-324) * self.scales

    @property
    def slopes(self) -> Floats:
        """What each input gains in a step past each edge."""
        return self.inside(self.edges) - self.inside(self.inner)

"""Dropout's coin flips, as a hash of where and when they fall.

No generator has a state to share or save, so every engine, every thread and a resumed run flip the same
coins. The kernels compile these very functions.
"""

from typing import Any

import numpy as np


def salt(seed: int, step: int, layer: int) -> int:
    """What sets one step's flips for one layer's inputs apart from all others."""
    return (
        (seed & 0xFFFFFF) * 0x2545F491 + (step & 0xFFFFFFF) * 0x632BE5AB + layer * 0x1B873593
    ) & 0xFFFFFFFF


def draw(place: Any, salted: Any) -> Any:
    """A uniform 32-bit number for each `place`, which is row × width + column."""
    bits = np.uint32(np.uint32(place) * np.uint32(0x9E3779B1) ^ np.uint32(salted))
    bits = np.uint32((bits ^ bits >> np.uint32(16)) * np.uint32(0x7FEB352D))
    return np.uint32((bits ^ bits >> np.uint32(15)) * np.uint32(0x846CA68B))


def cutoff(share: float) -> int:
    """The draws below this, a `share` of all, are dropped."""
    return min(int(share * 2**32), 2**32 - 1)

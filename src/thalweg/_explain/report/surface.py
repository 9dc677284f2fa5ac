"""The loss surface that a fit recorded, checked and made smooth enough to draw."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import RectBivariateSpline

from thalweg._explain.baseline import Floats
from thalweg._model.model import Model

_FINE = 61


@dataclass(frozen=True)
class Surface:
    path: Floats  # a row of (epoch, across, up, loss) for each point
    axes: Floats
    heights: Floats  # the logarithm of the loss plus `floor`, which keeps contours evenly spread
    floor: float
    share: float
    rows: int


def read_surface(model: Model) -> Surface | None:
    """The model's loss surface on a finer grid, or None if it has no sound record of one."""
    if not (stored := model.surface):
        return None
    unit, axes = model.summary.loss_unit, stored.axes
    try:
        with np.errstate(all="ignore"):
            path, losses = stored.path.reshape(-1, 4) * [1, 1, 1, unit], stored.losses * unit
            floor = 0.1 * float(path[:, 3].max())
            spline = RectBivariateSpline(axes[1], axes[0], np.log(losses + floor))
        fine = np.linspace(axes[:, 0], axes[:, -1], _FINE).T
        surface = Surface(path, fine, spline(fine[1], fine[0]), floor, stored.share, stored.rows)
    except (IndexError, ValueError, OverflowError):
        return None
    return surface if np.isfinite(surface.heights).all() and np.isfinite(path).all() else None

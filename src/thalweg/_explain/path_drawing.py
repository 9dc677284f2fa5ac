"""The small SVG with which a `descend` path shows itself in a notebook."""

import numpy as np
from numpy.typing import NDArray

_Numbers = NDArray[np.float64]
_WIDTH, _HEIGHT, _TOP = 240, 170, 52
_MOST_POINTS = 400


def draw_path(points: _Numbers, losses: _Numbers, outcome: str, loss: object = None) -> str:
    """The route on the left, and the loss at each step on the right."""
    points = points.reshape(len(losses), -1)
    steps = np.flatnonzero((np.abs(losses) < 1e300) & (np.abs(points) < 1e150).all(axis=1))
    # An odd stride keeps both sides of a path that alternates.
    steps = np.union1d(steps[:: (len(steps) // _MOST_POINTS) | 1], steps[-1:])
    title = f"{outcome.capitalize()} after {len(losses) - 1:,} steps: loss {losses[0]:.4g} → {losses[-1]:.4g}"
    panels = _panels(steps, points[steps], losses[steps]) if len(steps) else ""
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 262" width="660" role="img" '
        'style="max-width:100%" font-family="system-ui,sans-serif" font-size="11" fill="#5a6b73">'
        '<rect width="660" height="262" rx="10" fill="#fff"/>'
        f'<text x="16" y="24" font-size="14" font-weight="600" fill="#16262e">{title}</text>{panels}</svg>'
    )


def _panels(steps: NDArray[np.intp], points: _Numbers, losses: _Numbers) -> str:
    if points.shape[1] == 1:
        route = panel(76, points[:, 0], losses, "point", "loss")
    elif points.shape[1] == 2:
        route = panel(76, points[:, 0], points[:, 1], "first coordinate", "second coordinate")
    else:
        left, sizes, _ = np.linalg.svd(points - points[-1], full_matrices=False)
        plane = left * sizes
        route = panel(76, plane[:, 0], plane[:, min(1, len(sizes) - 1)], "main direction", "second direction")
    if losses.min() > 0 and losses.max() / 100 > losses.min():
        return route + panel(400, steps.astype(float), np.log10(losses), "step", "log₁₀ loss")
    return route + panel(400, steps.astype(float), losses, "step", "loss")


def panel(left: int, x: _Numbers, y: _Numbers, x_title: str, y_title: str) -> str:
    across, down = 8 + (_WIDTH - 16) * _shares(x), _HEIGHT - 8 - (_HEIGHT - 16) * _shares(y)
    line = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across, down, strict=True))
    return (
        f'<g transform="translate({left} {_TOP})">'
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="6" fill="#f0f7f7"/>'
        f'<polyline points="{line}" fill="none" stroke="#0b7285" stroke-width="1.6" stroke-linejoin="round"/>'
        f'<circle cx="{across[0]:.1f}" cy="{down[0]:.1f}" r="5" fill="#fff" stroke="#16262e"/>'
        f'<circle cx="{across[-1]:.1f}" cy="{down[-1]:.1f}" r="4" fill="#d1490b"/>'
        f'<text y="-6">{y_title}</text>'
        f'<text x="-6" y="12" text-anchor="end">{y.max():.3g}</text>'
        f'<text x="-6" y="{_HEIGHT - 4}" text-anchor="end">{y.min():.3g}</text>'
        f'<text x="4" y="{_HEIGHT + 15}">{x.min():.4g}</text>'
        f'<text x="{_WIDTH - 4}" y="{_HEIGHT + 15}" text-anchor="end">{x.max():.4g}</text>'
        f'<text x="{_WIDTH / 2}" y="{_HEIGHT + 28}" text-anchor="middle">{x_title}</text></g>'
    )


def _shares(values: _Numbers) -> _Numbers:
    """Each value's place between the least and the greatest, from 0 to 1."""
    span = np.ptp(values)
    return (values - values.min()) / span if span > 0 else np.full(len(values), 0.5)

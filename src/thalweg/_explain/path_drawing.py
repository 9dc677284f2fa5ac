"""The small SVG with which a `descend` path shows itself in a notebook."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_Numbers = NDArray[np.float64]
_Loss = Callable[[_Numbers], float]
_WIDTH, _HEIGHT, _TOP = 240, 170, 52
_MOST_POINTS, _MOST_MARKS = 300, 50
_GRID, _LEVELS = (33, 25), 8
TEAL, ORANGE, INK = "#0b7285", "#d1490b", "#16262e"


@dataclass(frozen=True)
class Panel:
    """A plot's frame, which holds the values from `low` to `high`. Each is a pair of (x, y)."""

    low: _Numbers
    high: _Numbers

    @classmethod
    def around(cls, points: _Numbers, margin: float = 0) -> "Panel":
        low, high = points.min(axis=0), points.max(axis=0)
        spans = high - low
        spare = np.where(spans > 0, margin * spans, spans.max() / 4 or np.maximum(abs(low), 1))
        return cls(low - spare, high + spare)

    def place(self, points: _Numbers) -> _Numbers:
        shares = (points - self.low) / np.where(self.high > self.low, self.high - self.low, 1)
        return [8, _HEIGHT - 8] + shares * [_WIDTH - 16, 16 - _HEIGHT]

    def line(self, points: _Numbers, colour: str) -> str:
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in self.place(points))
        return f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="1.6"/>'

    def dots(self, points: _Numbers, radius: float, fill: str, stroke: str = "none") -> str:
        circles = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in self.place(points))
        return f'<g fill="{fill}" stroke="{stroke}">{circles}</g>'

    def framed(self, left: int, marks: str, x_title: str, y_title: str) -> str:
        return (
            f'<g transform="translate({left} {_TOP})" stroke-linejoin="round">'
            f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="6" fill="#f0f7f7"/>{marks}'
            f'<text y="-6">{y_title}</text>'
            f'<text x="-6" y="12" text-anchor="end">{self.high[1]:.3g}</text>'
            f'<text x="-6" y="{_HEIGHT - 4}" text-anchor="end">{self.low[1]:.3g}</text>'
            f'<text x="4" y="{_HEIGHT + 15}">{self.low[0]:.4g}</text>'
            f'<text x="{_WIDTH - 4}" y="{_HEIGHT + 15}" text-anchor="end">{self.high[0]:.4g}</text>'
            f'<text x="{_WIDTH / 2}" y="{_HEIGHT + 28}" text-anchor="middle">{x_title}</text></g>'
        )


def picture(width: int, height: int, title: str, body: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" '
        'style="max-width:100%" font-family="system-ui,sans-serif" font-size="11" fill="#5a6b73">'
        f'<rect width="{width}" height="{height}" rx="10" fill="#fff"/>'
        f'<text x="16" y="24" font-size="14" font-weight="600" fill="{INK}">{title}</text>{body}</svg>'
    )


def draw_path(points: _Numbers, losses: _Numbers, outcome: str, loss: _Loss | None) -> str:
    """The route on its function's curve or contours on the left, and the loss at each step on the right."""
    shape, points = points.shape[1:], points.reshape(len(losses), -1)
    title = f"{outcome.capitalize()} after {len(losses) - 1:,} steps: loss {losses[0]:.4g} → {losses[-1]:.4g}"
    steps = np.flatnonzero((np.abs(losses) < 1e300) & (np.abs(points) < 1e150).all(axis=1))
    if not len(steps):
        return picture(660, 262, title, "")
    # An odd stride keeps both sides of a path that alternates.
    stride = (len(steps) // _MOST_POINTS) | 1
    steps = np.unique([*steps[:_MOST_MARKS], *steps[::stride], steps[-1]])

    def height(point: _Numbers) -> float:
        try:
            return loss(point.reshape(shape)) if loss else np.nan
        except Exception:  # the frame may reach beyond the function's domain
            return np.nan

    with np.errstate(all="ignore"):
        # A function that is noisy, or has changed since, is not the ground that the path went over.
        same = np.isclose(height(points[0]), losses[0], atol=0)
        draw = _on_curve if points.shape[1] == 1 else _on_contours
        route = draw(points[steps], losses[steps], height if same else lambda point: np.nan)
    return picture(660, 262, title, route + _by_step(steps, losses[steps]))


def _route(panel: Panel, places: _Numbers) -> str:
    marks = panel.line(places, ORANGE) + panel.dots(places[1:_MOST_MARKS], 2.2, ORANGE)
    return marks + panel.dots(places[:1], 5, "#fff", INK) + panel.dots(places[-1:], 4, INK)


def _ground(outline: str) -> str:
    return f'<path d="{outline}" fill="none" stroke="{TEAL}" opacity="0.6"/>' * bool(outline)


def _on_curve(points: _Numbers, losses: _Numbers, height: _Loss) -> str:
    # The curve goes as far beyond the end as the path came, to show the other side of a minimum.
    reach = np.vstack([points, 2 * points[-1] - points[0]])
    across = Panel.around(reach, 0.1)
    curve = np.array([[w[0], height(w)] for w in np.linspace(across.low, across.high, 121)])
    near = abs(curve[:, 1] - losses.mean()) <= (3 * np.ptp(losses) or 1e300)
    places = np.column_stack([points, losses])
    panel = Panel.around(np.vstack([places, curve[near]]))
    pens = np.where(np.append(False, near[:-1]), "L", "M")[near]
    outline = "".join(
        f"{pen}{x:.1f} {y:.1f}" for pen, (x, y) in zip(pens, panel.place(curve[near]), strict=True)
    )
    return panel.framed(76, _ground(outline) + _route(panel, places), "point", "loss")


def _on_contours(points: _Numbers, losses: _Numbers, height: _Loss) -> str:
    origin, axes, titles = np.zeros(2), np.eye(2), ("first coordinate", "second coordinate")
    if points.shape[1] > 2:
        origin, titles = points[-1], ("main direction", "second direction")
        axes = np.linalg.svd(np.vstack([points, origin]) - origin, full_matrices=False)[2][:2]
    places = (points - origin) @ axes.T
    panel = Panel.around(places, 0.3)
    grid = np.stack(np.meshgrid(*map(np.linspace, panel.low, panel.high, _GRID), indexing="ij"), axis=-1)
    heights = np.apply_along_axis(lambda place: height(origin + place @ axes), -1, grid)
    return panel.framed(76, _ground(_contours(panel.place(grid), heights)) + _route(panel, places), *titles)


def _contours(grid: _Numbers, heights: _Numbers) -> str:
    """Marching squares: a line joins the two sides of a cell on which the height passes a level."""
    known = heights[np.isfinite(heights)]
    if not len(known):
        return ""
    corners = [np.s_[:-1, :-1], np.s_[1:, :-1], np.s_[1:, 1:], np.s_[:-1, 1:]]
    places, starts = (np.stack([array[corner] for corner in corners], axis=2) for array in (grid, heights))
    sides, rises = np.roll(places, -1, axis=2) - places, np.roll(starts, -1, axis=2) - starts
    defined, outline = np.isfinite(rises).all(axis=2, keepdims=True), []
    # Each level encloses an area that grows as a square, which spaces a bowl's contours evenly.
    for level in np.unique(np.quantile(known, (np.arange(1, _LEVELS + 1) / (_LEVELS + 0.3)) ** 2)):
        crossed = ((starts > level) != np.roll(starts > level, -1, axis=2)) & defined
        ends = places[crossed] + ((level - starts) / rises)[crossed, None] * sides[crossed]
        outline += [f"M{x:.1f} {y:.1f} {u:.1f} {v:.1f}" for x, y, u, v in ends.reshape(-1, 4)]
    return "".join(outline)


def _by_step(steps: NDArray[np.intp], losses: _Numbers) -> str:
    wide = losses.min() > 0 and losses.max() / 100 > losses.min()
    places = np.column_stack([steps, np.log10(losses) if wide else losses]).astype(float)
    panel = Panel.around(places)
    marks = (
        panel.line(places, TEAL) + panel.dots(places[:1], 5, "#fff", INK) + panel.dots(places[-1:], 4, INK)
    )
    return panel.framed(400, marks, "step", "log₁₀ loss" if wide else "loss")

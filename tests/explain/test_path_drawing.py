import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from thalweg import descend


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("start", [1.0, [1, 2], [1, 2, 3], np.zeros((2, 2))])
@pytest.mark.parametrize(("rate", "steps"), [(0.1, 0), (0.1, 5), (1, 3000), (100, 500)])
def test_any_path_draws_itself_small_and_inside_its_frame(start, rate, steps):
    path = descend(lambda p: np.sum(p**2), lambda p: 2 * p, start, rate, steps)
    drawing = path._repr_svg_()
    lines = ElementTree.fromstring(drawing).findall(".//{*}polyline")
    corners = np.array([pair.split(",") for line in lines for pair in line.get("points").split()], float)
    assert len(lines) == 2
    assert ((corners > 0) & (corners < 240)).all()
    assert path.outcome.capitalize() in drawing
    assert len(drawing) < 25_000


def ground_and_route(path):
    """The places of the left panel's curve or contours, of its path, and of its marks."""
    panel = ElementTree.fromstring(path._repr_svg_()).find("{*}g")
    texts = panel.find("{*}path").get("d"), panel.find("{*}polyline").get("points")
    ground, route = (np.array(re.findall(r"[\d.]+", text), float).reshape(-1, 2) for text in texts)
    marks = [[float(circle.get(name)) for name in ("cx", "cy")] for circle in panel.findall(".//{*}circle")]
    return ground, route, marks


def test_each_step_is_marked_on_the_functions_own_curve():
    curve, route, marks = ground_and_route(descend(lambda w: w**4 - w, lambda w: 4 * w**3 - 1, 1.2, 0.2, 6))
    assert all(place in marks for place in route.tolist())
    assert np.interp(route[:, 0], *curve.T) == pytest.approx(route[:, 1], abs=0.5)


def test_contours_join_places_of_equal_loss():
    path = descend(lambda p: p @ (p * [1, 3]), lambda p: p * [2, 6], [-3, 2], 0.25, 8)
    contours, route, _ = ground_and_route(path)
    points = np.column_stack(
        [np.polyval(np.polyfit(route[:, k], path.points[:, k], 1), contours[:, k]) for k in (0, 1)]
    )
    heights = np.sort(np.sqrt(points**2 @ [1, 3]))
    levels = np.split(heights, np.flatnonzero(np.diff(heights) > 0.1) + 1)
    assert len(levels) == 8
    assert max(map(np.ptp, levels)) < 0.06


def test_a_function_is_drawn_only_inside_its_domain():
    curve, route, _ = ground_and_route(descend(lambda w: w - math.log(w), lambda w: 1 - 1 / w, 5.0, 0.9, 9))
    assert curve[:, 0].min() < route[:, 0].min()

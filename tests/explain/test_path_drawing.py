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

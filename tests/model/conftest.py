import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

GOLDEN = Path(__file__).parent / "golden"


@dataclass
class Golden:
    """A model that tools/golden_models.py wrote, some rows, and what it predicted for them."""

    path: Path

    def __post_init__(self):
        self.expected = json.loads(self.path.with_suffix(".json").read_text("utf-8"))
        # On another processor, an 8-bit encoder's roundings may tip the other way.
        self.slack = 0.02 if self.path.stem == "held_encoder" else 0
        forms = {"texts": list, "table": pa.table, "matrix": np.array}
        self.X = next(make(self.expected[form]) for form, make in forms.items() if form in self.expected)


@pytest.fixture(params=sorted(GOLDEN.glob("*/*.thalweg")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def golden(request):
    if request.param.stem == "held_encoder":
        pytest.importorskip("onnxruntime")
    return Golden(request.param)


@pytest.fixture(params=sorted(GOLDEN.glob("*/*.checkpoint")), ids=lambda path: path.parent.name)
def golden_run(request):
    return Golden(request.param)


@pytest.fixture(scope="session")
def goldens():
    """The first release's files, by name."""
    paths = sorted((GOLDEN / "format-1-encoder-1").iterdir())
    return {path.stem: Golden(path) for path in paths if path.suffix != ".json"}

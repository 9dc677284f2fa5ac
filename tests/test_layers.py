"""Data flows one way: a package imports only from those before it."""

import ast
from pathlib import Path

import pytest

import thalweg

ROOT = Path(thalweg.__file__).parent
ORDER = [
    *("_errors", "_wording", "_atomic", "_compiled", "_maths", "_reading", "_encoding", "_engines"),
    *("_model", "_training", "_insight", "_cluster", "_estimators", "_cli"),
]
# A path draws itself only when a notebook asks it to.
EXCUSED = {("_maths/descend.py", "_insight")}


def imported_layers(path):
    """The face, `thalweg` itself, hands on the estimators."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, layer, *_ = f"{prefix}{alias.name}.".split(".")
                if package == "thalweg" and layer != "__version__":
                    yield layer if layer in ORDER else "_estimators"


@pytest.mark.parametrize("layer", sorted(path.stem for path in ROOT.glob("_[a-z]*")))
def test_a_package_imports_only_from_those_before_it(layer):
    allowed = ORDER[: ORDER.index(layer) + 1]
    paths = [*ROOT.glob(f"{layer}.py"), *ROOT.glob(f"{layer}/**/*.py")]
    faults = {
        (path.relative_to(ROOT).as_posix(), other)
        for path in paths
        for other in imported_layers(path)
        if other not in allowed
    }
    assert faults <= EXCUSED

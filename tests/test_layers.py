"""Data flows one way: a package imports only from those before it, and no modules import each other."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import thalweg

ROOT = Path(thalweg.__file__).parent
ORDER = [
    *("_wording", "_messages", "_errors", "_interrupts", "_atomic", "_compiled", "_maths"),
    *("_parameters", "_reading"),
    *("_schema", "_features", "_targets", "_engines", "_model", "_files", "_metrics", "_training"),
    *("_explain", "_answers", "_jobs", "_estimators", "_server", "_cli"),
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path.parent != ROOT or not path.name.startswith("__")
}


def imported(module):
    """Wherever in the module, even for type checking alone. The face, `thalweg`, hands on the estimators."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{module} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, name = f"{prefix}{alias.name}".partition(".")
                if package == "thalweg" and name != "__version__":
                    yield name if name in MODULES else name.rpartition(".")[0] or "_estimators"


@pytest.mark.parametrize("layer", sorted({module.partition(".")[0] for module in MODULES}))
def test_a_package_imports_only_from_those_before_it(layer):
    allowed = ORDER[: ORDER.index(layer) + 1]
    own = [module for module in MODULES if module.partition(".")[0] == layer]
    assert not [(m, other) for m in own for other in imported(m) if other.partition(".")[0] not in allowed]


def test_no_modules_import_each_other():
    graph = {module: set(imported(module)) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def modules_after(code, *arguments):
    script = f"import sys, thalweg; {code}; print(*sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return ran.stdout.splitlines()[-1].split()


@pytest.mark.parametrize(
    "code",
    [
        "from thalweg._cli import main; assert not main(['predict', *sys.argv[1:]])",
        "thalweg.Predictor(sys.argv[1]).predict_proba(['a fine film'])",
    ],
)
def test_prediction_imports_nothing_of_training_scikit_learn_or_the_pages(code, tmp_path):
    (tmp_path / "new.txt").write_text("a fine film\n")
    model = Path(__file__).parent / "model/golden/format-1-encoder-1/binary_text.thalweg"
    unwanted = ("sklearn", "thalweg._training", "thalweg._explain", "jinja2", "plotly", "dask")
    assert not [
        name for name in modules_after(code, model, tmp_path / "new.txt") if name.startswith(unwanted)
    ]


def test_a_plain_fit_imports_nothing_of_dask():
    loaded = modules_after("thalweg.Classifier(epochs=1).fit(['a b', 'c d'], [0, 1])")
    assert "thalweg._training.pipeline" in loaded
    assert not [
        name for name in loaded if name.startswith(("dask", "distributed", "thalweg._training.cluster"))
    ]

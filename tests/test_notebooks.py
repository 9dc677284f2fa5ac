"""The docs' notebooks run, and what each of their cells asserts is so."""

import ast
import json
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "docs" / "notebooks").glob("*.ipynb"))


def displayed(value):
    """What a notebook would show for a cell's last value."""
    for hook in ("_repr_svg_", "_repr_html_"):
        if hasattr(value, hook):
            return getattr(value, hook)()
    return repr(value)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(notebook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, shown = {}, []
    for cell in json.loads(notebook.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == []
            tree = ast.parse("".join(cell["source"]))
            last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
            exec(compile(tree, f"{notebook.name}, {cell['id']}", "exec"), names)
            if last:
                shown.append(displayed(eval(ast.unparse(last), names)))
    assert sum("<svg" in output and "<image" in output for output in shown) >= 3

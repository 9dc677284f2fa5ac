"""Debian 12 has Python 3.11.2, whose possessive repeats of a group match wrongly. Atomic groups are sound."""

import ast
import re
from pathlib import Path

import thalweg

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)[*+?]\+|\}\+")


def test_no_pattern_repeats_a_group_possessively():
    faults = [
        f"{path.name}:{node.lineno}"
        for path in Path(thalweg.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and POSSESSIVE_GROUP.search(str(node.value))
    ]
    assert not faults

"""Rows that were loaded twice are one row to a category, or a model's file would spell what one row holds."""

from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from thalweg._features.interface import FitContext
from thalweg._schema.column import Column

_MANY_VALUES, _MOST_COPIES = 100, 4


class _Table(Protocol):
    def fingerprints(self) -> NDArray[np.uint64]: ...

    def numbers(self) -> dict[int, NDArray[np.float64]]: ...


def column_contexts(table: _Table, used: list[Column], context: FitContext) -> list[FitContext]:
    """What each column's encoder may learn from. A category's leaves out the copies of a row."""
    roles, rows = [column.role for column in used], np.flatnonzero(context.rows)
    if "category" not in roles or context.plain:
        return [context] * len(used)
    varied = (len(np.unique(values)) >= _MANY_VALUES for values in table.numbers().values())
    # Without a text or a number that tells them apart, rows are alike by chance, and each one is evidence.
    if not ("text" in roles or any(varied)):
        return [context] * len(used)
    firsts = np.unique(table.fingerprints()[rows], return_index=True)[1]
    originals = np.zeros_like(context.rows)
    originals[rows[firsts] if len(firsts) >= max(_MANY_VALUES, len(rows) / _MOST_COPIES) else rows] = True
    return [replace(context, rows=originals) if role == "category" else context for role in roles]

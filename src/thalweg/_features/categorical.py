"""A category as one input a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._features import scaling
from thalweg._features.interface import ColumnEncoder, FitContext
from thalweg._features.rows import Rows
from thalweg._schema.categories import category_key, read_categories
from thalweg._schema.cells import Cells
from thalweg._schema.column import Column

_MOST_CATEGORIES = 100_000


@dataclass(frozen=True, eq=False)
class CategoryEncoder(ColumnEncoder):
    """An input for each category, and a last one for a gap. An unknown category sets none."""

    keys: tuple[str, ...]
    spellings: tuple[str, ...]
    gaps: bool  # whether training had any
    scale: float
    single_spaces: bool = False  # whether a tab, a newline or any other gap inside a cell is a space

    @property
    def width(self) -> int:
        return len(self.keys) + 1

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.keys)}

    def key(self, text: str) -> str:
        return category_key(text, self.single_spaces)

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows:
        return self.rows(*read_categories(cells, self.single_spaces)[:2])

    def rows(self, codes: NDArray[np.int32], keys: list[str]) -> Rows:
        places = np.array([*(self._places.get(key, -1) for key in keys), len(self.keys) if self.gaps else -1])
        chosen = places[codes]
        known = chosen >= 0
        indices = chosen[known].astype(np.int32)
        indptr = np.zeros(len(codes) + 1, np.int64)
        np.cumsum(known, out=indptr[1:])
        return Rows(indptr, indices, np.full(len(indices), self.scale, np.float32))


class CategoryFitter:
    def __init__(self, cells: Cells) -> None:
        self.codes, self.keys, self.spellings = read_categories(cells)

    def fingerprints(self) -> NDArray[np.uint64]:
        return self.codes.astype(np.uint64)

    def evidence(self, context: FitContext) -> float:
        rows = scaling.sample_of(np.flatnonzero(context.rows))
        return scaling.explained(self.codes[rows].astype(np.intp) + 1, context.classes[rows])

    def fit(self, context: FitContext) -> tuple[CategoryEncoder, Rows]:
        gaps, *counts = np.bincount(self.codes[context.rows] + 1, minlength=len(self.keys) + 1).tolist()
        commonest = sorted(range(len(counts)), key=lambda code: -counts[code])[:_MOST_CATEGORIES]
        kept = sorted(code for code in commonest if counts[code])
        keys, spellings = (tuple(names[code] for code in kept) for names in (self.keys, self.spellings))
        scale = 1.0 if context.plain else context.scale * scaling.category_scale(len(kept))
        encoder = CategoryEncoder(keys, spellings, gaps > 0, scale, single_spaces=True)
        return encoder, encoder.rows(self.codes, self.keys)

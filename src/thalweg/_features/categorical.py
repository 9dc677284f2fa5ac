"""A category as one input a row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._features import scaling
from thalweg._features.interface import ColumnEncoder, FitContext
from thalweg._features.rows import Rows
from thalweg._messages import ColumnName
from thalweg._schema.categories import TRUTHS, category_key, hashed, read_categories
from thalweg._schema.cells import EXACT, Cells, distinct, plain
from thalweg._schema.column import Column
from thalweg._schema.numbers import typed_numbers

_MOST_CATEGORIES = 100_000
_SAME_TRUTH = TRUTHS | {digit: word for word, digit in TRUTHS.items()}
UNKNOWN = -1
_FEW_ROWS = 100


@dataclass(frozen=True, eq=False)
class CategoryEncoder(ColumnEncoder):
    """An input for each category, and a last one for a gap. An unknown category sets none.

    A category from a single training row has no input or, in a tiny table, a `hashed` key and no spelling.
    """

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

    @cached_property
    def _has_long_numbers(self) -> bool:
        """Whether some category is a whole number that a float would change."""
        return any(
            key.isascii() and key.isdigit() and category_key(repr(float(key))) != key for key in self.keys
        )

    def place(self, cell: str) -> int:
        """A cell's index among `keys`, or UNKNOWN. True and 1 stand for each other, as they do in NumPy."""
        key = category_key(cell, self.single_spaces)
        for own in (cell.strip(), key, _SAME_TRUTH.get(key)):
            if own in self._places:
                return self._places[own]
        return self._places.get(hashed(key), UNKNOWN)

    def codes(self, cells: Cells, column: Column) -> NDArray[np.int64]:
        """Each cell's `place`. A gap's is the one after the last category's."""
        if (
            pa.types.is_floating(cells.type)
            and (abs(typed_numbers(plain(cells))) > EXACT).any()
            and self._has_long_numbers
        ):
            raise InputError(
                *("Column ", ColumnName(column.name), " holds long identifiers, which have lost their last "),
                "digits as floats. Pass them as integers or strings.",
            )
        found = distinct(cells)
        places = [self.place(cell) if cell else len(self.keys) for cell in found.values.to_pylist()]
        return np.array(places, np.int64)[found.codes]

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows:
        return self.rows(self.codes(cells, column))

    def rows(self, codes: NDArray[np.int64]) -> Rows:
        known = (codes >= 0) & (codes < len(self.keys) + self.gaps)
        indptr = np.zeros(len(codes) + 1, np.int64)
        np.cumsum(known, out=indptr[1:])
        return Rows(indptr, codes[known].astype(np.int32), np.full(indptr[-1], self.scale, np.float32))

    def extended(self, cells: pa.Array, context: FitContext, threads: int) -> "CategoryEncoder":
        """This encoder with the new categories of some more rows after its own, as far as there is room."""
        found, _ = (fitter := CategoryFitter(cells)).fit(context)
        unknown = {found.place(cell) for cell in fitter.spellings if self.place(cell) == UNKNOWN} - {UNKNOWN}
        new = [place for place in sorted(unknown) if found.keys[place] not in self._places]
        new = new[: 2 * _MOST_CATEGORIES - len(self.keys)]
        keys = (*self.keys, *(found.keys[place] for place in new))
        written = (*self.spellings, *(found.spellings[place] for place in new))
        return replace(self, keys=keys, spellings=written, gaps=self.gaps or found.gaps)

    def places_in(self, extended: ColumnEncoder) -> NDArray[np.intp]:
        return np.append(np.arange(len(self.keys)), extended.width - 1)


class CategoryFitter:
    fewest_rows = 2  # that a category needs, since a model's file must not give away any one row's

    def __init__(self, cells: Cells) -> None:
        self.codes, self.keys, self.spellings = read_categories(cells, apart=None)

    def fingerprints(self) -> NDArray[np.uint64]:
        return self.codes.astype(np.uint64)

    def evidence(self, context: FitContext) -> float:
        rows = scaling.sample_of(np.flatnonzero(context.rows))
        return scaling.explained(self.codes[rows].astype(np.intp) + 1, context.classes[rows])

    def fit(self, context: FitContext) -> tuple[CategoryEncoder, Rows]:
        gaps, *counts = np.bincount(self.codes[context.rows] + 1, minlength=len(self.keys) + 1).tolist()
        commonest = sorted(range(len(counts)), key=lambda code: -counts[code])[:_MOST_CATEGORIES]
        rows = int(context.rows.sum())
        needs_singles = context.plain or rows < min(_FEW_ROWS, 2 * counts.count(1))
        kept = sorted(
            code for code in commonest if counts[code] >= (1 if needs_singles else self.fewest_rows)
        )
        keys = tuple(
            self.keys[code] if counts[code] > needs_singles else hashed(self.keys[code]) for code in kept
        )
        spellings = tuple(self.spellings[code] if counts[code] > needs_singles else "" for code in kept)
        scale = 1.0 if context.plain else context.scale * scaling.category_scale(len(kept))
        places = np.full(len(self.keys) + 1, UNKNOWN)
        places[[*kept, -1]] = np.arange(len(kept) + 1)
        encoder = CategoryEncoder(keys, spellings, gaps > 0, scale, single_spaces=True)
        return encoder, encoder.rows(places[self.codes])

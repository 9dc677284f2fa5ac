"""Cells that may be read in two ways: 1,234 as a number, 01/02/2024 as a date.

Each distinct cell is read both ways. The cells that make sense in only one way are the evidence
that settles the rest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._messages import Cell, ColumnName, Message, Parameter, Row, joined
from thalweg._schema.categories import TRUTHS, folded, hashed
from thalweg._schema.cells import FEW, Cells, Distinct, as_list, distinct, from_numpy
from thalweg._schema.column import Column

Pair = tuple[float, float]
UNREADABLE: Pair = (math.nan, math.nan)
MISSING: Pair = (math.inf, math.inf)

_MARKERS = frozenset(
    {"", "?", "??", "-", "--", "---", "–", "—", "−", ".", "..", "...", "…", "\\n", "missing", "unknown"}
    | {"na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "(blank)"}
    | {"#n/a", "#na", "#n/a n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv", "#n/d"}
    | {sign + word for sign in ("", "+", "-", "−") for word in ("inf", "infinity", "∞")}
)


def is_marker(cell: str) -> bool:
    """Whether a stripped cell is a way of writing "no value" among numbers or dates."""
    return len(cell) < 20 and cell.lower() in _MARKERS


@dataclass(frozen=True)
class Notation:
    """A kind of value with two rival spellings, `ways`, that the user can choose between by `parameter`.

    `parse` gives one stripped cell's value under each way: NaN where it makes no sense, infinity
    if it is missing. `parse_many` does the same for the commonest forms at array speed, with shape
    (cells, 2), and leaves NaN for `parse` to try.
    """

    noun: str
    ways: tuple[str, str]
    parameter: str
    parse: Callable[[str], Pair]
    parse_many: Callable[[pa.Array], np.ndarray]

    @property
    def cure(self) -> Message:
        return joined(" or ", *(Message(Parameter(self.parameter, way)) for way in self.ways))


class Readings:
    """A column's distinct cells under both ways of a notation. Masks have an entry per distinct cell."""

    def __init__(self, cells: Distinct, notation: Notation) -> None:
        self.cells, self.notation = cells, notation
        values = cells.values
        if len(values) <= FEW:
            both = np.array([notation.parse(cell) for cell in values.to_pylist()]).reshape(-1, 2)
        elif (rest := np.isnan(both := notation.parse_many(values)).all(axis=1)).any():
            both[rest] = [notation.parse(cell) for cell in self.words(rest)]
        self.both = both
        fails = np.isnan(both)
        self.missing = np.isinf(both).any(axis=1)
        self.stray = fails[:, 0] & fails[:, 1]
        self.readable = ~self.missing & ~self.stray
        self.only = (self.readable & fails[:, 1], self.readable & fails[:, 0])
        self.ambiguous = self.readable & ~fails[:, 0] & ~fails[:, 1] & (both[:, 0] != both[:, 1])
        if self.ambiguous.any() and self.only[0].any() != self.only[1].any():
            self._allow_for_a_typo()
        self.shown = {way for way, only in zip(notation.ways, self.only, strict=True) if only.any()}

    def _allow_for_a_typo(self) -> None:
        """One 93,9 among many like 93.918 shows a mixture, not that the many are a thousand times larger."""
        side = int(self.only[1].any())
        sizes, counts = np.abs(self.both[:, side]), self.cells.counts
        inflated = self.ambiguous & (sizes > 100 * np.abs(self.both[:, 1 - side]))
        if counts[inflated].sum() > 4 * counts[self.only[side]].sum() and sizes[self.only[side]].max() < 1000:
            self.only = (inflated, self.only[1]) if side else (self.only[0], inflated)

    def example(self, mask: np.ndarray) -> Message:
        """The first cell under `mask`, with its row, for a message."""
        index = int(np.argmax(mask))
        row = Row(self.cells.first_row(index) + 1)
        return Message(Cell(self.cells.values[index].as_py()), " in ", row)

    def words(self, mask: np.ndarray) -> list[str]:
        return self.cells.values.filter(from_numpy(mask)).to_pylist()

    def under(self, way: str) -> np.ndarray:
        """Each distinct cell's value, NaN if missing. `way` decides only the ambiguous ones."""
        side = int(way == self.notation.ways[1])
        values = np.where(np.isnan(self.both[:, side]), self.both[:, 1 - side], self.both[:, side])
        values[self.missing] = np.nan
        return values


def make_style(way: str, strays: list[str]) -> str:
    """A column's style: its way, then after tabs a hash of each word that training counted as missing."""
    return "\t".join([way, *sorted({hashed(_stray_key(word)) for word in strays})])


def way_of(style: str) -> str:
    return style.partition("\t")[0]


def _stray_key(word: str) -> str:
    return " ".join(folded(word).split())


def read_spelled(array: Cells, column: Column, style: str, notation: Notation) -> np.ndarray:
    """Read each string by itself: as the `style` says, unless it makes sense only the other way."""
    way, *known_strays = style.split("\t")
    if len(array) <= FEW and way:
        values = [notation.parse(cell)[notation.ways.index(way)] for cell in as_list(array)]
        if not any(map(math.isnan, values)):
            return np.array([value if math.isfinite(value) else math.nan for value in values])

    readings = Readings(distinct(array), notation)
    unreadable, name = readings.stray & (not column.lenient), ColumnName(column.name)
    numbers = readings.under(way)
    for place in np.flatnonzero(unreadable).tolist():
        word = _stray_key(readings.cells.values[place].as_py())
        if word in known_strays or hashed(word) in known_strays:
            unreadable[place] = False
        elif notation.noun == "number" and word in TRUTHS:
            unreadable[place], numbers[place] = False, float(TRUTHS[word])
        else:
            break
    if unreadable.any():
        raise InputError(
            *("Column ", name, f" holds {notation.noun}s, but ", readings.example(unreadable)),
            f" is not a {notation.noun}. Correct that cell, or leave it empty.",
        )
    if not way and readings.ambiguous.any():
        raise InputError(
            *("Column ", name, " has ", readings.example(readings.ambiguous)),
            ", which can be read in two ways, and the training rows did not show which. Spell it as they ",
            *("did, or train with ", notation.cure, "."),
            kind="ambiguous_cell",
        )
    return numbers[readings.cells.codes]


def settle(name: str, readings: Readings, asked: str, elsewhere: set[str], usual: str) -> tuple[str, Message]:
    """Choose a training column's way ("" if nothing speaks for either), with a note if one is due.

    The column's own cells come first, then the user's flag, then the ways that other columns show,
    then what is `usual` for such cells.
    """
    notation = readings.notation
    if len(readings.shown) == 1:
        (way,) = readings.shown
        if asked in ("auto", way):
            return way, Message()
        proof = readings.example(readings.only[notation.ways.index(way)])
        setting = Parameter(notation.parameter, asked)
        return way, Message(proof, " cannot be read with ", setting, f", so this column is read as {way}")
    mixture = Message()
    if readings.shown:
        mixture = Message(
            "two spellings are mixed, as in ", joined(" and ", *map(readings.example, readings.only))
        )
    if asked != "auto":
        return asked, mixture
    way = "" if mixture else next(iter(elsewhere)) if len(elsewhere) == 1 else usual
    if not way and readings.ambiguous.any():
        raise InputError(
            *("Column ", ColumnName(name), " is ambiguous: ", readings.example(readings.ambiguous)),
            joined(", and ", f" can be read as two different {notation.noun}s", mixture),
            *(". Say which with ", notation.cure, "."),
            kind="ambiguous_cell",
        )
    return way, mixture

"""Errors and notes as data, so that each face can word them, and nothing reads a text to learn the facts.

>>> note = Message(ColumnName("age"), " is blank in ", Row(3), ". Set ", Parameter("n_jobs", 1), ".")
>>> str(note)
"'age' is blank in row 3. Set n_jobs=1."
>>> note.renumbered(lambda number: Row(number + 10)).text(command=True)
"'age' is blank in row 13. Set --n-jobs 1."
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from thalweg._wording import quoted

_KEYWORDS = {"from": "from_model"}  # flags whose names Python cannot use


@dataclass(frozen=True)
class Row:
    """`number` counts from 1. `source` names a file or a partition, where there are several.

    In a folder of texts, a row is a whole file, and its number is 0.
    """

    number: int
    source: str = ""
    located: bool = False  # whether it counts the user's rows yet, or only those of some batch or sample

    def text(self, command: bool) -> str:
        if not self.number:
            return self.source
        return f"row {self.number}" + (f" of {self.source}" if self.source else "")


@dataclass(frozen=True)
class ColumnName:
    name: str

    def text(self, command: bool) -> str:
        return quoted(self.name)


@dataclass(frozen=True)
class Cell:
    """Something that a row holds. A stored note has `stand_in` in its place."""

    written: str
    stand_in: str = "a cell"

    def text(self, command: bool) -> str:
        return quoted(self.written)


@dataclass(frozen=True)
class Parameter:
    """An estimator's parameter, which the command spells as a flag, and perhaps a value for it."""

    name: str
    value: str | float | None = None

    def text(self, command: bool) -> str:
        name = f"--{self.name.replace('_', '-')}" if command else _KEYWORDS.get(self.name, self.name)
        if self.value is None:
            return name
        if command:
            return f"{name} {self.value}"
        return f'{name}="{self.value}"' if isinstance(self.value, str) else f"{name}={self.value}"


@dataclass(frozen=True)
class Either:
    """Words that differ between Python and the command."""

    python: str
    command: str

    def text(self, command: bool) -> str:
        return self.command if command else self.python


Part = str | Row | ColumnName | Cell | Parameter | Either


class Message:
    """Parts end to end. `kind` names what happened, such as "no_rows", for code that must tell."""

    def __init__(self, *parts: "Part | Message", kind: str = "") -> None:
        self.kind: str = kind or next((part.kind for part in parts if isinstance(part, Message)), "")
        nested = (part.parts if isinstance(part, Message) else (part,) for part in parts)
        self.parts: tuple[Part, ...] = tuple(part for inner in nested for part in inner if part != "")

    @property
    def row(self) -> int | None:
        return next((part.number for part in self.parts if isinstance(part, Row)), None)

    @property
    def column(self) -> str | None:
        return next((part.name for part in self.parts if isinstance(part, ColumnName)), None)

    def renumbered(self, locate: Callable[[int], Row]) -> "Message":
        """With each row where `locate` finds it in the user's data. A row is located only once."""
        parts = (
            replace(locate(part.number), located=True) if isinstance(part, Row) and not part.located else part
            for part in self.parts
        )
        return Message(*parts, kind=self.kind)

    def without_cells(self) -> "Message":
        return Message(
            *(part.stand_in if isinstance(part, Cell) else part for part in self.parts), kind=self.kind
        )

    def text(self, command: bool = False) -> str:
        return "".join(part if isinstance(part, str) else part.text(command) for part in self.parts)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Message({self.text()!r})"

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message | str) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def joined(separator: str, *messages: Message | str) -> Message:
    """Those of `messages` that are not empty."""
    return Message(*[part for message in messages if message for part in (separator, message)][1:])

"""How a fit tells its caller what it is doing."""

import sys
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

from thalweg._encoding.columns import Column

if TYPE_CHECKING:
    from thalweg._model.model import Model


class Trial(NamedTuple):
    """Labelled rows, and the model to try on them. For `held_out` rows, it dates from before any refit."""

    model: "Model"
    X: Any
    y: Any
    held_out: bool = False


class Observer:
    """Hears of a fit's progress, and passes on nothing but warnings."""

    wants_trial = False  # if so, a fit that holds rows out leaves them in `trial`
    trial: Trial | None = None

    def found(self, columns: list[Column]) -> None:
        """The columns have their roles. The list is empty for a numeric matrix."""

    def note(self, text: str) -> None:
        """Something that the user should know, once."""

    def warn(self, text: str) -> None:
        """A note that should not be missed even by a caller who asked for no output."""
        warnings.warn(text, stacklevel=2)

    def stage(self, name: str) -> None:
        """A new stretch of work has begun."""

    def advance(self, done: float, total: float, text: str) -> None:
        """Progress within the stage. The total is an estimate, and may grow."""


class Printer(Observer):
    """What `verbose` prints: a line on standard error for each note, stage and epoch."""

    def __init__(self) -> None:
        self._last = ""

    def note(self, text: str) -> None:
        if text != self._last:
            print(text, file=sys.stderr)
        self._last = text

    def stage(self, name: str) -> None:
        self.note(name)

    def advance(self, done: float, total: float, text: str) -> None:
        if text:
            self.note(text)

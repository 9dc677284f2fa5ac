"""How a fit tells its caller what it is doing."""

import sys
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from thalweg._messages import Message, Row
from thalweg._model.model import Model
from thalweg._schema.column import Column

# Takes an epoch's number, its loss, and a function that makes its model. True ends the run.
Callback = Callable[[int, float, Callable[[], Model]], bool]

if TYPE_CHECKING:
    from thalweg._files.examples import Overview


class Observer:
    """Hears of a fit's progress, and passes on nothing but warnings."""

    command = False  # whether messages are worded for a user of the command
    callback: Callback | None = None

    def loaded(self, overviews: list["Overview"]) -> None:
        """Files have been read. Rows that were left out, and notes on the reading, are warnings."""
        for own in overviews:
            self.stage(f"{own.label}: {own.headline}{own.detail}")
            for note in [*[f"Left out {own.left_out}."] * bool(own.left_out), *own.notes]:
                self.warn(Message(note))

    def found(self, columns: list[Column]) -> None:
        """The columns have their roles. The list is empty for a numeric matrix."""

    def note(self, message: Message) -> None:
        """Something that the user should know, once."""

    def warn(self, message: Message) -> None:
        """A note that should not be missed even by a caller who asked for no output."""
        warnings.warn(str(message), stacklevel=2)

    def stage(self, name: str) -> None:
        """A new stretch of work has begun."""

    def advance(self, done: float, total: float, text: str) -> None:
        """Progress within the stage. The total is an estimate, and may grow."""


class Printer(Observer):
    """What `verbose` prints: a line on standard error for each note, stage and epoch."""

    _last = ""

    def note(self, message: Message) -> None:
        self.stage(str(message))

    def stage(self, name: str) -> None:
        if name and name != self._last:
            print(name, file=sys.stderr)
            self._last = name

    def advance(self, done: float, total: float, text: str) -> None:
        self.stage(text)


class Silent(Observer):
    """For one of many runs, such as a fold. It ends its run once `stopped` is set."""

    stopped = False

    def warn(self, message: Message) -> None:
        """The first run has said it."""

    def advance(self, done: float, total: float, text: str) -> None:
        if self.stopped:
            raise KeyboardInterrupt


class _Within(Observer):
    """Names the part of a longer job in each line of its progress."""

    def __init__(self, outer: Observer, part: str) -> None:
        self.outer, self.part, self.command = outer, part, outer.command

    def stage(self, name: str) -> None:
        self.outer.stage(name)

    def advance(self, done: float, total: float, text: str) -> None:
        self.outer.advance(done, total, f"{self.part}: {text}".removesuffix(": "))

    def warn(self, message: Message) -> None:
        self.outer.warn(message)


class Log:
    """Keeps a run's notes for its model, and passes them on with their rows counted in the user's data."""

    def __init__(self, observer: Observer, locate: Callable[[int], Row] = Row) -> None:
        self.observer, self.locate = observer, locate
        self.notes: list[str] = []

    def note(self, message: Message, warning: bool = False) -> None:
        message = message.renumbered(self.locate)
        if (text := message.without_cells().text(self.observer.command)) not in self.notes:
            self.notes.append(text)
            (self.observer.warn if warning else self.observer.note)(message)

    def warn(self, message: Message) -> None:
        self.note(message, warning=True)

    def within(self, part: str) -> "Log":
        log = Log(_Within(self.observer, part), self.locate)
        log.notes = self.notes
        return log


def counting(log: Log, what: str) -> Callable[[int, int], None]:
    """Reports how many of `what` are done."""
    return lambda done, total: log.observer.advance(done, total, f"{done:,} of {total:,} {what}")


def timed_steps(log: Log) -> Callable[[int, int], None]:
    """Reports each of some slow steps, with the time that is left."""
    started = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal started
        text = f"step {done:,} of {total:,}"
        if not done:
            started = time.monotonic()
        elif done < total:
            left = (time.monotonic() - started) / done * (total - done)
            text += f", about {left:.0f} s left" if left < 100 else f", about {left / 60:.0f} min left"
        log.observer.advance(done, total, text)

    return progress

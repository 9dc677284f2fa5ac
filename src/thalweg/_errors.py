"""The errors that are the caller's to mend. The command prints them without a traceback."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType

from thalweg._messages import Message, Part, Row


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message gives the cause, then the cure."""

    def __init__(self, *parts: Part | Message, kind: str = "") -> None:
        self.message = Message(*parts, kind=kind)
        super().__init__(str(self.message))


class DivergenceError(ArithmeticError):
    """A learning rate that you set made the loss blow up.

    Attributes
    ----------
    learning_rate : float
        The rate that was set.
    stable_rate : float
        The measured rate below which the descent is stable.

    Examples
    --------
    >>> import thalweg
    >>> model = thalweg.Regressor(recipe="textbook", roles="raw", init="zeros", learning_rate=5)
    >>> try:
    ...     model.fit([[-1], [1]], [0, 4])
    ... except thalweg.DivergenceError as error:
    ...     print(round(error.stable_rate, 3))
    2.0
    """

    def __init__(self, learning_rate: float, stable_rate: float) -> None:
        super().__init__(learning_rate, stable_rate)
        self.learning_rate = learning_rate
        self.stable_rate = stable_rate

    def __str__(self) -> str:
        return (
            f"The descent diverged at learning rate {self.learning_rate:g}; the measured stable rate is "
            f"{self.stable_rate:.3g}. Choose a rate below that, or leave the learning rate on auto."
        )


_hearer: ContextVar[Callable[[Message], object]] = ContextVar(
    "hearer", default=lambda message: warnings.warn(str(message), stacklevel=3)
)


def note(message: Message) -> None:
    """Say how some cells were read, as a warning unless a caller is `noting`."""
    _hearer.get()(message)


@contextmanager
def noting(hear: Callable[[Message], object]) -> Iterator[None]:
    """Pass each `note` of this thread to `hear`."""
    token = _hearer.set(hear)
    try:
        yield
    finally:
        _hearer.reset(token)


@contextmanager
def locating_rows(locate: Callable[[int], Row]) -> Iterator[None]:
    """An error or a note counts the rows that its function was given. Let it count the user's."""
    hear = _hearer.get()
    try:
        with noting(lambda message: hear(message.renumbered(locate))):
            yield
    except InputError as error:
        raise InputError(error.message.renumbered(locate)) from None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which is not installed. Add the extra thalweg[{extra}]: "
            f"in Thalweg's folder, run pip install '.[{extra}]'"
        ) from error

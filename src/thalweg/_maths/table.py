"""Activations, losses and optimizers travel as names. A caller's own function travels inside its name."""

from typing import Any, Self, TypeVar

from thalweg._errors import InputError

T = TypeVar("T")

CUSTOM = "custom"


class Custom(str):
    """The name "custom", with what the caller has `given` and the table `entry` that was made of it.

    A model file keeps the bare name alone.
    """

    given: Any
    entry: Any

    def __new__(cls, given: Any, entry: Any) -> Self:
        name = super().__new__(cls, CUSTOM)
        name.given, name.entry = given, entry
        return name

    def __getnewargs__(self) -> tuple[Any, Any]:  # type: ignore[override]
        return self.given, self.entry


class Table(dict[str, T]):
    """The built-in entries by name. A `Custom` name finds its own, and the bare name finds `absent`."""

    def __init__(self, entries: dict[str, T], absent: T | None = None) -> None:
        super().__init__(entries)
        self.absent = absent

    def __missing__(self, name: str) -> T:
        if isinstance(name, Custom):
            return name.entry
        if name == CUSTOM and self.absent:
            return self.absent
        raise KeyError(name)


def is_absent(name: str) -> bool:
    """Whether it stands for a caller's function that a model's file did not keep."""
    return name == CUSTOM and not isinstance(name, Custom)


def refuse_absent(*_: Any) -> Any:
    raise InputError(
        "This model was trained with a loss or an optimizer of your own, and its file holds no code. "
        "In Python, give it again with set_params, and then call partial_fit."
    )

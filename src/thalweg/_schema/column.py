"""What is known of one column of a training table."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from thalweg._messages import Either, Message
from thalweg._schema.cells import check_choice
from thalweg._wording import quoted

ROLES = ("text", "number", "category", "date", "ignore")
NO_NOTE = Message()


@dataclass(frozen=True)
class Column:
    """How one column is read. `note` is for the user.

    `style` is how its numbers or dates were spelled, or "list" for a text whose cells were lists.
    """

    name: str
    role: str
    style: str = ""
    note: Message = NO_NOTE
    unit: str | None = None  # if its numbers are quantities; empty for those such as 8.7M, which have none
    lenient: bool = False  # whether every cell that cannot be read counts as missing
    order: int = 0  # by which the columns are sorted among the network's inputs
    zone: str = ""  # whose clock a date is read on; see `zones`
    span: tuple[float, float] | None = None  # the first and last date, unless training had them as numbers
    typical_duration: float = 0.0  # in seconds, if training had durations
    inside: str = ""  # the column of objects or lists that it was taken from

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            check_choice(f"The role of column {quoted(self.name)}", self.role, ROLES)


def used_places(columns: Sequence[Column]) -> list[int]:
    """Where the columns that are not ignored stand, in the order of the network's inputs."""
    places = [place for place, column in enumerate(columns) if column.role != "ignore"]
    return sorted(places, key=lambda place: columns[place].order)


def role_setting(name: str, role: str) -> Either:
    """What the user can type, as it stands, to give a column a role."""
    return Either(f"roles={ {name: role} }", f"--roles {shlex.quote(f'{name}={role}')}")

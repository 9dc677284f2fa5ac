"""What is known of one column of a training table."""

from dataclasses import dataclass, field

from thalweg._messages import Message
from thalweg._schema.cells import check_choice
from thalweg._wording import quoted

ROLES = ("text", "number", "category", "date", "ignore")


@dataclass(frozen=True)
class Column:
    """How one column is read. `style` is how its numbers or dates were spelled; `note` is for the user."""

    name: str
    role: str
    style: str = ""
    note: Message = field(default_factory=Message)

    def __post_init__(self) -> None:
        check_choice(f"The role of column {quoted(self.name)}", self.role, ROLES)

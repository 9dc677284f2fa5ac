"""Lists of records that show as a short table, in a terminal and in a notebook."""

from html import escape
from typing import Any

from thalweg._explain.naming import figure
from thalweg._wording import short

_SHOWN = 15


class Records(list[dict[str, Any]]):
    """A plain list in all but its display, which has the first few records' `shown` keys."""

    shown: tuple[str, ...]

    def _table(self) -> tuple[list[list[str]], str]:
        rows = [[_written(record[key]) for key in self.shown] for record in self[:_SHOWN]]
        return [list(self.shown), *rows], f"({len(rows)} of {len(self):,} records)" * (len(self) > _SHOWN)

    def __repr__(self) -> str:
        rows, ending = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, ending]).rstrip()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        (head, *rows), ending = self._table()
        body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
        titles = "".join(f"<th>{key}</th>" for key in head)
        return f"<table><thead><tr>{titles}</tr></thead><tbody>{body}</tbody></table><p>{ending}</p>"


class Findings(Records):
    shown = ("feature", "label", "effect", "rows", "verdict")


class ColumnRecords(Records):
    shown = ("column", "importance", "score_drop")


def _written(value: Any) -> str:
    text = (
        "" if value is None else figure(value).replace("−", "-") if isinstance(value, float) else str(value)
    )
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in short(text))

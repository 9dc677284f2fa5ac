"""The result of `audit`, for a terminal."""

from typing import Any

from rich.console import Console

from thalweg._cli.output.terminal import entry, figure, indented, percent, plain, short, table
from thalweg._files.rows import locator, python_cells
from thalweg._jobs.audit import Audit
from thalweg._wording import counted

_SUSPECTS, _CONFLICTS, _COPIES = 15, 5, 4  # that are shown


def show_audit(screen: Console, audit: Audit, saved: bool) -> None:
    suspects, conflicts = audit.suspects, audit.conflicts
    count = plain(f"{len(suspects):,} of {counted(len(audit.examples.numbers), 'row')}", "bold")
    entry(screen, "Suspects", count, ", by models that never saw them; the likeliest to be wrong first")
    rows = [
        (
            _place(audit, own["row"]),
            _label(own["label"]),
            _label(own["suggestion"]),
            _glimpse(audit, own["row"]),
            *([] if own["probability"] is None else [percent(own["probability"])]),
        )
        for own in suspects[:_SUSPECTS]
    ]
    if rows:
        headings = ["row", "label", "suggestion", "cells", "label's chance"][: len(rows[0])]
        indented(screen, table(headings, rows, words=4))
    screen.print()
    count = plain(counted(len(conflicts), "set"), "bold")
    entry(screen, "Conflicts", count, " of rows that look alike to the model, but differ in their labels")
    if sets := [(_copies(audit, own), _glimpse(audit, own["rows"][0])) for own in conflicts[:_CONFLICTS]]:
        indented(screen, table(["rows and their labels", "cells"], sets, words=2))
    if not saved and (len(suspects) > _SUSPECTS or len(conflicts) > _CONFLICTS):
        screen.print()
        entry(screen, "Next", "Add ", plain("-o doubts.csv", "bold"), " to save them all.")


def _place(audit: Audit, row: int) -> str:
    found = locator(audit.examples.rows.source, audit.examples.numbers)(row + 1)
    return found.text(command=True).removeprefix("row " if found.number else "")


def _copies(audit: Audit, conflict: dict[str, Any]) -> str:
    """The first row with each label."""
    firsts: dict[str, int] = {}
    for row, label in zip(conflict["rows"], conflict["labels"], strict=True):
        firsts.setdefault(_label(label), row)
    shown = [f"{_place(audit, row)}: {label}" for label, row in firsts.items()][:_COPIES]
    rest = len(conflict["rows"]) - len(shown)
    return ", ".join(shown + [f"and {rest:,} more"] * bool(rest))


def _glimpse(audit: Audit, row: int) -> str:
    cells = (python_cells(column.slice(row, 1))[0] for column in audit.cells.columns[:20])
    return short(", ".join(" ".join(str(cell).split()) for cell in cells if cell not in (None, "")), 60)


def _label(label: Any) -> str:
    if isinstance(label, list):
        return short(", ".join(map(_label, label)) or "(none)")
    return figure(label) if isinstance(label, float) else short(label)

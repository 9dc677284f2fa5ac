"""What the command prints. Results go to standard output, and all else to standard error.

Every string goes through `plain`, so a user's text is never markup and never moves the cursor.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from thalweg._wording import METRIC_NAMES as METRIC_NAMES
from thalweg._wording import short as short
from thalweg._wording import written_score

ACCENT = "cyan"
LABEL_WIDTH = 9

_LABEL_STYLE = f"bold {ACCENT}"
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: object) -> str:
    """The text with control characters spelled out, as in a Python string."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], str(text))


def plain(text: object, style: str = "") -> Text:
    return text if isinstance(text, Text) else Text(escaped(text), style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class _Remarks(Console):
    """Standard error, whose being full or closed must not stop the work."""

    def on_broken_pipe(self) -> None:
        self.quiet = True

    def _write_buffer(self) -> None:
        try:
            super()._write_buffer()
        except OSError:
            self.quiet = True


def console(stderr: bool = False) -> Console:
    """Off a terminal, lines are not wrapped, so that a log can be searched."""
    return (_Remarks if stderr else _Console)(stderr=stderr, markup=False, emoji=False, highlight=False)


def entry(screen: Console, label: str, *parts: object, style: str = _LABEL_STYLE) -> None:
    """One statement, under a label in the margin."""
    text = Text.assemble(*map(plain, parts))
    if screen.is_terminal:
        screen.print(_beside(label, style, text))
    else:
        screen.print(Text.assemble(label.ljust(LABEL_WIDTH) + " ", text), soft_wrap=True)


def _beside(label: str, style: str, content: RenderableType) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=LABEL_WIDTH, style=style)
    grid.add_column(overflow="fold")
    grid.add_row(label, content)
    return grid


def note(screen: Console, text: str) -> None:
    entry(screen, "Note", text, style="bold yellow")


def sign_off(notes: Iterable[str], path: object = None, contents: str = "") -> None:
    """A job's notes, and what it saved, on standard error."""
    screen = console(stderr=True)
    for text in notes:
        note(screen, text)
    if path:
        entry(screen, "Saved", f"{path}, {contents}")


def complain(message: str) -> None:
    screen = console(stderr=True)
    screen.print(Text.assemble(("Error: ", "bold red"), plain(" ".join(message.split("\n")))), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> Table:
    """A table without rules: `words` columns of text, then columns of figures."""
    grid = Table(box=None, show_header=any(headings), header_style="dim", pad_edge=False, padding=(0, 1))
    for index, heading in enumerate(headings):
        grid.add_column(plain(heading), justify="left" if index < words else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    return grid


def indented(
    screen: Console, content: RenderableType, label: str = "", margin: int = LABEL_WIDTH + 1
) -> None:
    """A table, beside a label in the margin."""
    if screen.is_terminal:
        screen.print(_beside(label, _LABEL_STYLE, content) if margin else content)
        return
    for line in screen.render_lines(content, screen.options.update_width(1000), pad=False):
        screen.print(label.ljust(margin) + "".join(segment.text for segment in line).rstrip(), soft_wrap=True)
        label = ""


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def figure(value: Any) -> str:
    """A number to about four significant digits."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def score(metric: str, value: float | None) -> str:
    return "-" if value is None else written_score(metric, value)

"""What `train` shows on standard error while it works."""

from collections.abc import Sequence
from types import TracebackType

import numpy as np
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from thalweg._cli import terminal
from thalweg._cli.rows import renumbered
from thalweg._cli.terminal import ACCENT, LABEL_WIDTH, entry, escaped, plain, short
from thalweg._encoding.columns import Column
from thalweg._training.progress import Observer

_MOST_NAMES = 12


class Watcher(Observer):
    """Draws a bar on a terminal. In a log, each stage gets a line, and each quarter of a long one."""

    def __init__(self, quiet: bool) -> None:
        self.screen = terminal.console(stderr=True)
        self.quiet = quiet
        self.row_numbers: Sequence[int] | np.ndarray = ()
        self.noted: set[str] = set()
        self._stage, self._quarter = "", 0
        self._bar = Progress(
            TextColumn(f"{{task.description:<{LABEL_WIDTH}}}", style=f"bold {ACCENT}", markup=False),
            BarColumn(28, complete_style=ACCENT, finished_style=ACCENT, pulse_style=ACCENT),
            TaskProgressColumn(style="none", text_format="{task.percentage:>3.0f}%"),
            TimeElapsedColumn(),
            TextColumn("{task.fields[text]}", style="dim", markup=False),
            console=self.screen,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=8,
            disable=quiet or not self.screen.is_interactive,
        )
        self._task = self._bar.add_task("Reading", total=None, text="")

    def __enter__(self) -> "Watcher":
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, label: str, *parts: object) -> None:
        if not self.quiet:
            entry(self.screen, label, *parts)

    def note(self, text: str) -> None:
        if text not in self.noted:
            self.noted.add(text)
            terminal.note(self.screen, renumbered(text, self.row_numbers))

    warn = note

    def found(self, columns: list[Column]) -> None:
        roles: dict[str, list[str]] = {}
        for column in columns:
            roles.setdefault(column.role, []).append(column.name)
        label = "Columns"
        for role in sorted(roles, key=["text", "number", "category", "date", "ignore"].index):
            names = ", ".join(map(short, roles[role][:_MOST_NAMES]))
            more = f" and {len(roles[role]) - _MOST_NAMES:,} more" * (len(roles[role]) > _MOST_NAMES)
            self.say(
                label,
                plain(f"{len(roles[role]):,} {role.replace('ignore', 'ignored')}: ", "bold"),
                names + more,
            )
            label = ""

    def stage(self, name: str) -> None:
        self._stage, self._quarter = name, 0
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(escaped(name), total=None, text="")

    def advance(self, done: float, total: float, text: str = "") -> None:
        self._bar.update(self._task, completed=done, total=total, text=escaped(text))
        quarter = int(4 * done / total) if total else 0
        if self._bar.disable and quarter > self._quarter:
            self._quarter = quarter
            self.say(self._stage, f"{done / total:4.0%}  {text}".rstrip())

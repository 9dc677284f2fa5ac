"""What `train` shows on standard error while it works."""

import time
from types import TracebackType

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from thalweg._cli.output import terminal
from thalweg._cli.output.terminal import ACCENT, LABEL_WIDTH, entry, escaped, plain, short
from thalweg._files.examples import Overview
from thalweg._messages import ColumnName, Message
from thalweg._schema.column import Column
from thalweg._training.progress import Observer
from thalweg._wording import quoted

_MOST_NAMES = 12
_LOG_SECONDS = 10


class ProgressDisplay(Observer):
    """Draws a bar on a terminal. In a log, a stage gets a line as it ends, and more if it is long."""

    command = True

    def __init__(self, quiet: bool) -> None:
        self.screen = terminal.console(stderr=True)
        self.quiet = quiet
        self.noted: set[str] = set()
        self._remark, self._alike = Message(), list[str]()
        self._stage, self._status, self._logged = "", "", time.monotonic()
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

    def __enter__(self) -> "ProgressDisplay":
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()
        self._catch_up()

    def say(self, label: str, *parts: object) -> None:
        self._catch_up()
        if not self.quiet:
            entry(self.screen, label, *parts)

    def loaded(self, overviews: list[Overview]) -> None:
        for own in overviews:
            left_out = f"; left out {own.left_out}" if own.left_out else ""
            self.say(own.label, plain(own.headline, "bold"), Message(own.detail).text(command=True), left_out)
            for note in [*[f"Left out {own.left_out}."] * bool(left_out and self.quiet), *own.notes]:
                self.note(Message(note))

    def note(self, message: Message) -> None:
        """Columns that get the same note one after another share it."""
        if (text := message.text(command=True)) in self.noted:
            return
        self.noted.add(text)
        remark = Message(*(part for part in message.parts if not isinstance(part, ColumnName)))
        if message.column is not None and remark == self._remark:
            self._alike.append(quoted(message.column))
            return
        self._catch_up()
        self._remark = remark
        terminal.note(self.screen, text)

    warn = note

    def found(self, columns: list[Column]) -> None:
        roles: dict[str, list[str]] = {}
        for column in columns:
            roles.setdefault(column.role, []).append(column.name)
        label = "Columns"
        for role in sorted(roles, key=["text", "number", "category", "date", "ignore"].index):
            self.say(
                label,
                plain(f"{len(roles[role]):,} {role.replace('ignore', 'ignored')}: ", "bold"),
                _some(list(map(short, roles[role]))),
            )
            label = ""

    def stage(self, name: str) -> None:
        self._catch_up()
        self._stage = name
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(escaped(name), total=None, text="")

    def advance(self, done: float, total: float, text: str = "") -> None:
        self._bar.update(self._task, completed=done, total=total or None, text=escaped(text))
        if self._bar.disable and not self.quiet and total:
            self._status = f"{done / total:.0%}  {text}".rstrip()
            if time.monotonic() - self._logged > _LOG_SECONDS:
                self._catch_up()

    def _catch_up(self) -> None:
        if self._alike:
            entry(self.screen, "", f"The same goes for {_some(self._alike)}.")
        if self._status:
            entry(self.screen, self._stage, self._status)
        self._remark, self._alike, self._status, self._logged = Message(), [], "", time.monotonic()


def bar() -> ProgressDisplay:
    """A bar on a terminal, and nothing in a log."""
    return ProgressDisplay(quiet=not terminal.console(stderr=True).is_interactive)


def _some(names: list[str]) -> str:
    if len(names) <= _MOST_NAMES + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_MOST_NAMES])} and {len(names) - _MOST_NAMES:,} more"

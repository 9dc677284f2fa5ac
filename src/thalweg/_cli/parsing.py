"""From a function's annotated parameters to a Click command, and what --help prints of it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args, get_origin

import click

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


@dataclass(frozen=True)
class Argument:
    """Marks a positional parameter. `callback` turns what was given into what the function gets."""

    metavar: str
    help: str
    callback: Callable[[Any], Any] | None = None


class Option:
    """Marks a flag, which is named after its parameter unless it has `names`. `min` bounds a whole number."""

    def __init__(
        self, *names: str, help: str, metavar: str = "", panel: str = "Options", min: int | None = None
    ) -> None:
        self.names, self.help, self.metavar, self.panel, self.min = names, help, metavar, panel, min


class Command(click.Command):
    """A parameter `Annotated` with a function stands for that function's flags, and gets its result."""

    def __init__(self, name: str, function: Callable[..., None]) -> None:
        self.marks: dict[str, Argument | Option] = {}
        super().__init__(name, help=inspect.getdoc(function), context_settings=SETTINGS)
        self.callback = self._taking_flags(function)

    def _taking_flags(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Declare the function's flags. What is returned picks them out of all that are given."""
        own = inspect.signature(function).parameters
        marks = {name: get_args(parameter.annotation)[1] for name, parameter in own.items()}
        readers = {name: self._declare(own[name], mark) for name, mark in marks.items() if not callable(mark)}
        readers |= {name: self._taking_flags(mark) for name, mark in marks.items() if callable(mark)}
        return lambda **given: function(**{name: read(**given) for name, read in readers.items()})

    def _declare(self, parameter: inspect.Parameter, mark: Argument | Option) -> Callable[..., Any]:
        name, kind = parameter.name, get_args(parameter.annotation)[0]
        kind = kind if get_origin(kind) in (None, list) else get_args(kind)[0]  # without its "| None"
        many, self.marks[name] = get_origin(kind) is list, mark
        if isinstance(mark, Argument):
            required = parameter.default is parameter.empty
            self.params.append(
                click.Argument([name], required, nargs=-1 if many else 1, metavar=mark.metavar)
            )
        else:
            names = [*(mark.names or [f"--{name.replace('_', '-')}"]), name]
            kind = str if many else kind if mark.min is None else click.IntRange(mark.min)
            self.params.append(
                click.Option(
                    names, type=kind, is_flag=kind is bool or None, multiple=many, default=parameter.default
                )
            )
        finish = getattr(mark, "callback", None) or (lambda value: value)
        return lambda **given: finish(list(given[name] or ()) or None if many else given[name])

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        usage, sections = [ctx.command_path], dict[str, list[tuple[str, str]]]()
        for flag in sorted(
            self.params, key=lambda flag: (isinstance(flag, click.Option), flag.name != "target")
        ):
            if isinstance(mark := self.marks[str(flag.name)], Argument):
                name = mark.metavar + "..." * (flag.nargs < 0)
                usage.append(name if flag.required else f"[{name}]")
                sections.setdefault("Arguments", []).append((mark.metavar, mark.help))
            else:
                names = ", ".join([*flag.opts, *flag.secondary_opts])
                sections.setdefault(mark.panel, []).append((f"{names} {mark.metavar}".strip(), mark.help))
        _write(formatter, " ".join([*usage, "[OPTIONS]"]), self.help, sections)


class Group(click.Group):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        commands = [
            (name, (command.help or "").partition("\n")[0]) for name, command in self.commands.items()
        ]
        options = [
            ("--help, -h", "Show this, or after a command, its flags."),
            ("--version", "Show the version."),
        ]
        _write(formatter, "thalweg COMMAND ...", self.help, {"Commands": commands, "Options": options})


def _write(formatter: Any, usage: str, text: str | None, sections: dict[str, list[tuple[str, str]]]) -> None:
    formatter.write(f"{click.style('Usage:', bold=True)} {usage}\n\n")
    formatter.write_text(text or "")
    width = max((len(name) for rows in sections.values() for name, _ in rows), default=0)
    for title, rows in sections.items():
        with formatter.section(click.style(title, bold=True)):
            formatter.write_dl(
                [(click.style(name.ljust(width), fg="cyan"), text) for name, text in rows], width
            )

"""What --help prints. Typer's own shows Python's types, and takes longer to import than to read."""

from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        arguments, sections = [], dict[str, list[tuple[str, str]]]()
        flags: list[Any] = sorted(self.params, key=lambda flag: flag.name != "target")
        for flag in flags:
            if flag.param_type_name == "argument":
                name = flag.metavar + "..." * (flag.nargs < 0)
                arguments.append(name if flag.required else f"[{name}]")
                sections = {"Arguments": []} | sections
                sections["Arguments"].append((flag.metavar, flag.help))
            elif not flag.hidden:
                names = ", ".join([*flag.opts, *flag.secondary_opts])
                rows = sections.setdefault(flag.rich_help_panel or "Options", [])
                rows.append((f"{names} {flag.metavar or ''}".strip(), flag.help or ""))
        _write(formatter, " ".join([ctx.command_path, *arguments, "[OPTIONS]"]), self.help, sections)


class Group(TyperGroup):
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
    formatter.write(f"{typer.style('Usage:', bold=True)} {usage}\n\n")
    formatter.write_text(text or "")
    width = max((len(name) for rows in sections.values() for name, _ in rows), default=0)
    for title, rows in sections.items():
        with formatter.section(typer.style(title, bold=True)):
            formatter.write_dl(
                [(typer.style(name.ljust(width), fg="cyan"), text) for name, text in rows], width
            )

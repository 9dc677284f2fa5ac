"""The list of subcommands. To add one, write its function in a file of its own and name it here."""

from importlib import import_module
from typing import Annotated

import typer

from thalweg import __version__
from thalweg._cli.flags import with_groups
from thalweg._cli.help import Command, Group
from thalweg._errors import InputError

COMMANDS = (
    *("train", "predict", "evaluate", "compare", "drift", "explain", "audit", "suggest"),
    *("topics", "info", "export", "serve", "explore", "compile"),
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"thalweg {__version__}")
        raise typer.Exit


def _thalweg(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Train small neural networks on text and tables, in seconds, with no learning rate to choose.

    \b
      thalweg train reviews.csv --target label -o reviews.thalweg
      thalweg predict reviews.thalweg new.csv -o predictions.csv
      thalweg evaluate reviews.thalweg test.csv
    """


def build(named: str = "") -> typer.Typer:
    """With only the command that is `named`, if there is one, since each flag takes time to set up."""
    app = typer.Typer(
        cls=Group,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_thalweg)
    for name in [named] if named in COMMANDS else COMMANDS:
        module = vars(import_module(f"thalweg._cli.commands.{name}"))
        app.command(name, cls=Command)(with_groups(module.get(f"{name}_kernels") or module[name]))
    return app


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", ")")) else f"{text}."


def run(arguments: list[str]) -> int:
    try:
        return build(*arguments[:1])(arguments or ["--help"], prog_name="thalweg", standalone_mode=False) or 0
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "thalweg")
        raise InputError(f"{_sentence(error.format_message())} See {command} --help.") from None
    except SystemExit as end:
        # Typer turns a closed pipe into a plain failure.
        if isinstance(end.__context__, BrokenPipeError):
            raise end.__context__ from None
        raise

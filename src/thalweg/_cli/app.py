"""The list of subcommands. To add one, write its function in a file of its own and name it here."""

from contextlib import suppress
from importlib import import_module

import click

from thalweg import __version__
from thalweg._cli.parsing import SETTINGS, Command, Group
from thalweg._errors import InputError

COMMANDS = (
    *("train", "predict", "evaluate", "compare", "drift", "explain", "audit", "suggest"),
    *("topics", "info", "export", "serve", "explore", "compile"),
)


_ABOUT = """Train small neural networks on text and tables, in seconds, with no learning rate to choose.

\b
  thalweg train reviews.csv --target label -o reviews.thalweg
  thalweg predict reviews.thalweg new.csv -o predictions.csv
  thalweg evaluate reviews.thalweg test.csv
"""


def build(named: str = "") -> click.Group:
    """With only the command that is `named`, if there is one, since each takes time to import."""
    group = Group("thalweg", help=_ABOUT, context_settings=SETTINGS)
    for name in [named] if named in COMMANDS else COMMANDS:
        module = vars(import_module(f"thalweg._cli.commands.{name}"))
        group.add_command(Command(name, module.get(f"{name}_kernels") or module[name]))
    return click.version_option(__version__, message="thalweg %(version)s")(group)


def run(arguments: list[str]) -> None:
    group = build(*arguments[:1])
    try:
        with (
            suppress(click.exceptions.Exit),
            group.make_context("thalweg", list(arguments) or ["--help"]) as context,
        ):
            group.invoke(context)
    except click.UsageError as error:
        text, command = error.format_message(), error.ctx.command_path if error.ctx else "thalweg"
        raise InputError(
            f"{text}{'.' * (not text.endswith(('.', '?', ')')))} See {command} --help."
        ) from None

"""thalweg explore"""

from typing import Annotated

from thalweg._cli.output.paths import check_output
from thalweg._cli.output.terminal import console, entry
from thalweg._cli.parsing import Option


def explore(
    output: Annotated[
        str, Option("--output", "-o", metavar="PAGE", help="Where to write the page.")
    ] = "explorer.html",
) -> None:
    """Write a page on which to play with gradient descent."""
    path = check_output(output)
    from thalweg._explain.explorer import write_explorer

    write_explorer(path)
    entry(console(), "Saved", f"{path}. Open it in a browser; it needs no connection.")

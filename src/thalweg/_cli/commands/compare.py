"""thalweg compare"""

import json
from typing import Annotated

from thalweg._cli.commands.evaluate import By, Group, Label, Truth, Weight, labelled
from thalweg._cli.flags import AsJson, Files, Reading
from thalweg._cli.output.comparison import show_comparison
from thalweg._cli.output.terminal import console
from thalweg._cli.parsing import Argument, Option


def compare(
    first: Annotated[str, Argument(metavar="MODEL", help="The model that you have.")],
    second: Annotated[str, Argument(metavar="OTHER", help="The one that may replace it.")],
    files: Files,
    truth: Truth,
    reading: Reading,
    weight: Weight = None,
    group: Group = None,
    by: By = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="The score that decides, such as roc_auc, recall or cost."),
    ] = None,
    label: Label = None,
    as_json: AsJson = False,
) -> None:
    """Test which of two models is better, on the same labelled rows."""
    from thalweg._jobs.evaluate import compare
    from thalweg._jobs.load import load_model

    models = load_model(first), load_model(second)
    with labelled(files, reading, **truth, weight=weight, group=group, by=by or ()) as rows:
        result = compare(*models, rows, [first, second], metric, label)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show_comparison(console(), result)

"""thalweg compare"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thalweg._cli.commands.evaluate import AsJson, Weight, truth_flags
from thalweg._cli.flags import Files, reading_flags, with_flags
from thalweg._cli.output.scorecard import show_comparison
from thalweg._cli.output.terminal import console

if TYPE_CHECKING:
    from thalweg._reading import ReadOptions


@with_flags(truth=truth_flags, reading=reading_flags)
def compare(
    first: Annotated[str, typer.Argument(metavar="MODEL", help="The model that you have.")],
    second: Annotated[str, typer.Argument(metavar="OTHER", help="The one that may replace it.")],
    files: Files,
    truth: dict[str, Any],
    reading: "ReadOptions",
    weight: Weight = None,
    as_json: AsJson = False,
) -> None:
    """Test which of two models is better, on the same labelled rows."""
    from thalweg._cli.applying import load_model
    from thalweg._cli.labelled import LabelledFile
    from thalweg._metrics import comparison
    from thalweg._metrics.evaluation import Evaluation

    models = [load_model(first), load_model(second)]
    comparison.check_comparable(*(model.labels for model in models))
    file, evaluations = (
        LabelledFile(models, files, reading, **truth, weight=weight),
        [*map(Evaluation, models)],
    )
    file.evaluate(evaluations)
    result = {"models": [first, second], **comparison.compare(*evaluations), "rows_left_out": file.left_out}
    file.show_notes()
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show_comparison(console(), result)

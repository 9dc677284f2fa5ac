"""thalweg evaluate"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thalweg._cli.flags import Files, ModelPath, MovedEncoder, Threshold, reading_flags, with_flags
from thalweg._cli.output.scorecard import show_scores
from thalweg._cli.output.terminal import console

if TYPE_CHECKING:
    from thalweg._reading import ReadOptions

AsJson = Annotated[bool, typer.Option("--json", metavar="", help="Print everything as JSON.")]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="Weight each row by this column.")]


def truth_flags(
    target: Annotated[
        str | None,
        typer.Option(
            "--target", "-t", metavar="COLUMN", help="The true labels, if not where training had them."
        ),
    ] = None,
    label_separator: Annotated[
        str | None, typer.Option(metavar="SIGN", help="What joins a row's labels, if not as in training.")
    ] = None,
) -> dict[str, Any]:
    return dict(locals())


@with_flags(truth=truth_flags, reading=reading_flags)
def evaluate(
    model_path: ModelPath,
    files: Files,
    truth: dict[str, Any],
    reading: "ReadOptions",
    weight: Weight = None,
    threshold: Threshold = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="Two classes: the one that --threshold and the lift are about."),
    ] = None,
    as_json: AsJson = False,
    embedding: MovedEncoder = None,
) -> None:
    """Score a model on labelled rows that it has not seen."""
    from thalweg._answers.options import checked_threshold
    from thalweg._cli.applying import load_model
    from thalweg._cli.labelled import LabelledFile
    from thalweg._metrics.evaluation import Evaluation

    model = load_model(model_path, embedding)
    evaluation = Evaluation(model, checked_threshold(model.labels, threshold), label)
    file = LabelledFile([model], files, reading, **truth, weight=weight)
    file.evaluate([evaluation])
    result = evaluation.result() | {"rows_left_out": file.left_out}
    file.show_notes()
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show_scores(console(), result)

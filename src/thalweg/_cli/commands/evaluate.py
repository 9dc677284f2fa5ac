"""thalweg evaluate"""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thalweg._cli.flags import Files, ModelPath, MovedEncoder, Threshold, reading_flags, with_flags
from thalweg._cli.output.scorecard import show_scores
from thalweg._cli.output.terminal import console, note
from thalweg._errors import InputError

if TYPE_CHECKING:
    from thalweg._cli.applying import Feeder
    from thalweg._cli.rows import LabelledRows
    from thalweg._reading import ReadOptions


@with_flags(reading=reading_flags)
def evaluate(
    model_path: ModelPath,
    files: Files,
    reading: "ReadOptions",
    target: Annotated[
        str | None,
        typer.Option(
            "--target", "-t", metavar="COLUMN", help="The true labels, if not where training had them."
        ),
    ] = None,
    label_separator: Annotated[
        str | None, typer.Option(metavar="SIGN", help="What joins a row's labels, if not as in training.")
    ] = None,
    threshold: Threshold = None,
    as_json: Annotated[bool, typer.Option("--json", metavar="", help="Print every figure as JSON.")] = False,
    embedding: MovedEncoder = None,
) -> None:
    """Score a model on labelled rows that it has not seen."""
    from thalweg._cli.applying import Feeder, load_model, open_for
    from thalweg._cli.output.answers import checked_threshold
    from thalweg._cli.rows import LabelledRows, column_named, describe_columns
    from thalweg._metrics import evaluation

    model = load_model(model_path, embedding)
    labels = model.labels
    cutoff = checked_threshold(labels, threshold)
    if label_separator is not None and labels.task != "multilabel":
        raise InputError("--label-separator is for multi-label models, and this is not one. Leave it out.")
    source = open_for(model, files, reading, target or labels.name or "label")
    name = target or source.target or labels.name or ("label" if "label" in source.columns else None)
    if name is None:
        raise InputError(f"Name the column of true labels with --target. {describe_columns(source)}")
    separator = (label_separator or labels.separator or "|") if labels.task == "multilabel" else None
    rows = LabelledRows(
        source, column_named(source, name, "--target"), separator, labels.task == "regression"
    )
    feeder = Feeder(model, source, reading.header, target=rows.target)
    result = evaluation.evaluate(labels, _scored(feeder, rows), cutoff)

    screen = console(stderr=True)
    for text in [*feeder.notes, *[f"Left out {rows.left_out}."] * bool(rows.left_out)]:
        note(screen, text)
    if as_json:
        print(json.dumps(result | {"rows_left_out": rows.unlabelled + rows.empty + rows.totals}, indent=2))
    else:
        show_scores(console(), result)


def _scored(feeder: "Feeder", rows: "LabelledRows") -> Iterator[tuple[Any, Any]]:
    from thalweg._cli.rows import counting_rows

    labels = feeder.model.labels
    for batch, numbers in rows.batches():
        done = 0
        for part, outputs in feeder.outputs(batch, numbers):
            y = part[rows.target]
            with counting_rows(numbers[done:]):
                y = labels.values(y) if labels.task == "regression" else y
            yield outputs, y
            done += len(outputs)
    if not feeder.rows:
        raise rows.no_rows()

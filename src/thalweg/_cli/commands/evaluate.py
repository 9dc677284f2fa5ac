"""thalweg evaluate"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from thalweg._cli.flags import AsJson, Files, ModelPath, MovedEncoder, Reading
from thalweg._cli.output.scorecard import show_scores
from thalweg._cli.output.terminal import console, sign_off
from thalweg._cli.parsing import Option

if TYPE_CHECKING:
    from thalweg._jobs.labelled import LabelledFile

Weight = Annotated[str | None, Option(metavar="COLUMN", help="Weight each row by this column.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Rows that share this column's value count as one group.")
]
By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN,...", help="Also score each slice of the rows by these columns."),
]
Label = Annotated[
    str | None, Option(metavar="CLASS", help="The class that the figures of one class are about.")
]


def truth_flags(
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="The true labels, if not where training had them."),
    ] = None,
    label_separator: Annotated[
        str | None, Option(metavar="SIGN", help="What joins a row's labels, if not as in training.")
    ] = None,
) -> dict[str, Any]:
    return dict(locals())


Truth = Annotated[dict[str, Any], truth_flags]


@contextmanager
def labelled(files: list[str], reading: Reading, **columns: Any) -> Iterator["LabelledFile"]:
    """Labelled files, with a bar while they are read and their notes afterwards."""
    from thalweg._cli.output.progress import bar
    from thalweg._jobs.labelled import LabelledFile

    with bar() as display:
        yield (rows := LabelledFile(files, reading, **columns, observer=display))
    sign_off(rows.notes)


def evaluate(
    model_path: ModelPath,
    files: Files,
    truth: Truth,
    reading: Reading,
    weight: Weight = None,
    group: Group = None,
    by: By = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="P", help="Two classes or multi-label: choose a label above this probability, not 0.5."
        ),
    ] = None,
    label: Label = None,
    as_json: AsJson = False,
    embedding: MovedEncoder = None,
) -> None:
    """Score a model on labelled rows that it has not seen."""
    from thalweg._jobs.evaluate import evaluate
    from thalweg._jobs.load import load_model

    model = load_model(model_path, embedding)
    with labelled(files, reading, **truth, weight=weight, group=group, by=by or ()) as rows:
        result = evaluate(model, rows, threshold, label)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show_scores(console(), result)

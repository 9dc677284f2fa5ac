"""thalweg export"""

from pathlib import Path
from typing import Annotated

import typer

from thalweg._cli.flags import ModelPath
from thalweg._cli.output.paths import check_output, writing
from thalweg._cli.output.terminal import console, entry
from thalweg._errors import InputError, import_extra


def export(
    model: ModelPath,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Where to write it; MODEL's name with .onnx if none."
        ),
    ] = None,
    standalone: Annotated[
        bool,
        typer.Option(
            "--standalone",
            help="Take raw text and dates too, so that the graph needs only an ONNX runtime. Without this, a "
            "model with text, dates or a sparse matrix takes the arrays of Thalweg's model.encode(X).",
        ),
    ] = False,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="How often a standalone graph's intervals, or sets of labels, hold the truth; 0.9 if none.",
        ),
    ] = None,
) -> None:
    """Write a model as ONNX. With --standalone, it runs without Thalweg or Python."""
    if interval is not None and not standalone:
        raise InputError(
            "Only a standalone graph gives intervals. Add --standalone, or leave out --interval."
        )
    path = check_output(f"{Path(model).stem}.onnx" if output is None else output, [model])
    import_extra("onnx", "onnx")
    from thalweg._atomic import replacing
    from thalweg._cli.applying import load_model
    from thalweg._model.onnx.export import to_onnx

    exported = to_onnx(load_model(model), standalone, interval)
    with writing(path), replacing(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())
    screen = console()
    entry(screen, "Takes", exported.doc_string)
    entry(screen, "Gives", ", ".join(output.name for output in exported.graph.output))
    for fact in exported.metadata_props:
        if fact.key == "coverage":
            entry(screen, "Coverage", fact.value)
    entry(screen, "Saved", str(path))

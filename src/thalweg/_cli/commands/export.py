"""thalweg export"""

from pathlib import Path
from typing import Annotated

from thalweg._cli.flags import ModelPath
from thalweg._cli.output.paths import check_output
from thalweg._cli.output.terminal import console, entry
from thalweg._cli.parsing import Option


def export(
    model: ModelPath,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Where to write it; MODEL's name with .onnx if none."),
    ] = None,
    standalone: Annotated[
        bool,
        Option(
            "--standalone",
            help="Take raw text and dates too, so that the graph needs only an ONNX runtime. Without this, a "
            "model with text, dates or a sparse matrix takes the arrays of Thalweg's model.encode(X).",
        ),
    ] = False,
    interval: Annotated[
        float | None,
        Option(
            metavar="P",
            help="How often a standalone graph's intervals, or sets of labels, hold the truth; 0.9 if none.",
        ),
    ] = None,
) -> None:
    """Write a model as ONNX. With --standalone, it runs without Thalweg or Python."""
    path = check_output(f"{Path(model).stem}.onnx" if output is None else output, [model])
    from thalweg._jobs.export import export, tokenizer_path
    from thalweg._jobs.load import load_model

    loaded = load_model(model)
    exported = export(loaded, path, standalone, interval)
    screen = console()
    entry(screen, "Takes", exported.doc_string)
    entry(screen, "Gives", ", ".join(output.name for output in exported.graph.output))
    for fact in exported.metadata_props:
        if fact.key == "coverage":
            entry(screen, "Coverage", fact.value)
    beside = f", and its tokeniser as {tokenizer_path(path)}" * bool(standalone and loaded.encoder.embedding)
    entry(screen, "Saved", f"{path}{beside}")

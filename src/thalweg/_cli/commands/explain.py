"""thalweg explain"""

import json
from typing import Annotated, Any

from thalweg._cli.commands.evaluate import Truth, labelled
from thalweg._cli.flags import AsJson, ModelPath, MovedEncoder, Reading
from thalweg._cli.output.curves import show_columns
from thalweg._cli.output.terminal import console, entry, figure, indented, percent, plain, short, table
from thalweg._cli.parsing import Argument, Option
from thalweg._errors import InputError
from thalweg._wording import counted

_SHOWN = 25


def explain(
    model_path: ModelPath,
    truth: Truth,
    reading: Reading,
    files: Annotated[
        list[str] | None,
        Argument(metavar="FILE", help="Labelled rows, to rank the columns by and draw their effects."),
    ] = None,
    text: Annotated[
        str | None, Option("--text", metavar="TEXT", help="Explain the prediction for this text.")
    ] = None,
    label: Annotated[str | None, Option(metavar="CLASS", help="Explain this class.")] = None,
    top: Annotated[
        int | None,
        Option(metavar="N", min=1, help=f"List N, not {_SHOWN} (with --json, all of them)."),
    ] = None,
    as_json: AsJson = False,
    embedding: MovedEncoder = None,
) -> None:
    """List what a model leans on, which of a file's columns it needs, or why it gave a text its answer."""
    from thalweg._explain.contributions import explain_rows
    from thalweg._explain.findings import findings
    from thalweg._jobs.load import load_model

    model, top = load_model(model_path, embedding), top or (None if as_json else _SHOWN)
    if files and text is not None:
        raise InputError("--text explains one text, and FILE explains the columns. Give only one of them.")
    if files:
        result: Any = _columns(model, files, reading, truth, label)
    elif text is None:
        result = findings(model, top, label)
    elif [column.role for column in model.encoder.used] == ["text"]:
        result = explain_rows(model, [text.encode(errors="replace").decode()], label)[0]
    else:
        raise InputError(
            "--text is for a model of one text column, and this is not one. "
            "For the rows of a file, use thalweg predict --reasons 3."
        )
    if as_json:
        print(json.dumps(result[:top] if files else result, indent=2))
    elif files:
        show_columns(console(), model, result, top or _SHOWN)
    elif text is None:
        _show_findings(model, result)
    else:
        _show_row(model, result, top or _SHOWN, "Predicts" if label is None else "Class")


def _columns(model: Any, files: list[str], reading: Reading, truth: Truth, label: str | None) -> Any:
    from thalweg._cli.output.progress import bar
    from thalweg._explain.columns import MOST_ROWS, explain_columns

    with labelled(files, reading, **truth) as rows:
        X, y = rows.sample(model, MOST_ROWS)
    with bar() as display:
        display.stage("Columns")
        return explain_columns(model, X, y, label, display.advance)


def _signed(value: float) -> str:
    return "+" * (value > 0) + figure(float(f"{value:.3g}"))


def _show_findings(model: Any, records: list[dict[str, Any]]) -> None:
    from thalweg._explain.findings import effect_unit, grounds

    rows = [
        (
            short(record["feature"], 60),
            "" if record["label"] is None else short(record["label"]),
            plain(record["verdict"], "green" if record["verdict"] == "evidence" else "yellow"),
            _signed(record["effect"]),
            f"{record['rows']:,}",
        )
        for record in records
    ]
    screen = console()
    indented(screen, table(["feature", "label", "verdict", "effect", "rows"], rows, words=3), margin=0)
    screen.print()
    entry(screen, "Effect", f"what the feature adds to {effect_unit(model)}")
    entry(screen, "Verdict", grounds(model))


def _show_row(model: Any, row: dict[str, Any], top: int, heading: str) -> None:
    from thalweg._explain.findings import effect_unit

    screen, parts = console(), row["contributions"]
    if row["probability"] is None:
        entry(screen, "Predicts", plain(figure(row["output"]), "bold"))
    else:
        entry(screen, heading, plain(row["label"], "bold"), f", at {percent(row['probability'])}")
    lines = [(f"({row['baseline_row']})", row["baseline"])]
    lines += [(short(part["feature"], 60), part["contribution"]) for part in parts[:top]]
    if rest := parts[top:]:
        lines.append((f"({counted(len(rest), 'other')})", sum(part["contribution"] for part in rest)))
    rows = [(name, _signed(value)) for name, value in lines]
    entry(screen, "Because", f"these add up to {effect_unit(model)}")
    indented(screen, table(["", ""], [*rows, (plain("(total)", "bold"), _signed(row["output"]))]))

"""thalweg explain"""

import json
from typing import Annotated, Any

import typer

from thalweg._cli.flags import ModelPath, MovedEncoder
from thalweg._cli.output.terminal import console, entry, figure, indented, percent, plain, short, table
from thalweg._errors import InputError
from thalweg._wording import counted

_SHOWN = 25


def explain(
    model_path: ModelPath,
    text: Annotated[
        str | None, typer.Option("--text", metavar="TEXT", help="Explain the prediction for this text.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"List N features, not {_SHOWN} (with --json, all of them)."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", metavar="", help="Print the records as JSON.")] = False,
    embedding: MovedEncoder = None,
) -> None:
    """List what a model leans on, or why it gave a text its prediction."""
    from thalweg._cli.applying import load_model
    from thalweg._explain.contributions import explain_rows
    from thalweg._explain.findings import findings

    model, top = load_model(model_path, embedding), top or (None if as_json else _SHOWN)
    if text is None:
        result: Any = findings(model, top)
    elif [column.role for column in model.encoder.used] == ["text"]:
        result = explain_rows(model, [text.encode(errors="replace").decode()])[0]
    else:
        raise InputError(
            "--text is for a model of one text column, and this is not one. "
            "Leave it out, or call explain_rows in Python."
        )
    if as_json:
        print(json.dumps(result, indent=2))
    elif text is None:
        _show_findings(model, result)
    else:
        _show_row(model, result, top or _SHOWN)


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


def _show_row(model: Any, row: dict[str, Any], top: int) -> None:
    from thalweg._explain.findings import effect_unit

    screen, parts = console(), row["contributions"]
    if row["probability"] is None:
        entry(screen, "Predicts", plain(figure(row["output"]), "bold"))
    else:
        entry(screen, "Predicts", plain(row["label"], "bold"), f", at {percent(row['probability'])}")
    lines = [(f"({row['baseline_row']})", row["baseline"])]
    lines += [(short(part["feature"], 60), part["contribution"]) for part in parts[:top]]
    if rest := parts[top:]:
        lines.append((f"({counted(len(rest), 'other')})", sum(part["contribution"] for part in rest)))
    rows = [(name, _signed(value)) for name, value in lines]
    entry(screen, "Because", f"these add up to {effect_unit(model)}")
    indented(screen, table(["", ""], [*rows, (plain("(total)", "bold"), _signed(row["output"]))]))

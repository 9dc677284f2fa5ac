"""The result of `evaluate`, laid out for a person who has to decide whether the model will do."""

from typing import Any

from rich.console import Console
from rich.table import Table

from thalweg._cli.output.terminal import (
    METRIC_NAMES,
    entry,
    figure,
    indented,
    note,
    percent,
    plain,
    score,
    short,
    table,
)
from thalweg._wording import counted

_MOST_CLASSES = 20
_RATIOS = {
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "expected_calibration_error": "calibration error",
}


def show_scores(screen: Console, result: dict[str, Any]) -> None:
    metric, interval = result["metric"], result["interval"]
    spread = (
        f" (95% interval {score(metric, interval[0])} to {score(metric, interval[1])})" if interval else ""
    )
    headline = plain(f"{METRIC_NAMES[metric]} {score(metric, result[metric])}", "bold")
    entry(screen, "Score", headline, f"{spread} on {counted(result['rows'], 'row')}")
    if result["task"] == "regression":
        _show_errors(screen, result)
        return
    entry(
        screen,
        "Baseline",
        f"{percent(result['baseline'])} by always guessing {short(result['baseline_guess'])!r}",
    )
    shown = [
        key for key in _RATIOS if result.get(key) is not None and (key != "micro_f1" or metric != "accuracy")
    ]
    _section(screen, "Measures", table(["", ""], [(_RATIOS[key], f"{result[key]:.3f}") for key in shown]))
    _show_classes(screen, result["per_class"])
    if result.get("confusions"):
        rows = [
            (short(row["label"]), short(row["predicted"]), f"{row['rows']:,}") for row in result["confusions"]
        ]
        _section(screen, "Mistakes", table(["true label", "taken for", "rows"], rows, words=2))
    rows = [
        (f"{row['min_confidence']:g}", percent(row["coverage"]), percent(row[metric]))
        for row in result["coverage"]
    ]
    _section(screen, "Coverage", table(["--min-confidence", "answered", METRIC_NAMES[metric]], rows))
    if unknown := result["unknown_labels"]:
        examples = ", ".join(repr(short(row["label"])) for row in unknown[:5]) + ", ..." * (len(unknown) > 5)
        screen.print()
        note(
            screen,
            f"{counted(len(unknown), 'label')} not seen in training, and so always missed: {examples}",
        )


def _section(screen: Console, label: str, content: Table) -> None:
    screen.print()
    indented(screen, content, label)


def _show_errors(screen: Console, result: dict[str, Any]) -> None:
    rows = [(key.upper(), figure(result[key]), figure(result[f"baseline_{key}"])) for key in ("rmse", "mae")]
    _section(screen, "Errors", table(["", "model", "constant guess"], rows))


def _show_classes(screen: Console, classes: list[dict[str, Any]]) -> None:
    count = len(classes)
    if count > _MOST_CLASSES:
        classes = sorted(classes, key=lambda row: -row["rows"] * (1 - (row["recall"] or 0)))[:_MOST_CLASSES]
    rows = [
        (
            short(row["label"]),
            f"{row['rows']:,}",
            *(percent(row[key]) for key in ("precision", "recall", "f1")),
        )
        for row in classes
    ]
    _section(screen, "Classes", table(["label", "rows", "precision", "recall", "F1"], rows))
    if count > _MOST_CLASSES:
        entry(screen, "", f"These {_MOST_CLASSES} of {count:,} are missed most often; --json has them all.")

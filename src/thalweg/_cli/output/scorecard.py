"""The results of `evaluate` and `compare`, laid out for a person who must decide whether a model will do."""

from collections.abc import Iterable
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
from thalweg._maths.losses import LOSSES
from thalweg._wording import counted

_MOST_CLASSES = 20
_NAMES = METRIC_NAMES | {
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "expected_calibration_error": "calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "loss": "own loss",
}
_RATIOS = ("macro_f1", "micro_f1", "roc_auc", "average_precision", "log_loss", "expected_calibration_error")


def _written(name: str, value: float | None) -> str:
    if name in METRIC_NAMES:
        return score(name, value)
    return f"{value:.3f}" if name in _RATIOS and value is not None else figure(value)


def _span(name: str, interval: list[float] | None) -> str:
    return " to ".join(_written(name, end) for end in interval or ())


def _rows(result: dict[str, Any]) -> str:
    return counted(result["rows"], "weighted row" if result["weighted"] else "row")


def _shown(metric: str, names: Iterable[str]) -> list[str]:
    """With one label a row, micro-F1 is the accuracy."""
    return [name for name in names if (name, metric) != ("micro_f1", "accuracy")]


def show_scores(screen: Console, result: dict[str, Any]) -> None:
    metric, intervals = result["metric"], result["intervals"]
    spread = f" (95% interval {_span(metric, result['interval'])})" if result["interval"] else ""
    headline = f"{'weighted ' * result['weighted']}{_NAMES[metric]} {score(metric, result[metric])}"
    entry(screen, "Score", plain(headline, "bold"), f"{spread} on {counted(result['rows'], 'row')}")
    if result["task"] == "regression":
        _show_errors(screen, result, ["rmse", "mae", "loss"])
        return
    guess = short(result["baseline_guess"])
    entry(screen, "Baseline", f"{percent(result['baseline'])} by always guessing {guess!r}")
    if rule := result.get("rule"):
        _show_rule(screen, rule)
    measures = [
        (_NAMES[name], _written(name, result[name]), _span(name, intervals.get(name)))
        for name in _shown(metric, _RATIOS)
        if result[name] is not None
    ]
    _section(screen, "Measures", table(["", "", "95% interval"], measures))
    if result["loss_name"] != "cross_entropy":
        _show_errors(screen, result, ["loss"])
    _show_classes(screen, result["per_class"])
    if result.get("confusions"):
        rows = [
            (short(row["label"]), short(row["predicted"]), f"{row['rows']:,}") for row in result["confusions"]
        ]
        _section(screen, "Mistakes", table(["true label", "taken for", "rows"], rows, words=2))
    if result.get("lift"):
        tenths = [
            (f"{row['decile']}", percent(row["rate"]), f"{row['lift']:.2f}", percent(row["captured"]))
            for row in result["lift"]
        ]
        headings = ["likeliest tenth", f"are {short(result['positive_label'], 20)!r}", "lift", "found so far"]
        _section(screen, "Lift", table(headings, tenths, words=0))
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


def _show_errors(screen: Console, result: dict[str, Any], names: list[str]) -> None:
    loss = LOSSES[result["loss_name"]].title + (f" at {result['quantile']:g}" if "quantile" in result else "")
    rows = [
        (
            f"{loss} (its own loss)" if name == "loss" else _NAMES[name],
            figure(result[name]),
            _span(name, result["intervals"][name]),
            figure(result[f"baseline_{name}"]),
        )
        for name in names
    ]
    _section(screen, "Errors", table(["", "model", "95% interval", "constant guess"], rows))


def _show_rule(screen: Console, rule: dict[str, Any]) -> None:
    text = f"answers {percent(rule['answered'])} of the rows"
    if rule["right"] is not None:
        text += f", and {percent(rule['right'])} of those rightly ({_span('accuracy', rule['interval'])})"
    entry(
        screen,
        "Rule",
        text + ("" if rule["cost"] is None else f", at a cost of {figure(rule['cost'])} a row"),
    )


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


def show_comparison(screen: Console, result: dict[str, Any]) -> None:
    (first, second), metric, p_value = result["models"], result["metric"], result["p_value"]
    test = "" if p_value is None else " (p < 0.001)" if p_value < 0.001 else f" (p = {p_value:.2g})"
    if result["better"]:
        verdict = f"{first if result['better'] == 'first' else second} is better"
    else:
        verdict = "neither is clearly better"
    entry(screen, "Verdict", plain(verdict, "bold"), f" by {_NAMES[metric]} on {_rows(result)}{test}")
    if "only_first_right" in result:
        wins = f"{first} alone on {counted(result['only_first_right'], 'row')}"
        entry(screen, "Right", f"{wins}, {second} alone on {result['only_second_right']:,}")
    rows = [
        (
            _NAMES[name],
            *(_written(name, change[key]) for key in ("first", "second")),
            "+" * (change["difference"] > 0) + _written(name, change["difference"]),
            _span(name, change["interval"]),
        )
        for name in _shown(metric, result["figures"])
        if (change := result["figures"][name])["difference"] is not None
    ]
    headings = ["", short(first, 24), short(second, 24), "change", "95% interval"]
    _section(screen, "Measures", table(headings, rows))

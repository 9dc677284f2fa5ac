"""The result of `evaluate`, laid out for a person who must decide whether a model will do."""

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
_MOST_SLICES = 25
_NAMES = METRIC_NAMES | {
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "expected_calibration_error": "calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "loss": "own loss",
    "cost": "cost a row",
    "answered": "share answered",
    "right": "share of answers right",
    "answered_right": "share of rows answered rightly",
    "answered_cost": "cost a row, abstaining",
    "predicted_positive": "share predicted",
}
_RATIOS = ("macro_f1", "micro_f1", "roc_auc", "average_precision", "log_loss", "expected_calibration_error")
_RATES = ("predicted_positive", "false_positive_rate", "false_negative_rate")
_SHARES = (*_RATES, "answered", "right", "answered_right", "precision", "recall")
_OF_A_CLASS = (*_RATES, "average_precision", "precision", "recall", "f1")


def title(name: str, result: dict[str, Any]) -> str:
    """A figure's name, with the class that it is about."""
    text = _NAMES.get(name, name.replace("_", " "))
    about = name in _OF_A_CLASS or (name == "roc_auc" and result.get("task") != "binary")
    if not (about and "positive_label" in result):
        return text
    return f"{text}{' of' * (name != 'predicted_positive')} {short(result['positive_label'], 20)!r}"


def written(name: str, value: float | None) -> str:
    if name in METRIC_NAMES:
        return score(name, value)
    if name in _SHARES:
        return percent(value)
    return f"{value:.3f}" if name in (*_RATIOS, "f1") and value is not None else figure(value)


def span(name: str, interval: list[float] | None) -> str:
    return " to ".join(written(name, end) for end in interval or ())


def rows_of(result: dict[str, Any], noun: str = "row") -> str:
    return counted(result["rows"], noun) + (
        f" in {counted(result['groups'], 'group')}" if "groups" in result else ""
    )


def shown(metric: str, names: Iterable[str]) -> list[str]:
    """With one label a row, micro-F1 is the accuracy."""
    return [name for name in names if (name, metric) != ("micro_f1", "accuracy")]


def some_slices(slices: dict[str, dict[str, Any]]) -> tuple[dict[str, dict[str, Any]], str]:
    """Those that fit on a screen, which are the marked and then the largest, and a remark on the rest."""
    kept = set(
        sorted(slices, key=lambda name: (not slices[name]["worse"], -slices[name]["rows"]))[:_MOST_SLICES]
    )
    rest = f"{len(slices) - len(kept):,} smaller slices are left out; --json has them all." * (
        len(slices) > len(kept)
    )
    return {name: own for name, own in slices.items() if name in kept}, rest


def show_scores(screen: Console, result: dict[str, Any]) -> None:
    metric = result["metric"]
    spread = f" (95% interval {span(metric, result['interval'])})" if result["interval"] else ""
    headline = f"{'weighted ' * result['weighted']}{_NAMES[metric]} {score(metric, result[metric])}"
    entry(screen, "Score", plain(headline, "bold"), f"{spread} on {rows_of(result)}")
    if trained := result["trained_on"]:
        note(screen, f"The model was trained on about {trained:,} of these rows, which flatters its scores.")
    if result["task"] == "regression":
        _show_promises(screen, result)
        _show_errors(screen, result, ["rmse", "mae", "loss"])
    else:
        _show_classification(screen, result)
    for column, slices in result.get("by", {}).items():
        _show_slices(screen, result, column, slices)
    if "by" in result:
        marked = any(own["worse"] for slices in result["by"].values() for own in slices.values())
        count = counted(sum(map(len, result["by"].values())), "slice")
        start = "A slice that is marked is" if marked else "No slice is"
        screen.print()
        entry(screen, "Slices", f"{start} worse than the other rows beyond chance, allowing for all {count}.")


def _show_classification(screen: Console, result: dict[str, Any]) -> None:
    metric, intervals = result["metric"], result["intervals"]
    guess = short(result["baseline_guess"])
    entry(screen, "Baseline", f"{percent(result['baseline'])} by always guessing {guess!r}")
    if "cost" in result:
        cost = f"{figure(result['cost'])} a row ({span('cost', intervals['cost']) or 'one row'})"
        entry(
            screen,
            "Cost",
            f"{cost}, against {figure(result['baseline_cost'])} for the cheapest constant answer",
        )
    if (rule := result.get("rule")) and rule["promised"]:
        _show_rule(screen, rule)
    _show_promises(screen, result)
    measures = [
        (title(name, result), written(name, result[name]), span(name, intervals.get(name)))
        for name in shown(metric, _RATIOS + _RATES)
        if result.get(name) is not None
    ]
    section(screen, "Measures", table(["", "", "95% interval"], measures))
    if result["loss_name"] != "cross_entropy":
        _show_errors(screen, result, ["loss"])
    _show_classes(screen, result["per_class"])
    if result.get("confusions"):
        rows = [
            (short(row["label"]), short(row["predicted"]), f"{row['rows']:,}") for row in result["confusions"]
        ]
        section(screen, "Mistakes", table(["true label", "taken for", "rows"], rows, words=2))
    if result.get("lift"):
        tenths = [
            (f"{row['decile']}", percent(row["rate"]), f"{row['lift']:.2f}", percent(row["captured"]))
            for row in result["lift"]
        ]
        headings = ["likeliest tenth", f"are {short(result['positive_label'], 20)!r}", "lift", "found so far"]
        section(screen, "Lift", table(headings, tenths, words=0))
    rows = [
        (f"{row['min_confidence']:g}", percent(row["coverage"]), percent(row[metric]))
        for row in result["coverage"]
    ]
    section(screen, "Coverage", table(["--min-confidence", "answered", METRIC_NAMES[metric]], rows))
    if unknown := result["unknown_labels"]:
        examples = ", ".join(repr(short(row["label"])) for row in unknown[:5]) + ", ..." * (len(unknown) > 5)
        screen.print()
        note(
            screen,
            f"{counted(len(unknown), 'label')} not seen in training, and so always missed: {examples}. "
            "The losses leave their rows out.",
        )


def section(screen: Console, label: str, content: Table) -> None:
    screen.print()
    indented(screen, content, label)


def _show_errors(screen: Console, result: dict[str, Any], names: list[str]) -> None:
    loss = LOSSES[result["loss_name"]].title + (f" at {result['quantile']:g}" if "quantile" in result else "")
    rows = [
        (
            f"{loss} (its own loss)" if name == "loss" else _NAMES[name],
            figure(result[name]),
            span(name, result["intervals"][name]),
            figure(result[f"baseline_{name}"]),
        )
        for name in names
    ]
    section(screen, "Errors", table(["", "model", "95% interval", "constant guess"], rows))


def _show_rule(screen: Console, rule: dict[str, Any]) -> None:
    text = f"answers {percent(rule['answered'])} of the rows"
    if rule["right"] is not None:
        text += f", and {percent(rule['right'])} of those rightly ({span('accuracy', rule['interval'])})"
    entry(
        screen,
        "Rule",
        text + ("" if rule["cost"] is None else f", at a cost of {figure(rule['cost'])} a row"),
    )


def _show_promises(screen: Console, result: dict[str, Any]) -> None:
    for kind, own in result["promises"].items():
        promised, measured = f"{100 * own['promised']:g}%", percent(own["measured"])
        if kind == "precision":
            text = f"at least {promised} of the answers right: " + (
                f"{measured} are" if own["interval"] else "it gave none"
            )
        else:
            numbers = result["task"] == "regression"
            size = f"{figure(own['size'])} wide" if numbers else f"{own['size']:.2f} labels"
            text = f"{promised} {'intervals' if numbers else 'sets'} hold the truth in {measured} of the rows"
            text += f", and average {size}"
        entry(screen, "Promise", text, plain(". These rows refute the promise" * own["refuted"], "bold red"))


def _show_slices(
    screen: Console, result: dict[str, Any], column: str, slices: dict[str, dict[str, Any]]
) -> None:
    main, *names = (
        ("rmse", "mae", "mean_error")
        if result["task"] == "regression"
        else (result["metric"], "cost", *_RATES)
    )
    names, (slices, rest) = [name for name in names if name in result], some_slices(slices)
    label = short(result.get("positive_label", ""), 12)
    brief = dict(zip(_RATES, (f"given {label!r}", f"false {label!r}", f"missed {label!r}"), strict=True))
    promises = {"precision": "answers right", "coverage": "covered"}
    headings = [short(column, 24), "", "rows", title(main, result), "95% interval"]
    headings += [
        *(brief.get(name, title(name, result)) for name in names),
        *map(promises.__getitem__, result["promises"]),
    ]
    rows = [
        (
            short(name, 24),
            plain("worse" * own["worse"], "bold red"),
            f"{own['rows']:,}",
            written(main, own[main]),
            span(main, own["intervals"][main]),
            *(written(name, own[name]) for name in names),
            *("short: " * kept["refuted"] + percent(kept["measured"]) for kept in own["promises"].values()),
        )
        for name, own in slices.items()
    ]
    section(screen, "By", table(headings, rows, words=2))
    if rest:
        entry(screen, "", rest)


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
    section(screen, "Classes", table(["label", "rows", "precision", "recall", "F1"], rows))
    if count > _MOST_CLASSES:
        entry(screen, "", f"These {_MOST_CLASSES} of {count:,} are missed most often; --json has them all.")

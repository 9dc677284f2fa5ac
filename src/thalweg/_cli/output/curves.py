"""The result of `explain MODEL FILE`: the columns in order of need, and their curves drawn in characters."""

from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.table import Table

from thalweg._cli.output.terminal import (
    ACCENT,
    LABEL_WIDTH,
    METRIC_NAMES,
    entry,
    figure,
    indented,
    percent,
    plain,
    score,
    short,
    table,
)

_CURVES = 6
_HEIGHT, _BAR = 5, 24  # lines of a chart, and characters of the longest bar
_MOST_BARS = 12

Curve = list[dict[str, Any]]


def show_columns(screen: Console, model: Any, records: list[dict[str, Any]], top: int) -> None:
    metric, regression = model.summary.metric, model.labels.task == "regression"
    levels = " .:-=+*%#" if screen.options.ascii_only else " ▁▂▃▄▅▆▇█"
    rows = [
        (
            short(record["column"]),
            score("r2", record["importance"]),
            " to ".join(score("r2", end) for end in record["interval"]),
            score(metric, record["score_drop"]),
        )
        for record in records[:top]
    ]
    headings = ["column", "importance", "95% interval", f"{METRIC_NAMES[metric]} lost"]
    indented(screen, table(headings, rows), "Columns")
    rest = f" These are {top} of {len(records):,}; --top lists more." * (len(records) > top)
    entry(
        screen,
        "",
        f"Importance is the loss added by shuffling a column, where a constant guess's is 1.{rest}",
    )
    for record in [record for record in records[:top] if record["curve"]][:_CURVES]:
        label = short(record["label"] if record["label"] is not None else "value")
        what = f"predicted {label}" if regression else f"probability of {label!r}"
        for part, curve in {"": record["curve"], **record["parts"]}.items():
            screen.print()
            name = short(record["column"]) + f" ({part})" * bool(part)
            entry(
                screen, "Effect", plain(name, "bold"), f": the mean {what}, were every row to have each value"
            )
            if record["parts"] or all(not isinstance(point["value"], str) for point in curve):
                _draw(screen, curve, figure if regression else percent, levels)
            else:
                indented(screen, _bars(curve, figure if regression else percent, levels[-1]))


def _value(point: dict[str, Any]) -> str:
    value = point["value"]
    return "(missing)" if value is None else short(value, 30) if isinstance(value, str) else figure(value)


def _bars(curve: Curve, written: Callable[[float], str], block: str) -> Table:
    low, high = (end(0, *(point["prediction"] for point in curve)) for end in (min, max))
    lengths = [round(_BAR * (point["prediction"] - low) / (high - low or 1)) for point in curve]
    rows = [
        (_value(point), plain(block * length, ACCENT), written(point["prediction"]))
        for point, length in zip(curve, lengths, strict=True)
    ]
    return table(["", "", ""], rows, words=2)


def _draw(screen: Console, curve: Curve, written: Callable[[float], str], levels: str) -> None:
    """A few points as bars, and more as a chart from the lowest prediction to the highest."""
    if len(curve) <= _MOST_BARS:
        indented(screen, _bars(curve, written, levels[-1]))
        return
    points, gaps = ([point for point in curve if (point["value"] is None) == gap] for gap in (False, True))
    low, high = (end(point["prediction"] for point in points) for end in (min, max))
    margin = max(len(written(low)), len(written(high)))
    width = min(max((min(screen.width, 110) - LABEL_WIDTH - margin - 4) // len(points), 1), 3)
    eighths = [
        1 + round((8 * _HEIGHT - 1) * (point["prediction"] - low) / (high - low or 1)) for point in points
    ]
    rows: list[tuple[str, Any]] = []
    for line in reversed(range(_HEIGHT)):
        cells = "".join(levels[min(max(own - 8 * line, 0), 8)] * width for own in eighths)
        rows.append(
            ({0: written(low), _HEIGHT - 1: written(high)}.get(line, "").rjust(margin), plain(cells, ACCENT))
        )
    axis = ""
    for place, name in enumerate(map(_value, points)):
        if len(axis) <= place * width <= len(points) * width - len(name):
            axis = f"{axis.ljust(place * width)}{name} "
    indented(screen, table(["", ""], [*rows, ("", axis.rstrip())], words=2))
    for gap in gaps:
        entry(screen, "", f"{written(gap['prediction'])} where it is missing")

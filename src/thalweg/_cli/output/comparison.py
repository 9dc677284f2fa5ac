"""The result of `compare`, laid out for a person who must choose between two models."""

from collections.abc import Iterator
from typing import Any

from rich.console import Console

from thalweg._cli.output.scorecard import rows_of, section, shown, some_slices, span, title, written
from thalweg._cli.output.terminal import entry, note, percent, plain, short, table
from thalweg._wording import counted, listed

_BOTH = ("first", "second")


def show_comparison(screen: Console, result: dict[str, Any]) -> None:
    names, metric = dict(zip(_BOTH, result["models"], strict=True)), result["metric"]
    verdict = f"{names[result['better']]} is better" if result["better"] else "neither is clearly better"
    entry(screen, "Verdict", plain(verdict, "bold"), _reason(result, names))
    if "only_first_right" in result:
        wins = f"{names['first']} alone on {counted(result['only_first_right'], 'row')}"
        entry(screen, "Right", f"{wins}, {names['second']} alone on {result['only_second_right']:,}")
    for which, name in names.items():
        if own := result["promises"][which].get("precision"):
            found = f"{percent(own['measured'])} are" if own["interval"] else "it gave none"
            refuted = plain(". These rows refute the promise" * own["refuted"], "bold red")
            entry(
                screen,
                "Promise",
                f"{name}: {100 * own['promised']:g}% of answers right, and {found}",
                refuted,
            )
    headings = [short(names["first"], 24), short(names["second"], 24), "change", "95% interval"]
    figures = result["figures"]
    rows = [
        (title(name, result), *_change(name, figures[name]))
        for name in shown("accuracy" if "accuracy" in figures else metric, figures)
        if figures[name]["first"] is not None or figures[name]["second"] is not None
    ]
    section(screen, "Measures", table(["", *headings], rows))
    for column, slices in result.get("by", {}).items():
        (slices, rest), marks = (
            some_slices(slices),
            {"first": plain("lost", "bold red"), "second": plain("gained")},
        )
        lines = [
            (short(name, 24), marks.get(own["better"], ""), f"{own['rows']:,}", *_change(metric, own))
            for name, own in slices.items()
        ]
        section(screen, "By", table([short(column, 24), "", "rows", *headings], lines, words=2))
        if rest:
            entry(screen, "", rest)
    for text in (remarks := list(_remarks(result, names))):
        screen.print(end="\n" * (text is remarks[0]))
        note(screen, text)


def _reason(result: dict[str, Any], names: dict[str, str]) -> str:
    loser = names["first" if result["better"] == "second" else "second"]
    if result["reason"] == "no_answers":
        return f": {loser if result['better'] else 'each'} abstains on every row"
    if result["reason"] == "broken_promise":
        return f": it keeps its promise, and these rows refute that of {loser}"
    if result["reason"] == "trade_off":
        return ": one answers more rows, and the other's answers are more often right"
    if result["reason"] == "trained_on":
        return ": the one that leads was trained on these rows. Give rows that neither has seen"
    p_value, rows = result["p_value"], rows_of(result, "weighted row" if result["weighted"] else "row")
    test = "" if p_value is None else " (p < 0.001)" if p_value < 0.001 else f" (p = {p_value:.2g})"
    return f" by {title(result['metric'], result)} on {rows}{test}"


def _change(name: str, change: dict[str, Any]) -> tuple[str, ...]:
    difference = "+" * ((change["difference"] or 0) > 0) + written(name, change["difference"])
    return *(written(name, change[which]) for which in _BOTH), difference, span(name, change["interval"])


def _remarks(result: dict[str, Any], names: dict[str, str]) -> Iterator[str]:
    if "by" in result:
        count = counted(sum(map(len, result["by"].values())), "slice")
        yield (
            f"The slices are by {title(result['metric'], result)}. One is marked where {names['second']} "
            f"lost or gained beyond chance, allowing for all {count}."
        )
    if trained := [
        f"about {count:,} by {names[which]}" for which, count in result["trained_on"].items() if count
    ]:
        left_out = result["trained_rows_left_out"]
        effect = f"Left out the {left_out:,} that may be such rows" if left_out else "That flatters a model"
        yield f"Some of these rows were trained on: {', and '.join(trained)}. {effect}."
    for which, unknown in result.get("unknown_labels", {}).items():
        if unknown:
            rows, labels = sum(own["rows"] for own in unknown), listed([own["label"] for own in unknown], 5)
            yield f"{names[which]} does not know {labels}, so it misses {counted(rows, 'row')} for certain."

"""What `train` says about its model at the end."""

from pathlib import Path
from statistics import fmean
from typing import Any

from thalweg._cli.output.progress import ProgressDisplay
from thalweg._cli.output.terminal import (
    METRIC_NAMES,
    console,
    entry,
    figure,
    indented,
    plain,
    score,
    short,
    table,
)
from thalweg._model.model import Model
from thalweg._model.trust.description import describe_rule
from thalweg._wording import counted, sized

_TITLES = {"validation_fraction": "held out"}
_FEW_TEXTS, _FEW_TEXTS_A_CLASS = 2000, 30


def show_summary(model: Model, path: Path, seconds: float, display: ProgressDisplay, continued: bool) -> None:
    summary = model.summary
    if not (display.quiet or continued):
        _show_recipe(model, display)
        _suggest_embedding(model, display)
        display.screen.print()
    screen = console()
    if summary.score is None:
        entry(
            screen,
            "Score",
            "not measured, as no rows were held out. Use thalweg evaluate on other rows",
        )
    else:
        metric, ends = summary.metric, model.score_interval
        entry(
            screen,
            "Score",
            plain(
                f"{'weighted ' * model.weighted}{METRIC_NAMES[metric]} {score(metric, summary.score)}", "bold"
            ),
            f" on {counted(summary.held_out_rows, 'held-out row')}",
            f" (95% interval {score(metric, ends[0])} to {score(metric, ends[1])})" if ends else "",
            f"; a constant guess gets {score(metric, summary.baseline)}",
        )
    if scores := model.fold_scores:
        mean, each = (
            score(summary.metric, fmean(scores)),
            ", ".join(score(summary.metric, own) for own in scores),
        )
        entry(
            screen, "Folds", plain(f"{METRIC_NAMES[summary.metric]} {mean}", "bold"), f" on average: {each}"
        )
    for label, text in describe_rule(model):
        entry(screen, label, text)
    entry(screen, "Saved", f"{path}, {sized(path.stat().st_size)}, after {seconds:.1f} s")


def _suggest_embedding(model: Model, display: ProgressDisplay) -> None:
    roles = {column.role for column in model.encoder.columns} - {"ignore"}
    few = model.summary.rows < max(_FEW_TEXTS, _FEW_TEXTS_A_CLASS * model.labels.outputs)
    if few and roles == {"text"} and not model.recipe.embedding and model.recipe.recipe != "textbook":
        flag = plain("--embedding intfloat/e5-small-v2", "bold")
        display.say("Tip", "With so few texts, a pretrained encoder often helps. For English, add ", flag)


def _show_recipe(model: Model, display: ProgressDisplay) -> None:
    settings, reasons = vars(model.recipe), model.recipe.reasons
    widths = model.network.widths
    activation = f", {settings['activation']}" if len(widths) > 2 else ""
    shape = plain("-".join(f"{width:,}" for width in widths), "bold")
    display.say("Network", shape, f"{activation}, {counted(model.network.n_parameters, 'parameter')}")
    shown = dict.fromkeys(["optimizer", "learning_rate", "batch_size", "epochs", *reasons])
    rows = [
        (
            _TITLES.get(name, name.replace("_", " ")),
            _value(name, settings.get(name)),
            plain(reasons.get(name, ""), "dim"),
        )
        for name in shown
    ]
    indented(display.screen, table(["", "", ""], rows, words=3), label="Recipe")


def _value(name: str, value: Any) -> str:
    if name == "validation_fraction":
        return f"{100 * value:.2g}%"
    if isinstance(value, tuple | list):
        return ",".join(map(str, value)) or "none"
    return figure(value) if isinstance(value, float) else "" if value is None else short(value)

"""What `train` says about its model at the end."""

from pathlib import Path
from typing import Any

from thalweg._cli.output.progress import ProgressDisplay
from thalweg._cli.output.terminal import (
    console,
    entry,
    figure,
    indented,
    plain,
    short,
    table,
)
from thalweg._model.info import describe_score, describe_teaching
from thalweg._model.model import Model
from thalweg._model.trust.description import describe_rule
from thalweg._wording import counted, sized

_TITLES = {"validation_fraction": "held out"}
_FEW_TEXTS, _FEW_TEXTS_A_CLASS = 2000, 30


def show_summary(model: Model, path: Path, seconds: float, display: ProgressDisplay) -> None:
    if not display.quiet:
        _show_recipe(model, display)
        _suggest_embedding(model, display)
        display.screen.print()
    screen = console()
    for label, text in (*describe_teaching(model), *describe_score(model), *describe_rule(model)):
        entry(screen, label, text)
    entry(screen, "Saved", f"{path}, {sized(path.stat().st_size)}, after {seconds:.1f} s")


def _suggest_embedding(model: Model, display: ProgressDisplay) -> None:
    roles = {column.role for column in model.encoder.columns} - {"ignore"}
    few = model.summary.rows < max(_FEW_TEXTS, _FEW_TEXTS_A_CLASS * model.labels.outputs)
    if (
        few
        and roles == {"text"}
        and not (model.recipe.embedding or model.summary.teaching or model.summary.earlier_rows)
        and model.recipe.recipe != "textbook"
    ):
        flag = plain("--embedding intfloat/e5-small-v2", "bold")
        display.say("Tip", "With so few texts, a pretrained encoder often helps. For English, add ", flag)


def _show_recipe(model: Model, display: ProgressDisplay) -> None:
    settings, reasons = vars(model.recipe), model.recipe.reasons
    widths = model.network.widths
    activation = f", {settings['activation']}" if len(widths) > 2 else ""
    shape = plain("-".join(f"{width:,}" for width in widths), "bold")
    display.say("Network", shape, f"{activation}, {counted(model.ensemble.n_parameters, 'parameter')}")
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

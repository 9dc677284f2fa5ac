"""Resolving every "auto" from the data's properties."""

import math
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any, Literal

from thalweg._errors import InputError
from thalweg._maths.losses import Objective
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._model.recipe import Recipe
from thalweg._training.config import presets
from thalweg._training.config.options import MAX_PARAMETERS, Options
from thalweg._training.config.presets import TABLE_SIZES, TEXT_SIZES, size_for

_COMMON: dict[str, Any] = {
    "activation": "relu",
    "schedule": "constant",
    "momentum": 0.9,
    "init": "random",
    "device": "cpu",
}


@dataclass(frozen=True)
class DataTraits:
    """What the choices depend on."""

    kind: Literal["text", "table", "mixed", "dense"]  # any wide, sparse matrix counts as text
    scaled: bool  # whether the encoder set the inputs' scale
    rows: int
    inputs: int
    entries: float  # non-zero inputs a row
    outputs: int
    objective: Objective
    early_stopping: bool  # whether there is a validation set to stop by
    long_texts: bool = False
    vector_length: float = 1.0  # of a sentence encoder's inputs, where they outweigh the words
    floor: bool = False  # whether a layer of ReLUs will follow the trained ones
    suits_trees: bool = False  # whether boosted trees could learn the same loss from the same rows, quickly
    variation: dict[str, Any] = field(default_factory=dict)  # settings in place of the default's

    @property
    def loss_settings(self) -> dict[str, Any]:
        return {name: getattr(self.objective, name) for name in ("loss", "output_activation", "quantile")}

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "mixed")

    @property
    def preset(self) -> presets.Preset:
        return presets.TEXT if self.is_text else presets.TABLE

    @property
    def size(self) -> presets.Size:
        return size_for(TEXT_SIZES, self.outputs) if self.is_text else size_for(TABLE_SIZES, self.rows)


def most_terms(hidden: tuple[int, ...] | None, outputs: int, text_columns: int) -> int:
    """The bound on each text column's vocabulary."""
    size = size_for(TEXT_SIZES, outputs)
    width = size.members * size.hidden[0] if hidden is None else (*hidden, outputs)[0]
    affordable = presets.TEXT_PARAMETERS // (width * max(text_columns, 1))
    return max(min(presets.MOST_TERMS, affordable), presets.FEWEST_TERMS)


def resolve(options: Options, traits: DataTraits) -> Recipe:
    """The recipe, with the optimizer's usual rate if the rate is left to us."""
    chosen = _COMMON | (_textbook(traits) if options.textbook else _standard(options, traits))
    chosen |= traits.variation
    given = {own.name: getattr(options, own.name, None) for own in fields(Recipe)}
    if isinstance(options.init, tuple):
        given |= {"init": "given", "hidden": _given_widths(options, traits)}
    if options.init == "zeros" and options.hidden is None:
        given["hidden"] = ()  # hidden units that start at zero stay there
    settings = chosen | {name: value for name, value in given.items() if value is not None}
    settings |= traits.loss_settings
    settings.setdefault("learning_rate", OPTIMIZERS[settings["optimizer"]].usual_rate or math.nan)
    in_numpy = options.textbook or options.custom or options.device == "cuda"
    settings.setdefault("engine", "reference" if in_numpy else "fused")
    if settings["batch_size"] == "full":
        settings["batch_size"] = traits.rows
    settings.setdefault("shuffle", settings["batch_size"] < traits.rows)
    if given["hidden"] is not None:
        settings["members"] = 1
    if not settings["hidden"] and options.dropout is None:
        settings["dropout"] = 0.0

    if (parameters := _parameters(traits.inputs, *settings["hidden"], traits.outputs)) > MAX_PARAMETERS:
        raise InputError(
            f"The network would have {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Choose narrower hidden layers."
        )
    return Recipe(**(settings | ({} if "epochs" in settings else run_length(traits, settings))))


def variations(options: Options, traits: DataTraits) -> dict[str, dict[str, Any]]:
    """The changes to the default recipe that give unlike members. What the caller set stays as it is."""
    found: dict[Recipe, str] = {}
    listed = presets.TEXT_VARIATIONS if traits.is_text else presets.TABLE_VARIATIONS
    if traits.suits_trees:
        made_up = max(presets.TREE_ROWS, 2 * traits.rows)
        listed = listed | {"taught by boosted trees": presets.TREE_STUDENT | {"tree_rows": made_up}}
    usual = resolve(options, replace(traits, variation={}))
    for name, settings in listed.items():
        if usual.gate_rate or not settings.get("gate_rate"):
            found.setdefault(resolve(options, replace(traits, variation=settings)), name)
    return {name: listed[name] for name in found.values()}


def _parameters(*widths: int) -> int:
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(widths))


def _textbook(traits: DataTraits) -> dict[str, Any]:
    narrowest, widest = presets.TEXTBOOK_WIDTHS
    hidden = (max(narrowest, min(traits.outputs, widest)),)
    off = dict.fromkeys(("dropout", "input_dropout", "weight_decay"), 0.0)
    return off | {"recipe": "textbook", "hidden": hidden, "optimizer": "sgd", "batch_size": "full"}


def _standard(options: Options, traits: DataTraits) -> dict[str, Any]:
    preset, size = traits.preset, traits.size
    shape = presets.MIXED_SIZE if traits.kind == "mixed" and size.limit < presets.MIXED_SIZE.limit else size
    optimizer = options.optimizer or preset.optimizer
    ours = options.optimizer is None and options.init is None and options.activation != "sigmoid"
    settings = {
        "recipe": "standard",
        "optimizer": optimizer,
        "beta2": presets.ADAM_BETA2,
        "activation": "relu" if traits.floor else preset.activation,
        "hidden": shape.hidden,
        "members": presets.DENSE_MEMBERS if traits.kind == "dense" else shape.members,
        "batch_size": batch_size(traits.rows, traits.is_text),
        "dropout": preset.dropout,
        "input_dropout": _input_dropout(traits),
        "weight_decay": 0.0 if traits.is_text else presets.TABLE_WEIGHT_DECAY.get(optimizer, 0.0),
        # With its biases still, a network gives an empty text exactly the classes' priors.
        "fixed_biases": ours and traits.kind == "text" and traits.scaled,
    }
    if options.effort and traits.kind == "table":  # several recipes are mixed, so each needs fewer members
        settings["members"] = max(shape.members // 2, 2)
    if options.schedule is None and (options.epochs is None or options.learning_rate is None):
        settings["averaging"] = preset.averaging
    if ours and not traits.is_text and options.hidden is None and options.activation in (None, "relu"):
        settings["linear_units"] = traits.outputs * (traits.outputs <= presets.MOST_LINEAR_UNITS)
        if traits.entries <= presets.MOST_GATED_ENTRIES:
            settings |= {"gate_rate": size.gate_rate, "gate_decay": presets.GATE_DECAY}
            settings["weight_decay"] = size.gated_weight_decay
    if ours and traits.outputs > presets.MOST_WHOLE_CLASSES and traits.objective.loss == "cross_entropy":
        class_rate = presets.TEXT_CLASS_RATE if traits.is_text else presets.TABLE_CLASS_RATE
        settings |= {"negatives": presets.NEGATIVES, "class_rate": class_rate}
    return settings | (_rowwise(options, traits, optimizer) if OPTIMIZERS[optimizer].rowwise else {})


def batch_size(rows: int, is_text: bool) -> int:
    most = max(rows // presets.FEWEST_STEPS, 1)
    if is_text:
        return min(presets.TEXT_BATCH if rows < presets.LARGE_TEXT_ROWS else presets.LARGE_TEXT_BATCH, most)
    return min(2 ** round(math.log2(rows**0.5)), presets.LARGEST_TABLE_BATCH)


def _input_dropout(traits: DataTraits) -> float:
    if not traits.scaled:
        return 0.0
    if traits.kind == "mixed":
        return presets.MIXED_SIZE.input_dropout
    return max(traits.size.input_dropout, presets.LONG_TEXT_DROPOUT * (traits.is_text and traits.long_texts))


def _rowwise(options: Options, traits: DataTraits, optimizer: str) -> dict[str, Any]:
    usual = OPTIMIZERS[optimizer].usual_rate or math.nan, presets.ROWWISE_SETTINGS["head_rate"]
    rate, head_rate = traits.size.rowwise_rates or usual
    if traits.is_text and traits.vector_length > 1 and options.learning_rate is None:
        slower = traits.vector_length**presets.VECTOR_SLOWDOWN
        rate, head_rate = float(f"{rate / slower:.2g}"), head_rate * slower
    return presets.ROWWISE_SETTINGS | {"learning_rate": rate, "head_rate": head_rate}


def run_length(traits: DataTraits, settings: dict[str, Any]) -> dict[str, Any]:
    """The epochs of a run with these settings and, if it may stop early, the rule for that."""
    preset, widths = traits.preset, (*settings["hidden"], traits.outputs)
    if settings.get("negatives") and settings["engine"] == "fused":
        widths = (*widths[:-1], settings["negatives"] + settings["batch_size"])
    # As timed: an input costs ten times a dense weight, and fetching its row as much as twenty units.
    row_work = 10 * traits.entries * (widths[0] + 20) + 3 * _parameters(*widths)
    affordable = int(presets.MOST_WORK / (traits.rows * row_work))
    steps = math.ceil(traits.rows / settings["batch_size"])
    if settings["recipe"] == "textbook":
        wanted = math.ceil(presets.TEXTBOOK_STEPS / min(steps, 10))
        epochs = min(wanted, affordable // presets.TEXTBOOK_SLOWNESS)
        return {"epochs": max(epochs, presets.TEXTBOOK_FEWEST_EPOCHS)}
    if not traits.early_stopping or settings["schedule"] == "linear":
        wanted = max(math.ceil(preset.planned_steps / steps), traits.size.planned_epochs)
        return {"epochs": min(wanted, max(affordable, presets.FEWEST_EPOCHS))}
    large = traits.long_texts or traits.rows * row_work > preset.large_work
    stopping = preset.large_stopping if large else preset.stopping
    ceiling = max(presets.EPOCH_CEILING, presets.STEP_CEILING // steps)
    return {
        "epochs": max(min(ceiling, affordable), presets.LOWEST_CEILING),
        "patience": max(stopping.patience, min(preset.patient_steps // steps, presets.MOST_PATIENCE)),
        "progress": stopping.progress,
    }


def _given_widths(options: Options, traits: DataTraits) -> tuple[int, ...]:
    weights, _ = options.init
    widths = (len(weights[0]), *(layer.shape[1] for layer in weights))
    wanted = (traits.inputs, *(widths[1:-1] if options.hidden is None else options.hidden), traits.outputs)
    if widths != wanted:
        raise InputError(
            f"init has layers of widths {widths}, but this network needs {wanted}. Give weights of shape "
            '(fan_in, fan_out); with roles="raw", the inputs are the columns of X.'
        )
    return widths[1:-1]

"""Resolving every "auto" from the data's properties."""

import math
from dataclasses import dataclass, fields
from typing import Any

from thalweg._engines.interface import Method
from thalweg._errors import InputError
from thalweg._maths.network import Network
from thalweg._maths.optimizers import Rule
from thalweg._training.options import MAX_PARAMETERS, Options


@dataclass(frozen=True)
class Traits:
    """What the choices depend on."""

    kind: str  # "text" (or any wide, sparse matrix), "table", "mixed" or "dense"
    scaled: bool  # whether the encoder set the inputs' scale
    rows: int
    inputs: int
    entries: float  # non-zero inputs a row
    outputs: int
    head: str
    held_out: bool  # whether there are held-out rows to steer by
    long_texts: bool = False  # with so many words that half of them still tell the label
    vector_length: float = 1.0  # of a sentence encoder's inputs, where they outweigh the words


@dataclass(frozen=True)
class Recipe:
    """Every setting of a descent. `hidden` is one member's; `epochs` is a ceiling if there is `patience`."""

    hidden: tuple[int, ...]
    activation: str
    optimizer: str
    learning_rate: float
    batch_size: int
    epochs: int
    schedule: str
    dropout: float
    input_dropout: float
    weight_decay: float
    momentum: float
    shuffle: bool
    init: str  # "zeros", "random" or "given"
    recipe: str
    engine: str
    device: str
    seed: int
    members: int = 1  # networks trained side by side, and merged into one
    averaging: float = 0.0  # the latest share of the run over which weights are averaged; 0 is off
    patience: int = 0  # epochs without progress on held-out rows after which the run ends; 0 is off
    progress: float = 0.0  # the share by which the held-out loss must fall to count
    head_rate: float = 1.0
    accumulator: float = 0.0
    beta2: float = 0.999
    fixed_biases: bool = False

    @property
    def textbook(self) -> bool:
        return self.recipe == "textbook"

    def method(self) -> Method:
        beta1 = self.momentum
        rule = Rule(self.optimizer, beta1, self.beta2, accumulator=self.accumulator)
        shares = self.dropout, self.input_dropout, self.weight_decay
        return Method(rule, self.batch_size, *shares, not self.textbook, self.head_rate, self.fixed_biases)

    def network(self, inputs: int, outputs: int, head: str) -> Network:
        return Network((inputs, *self.hidden, outputs), self.activation, head)


# Typical good rates on scaled inputs. Plain descent and momentum have none: theirs come from the curvature.
USUAL_RATES = {"sgd": math.nan, "momentum": math.nan, "adam": 0.003, "adagrad": 0.05, "hybrid": 0.06}
_TEXT_PARAMETERS = 32_000_000
_MANY_OUTPUTS = 128
_MOST_TERMS = 400_000
_MOST_WORK = 4e11  # of a member's run, in multiply-adds: a few seconds


def text_shape(outputs: int) -> tuple[int, int]:
    """The members, and each one's width, for text. Two classes need little room; many need a unit each."""
    if outputs == 1:
        return 1, 16
    return 2, 32 if outputs <= 16 else 64 if outputs <= _MANY_OUTPUTS else 256


def most_terms(options: Options, outputs: int, text_columns: int) -> int:
    """The vocabulary of each text column is bounded, and with it memory and the model's size."""
    width = math.prod(text_shape(outputs)) if options.hidden is None else (*options.hidden, outputs)[0]
    return max(min(_MOST_TERMS, _TEXT_PARAMETERS // (width * max(text_columns, 1))), 1000)


def resolve(options: Options, traits: Traits) -> Recipe:
    """The recipe, with a first guess at the rate if that is left to us."""
    chosen = _textbook(traits) if options.textbook else _standard(options, traits)
    given = {field.name: getattr(options, field.name, None) for field in fields(Recipe)}
    if isinstance(options.init, tuple):
        given |= {"init": "given", "hidden": _given_widths(options, traits)}
    if options.init == "zeros" and options.hidden is None:
        given["hidden"] = ()  # hidden units that start at zero stay there
    settings = chosen | {name: value for name, value in given.items() if value is not None}
    settings.setdefault("learning_rate", USUAL_RATES[settings["optimizer"]])
    settings.setdefault("engine", "reference" if options.textbook or options.device == "cuda" else "fused")
    batch = settings["batch_size"] = (
        traits.rows if settings["batch_size"] == "full" else settings["batch_size"]
    )
    settings.setdefault("shuffle", batch < traits.rows)
    if given["hidden"] is not None or options.init == "zeros":
        settings["members"] = 1
    if not settings["hidden"] and options.dropout is None:
        settings["dropout"] = 0.0

    parameters = Network((traits.inputs, *settings["hidden"], traits.outputs), "", "").n_parameters
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"The network would have {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Choose narrower hidden layers."
        )
    return Recipe(**(settings | _length(options, traits, settings)))


def _common() -> dict[str, Any]:
    return {"activation": "relu", "schedule": "constant", "momentum": 0.9, "init": "random", "device": "cpu"}


def _textbook(traits: Traits) -> dict[str, Any]:
    hidden = (max(16, min(traits.outputs, 64)),)
    off = dict.fromkeys(("dropout", "input_dropout", "weight_decay"), 0.0)
    return (
        _common() | off | {"recipe": "textbook", "hidden": hidden, "optimizer": "sgd", "batch_size": "full"}
    )


def _standard(options: Options, traits: Traits) -> dict[str, Any]:
    """Values that did well on rows held out from many training files, of every kind and size."""
    rows, wordy = traits.rows, traits.kind in ("text", "mixed")
    optimizer = options.optimizer or ("hybrid" if wordy else "adam")
    settings = _common() | {"recipe": "standard", "optimizer": optimizer, "beta2": 0.99}
    if wordy:
        members, width = text_shape(traits.outputs)
        if traits.kind == "mixed":
            members, width = 2, max(width, 32)
        settings |= {
            "hidden": (width,),
            "members": members,
            "batch_size": min(32 if rows < 200_000 else 128, max(rows // 8, 1)),
            "dropout": 0.0,
            "input_dropout": _word_dropout(traits),
            "weight_decay": 0.0,
        }
    else:
        settings |= {
            "hidden": (128, 128) if rows >= 1000 else (64, 64),
            "members": 2 if rows >= 3000 or traits.kind == "dense" else 4,
            "batch_size": min(2 ** round(math.log2(rows**0.5)), 512),
            "dropout": 0.1,
            "input_dropout": 0.0,
            "weight_decay": 0.1 if optimizer == "adam" else 0.0,
        }
    if optimizer == "hybrid":
        settings |= {"head_rate": 0.03, "accumulator": 1e-6, "beta2": 0.999}
    if wordy:
        # Words start at zero, so ReLU units that vote alike would move alike, and could all die together.
        settings["activation"] = "tanh"
        if optimizer == "hybrid" and traits.outputs > _MANY_OUTPUTS:
            settings |= {"learning_rate": 0.35, "head_rate": 0.005}
        if optimizer == "hybrid" and traits.vector_length > 1 and options.learning_rate is None:
            # Adagrad's steps ignore an input's size, so words yield to vectors only at a lower rate.
            slower = traits.vector_length**1.5
            settings["learning_rate"] = float(
                f"{settings.get('learning_rate', USUAL_RATES['hybrid']) / slower:.2g}"
            )
            settings["head_rate"] *= slower
    # With its biases still, a network gives an empty text exactly the classes' priors.
    ours = options.optimizer is None and options.init is None and options.activation != "sigmoid"
    settings["fixed_biases"] = ours and traits.kind == "text" and traits.scaled
    if options.schedule is None and (options.epochs is None or options.learning_rate is None):
        settings["averaging"] = 0.4 if wordy else 0.15
    return settings


def _word_dropout(traits: Traits) -> float:
    if not traits.scaled or traits.kind == "mixed":
        return 0.2 if traits.scaled else 0.0
    share = 0.2 if traits.outputs <= 16 else 0.35 if traits.outputs <= _MANY_OUTPUTS else 0.5
    return max(share, 0.4) if traits.long_texts else share


def _length(options: Options, traits: Traits, settings: dict[str, Any]) -> dict[str, Any]:
    if options.epochs is not None:
        return {}
    widths = (*settings["hidden"], traits.outputs)
    row_work = 10 * traits.entries * (widths[0] + 20) + 3 * Network(widths, "", "").n_parameters
    affordable = int(_MOST_WORK / (traits.rows * row_work))
    steps = -(-traits.rows // settings["batch_size"])
    if options.textbook:
        return {"epochs": max(min(-(-500 // min(steps, 10)), affordable // 10), 20)}
    wordy = traits.kind in ("text", "mixed")
    if not traits.held_out or settings["schedule"] == "linear":
        usual = max(-(-(300 if wordy else 1000) // steps), (3 if traits.outputs == 1 else 8) if wordy else 20)
        return {"epochs": min(usual, max(affordable, 3))}
    large = traits.long_texts or traits.rows * row_work > (3e9 if wordy else 1e10)
    return {
        "epochs": max(min(max(40, 3000 // steps), affordable), 10),
        "patience": max(1 if large else 2 if wordy else 4, min((150 if wordy else 500) // steps, 10)),
        "progress": (0.04 if large else 0.005) if wordy else 0.005 if large else 0.001,
    }


def _given_widths(options: Options, traits: Traits) -> tuple[int, ...]:
    weights, _ = options.init
    widths = (len(weights[0]), *(layer.shape[1] for layer in weights))
    wanted = (traits.inputs, *(widths[1:-1] if options.hidden is None else options.hidden), traits.outputs)
    if widths != wanted:
        raise InputError(
            f"init has layers of widths {widths}, but this network needs {wanted}. Give weights of shape "
            '(fan_in, fan_out); with roles="raw", the inputs are the columns of X.'
        )
    return widths[1:-1]

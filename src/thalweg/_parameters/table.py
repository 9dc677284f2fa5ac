"""Every parameter of the estimators. The constructor, the check, the flag and the docs all come from here."""

# ruff: noqa: RUF009 (`parameter` gives a dataclass field)

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Literal, TypeVar

from thalweg._maths.activations import ACTIVATIONS, Activation
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS, Loss
from thalweg._maths.optimizers import OPTIMIZERS, Optimizer
from thalweg._messages import Either
from thalweg._parameters import kinds
from thalweg._parameters.kinds import Kind, choice, is_number, mapping, number

Auto = TypeVar("Auto")  # what leaves a choice to the data: "auto" in an estimator, and None once checked

COLUMNS, HELD_OUT, RULE, RUN = "Columns", "Held-out rows", "Acting on the answers", "Running"
TEACHING = "Few labels"
NETWORK = "Network (each is chosen from the data unless set)"
DESCENT = "Descent (each is chosen from the data unless set)"


@dataclass(frozen=True)
class Declaration:
    group: str  # its heading in --help and in the docs. Without one it is no flag
    kind: Kind
    help: str  # one sentence, which suits both Python and the command
    details: str  # what the docstring adds
    default: Any
    page: str  # of the docs, that has more


def parameter(
    group: str, kind: Kind, help: str, details: str = "", *, default: Any = "auto", page: str = ""
) -> Any:
    return field(default=default, metadata={"": Declaration(group, kind, help, details, default, page)})


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters(Generic[Auto]):
    roles: Mapping[Any, str] | Literal["raw"] | Auto = parameter(
        COLUMNS,
        mapping(
            Either(
                '"raw" or a mapping from column to role, such as {"zip": "category"}',
                "raw, or pairs as in --roles zip=category,notes=text",
            ),
            "NAME=ROLE,...",
            str.lower,
            word="raw",
        ),
        "Read columns as text, number, category, date or ignore; raw feeds numbers in as they are.",
        'An array\'s columns are named "1", "2", ..., and an integer key is a position from 0.',
        page="columns.md",
    )
    decimal: str | Auto = parameter(
        COLUMNS, choice(["point", "comma"]), "How to read a number such as 1,234."
    )
    date_order: str | Auto = parameter(
        COLUMNS, choice(["dmy", "mdy"]), "How to read a date such as 01/02/2024."
    )
    monotone: Mapping[Any, int] | None = parameter(
        COLUMNS,
        mapping(
            Either('a mapping from column to 1 or -1, such as {"area": 1}', "pairs as in area=up,age=down"),
            "NAME=up|down,...",
            lambda word: (-1, 1)[["down", "up"].index(word.strip().lower())],
            lambda signs: all(is_number(sign) and sign in (1, 0, -1) for sign in signs.values()),
        ),
        "Numbers or dates with which the prediction may only go up, or only down.",
        "1 is up, -1 is down and 0 is free. Of two classes, it is the probability of `classes_[1]`.",
        default=None,
        page="monotone.md",
    )
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = parameter(
        COLUMNS,
        mapping(
            Either(
                '"balanced", or a mapping from label to weight', "balanced, or numbers as in spam=5,ham=1"
            ),
            "LABEL=W,...",
            float,
            lambda weights: all(is_number(weight) and weight >= 0 for weight in weights.values()),
            word="balanced",
        ),
        "A weight for each class's rows, or balanced.",
        "Probabilities then follow the weighted classes. A `Regressor` refuses it.",
        default=None,
    )

    validation_fraction: float | Auto = parameter(
        HELD_OUT,
        kinds.SHARE,
        "The share of rows to hold out and never train on; 0 for none.",
        page="choosing.md#held-out-rows",
    )

    precision: float | None = parameter(
        RULE,
        number("a number between 0 and 1, such as 0.95", lambda value: 0 < value < 1, "SHARE"),
        "Answer only where this share of the answers is right, such as 0.95.",
        "`decide` then abstains on the other rows. It is for one class a row.",
        default=None,
        page="trust.md#a-decision-rule",
    )
    costs: Mapping[Any, float] | None = parameter(
        RULE,
        mapping(
            Either("a mapping from label to a positive cost", "positive costs, as in Yes=5,No=1"),
            "LABEL=COST,...",
            float,
            lambda costs: costs and all(is_number(cost) and cost > 0 for cost in costs.values()),
        ),
        "What it costs to get a row of each true label wrong.",
        "The model then gives the cheapest answer. It is for one class a row.",
        default=None,
        page="trust.md#a-decision-rule",
    )

    teacher: str | os.PathLike[str] | None = parameter(
        TEACHING,
        kinds.ENCODER,
        "A pretrained sentence encoder that labels the unlabelled rows, for the model to learn from.",
        "Rows whose label is blank are among those. The model does not need the encoder afterwards.",
        default=None,
        page="few-labels.md#let-a-teacher-label-the-rest",
    )
    descriptions: Mapping[Any, str] | str | os.PathLike[str] | None = parameter(
        TEACHING,
        kinds.DESCRIPTIONS,
        "A line of plain words for each class, from which the teacher can work with no labelled row.",
        default=None,
        page="few-labels.md#describe-the-classes",
    )

    hidden: int | Sequence[int] | Auto = parameter(
        NETWORK,
        kinds.WIDTHS,
        "The hidden layers' widths.",
        "An empty tuple is a single neuron. A network may have 100 layers and 500 million parameters.",
    )
    activation: str | Activation | Auto = parameter(
        NETWORK, choice(ACTIVATIONS, Activation), "What each hidden unit does to its sum."
    )
    output_activation: str | Auto = parameter(
        NETWORK,
        choice(OUTPUT_ACTIVATIONS),
        "What the last layer does to its sums.",
        "It must suit the loss. A `Classifier`'s follows from its labels.",
        page="losses.md",
    )
    init: Any = parameter(
        NETWORK,
        kinds.START,
        "The starting weights.",
        '"zeros" gives a single neuron unless `hidden` is set. With a pair (weights, biases) of lists of '
        "arrays, a regression's target is not rescaled.",
    )
    dropout: float | Auto = parameter(NETWORK, kinds.SHARE, "The share of hidden units dropped at each step.")
    input_dropout: float | Auto = parameter(NETWORK, kinds.SHARE, "The share of inputs dropped at each step.")
    embedding: str | os.PathLike[str] | Auto | None = parameter(
        NETWORK,
        kinds.ENCODER,
        "A pretrained sentence encoder's name or folder; none unless set.",
        page="embedding.md",
    )
    embedding_prompt: str | Auto = parameter(
        NETWORK,
        kinds.TEXT,
        "What goes before each text, for the sentence encoder.",
        "An empty text is no prompt.",
        page="embedding.md#the-prompt",
    )
    max_size: int | str | None = parameter(
        NETWORK,
        kinds.SIZE,
        "The most that the model's file may take, such as 1MB.",
        'A number is in bytes. "1MB" is 10⁶ of them, and "1MiB" is 2²⁰.',
        default=None,
        page="choosing.md#a-smaller-file",
    )

    effort: str | Auto = parameter(
        DESCENT,
        choice(["thorough"]),
        "Take many times as long, for a more accurate model.",
        "The textbook recipe refuses it.",
        page="choosing.md#a-thorough-fit",
    )
    loss: str | Loss | Auto = parameter(
        DESCENT,
        choice(LOSSES, Loss),
        "What the descent lowers.",
        'A `Classifier` takes "cross_entropy", "squared_error" or a `Loss`.',
        page="losses.md",
    )
    quantile: float = parameter(
        DESCENT,
        number("a number between 0 and 1, such as 0.9", lambda value: 0 < value < 1, "LEVEL"),
        "The level that the quantile loss aims at; 0.5 unless set.",
        default=0.5,
    )
    recipe: str | Auto = parameter(
        DESCENT,
        choice(["standard", "textbook"]),
        "The textbook recipe leaves all that is not set to the bare equations.",
        page="choosing.md#the-textbook-recipe",
    )
    optimizer: str | Optimizer | Auto = parameter(
        DESCENT, choice(OPTIMIZERS, Optimizer), "How a gradient becomes a step."
    )
    learning_rate: float | Auto = parameter(
        DESCENT,
        number("a positive number", lambda value: value > 0, "RATE"),
        "The step size.",
        "One that blows up raises `DivergenceError`.",
    )
    batch_size: int | Literal["full"] | Auto = parameter(DESCENT, kinds.BATCH, "The rows in each step.")
    epochs: int | Auto = parameter(
        DESCENT,
        kinds.COUNT,
        "The passes over the rows.",
        "Exactly so many are run, with no early stopping. The textbook recipe also takes 0, which keeps the "
        "starting weights.",
    )
    schedule: str | Auto = parameter(
        DESCENT,
        choice(["constant", "linear"]),
        "Whether the rate stays, or decays to zero.",
        "Setting it turns weight averaging off, as does setting both `learning_rate` and `epochs`.",
    )
    momentum: float | Auto = parameter(
        DESCENT, kinds.SHARE, "Momentum's coefficient, which is also Adam's first; 0.9 unless set."
    )
    weight_decay: float | Auto = parameter(
        DESCENT,
        number("a number that is not negative", lambda value: value >= 0, "RATE"),
        "Decoupled weight decay; 0 is off.",
    )
    shuffle: bool | Auto = parameter(DESCENT, kinds.SWITCH, "Take the rows in a new order each epoch.")

    random_state: Any = parameter(
        RUN,
        kinds.INTEGER,
        "The seed, which the command takes to be 0 unless set.",
        "None draws one. It may also be a NumPy `RandomState`.",
        default=None,
    )
    engine: str | Auto = parameter(
        RUN, choice(["fused", "reference"]), "Compiled kernels in float32, or NumPy's equations in float64."
    )
    device: str | Auto = parameter(
        RUN, choice(["cpu", "cuda"]), "Where to train.", page="deploying.md#training-on-a-gpu"
    )
    n_jobs: int | None = parameter(RUN, kinds.INTEGER, "The cores to use; all unless set.", default=None)
    verbose: int = parameter("", kinds.INTEGER, "1 prints notes and epochs on standard error.", default=0)


DECLARED: dict[str, Declaration] = {own.name: own.metadata[""] for own in fields(Parameters)}

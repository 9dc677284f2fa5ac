"""The estimators' parameters as flags. The estimators check the values; this only reads their spelling."""

from collections.abc import Callable
from typing import Annotated, Any

from thalweg._cli.flags import option, pairs
from thalweg._errors import InputError

Text = str | None

_NETWORK = "Network (each is chosen from the data unless set)"
_DESCENT = "Descent (each is chosen from the data unless set)"
_RULE = "Acting on the answers"
_RUN = "Running"


def parameter_flags(
    roles: Annotated[
        list[str] | None,
        option("Columns", "NAME=ROLE,...", "Read columns as text, number, category, date or ignore; or raw."),
    ] = None,
    decimal: Annotated[Text, option("Columns", "point|comma", "How to read a number such as 1,234.")] = None,
    date_order: Annotated[
        Text, option("Columns", "dmy|mdy", "How to read a date such as 01/02/2024.")
    ] = None,
    class_weight: Annotated[
        Text, option("Columns", "LABEL=W,...", "A weight for each class's rows, or balanced.")
    ] = None,
    validation_fraction: Annotated[
        Text, option("Held-out rows", "SHARE", "The share to hold out; 0 for none.")
    ] = None,
    precision: Annotated[
        Text, option(_RULE, "SHARE", "Answer only where this share of the answers is right, such as 0.95.")
    ] = None,
    costs: Annotated[
        Text, option(_RULE, "LABEL=COST,...", "What it costs to get a row of each true label wrong.")
    ] = None,
    hidden: Annotated[
        Text, option(_NETWORK, "N,N", "Hidden layers' widths, such as 128,64; 0 for none.")
    ] = None,
    activation: Annotated[Text, option(_NETWORK, "NAME", "linear, sigmoid, relu or tanh.")] = None,
    init: Annotated[Text, option(_NETWORK, "NAME", "zeros or random.")] = None,
    dropout: Annotated[Text, option(_NETWORK, "SHARE", "The share of hidden units dropped.")] = None,
    input_dropout: Annotated[Text, option(_NETWORK, "SHARE", "The share of inputs dropped.")] = None,
    embedding: Annotated[
        Text, option(_NETWORK, "NAME", "A pretrained sentence encoder, or its folder.")
    ] = None,
    embedding_prompt: Annotated[
        Text, option(_NETWORK, "TEXT", "What goes before each text, for the sentence encoder.")
    ] = None,
    output_activation: Annotated[Text, option(_NETWORK, "NAME", "linear, sigmoid, softmax or exp.")] = None,
    max_size: Annotated[
        Text, option(_NETWORK, "SIZE", "The most that the file may take, such as 1MB.")
    ] = None,
    effort: Annotated[
        Text, option(_DESCENT, "thorough", "Take many times as long, for a more accurate model.")
    ] = None,
    loss: Annotated[
        Text,
        option(_DESCENT, "NAME", "cross_entropy, squared_error, absolute_error, huber, poisson or quantile."),
    ] = None,
    quantile: Annotated[
        Text, option(_DESCENT, "LEVEL", "The level for --loss quantile; 0.5 unless set.")
    ] = None,
    recipe: Annotated[
        Text, option(_DESCENT, "textbook", "Leave all that is not set to the bare equations.")
    ] = None,
    optimizer: Annotated[Text, option(_DESCENT, "NAME", "sgd, momentum, adam, adagrad or hybrid.")] = None,
    learning_rate: Annotated[Text, option(_DESCENT, "RATE", "The step size.")] = None,
    batch_size: Annotated[Text, option(_DESCENT, "N|full", "Rows a step.")] = None,
    epochs: Annotated[Text, option(_DESCENT, "N", "Passes over the rows.")] = None,
    schedule: Annotated[Text, option(_DESCENT, "NAME", "constant or linear.")] = None,
    momentum: Annotated[Text, option(_DESCENT, "BETA", "Momentum's coefficient.")] = None,
    weight_decay: Annotated[Text, option(_DESCENT, "RATE", "Decoupled weight decay.")] = None,
    shuffle: Annotated[
        bool | None, option(_DESCENT, "", "Shuffle the rows each epoch.", "--shuffle/--no-shuffle")
    ] = None,
    random_state: Annotated[
        int,
        option(_RUN, "N", "The seed; 0 unless set.", "--seed", "--random-state"),
    ] = 0,
    engine: Annotated[Text, option(_RUN, "NAME", "fused or reference.")] = None,
    device: Annotated[Text, option(_RUN, "NAME", "cpu or cuda.")] = None,
    n_jobs: Annotated[Text, option(_RUN, "N", "Cores to use; all unless set.")] = None,
) -> dict[str, Any]:
    """The parameters that were set, by the estimators' names for them."""
    given = {name: value for name, value in locals().items() if value not in (None, "auto", ["auto"])}
    parameters = {name: _read(name, value) for name, value in given.items()}
    from thalweg._training.config.options import check_options

    check_options(parameters)  # before any file is read
    return parameters


def _read(name: str, value: Any) -> Any:
    if name not in _SPELLINGS:
        return value.lower() if isinstance(value, str) and name not in _AS_TYPED else value
    convert, wanted = _SPELLINGS[name]
    try:
        return convert(value)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"--{name.replace('_', '-')} cannot be {value!r}. Give {wanted}.") from None


def _widths(text: str) -> tuple[int, ...]:
    text = text.strip("()[] ").lower()
    return () if text in ("0", "none") else tuple(map(int, text.replace(",", " ").split()))


def _roles(entries: list[str]) -> str | dict[str, str]:
    if entries == ["raw"]:
        return "raw"
    return {name: role.lower() for name, role in pairs("--roles", entries, "zip=category,notes=text").items()}


def _class_weights(text: str) -> str | dict[str, float]:
    if text == "balanced":
        return text
    return {label: float(weight) for label, weight in pairs("--class-weight", [text], "spam=5,ham=1").items()}


def _costs(text: str) -> dict[str, float]:
    return {label: float(cost) for label, cost in pairs("--costs", [text], "Yes=5,No=1").items()}


_AS_TYPED = ("embedding", "embedding_prompt", "max_size")
_NUMBER = (float, "a number, such as 0.1")
_COUNT = (int, "a whole number")
_SPELLINGS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "roles": (_roles, ""),
    "class_weight": (_class_weights, "balanced, or numbers as in spam=5,ham=1"),
    "hidden": (_widths, "up to 100 widths, such as 128,64, or 0 for no hidden layer"),
    "batch_size": (lambda text: "full" if text.lower() == "full" else int(text), "a whole number, or full"),
    "init": (str.lower, "zeros or random"),
    "costs": (_costs, "positive costs, as in Yes=5,No=1"),
    "precision": (float, "a share, such as 0.95"),
    "quantile": _NUMBER,
    "epochs": _COUNT,
    "n_jobs": _COUNT,
    "learning_rate": _NUMBER,
    "momentum": _NUMBER,
    "weight_decay": _NUMBER,
    "dropout": _NUMBER,
    "input_dropout": _NUMBER,
    "validation_fraction": _NUMBER,
}

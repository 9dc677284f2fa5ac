"""The standard recipe's values. Each did well on rows held out from many training files."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Stopping:
    """When a run with a validation set ends."""

    patience: int  # epochs without progress
    progress: float  # the share by which the validation loss must fall to count


@dataclass(frozen=True)
class Preset:
    """What suits one kind of input, whatever its size."""

    optimizer: str
    activation: str
    dropout: float
    averaging: float  # the latest share of the run over which weights are averaged
    planned_steps: int  # the fewest in a run that has no validation set to stop it
    patient_steps: int  # where an epoch has few steps, patience grows to cover so many
    stopping: Stopping
    large_work: float  # multiply-adds in an epoch, past which an epoch costs more than a small gain is worth
    large_stopping: Stopping


TEXT = Preset(
    optimizer="hybrid",
    # Words start at zero, so ReLU units that vote alike would move alike, and could all die together.
    activation="tanh",
    dropout=0.0,  # dropping words does its job
    averaging=0.4,  # a run is a few epochs, so a wide window still leaves out the start
    planned_steps=300,
    patient_steps=150,
    stopping=Stopping(patience=2, progress=0.005),  # words are learned at once, and then memorised
    large_work=3e9,
    large_stopping=Stopping(patience=1, progress=0.04),
)
TABLE = Preset(
    optimizer="adam",
    activation="relu",
    dropout=0.1,
    averaging=0.15,
    planned_steps=1000,
    patient_steps=500,
    stopping=Stopping(patience=4, progress=0.001),  # numbers need many slow epochs
    large_work=1e10,
    large_stopping=Stopping(patience=1, progress=0.005),
)


@dataclass(frozen=True)
class Size:
    """A network for up to `limit` outputs (for text) or rows (for a table)."""

    limit: float
    members: int
    hidden: tuple[int, ...]
    planned_epochs: int  # the fewest in a run that has no validation set to stop it
    input_dropout: float = 0.0
    rowwise_rates: tuple[float, float] | None = None  # the rate and `head_rate`, where the usual ones fail
    gate_rate: float = 10.0  # as a multiple of the rate
    gated_weight_decay: float = 0.1


# Two classes need little room, and many need about a unit each. With more classes, each has fewer rows, so
# more words are dropped, and each word's row of weights gets a smaller part of the gradient.
TEXT_SIZES = (
    Size(1, members=1, hidden=(16,), planned_epochs=3, input_dropout=0.2),
    Size(16, members=2, hidden=(32,), planned_epochs=8, input_dropout=0.2),
    Size(128, members=2, hidden=(64,), planned_epochs=8, input_dropout=0.35),
    Size(2000, members=2, hidden=(256,), planned_epochs=8, input_dropout=0.5, rowwise_rates=(0.35, 0.005)),
    Size(
        math.inf, members=1, hidden=(256,), planned_epochs=8, input_dropout=0.5, rowwise_rates=(0.35, 0.005)
    ),
)
# On few rows a network's luck matters more and its time less, so more members are averaged.
TABLE_SIZES = (
    Size(999, members=4, hidden=(64, 64), planned_epochs=20, gated_weight_decay=0.3),
    Size(2999, members=8, hidden=(64, 64, 64), planned_epochs=20, gated_weight_decay=0.5),
    Size(99_999, members=2, hidden=(128, 128), planned_epochs=20),
    # Over so many steps, a fast gate opens wide to a column of many categories, which is then memorised.
    Size(math.inf, members=2, hidden=(128, 128), planned_epochs=20, gate_rate=0.3),
)
# From this share of copies among a regression's rows, its refit is longer by ten times the share.
MANY_COPIES, LONGEST_REFIT = 0.1, 3.0
MIXED_SIZE = TEXT_SIZES[1]  # other columns need this much room beside a text, and no more dropout
DENSE_MEMBERS = 2  # each costs more on a wide, dense matrix
LONG_TEXT_DROPOUT = 0.4  # half of a long text's words still tell its label

ADAM_BETA2 = 0.99  # short runs need a short memory
TABLE_WEIGHT_DECAY = {
    "adam": 0.1
}  # decay is multiplied by the rate, so it suits only the rate it was set for
# Under Adam, a column's gate sets how fast its weights move, so an idle column learns little noise.
GATE_DECAY = 0.06
MOST_GATED_ENTRIES = 5000  # a row
MOST_LINEAR_UNITS = 16  # one for each output, or else there is no linear path

# Past so many classes, a step computes a sample of them. With fewer, that saves too little for the point
# or so of accuracy that it costs.
MOST_WHOLE_CLASSES, NEGATIVES = 2000, 512
TEXT_CLASS_RATE, TABLE_CLASS_RATE = 0.03, 40.0  # as multiples of the rate

# Unlike members for a thorough fit. Each changes the default's settings, and keeps its shape and activation.
_UNGATED = {"gate_rate": 0.0, "weight_decay": 0.1}
TABLE_VARIATIONS: dict[str, dict[str, Any]] = {
    "usual": {},
    "more dropout": {"dropout": 0.3, "input_dropout": 0.1},
    "fast and unregularised": {
        "learning_rate": 0.012,
        "weight_decay": 0.05,
        "gate_rate": 3.0,
        "dropout": 0.0,
    },
    "shrunk gates": {"gate_rate": 30.0, "gate_shrinkage": 0.4, "dropout": 0.0},
    "no gates and more dropout": _UNGATED | {"dropout": 0.25, "input_dropout": 0.2},
}
# Trees' outputs have no noise, so the network that learns them needs no dropout and no early stop.
TREE_STUDENT: dict[str, Any] = {
    "members": 1,
    "epochs": 8,
    "batch_size": 128,
    "learning_rate": 0.008,
    "gate_rate": 10.0,
    "weight_decay": 0.02,
    "dropout": 0.0,
}
TREE_ROWS = 16_000  # made up, at least
MOST_TREE_ROWS, MOST_TREE_COLUMNS, MOST_TREE_CLASSES = 100_000, 100, 5  # each class has trees of its own
TEXT_VARIATIONS: dict[str, dict[str, Any]] = {
    "usual": {},
    "more words dropped": {"input_dropout": 0.6},
    "faster words": {"learning_rate": 0.2, "head_rate": 0.003},
}

# The layers above the words get a gradient from every row, so they go slower and can average for longer.
ROWWISE_SETTINGS: dict[str, Any] = {"head_rate": 0.03, "accumulator": 1e-6, "beta2": 0.999}
# Adagrad's steps ignore an input's size, so words yield to longer sentence vectors only at a lower rate.
VECTOR_SLOWDOWN = 1.5

TEXT_BATCH, LARGE_TEXT_BATCH, LARGE_TEXT_ROWS = 32, 128, 200_000  # small batches give rare words more steps
LARGEST_TABLE_BATCH = 512  # up to here it is √rows, past which a larger batch is no faster
FEWEST_STEPS = 8  # in an epoch, however few the rows

MOST_WORK = 4e11  # of a member's run, in multiply-adds: a few seconds
EPOCH_CEILING, STEP_CEILING, LOWEST_CEILING = 40, 3000, 10  # of a run that stops early
MOST_PATIENCE, FEWEST_EPOCHS = 10, 3
MOST_TERMS, FEWEST_TERMS, TEXT_PARAMETERS = 400_000, 1000, 32_000_000  # which bound memory and the file

TEXTBOOK_WIDTHS = (16, 64)  # a unit for each output, within these
TEXTBOOK_STEPS, TEXTBOOK_FEWEST_EPOCHS = 500, 20
TEXTBOOK_SLOWNESS = 10  # of the reference engine

REASONS = {
    "hybrid": "Adagrad gives each word its own pace, and Adam steps the layers above",
    "adam": "it suits inputs that every row has",
    "sgd": "the textbook's plain descent",
}


def size_for(sizes: tuple[Size, ...], count: int) -> Size:
    return next(size for size in sizes if count <= size.limit)

"""What a model keeps of how its training went."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from thalweg._model.recipe import Count, Size

Scalar = str | bool | int | float
# An estimator's parameter. A mapping is stored as {"pairs": ...}, which keeps its keys' types.
StoredParameter = (
    Scalar | list[Size] | Annotated[dict[Literal["pairs"], list[tuple[Scalar, Scalar]]], Meta(min_length=1)]
)


@dataclass(frozen=True)
class History:
    """`history_`: an entry for each epoch. Without a validation set, its two lists hold None."""

    loss: list[float] = field(default_factory=list)
    score: list[float] = field(default_factory=list)
    validation_loss: list[float | None] = field(default_factory=list)
    validation_score: list[float | None] = field(default_factory=list)
    learning_rate: list[float] = field(default_factory=list)
    gradient_norm: list[float] = field(default_factory=list)

    def __add__(self, later: "History") -> "History":
        return History(**{name: entries + vars(later)[name] for name, entries in vars(self).items()})


@dataclass(frozen=True)
class RateSearch:
    """Short runs from one start, each at its own rate."""

    steps: Count  # in each trial
    limit: float | None  # the stable rate that was measured; None where nothing curved upwards
    trials: list[tuple[float, float | None]]  # each rate and its loss, which is None if it diverged


@dataclass(frozen=True)
class Teaching:
    """How many of the training rows were model-labelled, and by what."""

    teacher: str | None  # the sentence encoder; None if the labels came from the rows' own words
    rows: Count
    tuned: bool
    described: bool


@dataclass(frozen=True)
class ClusterUsage:
    workers: Count
    partitions: Count
    rounds: Count
    bytes_per_round: Count


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    """The scores and the losses are on the held-out rows, and date from before any refit."""

    kind: Literal["text", "table", "mixed", "dense"]
    metric: Literal["accuracy", "r2", "precision_at_1"]
    score: float | None
    baseline: float | None  # a constant guess's score
    loss: float | None = None  # the model's own, in the target's units
    baseline_loss: float | None = None  # the best constant guess's
    rows: Count
    held_out_rows: Count
    earlier_rows: Count = 0  # that the model which this run continued had learned from, beside `rows`
    notes: list[str]
    outcome: str  # "finished", "stopped" (early), "stopped by the callback" or "interrupted"
    rollbacks: list[Count]  # the epochs in which the run went back to sound weights, at a lower rate
    layer_gradients: list[list[float]]  # each epoch's gradient norm for each layer that was trained
    # Each hidden layer's share of dead or saturated units after each epoch, or after the latest ones alone.
    idle_units: list[list[float]] = field(default_factory=list)
    loss_unit: float = 1.0  # takes a loss as it was trained on to the target's units, or to its log scale
    rate_search: RateSearch | None = None  # if the rate was left on auto
    final_limit: float | None = None  # the stable rate at the end of a run whose rate the caller set
    parameters: dict[str, StoredParameter] | None = None  # the estimator's
    first_index: Annotated[int, Meta(ge=0, le=1)] | None = None  # of the features of an svmlight file
    columns: list[str] | None = None  # of a file that was read as a raw matrix
    sample_rows: Count | None = None  # that the encoder was fitted on, if the rows were not in memory
    trained_rows: Count | None = None  # that each epoch then went through
    cluster: ClusterUsage | None = None
    teaching: Teaching | None = None
    earlier_teaching: Teaching | None = None  # of a model that this one went on from
    version: str = "0.1.0"  # of the Thalweg that trained it. That release did not say


@dataclass(frozen=True, eq=False)
class LossSurface:
    """The loss on the plane that holds most of a descent's path."""

    path: NDArray[np.float64]  # a row of (epoch, across, up, loss) for each point
    axes: NDArray[np.float64]
    losses: NDArray[np.float64]  # on the grid of `axes`
    share: float  # of the path's variance that lies in the plane
    rows: Count  # that the losses were measured on

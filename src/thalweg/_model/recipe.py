"""Every setting of a training run, with each "auto" resolved."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from msgspec import Meta

from thalweg._engines.interface import Method
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network
from thalweg._maths.optimizers import Rule
from thalweg._maths.table import is_absent

# The bounds are checked when a file is read.
Count = Annotated[int, Meta(ge=0, le=2**53)]
Size = Annotated[int, Meta(ge=1, le=2**40)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Finite = Annotated[float, Meta(ge=-1.797e308, le=1.797e308)]
NotNegative = Annotated[float, Meta(ge=0, le=1.797e308)]
Positive = Annotated[float, Meta(gt=0, le=1.797e308)]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`hidden` is one member's. `epochs` is a ceiling if there is `patience`."""

    hidden: tuple[Size, ...]
    activation: str
    loss: str
    output_activation: str
    quantile: Share = 0.5
    optimizer: str
    learning_rate: float  # NaN until a search has found it, for an optimizer with no usual one
    batch_size: Size
    epochs: Count
    schedule: Literal["constant", "linear"]
    dropout: Share
    input_dropout: Share
    weight_decay: NotNegative
    momentum: Share
    shuffle: bool
    init: Literal["zeros", "random", "given"]
    recipe: Literal["standard", "textbook"]
    engine: Literal["fused", "reference"]
    device: Literal["cpu", "cuda"]
    seed: Annotated[int, Meta(ge=0, le=2**31)]
    members: Size = 1  # networks trained side by side, and merged into one
    averaging: Share = 0.0  # the latest share of the run over which weights are averaged; 0 is off
    patience: Count = 0  # epochs without progress on the validation set after which the run ends; 0 is off
    progress: Share = 0.0  # the share by which the validation loss must fall to count
    head_rate: Positive = 1.0
    accumulator: NotNegative = 0.0
    beta2: Share = 0.999
    fixed_biases: bool = False
    gate_rate: NotNegative = 0.0  # of each column's gate, as a multiple of the rate; 0 is no gates
    gate_decay: NotNegative = 0.0
    gate_shrinkage: NotNegative = 0.0
    first_rate: NotNegative = 0.0  # of the first ancestor of a continued model, if that run was averaged
    linear_units: Count = 0  # of each hidden layer, which make a linear path from the inputs to the outputs
    tree_rows: Count = 0  # made-up rows, labelled by boosted trees, to train on in place of the real ones
    negatives: Count = 0  # classes drawn at each step, beside the batch's own; 0 computes every class
    class_rate: Positive = 1.0  # of the drawn classes' weights, as a multiple of the rate

    @property
    def textbook(self) -> bool:
        return self.recipe == "textbook"

    @property
    def objective(self) -> Objective:
        return Objective(self.loss, self.output_activation, self.quantile)

    def method(self) -> Method:
        rule = Rule(self.optimizer, self.momentum, self.beta2, accumulator=self.accumulator)
        shares = self.dropout, self.input_dropout, self.weight_decay
        gates = self.gate_rate, self.gate_decay, self.gate_shrinkage, self.class_rate
        return Method(
            rule, self.batch_size, *shares, not self.textbook, self.head_rate, self.fixed_biases, *gates
        )

    def network(self, inputs: int, outputs: int, columns: tuple[int, ...] = ()) -> Network:
        """`columns` has the number of each one's inputs."""
        gates = columns if self.gate_rate else ()
        return Network(
            (inputs, *self.hidden, outputs), self.activation, self.objective, gates, self.linear_units
        )


@dataclass(frozen=True, kw_only=True)
class FittedRecipe(Recipe):
    """`recipe_`, as the run turned out: `hidden` is the merged members', and `epochs` were run."""

    batch_size: Size | Literal["full"]  # type: ignore[assignment]
    learning_rate: Positive
    best_epoch: Count
    validation_fraction: Annotated[float, Meta(ge=0, le=1)]
    roles: dict[str, str] | Literal["raw"]
    embedding: str | None = None
    embedding_prompt: str | None = None
    effort: Literal["thorough"] | None = None
    calibration: NotNegative  # the inverse temperature that was folded into the last layer
    refitted: bool
    reasons: dict[str, str] = field(default_factory=dict)
    huber_delta: tuple[Positive, ...] = (1.0,)  # in the target's units, for all the outputs or for each

    @property
    def objective(self) -> Objective:
        """The model's own loss, on the finished network's logits and in the target's units.

        A caller's loss that the model's file did not keep gives way to the usual one, under its own name.
        """
        if is_absent(self.loss):
            usual = "cross_entropy" if super().objective.suits_classes else "squared_error"
            return Objective(usual, self.output_activation)
        return replace(super().objective, huber_delta=self.huber_delta)

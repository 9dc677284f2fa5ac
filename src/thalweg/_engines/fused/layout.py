"""The arrays and settings that the kernels share. Matrices are flat and row-major."""

from collections import namedtuple
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from thalweg._compiled.jit import Float32s, Float64s, Int32s, Int64s
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS
from thalweg._maths.optimizers import OPTIMIZERS


def _codes(table: Collection[str]) -> Any:
    """Each name's place in one of the tables of `_maths`. A kernel raises on a code that has no branch."""
    return namedtuple("Codes", table)(*range(len(table)))


ACTIVATION, OUTPUT = _codes(ACTIVATIONS), _codes(OUTPUT_ACTIVATIONS)
LOSS_CODE, OPTIMIZER = _codes(LOSSES), _codes(OPTIMIZERS)

ZERO, ONE = np.float32(0), np.float32(1)
TOTALS_STRIDE = 128  # of each share's sums, which must not share a cache line with another's


class Shape(NamedTuple):
    widths: Int64s
    starts: Int64s  # of each layer's weights in θ; its biases follow them. The last is the gates'
    places: Int64s  # of each layer's inputs in the `Work` buffers; the last is the network's output
    activation: int
    output_activation: int
    loss: int
    quantile: float
    gate_of_input: Int32s  # its gate's place in θ; empty if there are none
    linear_units: int
    # Of a monotone network, four numbers for each signed row of weights: where it starts in θ, its length,
    # its sign, and where its columns' signs start in `unit_signs`.
    signed_rows: Int64s
    unit_signs: Float32s
    sparse: bool
    whole_layers: int  # all of them, or all but a sampled last one
    blas: int  # the address of sgemm


class Data(NamedTuple):
    """Inputs and targets as CSR; dense inputs use `values` alone."""

    indptr: Int64s
    indices: Int32s
    values: Float32s
    target_indptr: Int64s
    target_indices: Int32s
    target_values: Float32s
    weight: Float32s


class Settings(NamedTuple):
    """The fields of a `Method` and its `Rule`, by their own names."""

    optimizer: int
    momentum: float
    beta2: float
    epsilon: float
    accumulator: float
    weight_decay: float
    head_rate: float
    class_rate: float
    dropout: float
    input_dropout: float
    lazy: bool
    fixed_biases: bool
    gate_rate: float
    gate_decay: float
    gate_shrinkage: float
    seed: int
    shares: int  # the parts into which each batch is split


class Parameters(NamedTuple):
    theta: Float32s
    first: Float32s
    second: Float32s


class Work(NamedTuple):
    """One batch's intermediate values."""

    inputs: Float32s  # A of every layer
    derivatives: Float32s  # f′(Z) times the dropout mask
    deltas: Float32s  # ∂L/∂Z
    gradients: Float32s  # a block of ∂L/∂W for each share
    # The batch's sparse entries that survived dropout; row r has those from firsts[r] to lasts[r].
    columns: Int32s
    values: Float32s
    firsts: Int64s
    lasts: Int64s
    # For each share, the entries of the inputs that it updates, sorted by input.
    counts: Int32s  # zeros, between steps
    touched: Int32s  # the inputs that the batch has
    own: Int32s  # the share's entries, and then each one's row
    sorted_rows: Int32s
    sorted_values: Float32s
    gate_gradients: Float32s
    totals: Float64s


class Sample(NamedTuple):
    """One step's candidate classes. The arrays are empty where the whole output layer is computed."""

    negatives: int  # classes drawn at random
    offsets: Float32s  # added to each class's logit
    classes: Int32s
    slots: Int32s  # each candidate's place in `classes`, by its class
    weights: Float32s  # a row for each candidate
    spare: Float32s

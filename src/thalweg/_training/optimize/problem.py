"""What a descent is given: the network, the rows, and where it starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import HITS, LOSS, Examples, State, aligned_zeros
from thalweg._engines.reference import count_hits, project
from thalweg._maths.constant import best_constant
from thalweg._maths.custom import check_loss, named_loss
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS, Objective
from thalweg._maths.network import Network, Sampling
from thalweg._maths.table import CUSTOM, Custom
from thalweg._maths.vanishing import idle_units
from thalweg._model.recipe import Recipe
from thalweg._training.config.presets import LARGEST_TABLE_BATCH, MOST_GATED_ENTRIES
from thalweg._training.data.dataset import Dataset
from thalweg._training.data.distillation import rows_from_trees
from thalweg._training.data.rehearsal import rehearsal_rows
from thalweg._training.data.reservoir import stacked
from thalweg._training.optimize.validation import Validator

_SAMPLE_ROWS = 256


@dataclass(frozen=True)
class Problem:
    recipe: Recipe
    network: Network  # one member
    examples: Examples
    rows: NDArray[np.int64]  # those of `examples` to train on
    regression: bool
    centre: NDArray[np.float64]  # the logits of the best constant guess
    initial_state: Callable[[int], State]  # a fresh one for each member
    validator: Validator | None = None
    threads: int = 1

    def spread(self, count: int) -> NDArray[np.int64]:
        """A seeded sample of the training rows."""
        if count >= len(self.rows):
            return self.rows
        return np.sort(np.random.default_rng([self.recipe.seed, 1]).choice(self.rows, count, replace=False))

    @cached_property
    def sample(self) -> Examples:
        return self.examples.take(self.spread(_SAMPLE_ROWS))

    def sample_loss(self, theta: NDArray[Any]) -> float:
        with np.errstate(all="ignore"):
            x = self.sample.x.astype(theta.dtype, copy=False)
            return self.network.loss(theta, x, self.sample.y.toarray(), self.sample.weight)

    def sample_means(self, theta: NDArray[Any]) -> NDArray[np.float64]:
        """The sample's mean loss and hits over every class, and not a step's candidates alone."""
        sample, objective = self.sample, self.network.objective
        z, y = (
            self.network.forward(theta, sample.x.astype(theta.dtype))[0][-1],
            sample.y.astype(theta.dtype).toarray(),
        )
        loss = np.average(objective.value(z, y), weights=sample.weight)
        return np.array([loss, count_hits(objective, z, y, None) / len(y)], float)

    def idle_shares(self, theta: NDArray[Any]) -> list[float]:
        """Each hidden layer's share of units that are dead or saturated, on the sample."""
        network = self.network
        with np.errstate(all="ignore"):
            hidden = network.forward(theta, self.sample.x.astype(theta.dtype, copy=False))[0][:-1]
            idle = (idle_units(network.activation, z[:, network.linear_units :]) for z in hidden)
            return [round(float(units.mean()), 3) for units in idle]

    @cached_property
    def constant_loss(self) -> float:
        """The loss of the best constant guess: the scale against which other losses are large or small."""
        objective, z = self.network.objective, self.centre[None]
        if self.regression or objective.loss == CUSTOM:  # which may be below zero
            return abs(self._mean_over_targets(lambda y: objective.value(np.broadcast_to(z, y.shape), y)))
        shares = objective.output(z)
        if objective.loss == "squared_error":
            return float(np.sum(shares * (1 - shares)) / 2)
        return float(objective.value(z, shares)[0])

    @cached_property
    def _variance(self) -> float:
        return self._mean_over_targets(
            lambda y: (y - np.average(y, 0, self._weight)) ** 2 @ np.ones(y.shape[1])
        )

    @property
    def _weight(self) -> NDArray[np.float64] | None:
        return None if self.examples.weight is None else self.examples.weight[self.rows]

    def _mean_over_targets(self, function: Callable[[NDArray[np.float64]], NDArray[np.float64]]) -> float:
        """1 where the target is constant, since that gives no scale."""
        y = self.examples.y.toarray()[self.rows]
        return float(np.average(function(y), weights=self._weight) * np.ptp(y, axis=0).any()) or 1.0

    def score(self, means: NDArray[np.float64]) -> float:
        """Accuracy or R², from the engines' sums for a mean row. Under cross-entropy it is McFadden's R²."""
        if not self.regression:
            return float(means[HITS])
        if self.network.objective.suits_classes:
            return float(1 - means[LOSS] / self.constant_loss)
        return float(1 - means[HITS] / self._variance)


def set_up(dataset: Dataset, recipe: Recipe, level: bool = False) -> Problem:
    """The descent that `recipe` describes. If `level`, it starts by favouring no class."""
    examples, rows = dataset.examples, np.flatnonzero(dataset.rows)
    recipe = replace(recipe, **dataset.traits.loss_settings)  # a model of two classes may have met a third
    if isinstance(loss := recipe.loss, Custom):
        check_loss(recipe.objective, dataset.targets.y)
        if scale := dataset.scale:
            recipe = replace(recipe, loss=named_loss(loss.given, scale.centre, scale.spread))
    network = recipe.network(dataset.encoder.n_inputs, dataset.labels.outputs, dataset.column_widths)
    network = replace(network, monotone=dataset.encoder.signed_inputs)
    if not _can_sample(dataset, recipe):
        recipe = replace(recipe, negatives=0)
    elif recipe.negatives:
        shares = examples.y.T @ dataset.rows.astype(float) / len(rows)
        network = replace(network, sampling=Sampling.of(recipe.negatives, shares, recipe.batch_size))
    regression = dataset.labels.task == "regression"
    centre = _constant_guess(recipe.objective, examples, dataset.rows, regression)
    if count := recipe.tree_rows:
        examples = rows_from_trees(dataset.encoder, examples.take(rows), regression, count, recipe.seed)
        rows = np.arange(count)
    if not dataset.total_rows and (made_up := rehearsal_rows(dataset, examples.weight, recipe.seed)):
        rows = np.append(rows, len(examples) + np.arange(len(made_up)))
        examples = stacked([examples, made_up])
    if start := dataset.start:
        initial_state = partial(start.state, recipe, network, dataset.encoder, dataset.labels, dataset.scale)
    else:
        sample = examples.x[rows[:: len(rows) // _SAMPLE_ROWS + 1]]
        initial_state = partial(_new_state, dataset, recipe, network, sample, centre * (not level))
    calibrate = dataset.split.steers and not recipe.textbook
    validator = dataset.validation and Validator(
        recipe.objective, regression, dataset.validation, centre, calibrate, dataset.scale
    )
    return Problem(
        recipe,
        network,
        examples,
        rows,
        regression,
        centre,
        initial_state,
        validator or None,
        dataset.options.threads,
    )


def _can_sample(dataset: Dataset, recipe: Recipe) -> bool:
    """Only the kernels sample classes, and only on batches that are never summed in pieces."""
    traits, kernels = dataset.traits, recipe.engine == "fused" and not dataset.encoder.signed_inputs
    small = (
        recipe.batch_size <= min(LARGEST_TABLE_BATCH, traits.rows - 1)
        and traits.entries <= MOST_GATED_ENTRIES
    )
    return kernels and small and recipe.shuffle and bool(recipe.hidden)


def _constant_guess(
    objective: Objective, examples: Examples, rows: NDArray[np.bool_], regression: bool
) -> NDArray[np.float64]:
    """The logits that suit `rows` best if their inputs are ignored."""
    weight = rows * (1.0 if examples.weight is None else examples.weight)
    if regression and not LOSSES[objective.loss].aims_at_mean:
        guess = best_constant(objective, examples.y.toarray(), weight)
    else:  # the targets of many classes must stay sparse
        guess = examples.y.T @ weight / weight.sum()
    activation, margin = (
        OUTPUT_ACTIVATIONS[objective.output_activation],
        1e-4 if regression else 0.5 / (rows.sum() + 1),
    )
    return activation.inverse(np.clip(guess, activation.range[0] + margin, activation.range[1] - margin))


def _new_state(
    dataset: Dataset, recipe: Recipe, network: Network, x: Any, centre: NDArray[Any], member: int
) -> State:
    """`x` is a sample of the inputs. Random weights give each unit a z of about unit size.

    Outside the textbook, the output starts at the constant guess, and words start at zero, so that one that
    is rarely seen says nothing.
    """
    theta = aligned_zeros(network.n_parameters, np.float32 if recipe.engine == "fused" else np.float64)
    if recipe.init == "given":
        theta[:] = network.join(*dataset.options.init)
    elif recipe.init == "random":
        values = x.data if sparse.issparse(x) else x
        row_length = float(np.sqrt(np.sum(np.square(values, dtype=np.float64)) / x.shape[0])) or 1.0
        random, (weights, biases) = np.random.default_rng([recipe.seed, 2, member]), network.split(theta)
        for layer, w in enumerate(weights):
            if layer == 0 and not recipe.textbook and (dataset.traits.kind == "text" or len(weights) == 1):
                continue
            size = 1 / row_length if layer == 0 else len(w) ** -0.5
            w[:] = (random.random(w.shape, np.float32) - np.float32(0.5)) * np.float32(size * 12**0.5)
            if layer == 0 and not recipe.textbook and sparse.issparse(x):
                w *= np.sqrt(np.bincount(x.indices, minlength=len(w)) / x.shape[0])[:, None]
        if not recipe.textbook:
            biases[-1][:] = centre
        if units := network.linear_units:  # the path starts as a linear model with no weights
            for w in weights[:-1]:
                w[:, :units] = 0
            for w in weights[1:]:
                w[:units] = np.eye(units, w.shape[1]) * (np.arange(w.shape[1]) < units)
    network.gate_values(theta)[:] = 1
    project(network, theta)
    return State.on(theta, recipe.seed + member)

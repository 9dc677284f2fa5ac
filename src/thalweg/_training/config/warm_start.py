"""Starting from a trained model, on rows that may bring new words and new labels."""

import math
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.interface import State
from thalweg._errors import InputError
from thalweg._features.encoder import Encoder
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._messages import Parameter
from thalweg._model.model import Model
from thalweg._model.recipe import Recipe
from thalweg._targets.labels import Labels
from thalweg._targets.scale import TargetScale
from thalweg._training.config import presets
from thalweg._training.config.options import Options
from thalweg._training.config.resolve import batch_size

_FIXED = ("hidden", "activation", "optimizer", "loss", "output_activation")
_SETTABLE = ("learning_rate", "batch_size", "dropout", "input_dropout", "weight_decay", "momentum", "shuffle")
_CALM = 15  # averaged weights are far calmer than the steps were, and the old rate would scatter them again
_FEW_ROWS = 1000  # which should still make several steps
_TABLE_STEPS, _MOST_EPOCHS = 500, 30  # in fewer steps, a table's model does not learn a new class
_USUAL_SQUARE = 1e-5  # about what a row of a finished run added to the accumulator of each of its words


def changed_settings(options: Options) -> dict[str, Any]:
    return {name: value for name in _SETTABLE if (value := getattr(options, name)) is not None}


def _unchangeable(name: str, value: Any) -> InputError:
    cause = f" from {value!r}. Put it back, or train a new model."
    return InputError(
        "A model that goes on training cannot change ", Parameter(name), cause, kind="parameter"
    )


@dataclass(frozen=True)
class WarmStart:
    """`model` is untouched, whatever goes wrong. One that was fitted or loaded has no `optimizer_state`."""

    model: Model
    optimizer_state: State | None = None

    def advanced(self, model: Model, state: State) -> "WarmStart":
        return WarmStart(model, replace(state, theta=state.theta[:0].copy()))

    @property
    def scale(self) -> TargetScale | None:
        stored = self.model.summary.scale
        if not stored:
            return None
        return TargetScale(np.array(stored.centre), np.array(stored.spread), None, stored.floor, stored.log)

    @property
    def network(self) -> Network:
        """The layers that were trained, without any fixed one after them."""
        whole = self.model.network
        return replace(whole, widths=(whole.widths[0], *self.model.ensemble.hidden, whole.widths[-1]))

    def continued(self, options: Options) -> Options:
        """With the model's loss. A classifier's output follows its classes, which may now be more."""
        recipe = self.model.recipe
        if recipe.loss == "quantile" and options.quantile not in (0.5, recipe.quantile):
            raise _unchangeable("quantile", recipe.quantile)
        activation = recipe.output_activation if self.model.labels.task == "regression" else None
        loss = options.loss if options.loss == recipe.loss else recipe.loss  # a file keeps no function
        return replace(options, loss=loss, output_activation=activation, quantile=recipe.quantile)

    def recipe(self, options: Options, rows: int) -> Recipe:
        """The model's own recipe for a short run, but for what the caller has set."""
        model = self.model
        settings = {field.name: getattr(model.recipe, field.name) for field in fields(Recipe)}
        for name in _FIXED:
            if getattr(options, name) not in (None, settings[name]):
                raise _unchangeable(name, settings[name])
        settings |= {name: getattr(options, name) for name in options.custom}
        trained, rowwise = model.summary.rows, OPTIMIZERS[model.recipe.optimizer].rowwise
        if trained and model.recipe.averaging and not rowwise:
            settings["learning_rate"] /= _CALM
        settings |= changed_settings(options)
        if settings["batch_size"] == "full":
            settings["batch_size"] = rows
        elif options.batch_size is None:
            few = rows < _FEW_ROWS and (rowwise or trained < _FEW_ROWS)
            usual = max(settings["batch_size"], presets.TEXT_BATCH)
            settings["batch_size"] = batch_size(rows, is_text=True) if few else usual
        settings |= {"gate_rate": 0.0, "linear_units": 0}  # a finished network has them folded in
        wanted = math.ceil(_TABLE_STEPS * settings["batch_size"] / rows)
        epochs = options.epochs or (1 if rowwise else min(wanted, _MOST_EPOCHS))
        once = replace(
            Recipe(**settings), epochs=epochs, members=1, averaging=0.0, patience=0, schedule="constant"
        )
        seed = (once.seed + len(model.history.loss)) % 2**31
        return replace(once, hidden=self.network.widths[1:-1], seed=seed, init="given", fixed_biases=False)

    def state(
        self, recipe: Recipe, network: Network, encoder: Encoder, labels: Labels, scale: TargetScale | None
    ) -> State:
        """The model's weights, placed in the wider `network`. New words start at zero."""
        model, moments, inputs = self.model, self.optimizer_state, self.model.encoder.places_in(encoder)
        dtype = np.float32 if recipe.engine == "fused" else np.float64
        state = State.on(np.zeros(network.n_parameters, dtype), recipe.seed)
        trained = len(self.network.widths) - 1
        weights, biases = model.weights[:trained], model.biases[:trained]
        if scale:
            factor, shift = scale.on_logits(recipe.output_activation)
            own = slice(len(shift))  # of a log scale's units, the first has the trained weights as they were
            weights[-1], biases[-1] = weights[-1][:, own] / factor, (biases[-1][own] - shift) / factor
        outputs = np.array([labels.place(label) for label in model.labels.classes])
        if labels.task == "binary":
            outputs = np.zeros(1, np.intp)
        elif model.labels.task == "binary":  # a sigmoid of z is a softmax of (−z/2, z/2)
            weights[-1], biases[-1], moments = weights[-1] * [-0.5, 0.5], biases[-1] * [-0.5, 0.5], None

        def copy(layers: tuple[list[Any], list[Any]], target: NDArray[Any]) -> None:
            for layer, (w, b, new_w, new_b) in enumerate(zip(*layers, *network.split(target), strict=True)):
                rows = inputs if layer == 0 else np.arange(len(w))
                if layer == len(weights) - 1:
                    new_w[np.ix_(rows, outputs)], new_b[outputs] = w, b
                else:
                    new_w[rows], new_b[:] = w, b

        copy((weights, biases), state.theta)
        rowwise = OPTIMIZERS[recipe.optimizer].rowwise
        if moments:
            state.steps = moments.steps
            state.memory = deepcopy(moments.memory) if len(moments.first) == len(state.first) else {}
            copy(self.network.split(moments.first), state.first)
            copy(self.network.split(moments.second), state.second)
            if rowwise:
                network.split(state.second)[0][0][:] = 0
                state.second[inputs] = moments.second[: len(inputs)]
        elif rowwise and model.summary.rows and not self.optimizer_state:
            state.second[inputs] = _USUAL_SQUARE * _rows_with_inputs(model.encoder, model.summary.rows)

        new = np.setdiff1d(np.arange(labels.outputs), outputs)
        if len(new) and not recipe.textbook:
            last_weights, last_biases = (part[-1] for part in network.split(state.theta))
            last_biases[new] = np.median(biases[-1])
            # With weights like the others', words can steer the hidden units towards a new label at once.
            if recipe.hidden:
                random, shape = np.random.default_rng([recipe.seed, 4]), (len(last_weights), len(new))
                last_weights[:, new] = random.normal(weights[-1].mean(), weights[-1].std(), shape)
        return state


def _rows_with_inputs(encoder: Encoder, rows: int) -> NDArray[np.float64]:
    """How many training rows had each input; where that is not known, an even share."""
    if encoder.matrix:
        return np.full(encoder.n_inputs, rows / 100)
    counts = [
        own.rows if isinstance(own, TextEncoder) else np.full(own.width, rows / own.width)
        for own in encoder.encoders
    ]
    if encoder.embedding:
        counts.append(np.full(encoder.embedding.width, rows))
    return np.concatenate(counts, dtype=np.float64)

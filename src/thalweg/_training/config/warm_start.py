"""Starting from a trained model, on rows that may bring new words, categories and labels."""

import math
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.interface import State, aligned_zeros
from thalweg._errors import InputError
from thalweg._features.encoder import Encoder
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._messages import Parameter
from thalweg._model.ensemble import Ensemble, Layers, Member
from thalweg._model.model import Model
from thalweg._model.parameters import restored
from thalweg._model.recipe import Recipe
from thalweg._targets.labels import Labels
from thalweg._targets.scale import TargetScale
from thalweg._training.config import presets
from thalweg._training.config.options import Options
from thalweg._training.config.resolve import DataTraits, batch_size, run_length

_FIXED = ("hidden", "activation", "optimizer", "loss", "output_activation")
_SETTABLE = ("learning_rate", "batch_size", "dropout", "input_dropout", "weight_decay", "momentum", "shuffle")
# Steps at the first run's rate would scatter its averaged weights again, and make it forget its rows.
_LEAST_SLOWDOWN, _SLOWDOWN, _MOST_SLOWDOWN = 2, 4, 15
_FEW_ROWS = 1000  # which should still make several steps
_TABLE_STEPS, _MOST_EPOCHS = 500, 30  # in fewer steps, a table's model does not learn a new class
_USUAL_SQUARE = 1e-5  # about what a row of a finished run added to the accumulator of each of its words


def changed_settings(options: Options) -> dict[str, Any]:
    return {name: value for name in _SETTABLE if (value := getattr(options, name)) is not None}


def _unchangeable(name: str, value: Any) -> InputError:
    cause = f" from {value!r}. Put it back, or train a new model."
    return InputError("A model that goes on training cannot change ", Parameter(name), cause)


@dataclass(frozen=True)
class WarmStart:
    """A model to go on training, member by member. It is left untouched, whatever goes wrong.

    The calls of `partial_fit` are `incremental`: each is one more epoch of the same run, and hands the next
    its members' `states`, which have the optimizer's sums for its `network`.
    """

    model: Model
    incremental: bool = False
    network: Network | None = None
    states: tuple[State, ...] = ()

    def advanced(self, model: Model, network: Network, states: list[State]) -> "WarmStart":
        return WarmStart(
            model, True, network, tuple(replace(own, theta=own.theta[:0].copy()) for own in states)
        )

    @property
    def scale(self) -> TargetScale | None:
        return self.model.ensemble.scale

    @property
    def rows(self) -> int:
        """About how many rows the model and its ancestors have learned from."""
        return self.model.summary.earlier_rows + self.model.summary.rows

    @property
    def ensemble(self) -> Ensemble:
        """The model's own if its members are alike and each predicts by itself, or else their merged network.

        The members of formats 1 and 2 are only parts of a sum.
        """
        own = self.model.ensemble
        shapes = {(member.linear_units, *map(len, member.biases)) for member in own.members}
        if len(shapes) == 1 and math.isclose(sum(member.share for member in own.members), 1):
            return own
        (first, *later), biases = replace(own, scale=None).merged()
        return Ensemble(first, [Member(later, biases)], own.activation, own.output_activation)

    def continued(self, options: Options) -> Options:
        """With the model's loss. A classifier's output follows its classes, which may now be more."""
        recipe = self.model.recipe
        if recipe.loss == "quantile" and options.quantile not in (0.5, recipe.quantile):
            raise _unchangeable("quantile", recipe.quantile)
        activation = recipe.output_activation if self.model.labels.task == "regression" else None
        loss = options.loss if options.loss == recipe.loss else recipe.loss  # a file keeps no function
        return replace(options, loss=loss, output_activation=activation, quantile=recipe.quantile)

    def recipe(self, options: Options, traits: DataTraits, columns: int) -> Recipe:
        """The model's own recipe for a shorter run, but for what the caller has set."""
        model, ensemble, rows = self.model, self.ensemble, traits.rows
        settings = {field.name: getattr(model.recipe, field.name) for field in fields(Recipe)}
        member, asked = ensemble.members[0], restored(model.summary.parameters, dict.fromkeys(_FIXED))
        hidden = tuple(map(len, member.biases[:-1]))
        for name in _FIXED:
            if getattr(options, name) not in (None, settings[name], asked.get(name), hidden):
                raise _unchangeable(
                    name, asked[name] if asked.get(name, "auto") != "auto" else settings[name]
                )
        settings |= {name: getattr(options, name) for name in options.custom} | {
            "hidden": hidden,
            "members": len(ensemble.members),
            "linear_units": member.linear_units,
            "gate_rate": model.recipe.gate_rate * (len(ensemble.gate_widths) == columns),
            "seed": (model.recipe.seed + len(model.history.loss) * len(ensemble.members)) % 2**30,
            "schedule": "constant",
            "fixed_biases": False,
            "tree_rows": 0,
            "init": "given" if self.incremental else model.recipe.init,
            "first_rate": model.recipe.first_rate
            or model.recipe.learning_rate * bool(model.recipe.averaging),
        }
        rowwise, watched = OPTIMIZERS[model.recipe.optimizer].rowwise, traits.early_stopping
        if not self.rows:  # the first call of `partial_fit`
            settings["first_rate"] = 0.0
        elif settings["first_rate"] and not rowwise:
            settings["learning_rate"] = settings["first_rate"] / self._slowdown(traits)
        settings |= changed_settings(options)
        if settings["batch_size"] == "full":
            settings["batch_size"] = rows
        elif options.batch_size is None:
            few = rows < _FEW_ROWS and (rowwise or self.rows < _FEW_ROWS)
            usual = max(settings["batch_size"], presets.TEXT_BATCH)
            settings["batch_size"] = batch_size(rows, is_text=True) if few else usual

        averaged = watched and settings["first_rate"] and not (options.epochs and options.learning_rate)
        settings |= {"averaging": traits.preset.averaging if averaged else 0.0, "patience": 0}
        if watched and not options.epochs:
            settings |= run_length(traits, settings | {"recipe": "standard"})
            return Recipe(**settings)
        wanted = 1 if rowwise else min(math.ceil(_TABLE_STEPS * settings["batch_size"] / rows), _MOST_EPOCHS)
        return replace(Recipe(**settings), epochs=options.epochs or wanted)

    def _slowdown(self, traits: DataTraits) -> float:
        """By how much the rate is lowered: most for few rows with nothing new, or with none held out."""
        if not traits.early_stopping:
            return _MOST_SLOWDOWN
        grown = traits.inputs > self.model.encoder.n_inputs or traits.outputs > self.model.labels.outputs
        wanted = _SLOWDOWN * self.rows / traits.rows
        return float(np.clip(wanted, _LEAST_SLOWDOWN, _SLOWDOWN if grown else _MOST_SLOWDOWN))

    def state(
        self, recipe: Recipe, network: Network, encoder: Encoder, labels: Labels, scale: TargetScale | None,
        member: int,
    ) -> State:  # fmt: skip
        """A member's weights, placed in the wider `network`. New words and categories start at zero."""
        model, inputs = self.model, self.model.encoder.places_in(encoder)
        dtype = np.float32 if recipe.engine == "fused" else np.float64
        state = State.on(aligned_zeros(network.n_parameters, dtype), recipe.seed + member)
        ensemble = self.ensemble if network.gates else self.ensemble.without_gates()
        (weights, biases), earlier = (
            self._layers(ensemble, member, scale),
            self.states and self.states[member],
        )
        outputs = np.array([labels.place(label) for label in model.labels.classes])
        if labels.task == "binary":
            outputs = np.zeros(1, np.intp)
        elif model.labels.task == "binary":  # a sigmoid of z is a softmax of (−z/2, z/2)
            weights[-1], biases[-1], earlier = weights[-1] * [-0.5, 0.5], biases[-1] * [-0.5, 0.5], ()

        def copy(layers: Layers, gates: Any, target: NDArray[Any]) -> None:
            for layer, (w, b, new_w, new_b) in enumerate(zip(*layers, *network.split(target), strict=True)):
                rows = inputs if layer == 0 else np.arange(len(w))
                if layer == len(weights) - 1:
                    new_w[np.ix_(rows, outputs)], new_b[outputs] = w, b
                else:
                    new_w[rows], new_b[:] = w, b
            network.gate_values(target)[:] = gates if network.gates else 0

        gates = ensemble.members[member].gates
        copy((weights, biases), 1 if gates is None else gates, state.theta)
        rowwise = OPTIMIZERS[recipe.optimizer].rowwise
        if earlier and self.network:
            state.steps = earlier.steps
            state.memory = deepcopy(earlier.memory) if len(earlier.first) == len(state.first) else {}
            for sums, target in ((earlier.first, state.first), (earlier.second, state.second)):
                copy(self.network.split(sums), self.network.gate_values(sums), target)
            if rowwise:
                network.split(state.second)[0][0][:] = 0
                state.second[inputs] = earlier.second[: len(inputs)]
        elif rowwise and self.rows and not self.states:
            state.second[inputs] = _USUAL_SQUARE * _rows_with_inputs(model.encoder, self.rows)

        new = np.setdiff1d(np.arange(labels.outputs), outputs)
        if len(new) and not recipe.textbook:
            last_weights, last_biases = (part[-1] for part in network.split(state.theta))
            last_biases[new] = np.median(biases[-1])
            # With weights like the others', words can steer the hidden units towards a new label at once.
            if recipe.hidden:
                random, shape = np.random.default_rng([recipe.seed, 4, member]), (len(last_weights), len(new))
                last_weights[:, new] = random.normal(weights[-1].mean(), weights[-1].std(), shape)
        return state

    def _layers(self, ensemble: Ensemble, member: int, scale: TargetScale | None) -> Layers:
        """A member's layers, with the temperature multiplied in, for targets on this run's `scale`."""
        weights, biases = ensemble.trained_layers()[member]
        if (centre := ensemble.centre) is not None:
            weights[-1] = weights[-1] * ensemble.inverse_temperature
            biases[-1] = centre + ensemble.inverse_temperature * (biases[-1] - centre)
        if scale and self.scale:
            (was, old_shift), (now, shift) = (
                own.on_logits(ensemble.output_activation) for own in (self.scale, scale)
            )
            weights[-1], biases[-1] = (
                weights[-1] * (was / now),
                biases[-1] * (was / now) + (old_shift - shift) / now,
            )
        return weights, biases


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

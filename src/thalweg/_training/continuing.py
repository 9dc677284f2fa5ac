"""`partial_fit`: one more epoch, on rows that may bring new words and new labels."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import serial_blas
from thalweg._encoding.blocks import Lesson
from thalweg._encoding.encoder import Encoder, read_input
from thalweg._encoding.labels import Labels
from thalweg._encoding.text.block import TextBlock
from thalweg._engines.interface import Examples, State
from thalweg._errors import DivergenceError, InputError
from thalweg._maths.network import Network
from thalweg._model.model import Model
from thalweg._training import finishing, loop
from thalweg._training.account import Account
from thalweg._training.counting import count_more
from thalweg._training.fit import assemble, pose, with_rate
from thalweg._training.loop import Descent
from thalweg._training.material import Given, Study
from thalweg._training.options import Options
from thalweg._training.problem import Problem, constant_guess
from thalweg._training.progress import Observer
from thalweg._training.recipe import Recipe, most_terms, resolve
from thalweg._training.runners import MemoryRunner
from thalweg._training.stability import stable_limit
from thalweg._training.targets import Scale, Targets, mean_one

_SETTABLE = ("learning_rate", "batch_size", "dropout", "input_dropout", "weight_decay", "momentum", "shuffle")
_CALM = 15
_USUAL_SQUARE = 1e-5  # about what a row of a finished run added to the accumulator of each of its words


@dataclass(frozen=True)
class Momentum:
    """The optimizer's sums between calls. A model that was fitted or loaded starts without them."""

    first: NDArray[Any]
    second: NDArray[Any]
    steps: int


def begin(given: Given, options: Options, observer: Observer) -> Model:
    """An untrained model, whose encoder and recipe come from the first rows."""
    options = replace(options, validation_fraction=0.0)
    with serial_blas():
        study = Study(given, options, observer)
        material = study.material()
        traits = material.traits()
        recipe = resolve(options, traits)
        # The first rows may not show the classes' true shares, so biases start level and are free to move.
        problem = pose(material, replace(recipe, fixed_biases=False), options, level=not given.regression)
        problem, race = with_rate(problem, options, traits, observer)
        descent = Descent.begin(problem)
        account = Account(options, study, material, traits, problem, race, descent)
        model = assemble(account, material, problem, descent)
    # The first epoch is on these same rows, and the material's encoder remembers their vectors.
    summary = model.summary | {"rows": 0, "outcome": "finished"}
    return replace(model, encoder=material.encoder, summary=summary)


def carry_on(model: Model, kept: Momentum | None, given: Given, options: Options) -> tuple[Model, Momentum]:
    """A new model, one epoch further on. `model` is untouched, whatever goes wrong."""
    X, labels = read_input(given.X), model.labels.extended(given.y, given.classes)
    targets = Targets.read(labels, given.y, X.shape[0], given.sample_weight, options.class_weight)
    counted = targets.counted()
    recipe = _recipe(model, options, int(counted.sum()))
    texts = sum(isinstance(block, TextBlock) for block in model.encoder.blocks)
    room = 2 * most_terms(replace(options, hidden=recipe.hidden), labels.outputs, texts)
    lesson = Lesson(counted, targets.sides(counted), recipe.textbook, room)
    encoder, places = model.encoder.extended(X, lesson, options.threads)

    stored = model.summary.get("scale")
    scale = stored and Scale(np.array(stored["centre"]), np.array(stored["spread"])).covering(
        targets.y[counted]
    )
    x = encoder.as_matrix(encoder.inputs(X, options.threads))
    examples = Examples(
        x, scale.applied(targets.y) if scale else targets.y, mean_one(targets.weight, counted)
    )
    network = recipe.network(encoder.n_inputs, labels.outputs, labels.head)
    state = _widened(model, kept, network, labels, places, scale, recipe)
    if kept is None and recipe.optimizer == "hybrid" and model.summary["rows"]:
        state.second[places] = _USUAL_SQUARE * _rows_with_inputs(model.encoder, model.summary["rows"])

    centre, start = constant_guess(labels.head, examples, counted), state.theta.copy()
    rows = np.flatnonzero(counted)
    problem = Problem(recipe, network, examples, rows, centre, lambda _: start.copy(), None, options.threads)
    with serial_blas():
        ceiling = loop.BLOWN_UP * max(problem.sample_loss(start), problem.constant_loss)
        descent = Descent([state], recipe.learning_rate, ceiling)
        loop.run(descent, problem, MemoryRunner(problem), may_roll_back=options.learning_rate is None)
        if descent.outcome == "diverged" or not problem.sample_loss(descent.states[0].theta) <= ceiling:
            raise DivergenceError(descent.rate, stable_limit(problem, State.at(start, recipe.seed)))

    state = descent.states[0]
    layers = network.split(state.theta)
    if scale:
        finishing.fold_scale(layers, scale)
        descent.history["loss"][0] *= float(np.mean(scale.spread**2))
    history = {name: [*model.history[name], *entries] for name, entries in descent.history.items()}
    # The held-out score was of other weights.
    summary = model.summary | {"rows": model.summary["rows"] + len(rows), "score": None, "baseline": None}
    summary["layer_gradients"] = [*model.summary["layer_gradients"], *descent.layer_gradients]
    if scale:
        summary["scale"] = scale.stored()
    chosen = model.recipe | _asked(options)
    chosen |= {"learning_rate": descent.rate, "epochs": len(history["loss"]), "averaging": 0.0}
    records = count_more(model, encoder, places, X, x, targets, options.threads)
    weights, biases = layers
    further = Model(
        encoder.forgetful(), labels, model.activation, weights, biases, chosen, history, summary, records
    )
    return further, Momentum(state.first, state.second, state.steps)


def _asked(options: Options) -> dict[str, Any]:
    return {name: value for name in _SETTABLE if (value := getattr(options, name)) is not None}


def _recipe(model: Model, options: Options, rows: int) -> Recipe:
    """The model's own recipe for one epoch, but for what the caller has set."""
    settings = {field.name: model.recipe[field.name] for field in fields(Recipe)}
    for name in ("hidden", "activation", "optimizer"):
        if getattr(options, name) not in (None, settings[name]):
            raise InputError(
                f"partial_fit cannot change {name} from {settings[name]!r}. Put it back, or call fit."
            )
    trained, per_word = model.summary["rows"], settings["optimizer"] == "hybrid"
    if trained and settings["averaging"] and not per_word:
        # The weights are an average, far calmer than the steps were. The old rate would scatter them again.
        settings["learning_rate"] /= _CALM
    settings |= _asked(options)
    if settings["batch_size"] == "full":
        settings["batch_size"] = rows
    elif options.batch_size is None:
        eager = rows < 1000 and (per_word or trained < 1000)  # few rows still make several steps
        settings["batch_size"] = min(32, max(rows // 8, 1)) if eager else max(settings["batch_size"], 32)
    once: dict[str, Any] = {
        "epochs": 1,
        "members": 1,
        "averaging": 0.0,
        "patience": 0,
        "schedule": "constant",
    }
    seed = (settings["seed"] + len(model.history["loss"])) % 2**31
    once |= {"hidden": model.network.widths[1:-1], "seed": seed, "fixed_biases": False}
    return Recipe(**(settings | once))


def _widened(
    model: Model, kept: Momentum | None, network: Network, labels: Labels, inputs: NDArray[np.intp],
    scale: Scale | None, recipe: Recipe,
) -> State:  # fmt: skip
    """The model's weights in `network`, where its inputs are at `inputs`. New words start at zero."""
    state = State.on(
        np.zeros(network.n_parameters, np.float32 if recipe.engine == "fused" else float), recipe.seed
    )
    old, (weights, biases) = model.network, (list(model.weights), list(model.biases))
    if scale:
        weights[-1], biases[-1] = weights[-1] / scale.spread, (biases[-1] - scale.centre) / scale.spread
    outputs = np.array([labels.place(label) for label in model.labels.classes])
    if labels.task == "binary":
        outputs = np.zeros(1, np.intp)
    elif model.labels.task == "binary":  # a sigmoid of z is a softmax of (−z/2, z/2)
        weights[-1], biases[-1], kept = weights[-1] * [-0.5, 0.5], biases[-1] * [-0.5, 0.5], None

    def copy(layers: finishing.Layers, target: NDArray[Any]) -> None:
        for layer, (w, b, new_w, new_b) in enumerate(zip(*layers, *network.split(target), strict=True)):
            rows = inputs if layer == 0 else np.arange(len(w))
            if layer == len(weights) - 1:
                new_w[np.ix_(rows, outputs)], new_b[outputs] = w, b
            else:
                new_w[rows], new_b[:] = w, b

    copy((weights, biases), state.theta)
    if kept:
        state.steps = kept.steps
        copy(old.split(kept.first), state.first)
        copy(old.split(kept.second), state.second)
        if recipe.optimizer == "hybrid":
            network.split(state.second)[0][0][:] = 0
            state.second[inputs] = kept.second[: len(inputs)]

    new = np.setdiff1d(np.arange(labels.outputs), outputs)
    if len(new) and not recipe.textbook:
        last_weights, last_biases = (part[-1] for part in network.split(state.theta))
        last_biases[new] = np.median(biases[-1])
        if (
            recipe.hidden
        ):  # with weights like the others', words can steer the hidden units towards it at once
            random = np.random.default_rng([recipe.seed, 4])
            last_weights[:, new] = random.normal(
                weights[-1].mean(), weights[-1].std(), (len(last_weights), len(new))
            )
    return state


def _rows_with_inputs(encoder: Encoder, rows: int) -> NDArray[np.float64]:
    """How many training rows had each input; where that is not known, an even share."""
    if encoder.matrix:
        return np.full(encoder.n_inputs, rows / 100)
    counts = [
        b.rows if isinstance(b, TextBlock) else np.full(b.width, rows / b.width) for b in encoder.blocks
    ]
    if encoder.embedding:
        counts.append(np.full(encoder.embedding.width, rows))
    return np.concatenate(counts, dtype=np.float64)

"""What a model is: as the dictionary of `info --json`, and as the lines of a model card."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from thalweg._features.encoder import numbered_columns
from thalweg._model.model import Model
from thalweg._model.parameters import restored
from thalweg._model.trust.description import describe_rule
from thalweg._parameters.table import DECLARED
from thalweg._schema.column import Column
from thalweg._wording import METRIC_NAMES, counted, listed, quoted, written_score

Record = dict[str, Any]

_TASKS = {
    "binary": "one of two classes",
    "multiclass": "one class a row",
    "multilabel": "any number of labels a row",
}
_RESOLVED = ("loss", "optimizer", "learning_rate", "batch_size", "epochs")
_ABOUT_ROWS = {"group": "grouped by", "time": "ordered in time by", "weight": "weighted by"}
_MOST_NAMED = 40
_LEAST_EARLIER = 0.05  # of the rows. Fewer others may be no more than the error in counting them


def info(model: Model) -> Record:
    """Everything in it is as JSON would give it back. docs/command.md lists the keys."""
    labels, summary, recipe = model.labels, model.summary, model.recipe
    given = restored(summary.parameters, DECLARED)
    record = {
        "task": labels.task,
        "target": labels.name,
        "unit": labels.unit or None,
        "classes": None if labels.task == "regression" else labels.classes,
        "inputs": model.encoder.n_features,
        "columns": [
            {"name": own.name, "role": own.role, "unit": own.unit or None, "spelling": own.style or None}
            for own in input_columns(model)
            if own.role != "ignore"
        ],
        "ignored": [own.name for own in model.encoder.columns if own.role == "ignore"],
        **{name: getattr(model.seen, name) for name in _ABOUT_ROWS},
        "rule": rule_record(model),
        "constraints": model.encoder.directions,
        "rows": summary.rows,
        "earlier_rows": summary.earlier_rows,
        "model_labelled": (teaching := summary.teaching or summary.earlier_teaching) and vars(teaching),
        "score": _score(model),
        "network": {
            "widths": model.network.widths,
            "activation": recipe.activation,
            "members": recipe.members,
            "embedding": recipe.embedding,
        },
        "settings": {name: value for name, value in given.items() if value != DECLARED[name].default},
        "recipe": {name: getattr(recipe, name) for name in _RESOLVED},
        "finished": summary.outcome != "interrupted",
        "notes": summary.notes,
        "version": summary.version,
    }
    return json.loads(json.dumps(record), parse_constant=lambda _: None)


def input_columns(model: Model) -> list[Column]:
    """The columns that training had, in order. Those of a matrix are numbered, but not of a sparse one."""
    encoder = model.encoder
    if encoder.columns or (encoder.matrix and encoder.matrix.form == "sparse"):
        return encoder.columns
    return [Column(name, "number") for name in model.summary.columns or ()] or numbered_columns(
        encoder.n_inputs
    )


def rule_record(model: Model) -> Record | None:
    """The rule's limits, and how it did on held-out rows."""
    if not (rule := model.rule):
        return None
    classes = model.labels.classes
    names = ("precision", "confidence", "novelty", "rows", "answered", "right")
    return {name: getattr(rule, name) for name in names} | {
        "weak_classes": {classes[place]: share for place, share in rule.weak_classes},
        "costs": None if rule.costs is None else dict(zip(classes, rule.costs.tolist(), strict=True)),
    }


def _score(model: Model) -> Record | None:
    summary = model.summary
    if summary.score is None:
        return None
    return {
        "metric": summary.metric,
        "value": summary.score,
        "interval": model.score_interval,
        "baseline": summary.baseline,
        "weighted": model.weighted,
        "rows": summary.held_out_rows,
        "held_out": model.recipe.reasons.get("validation_fraction"),
        "folds": model.fold_scores,
    }


def model_card(model: Model) -> Iterator[tuple[str, str]]:
    """The same in words: sentences, each after a short title. An empty title continues the one before."""
    facts = info(model)
    target, classes = facts["target"], facts["classes"]
    what = _TASKS.get(facts["task"]) or counted(model.labels.outputs, "number")
    yield "Predicts", f"{target}: " * bool(target) + what + f", in {facts['unit']}" * bool(facts["unit"])
    if classes:
        yield "Classes", listed(classes, _MOST_NAMED)
    yield from zip(["Needs", *[""] * 4], _columns(facts), strict=False)
    if facts["ignored"]:
        yield "Ignores", listed(facts["ignored"], _MOST_NAMED)
    yield from describe_rule(model)
    if constraints := facts["constraints"]:
        ways = (
            f"never {'falls' if way > 0 else 'rises'} as {name} rises" for name, way in constraints.items()
        )
        subject = f"the probability of {classes[1]!r}" if classes else "the prediction"
        yield "Monotone", f"{subject} {', and '.join(ways)}"
    yield "Trained", ", ".join(_training(facts))
    yield from describe_teaching(model)
    yield from describe_score(model)
    if held_out := facts["score"] and facts["score"]["held_out"]:
        yield "Held out", held_out
    network = facts["network"]
    shape = "-".join(f"{width:,}" for width in network["widths"])
    activation = f", {network['activation']}" * (len(network["widths"]) > 2)
    yield (
        "Network",
        shape + activation + f", with the encoder {network['embedding']}" * bool(network["embedding"]),
    )
    if isinstance(facts["settings"].get("roles"), dict):  # which the lines of the columns have given
        del facts["settings"]["roles"]
    yield "Settings", _assignments(facts["settings"]) or "the defaults"
    yield "Recipe", _assignments(facts["recipe"])
    yield "Version", f"trained by Thalweg {facts['version']}"


def describe_teaching(model: Model) -> Iterator[tuple[str, str]]:
    """How many rows were model-labelled and by what, if any were."""
    if not (teaching := model.summary.teaching or model.summary.earlier_teaching):
        return
    teacher = f"the teacher {teaching.teacher}" if teaching.teacher else "a linear model of their words"
    true = model.summary.rows - teaching.rows
    sources = [counted(true, "true label")] * (true > 0) + ["the classes' descriptions"] * teaching.described
    text = f"{counted(teaching.rows, 'row')} model-labelled by {teacher}{', tuned,' * teaching.tuned} "
    yield (
        "Taught",
        text + ("from " + " and ".join(sources) if model.summary.teaching else "in an earlier run"),
    )


def describe_score(model: Model) -> Iterator[tuple[str, str]]:
    """The held-out score, and the folds' if there are any."""
    metric, folds = model.summary.metric, model.fold_scores
    name, written = METRIC_NAMES[metric], partial(written_score, metric)
    if score := _score(model):
        text, ends = f"{'weighted ' * score['weighted']}{name} {written(score['value'])}", score["interval"]
        text += f" on {counted(score['rows'], 'held-out row')}"
        text += f" (95% interval {written(ends[0])} to {written(ends[1])})" if ends else ""
        text += "" if score["baseline"] is None else f"; a constant guess gets {written(score['baseline'])}"
        yield "Score", text
    elif not folds:
        yield "Score", "not measured, as no rows were held out. Use thalweg evaluate on other rows"
    if folds:
        mean = written(sum(folds) / len(folds))
        yield "Folds", f"{name} {mean} on average: {', '.join(map(written, folds))}"


def _training(facts: Record) -> Iterator[str]:
    yield counted(facts["rows"], "row")
    if (earlier := facts["earlier_rows"]) > _LEAST_EARLIER * facts["rows"]:
        yield f"after a model of {earlier:,} others"
    elif earlier:
        yield "after an earlier model"
    yield from (f"{verb} {quoted(facts[name])}" for name, verb in _ABOUT_ROWS.items() if facts[name])
    if not facts["finished"]:
        yield "until it was interrupted"


def _columns(facts: Record) -> Iterator[str]:
    by_role: dict[str, list[str]] = {}
    for column in facts["columns"]:
        by_role.setdefault(column["role"], []).append(
            column["name"] + f" (in {column['unit']})" * bool(column["unit"])
        )
    for role, names in by_role.items():
        rest = len(names) - _MOST_NAMED
        yield f"{role}: {', '.join(names[:_MOST_NAMED])}" + f" and {rest:,} more" * (rest > 0)
    if not by_role:
        yield f"a sparse matrix of {counted(facts['inputs'], 'column')}"


def _assignments(settings: Record) -> str:
    return ", ".join(
        f"{name}={value:g}" if type(value) is float else f"{name}={value}" for name, value in settings.items()
    )

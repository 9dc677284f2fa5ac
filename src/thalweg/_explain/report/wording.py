"""What the report says of a model's loss, its rate, and how far to trust it."""

import math
from collections.abc import Iterator
from statistics import fmean

from thalweg._explain.naming import figure, score
from thalweg._explain.report.examination import COVERAGE, NOVEL, Examination
from thalweg._maths.losses import LOSSES
from thalweg._model.model import Model
from thalweg._model.trust.description import describe_rule
from thalweg._wording import METRIC_NAMES, counted, quoted

_FIGURES = {"macro_f1": "macro F1", "roc_auc": "ROC AUC", "average_precision": "average precision"}
_ERRORS = {
    "log_loss": "log loss",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "cost": "cost a row",
}


def loss_name(model: Model) -> str:
    recipe = model.recipe
    return LOSSES[recipe.loss].title + f" at {recipe.quantile:g}" * (recipe.loss == "quantile")


def loss_note(model: Model) -> str:
    note, labels = "The training loss is the mean over an epoch's batches, with any dropout on.", model.labels
    if labels.task != "regression" or model.recipe.loss == "cross_entropy":
        return note
    target = quoted(labels.name) if labels.name else "the target"
    if model.recipe.loss not in ("squared_error", "huber"):
        return f"In the units of {target}. {note}"
    example = ""
    if model.recipe.loss == "squared_error" and labels.outputs == 1 and (loss := model.summary.loss):
        example = (
            f", so the held-out {figure(loss)} is a root mean squared error of {figure((2 * loss) ** 0.5)}"
        )
    return f"In the units of {target}, squared{example}. {note}"


def stable_limit(model: Model) -> float | None:
    """As measured when the rate was chosen or, for the caller's own rate, at the end of the run."""
    search = model.summary.rate_search
    limit = search.limit if search else model.summary.final_limit
    return limit if limit and 0 < limit < math.inf else None


def rate_note(model: Model) -> str:
    limit, rate, search = stable_limit(model), model.recipe.learning_rate, model.summary.rate_search
    turns = len(model.summary.rollbacks)
    turned = f" The run turned {counted(turns, 'time')}, and went on more slowly." * (turns > 0)
    if limit is None:
        measured = search or model.summary.final_limit is not None
        return (
            "The loss curved upwards nowhere, so no rate is unstable there." + turned
            if measured
            else "The rate was set and the run was short, so the stable limit was not measured."
        )
    text = f"The rate is {figure(rate / limit)} times the limit of {figure(limit)}, measured "
    text += "near the start." if search else "at the end."
    if search and len(search.trials) == 1:
        text += f" It is a fixed rate, checked for stability over {search.steps} steps. No other was tried."
    if rate > limit and model.recipe.optimizer not in ("sgd", "momentum"):
        text += " This optimizer shortens its steps as gradients grow, so it can outlast the limit."
    return text + turned


def figures(examination: Examination) -> Iterator[tuple[str, str, str]]:
    """Each one's name, its value and its 95% interval."""
    scores = examination.scores
    for key, name in (METRIC_NAMES | _FIGURES | _ERRORS).items():
        if scores.get(key) is not None:
            value, *ends = (
                figure(number)
                if key in _ERRORS
                else f"{number:.3f}"
                if key in _FIGURES
                else score(key, number)
                for number in (scores[key], *(scores["intervals"][key] or ()))
            )
            if key == "average_precision" and "positive_label" in scores:
                name += f" of {quoted(scores['positive_label'])}"
            yield name, value, " to ".join(ends)


def trust(model: Model, examination: Examination | None) -> Iterator[tuple[str, str]]:
    """Sentences, each after a short title."""
    metric = model.summary.metric
    if folds := model.fold_scores:
        each = ", ".join(score(metric, own) for own in folds)
        mean = f"{METRIC_NAMES[metric]} {score(metric, fmean(folds))}"
        yield "Folds", f"{mean} on average over {len(folds)} folds: {each}"
    yield from describe_rule(model)
    if not examination or examination.trained_on:
        return
    if (rule := examination.scores.get("rule")) and rule["right"] is not None:
        yield (
            "Here",
            f"it answers {rule['answered']:.1%} of these rows, {rule['right']:.1%} of them rightly"
            + ", which refutes its promise" * rule["refuted"],
        )
    if examination.covered:
        share, width = examination.covered
        held = f"at {COVERAGE:.0%}, they average {figure(width)} wide and hold {share:.1%} of these rows"
        yield "Intervals", held
    elif model.intervals:
        rows = counted(model.intervals[0].quantiles.rows, "held-out row")
        yield "Intervals", f"calibrated on {rows}, so only other rows can test their coverage"
    if examination.novel is not None:
        unlike = f"over {NOVEL} deviations stranger than the usual held-out row"
        yield "Novelty", f"{examination.novel:.1%} of these rows are {unlike}"

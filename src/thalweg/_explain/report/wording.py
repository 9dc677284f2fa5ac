"""What the report says of a model's loss, its rate, and how far to trust it."""

import math
from collections.abc import Iterator
from statistics import fmean

from thalweg._explain.naming import figure, score
from thalweg._explain.report.examination import COVERAGE, NOVEL, Examination
from thalweg._explain.report.layers import layer_figures
from thalweg._maths.losses import LOSSES
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._maths.table import CUSTOM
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
_BROKEN = {
    "precision": "only {:.0%} of its answers are right here",
    "coverage": "its sets or intervals hold only {:.0%} here",
}
SCORE_NAMES = METRIC_NAMES | _FIGURES | _ERRORS


def loss_name(model: Model) -> str:
    if (recipe := model.recipe).loss == CUSTOM:
        return "custom loss"
    return LOSSES[recipe.loss].title + f" at {recipe.quantile:g}" * (recipe.loss == "quantile")


def loss_note(model: Model) -> str:
    note, labels = "The training loss is the mean over an epoch's batches, with any dropout on.", model.labels
    if labels.task != "regression" or model.recipe.loss in ("cross_entropy", CUSTOM):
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
    """What the chart of the rate and its limit shows."""
    limit, rate, search = stable_limit(model), model.recipe.learning_rate, model.summary.rate_search
    rollbacks = len(model.summary.rollbacks)
    slowed = f" The loss rose {counted(rollbacks, 'time')}, and the run went back and slowed down." * (
        rollbacks > 0
    )
    if limit is None:
        if search or model.summary.final_limit is not None:
            return "The loss curved upwards nowhere, so no rate is unstable there." + slowed
        return "The stable limit was not measured in this run." + slowed
    text = (
        f"The rate of {figure(rate)} is {figure(rate / limit)} times the limit of {figure(limit)}, measured "
    )
    text += "near the start." if search else "at the end."
    if not search and (layers := layer_figures(model)).mostly_idle:
        text += (
            f" By then most of a layer was {layers.idle}, which flattens the loss and so raises the limit."
        )
    if search and len(search.trials) == 1 and not model.recipe.effort:
        text += f" The run began at a fixed rate, checked for stability over {search.steps} steps."
        text += " No other was tried." * (rate == search.trials[0][0])
    if rate > limit and OPTIMIZERS[model.recipe.optimizer].squares:
        text += " This optimizer shortens its steps as gradients grow, so it can outlast the limit."
    return text + slowed


def slice_rows(examination: Examination) -> Iterator[tuple[dict[str, str], int, str, str, str]]:
    """For each weak slice: where it is, its rows, its score with its interval, and any broken promise."""
    key = slice_metric(examination)
    for own in examination.slices:
        broken = (
            _BROKEN[name].format(kept["measured"])
            for name, kept in own["promises"].items()
            if kept["refuted"]
        )
        ends = (written(key, end) for end in own["intervals"][key] or ())
        yield own["where"], own["rows"], written(key, own[key]), " to ".join(ends), ", and ".join(broken)


def slice_metric(examination: Examination) -> str:
    """R² would compare each slice with its own spread, so a regression's slices go by their error."""
    scores = examination.scores
    return "rmse" if scores["task"] == "regression" else "cost" if "cost" in scores else scores["metric"]


def written(key: str, value: float) -> str:
    return figure(value) if key in _ERRORS else f"{value:.3f}" if key in _FIGURES else score(key, value)


def figures(examination: Examination) -> Iterator[tuple[str, str, str]]:
    """Each one's name, its value and its 95% interval."""
    scores = examination.scores
    for key, name in SCORE_NAMES.items():
        if scores.get(key) is not None:
            value, *ends = (written(key, own) for own in (scores[key], *(scores["intervals"][key] or ())))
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
    # The model from before the refit has only its costs, so held-out rows say nothing of abstaining.
    if (rule := examination.scores.get("rule")) and rule["promised"] and rule["right"] is not None:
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

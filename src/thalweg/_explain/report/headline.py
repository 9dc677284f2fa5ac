"""The score that the report leads with, and what it says of it."""

import math
from typing import NamedTuple

from thalweg._explain.naming import figure, score
from thalweg._explain.report.examination import Examination
from thalweg._explain.report.wording import loss_name
from thalweg._maths.table import is_absent
from thalweg._model.model import Model
from thalweg._wording import METRIC_NAMES


class HeadlineScore(NamedTuple):
    """A score beside a constant guess's. `rows` says in words which rows gave it."""

    score: float
    baseline: float
    low: float  # of its 95% interval
    high: float
    loss: float | None
    baseline_loss: float | None
    rows: str
    unseen: bool = True
    weighted: bool = False


def headline_score(model: Model, examination: Examination | None) -> HeadlineScore | None:
    """The score on the examined rows, unless the model trained on them and has a held-out score."""
    summary = model.summary
    if examination and not (examination.trained_on and summary.score is not None):
        scores = examination.scores
        if scores["interval"] and math.isfinite(value := scores[scores["metric"]]):
            kind = "held-out" if examination.held_out else "training" if examination.trained_on else "given"
            (low, high), rows = scores["interval"], f"{scores['rows']:,} {kind} rows"
            guess, losses = scores["baseline"], (scores["loss"], scores["baseline_loss"])
            if examination.held_out and summary.baseline is not None:  # the guess that `train` printed
                guess = summary.baseline
            return HeadlineScore(
                value, guess, low, high, *losses, rows, not examination.trained_on, scores["weighted"]
            )
    if summary.score is None:
        return None
    value, count = summary.score, max(summary.held_out_rows, 1)
    spread = 2 * abs(1 - value) if summary.metric == "r2" else math.sqrt(abs(value * (1 - value)))
    margin = 1.96 * spread / count**0.5  # for a model that has no interval stored
    low, high = model.score_interval or (value - margin, min(value + margin, 1))
    losses, rows = (summary.loss, summary.baseline_loss), f"{count:,} held-out rows"
    return HeadlineScore(value, summary.baseline or 0.0, low, high, *losses, rows, weighted=model.weighted)


def has_class_weights(model: Model) -> bool:
    return "class_weight" in (model.summary.parameters or {})


def verdict(model: Model, headline: HeadlineScore | None, examination: Examination | None) -> tuple[str, str]:
    """The report's first sentence, and the facts behind it."""
    metric = model.summary.metric
    if headline is None:
        return (
            "How good it is has not been measured",
            "No held-out rows scored these weights, so they cannot be compared with a constant guess.",
        )
    ours, theirs = score(metric, headline.score), score(metric, headline.baseline)
    name = "weighted " * headline.weighted + METRIC_NAMES[metric]
    facts = f"Its {name} is {ours} on {headline.rows}, where a constant guess gets {theirs}."
    if not headline.unseen:
        return "Only training rows have scored it", f"{facts} That flatters it, since it learned from them."
    facts += f" Its 95% interval is {score(metric, headline.low)} to {score(metric, headline.high)}."
    by_weight = ", by weight" * headline.weighted

    if model.rule and model.rule.costs is not None:
        return _by_cost(examination, facts)
    own_loss = model.recipe.loss != "squared_error" and not is_absent(model.recipe.loss)
    if metric == "r2" and own_loss and headline.loss and headline.baseline_loss:
        facts += (
            f" But it was trained for its {loss_name(model)}, which is {figure(headline.loss)}"
            f" where the best constant's is {figure(headline.baseline_loss)}."
        )
        if (gain := (headline.baseline_loss - headline.loss) / abs(headline.baseline_loss)) > 0.02:
            return f"Its {loss_name(model)} is {_percent(gain)} below a constant guess's{by_weight}", facts
    elif headline.low > headline.baseline:
        origin = 0 if metric == "r2" else headline.baseline
        gain = max((headline.score - origin) / (1 - origin), 0)
        if metric == "r2":
            return f"It explains {_percent(gain)} of the variance{by_weight}", facts
        return f"It makes {_percent(gain)} fewer mistakes than a constant guess{by_weight}", facts
    elif metric == "accuracy" and has_class_weights(model):
        if examination is None or examination.trained_on:
            return "Its class weights make accuracy a poor measure of it", facts
        if examination.ranks_well:
            recalls = [
                line["recall"] for line in examination.scores["per_class"] if line["recall"] is not None
            ]
            facts += (
                f" Its class weights trade accuracy for recall, of which a guess gets {1 / len(recalls):.0%}."
            )
            return f"It finds {sum(recalls) / len(recalls):.0%} of each class's rows, on average", facts
    elif examination and examination.ranks_well and not examination.trained_on:
        facts += (
            f" Its probabilities do rank the rows, with a ROC AUC of {examination.scores['roc_auc']:.3f}."
        )
        return "It ranks rows well, but is not clearly right more often than a constant guess", facts
    return "It is not clearly better than a constant guess", facts


def _by_cost(examination: Examination | None, facts: str) -> tuple[str, str]:
    """A model with costs gives up accuracy on purpose."""
    if examination is None or examination.trained_on:
        return "Its costs make accuracy a poor measure of it", facts
    scores = examination.scores
    cost, guess, interval = scores["cost"], scores["baseline_cost"], scores["intervals"]["cost"]
    facts += f" Its mistakes cost {figure(cost)} a row, and the cheapest constant guess's {figure(guess)}."
    if interval and interval[1] < guess:
        return f"Its mistakes cost {_percent(1 - cost / guess)} less than a constant guess's", facts
    return "Its answers are not clearly cheaper than a constant guess", facts


def _percent(gain: float) -> str:
    return f"{gain:.0%}" if gain < 0.995 or gain == 1 else "over 99%"

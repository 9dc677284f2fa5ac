"""The report's plain sentences: how good the model is, how well it fitted, and what to try next."""

import math
from typing import Any, NamedTuple

from thalweg._explain.naming import METRICS, figure, score
from thalweg._explain.report.examination import Examination
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._model.model import Model
from thalweg._wording import counted

_FEW_ROWS, _FEW_ROWS_A_LABEL = 5000, 50
_EMBEDDING = "--embedding sentence-transformers/all-MiniLM-L6-v2"


class Standing(NamedTuple):
    """The score that the report leads with."""

    score: float
    baseline: float
    low: float  # of its 95% interval
    high: float
    rows: str
    unseen: bool


class Sentences(NamedTuple):
    headline: str
    quality: str
    fit: str
    tips: list[tuple[str, str]]  # each with a flag to try, or none


def standing(model: Model, examination: Examination | None) -> Standing | None:
    summary, scores = model.summary, examination.scores if examination else {}
    given = None
    if examination and scores["interval"] and math.isfinite(scores[scores["metric"]]):
        kind = "held-out" if examination.held_out else "training" if examination.trained_on else "given"
        rows, unseen = f"{scores['rows']:,} {kind} rows", not examination.trained_on
        low, high = scores["interval"]
        given = Standing(scores[scores["metric"]], scores["baseline"], low, high, rows, unseen)
    if summary.score is None or (given and given.unseen and examination and not examination.held_out):
        return given
    # The score that `train` printed, which weighs rows as the caller did.
    value, count = summary.score, max(summary.held_out_rows, 1)
    if given and given.unseen:
        low, high = given.low - given.score + value, given.high - given.score + value
    else:
        spread = 2 * abs(1 - value) if summary.metric == "r2" else math.sqrt(abs(value * (1 - value)))
        low, high = value - 1.96 * spread / count**0.5, value + 1.96 * spread / count**0.5
    return Standing(value, summary.baseline or 0.0, low, min(high, 1), f"{count:,} held-out rows", True)


def sentences(
    model: Model, standing: Standing | None, examination: Examination | None, records: list[dict[str, Any]]
) -> Sentences:
    headline, quality = _quality(model, standing)
    fit, tips = _fit(model, standing)
    rows, labels = model.summary.rows, model.labels.outputs
    few = rows < max(_FEW_ROWS, _FEW_ROWS_A_LABEL * labels)
    if few and any(isinstance(block, TextEncoder) for block in model.encoder.encoders):
        if model.recipe.embedding in (None, "auto"):
            tips.append(
                ("With few texts, a pretrained encoder often gains more than any setting:", _EMBEDDING)
            )
    elif examination and any(2 * idle > units for idle, units in examination.units):
        tips.append(("Over half of a layer's units are idle, so try a lower rate:", _slower(model)))
    top = records[:20]
    if 2 * (unproven := sum(record["verdict"] == "unproven" for record in top)) > len(top):
        tips.append(
            (f"Read the findings with care: {unproven} of the {len(top)} strongest are unproven.", "")
        )
    if not tips:
        tips.append(
            ("Read the mistakes: a missing column or wrong labels will cost more than any setting.", "")
        )
    return Sentences(headline, quality, fit, tips)


def _quality(model: Model, standing: Standing | None) -> tuple[str, str]:
    metric = model.summary.metric
    if standing is None:
        return (
            "How good it is has not been measured",
            "No held-out rows scored these weights, so they cannot be compared with a constant guess.",
        )
    ours, theirs = score(metric, standing.score), score(metric, standing.baseline)
    facts = f"Its {METRICS[metric]} is {ours} on {standing.rows}, where a constant guess gets {theirs}."
    if not standing.unseen:
        return "Only training rows have scored it", f"{facts} That flatters it, since it learned from them."
    facts += f" Its 95% interval is {score(metric, standing.low)} to {score(metric, standing.high)}."
    if standing.low <= standing.baseline:
        return "It is not clearly better than a constant guess", facts
    origin = 0 if metric == "r2" else standing.baseline
    gain = max((standing.score - origin) / (1 - origin), 0)
    percent = f"{gain:.0%}" if gain < 0.995 or gain == 1 else "over 99%"
    if metric == "r2":
        return f"It explains {percent} of the variance", facts
    return f"It makes {percent} fewer mistakes than a constant guess", facts


def _fit(model: Model, standing: Standing | None) -> tuple[str, list[tuple[str, str]]]:
    history, metric, epochs = model.history, model.summary.metric, len(model.history.loss)
    if not epochs:
        return "Training stopped within its first epoch, so it has underfitted.", [("Let it finish.", "")]
    held = [loss for loss in history.validation_loss if loss is not None]
    watched = held if len(held) == epochs else history.loss
    falling = (
        model.summary.outcome != "stopped"
        and len(watched) > 1
        and watched[-1] < 0.98 * min(watched[: -max(len(watched) // 10, 1)])
    )
    longer = [("Train for longer:", f"--epochs {2 * epochs}")]
    if standing is None or not standing.unseen:
        tips = [("Score it on rows that it has not seen, by passing them to the report.", "")]
        return "Without unseen rows, there is no telling whether it under- or overfitted.", tips
    kept = min(model.recipe.best_epoch or epochs, epochs) if len(held) == epochs else epochs
    trained, best = history.score[kept - 1], held.index(min(held)) + 1 if held else epochs
    gap = f"{score(metric, trained)} during training against {score(metric, standing.score)} on unseen rows"
    stopping = f" Early stopping chose epoch {kept}, where the held-out loss was lowest." * (kept < epochs)
    if len(held) == epochs and held[kept - 1] > 1.05 * held[best - 1]:
        tips = [("Stop sooner:", f"--epochs {best}")]
        return f"It overfitted: the held-out loss was lowest at epoch {best}, and then rose.", tips
    if falling and len(held) == epochs:
        return "It underfitted: the held-out loss was still falling when training ended.", longer
    if trained > standing.high and 1 - trained < 0.75 * (1 - standing.score):
        how = "It overfitted" if standing.low <= standing.baseline else "It overfits somewhat"
        return f"{how}, with {gap}.{stopping}", [
            ("Label more rows, which is the surest cure for overfitting.", "")
        ]
    if falling:
        return "It underfitted: the loss was still falling when training ended.", longer
    if trained - standing.baseline < 0.1 * (1 - standing.baseline):
        tips = [("Check that the columns can tell the target at all, and then try", "--hidden 256,256")]
        return "It underfitted: even its training rows are barely predicted.", tips
    return f"It shows no clear sign of under- or overfitting, with {gap}.{stopping}", []


def _slower(model: Model) -> str:
    return f"--learning-rate {model.recipe.learning_rate / 3:.2g}"


def stable_limit(model: Model) -> float | None:
    """As measured before the race or, for the caller's own rate, at the end of the run."""
    search = model.summary.rate_search
    limit = search.limit if search else model.summary.final_limit
    return limit if limit and 0 < limit < math.inf else None


def rate_sentence(model: Model) -> str:
    limit, rate, race = stable_limit(model), model.recipe.learning_rate, model.summary.rate_search
    turns = len(model.summary.rollbacks)
    turned = f" The run turned {counted(turns, 'time')}, and went on more slowly." * (turns > 0)
    if limit is None:
        measured = race or model.summary.final_limit is not None
        return (
            "The loss curved upwards nowhere, so no rate is unstable there." + turned
            if measured
            else "The rate was set and the run was short, so the stable limit was not measured."
        )
    text = f"The rate is {figure(rate / limit)} times the limit of {figure(limit)}, measured "
    text += "near the start." if race else "at the end."
    if rate > limit and model.recipe.optimizer not in ("sgd", "momentum"):
        text += " This optimizer shortens its steps as gradients grow, so it can outlast the limit."
    return text + turned

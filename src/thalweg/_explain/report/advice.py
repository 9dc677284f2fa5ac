"""How well the model fitted, and what to try next."""

from typing import Any, NamedTuple

from thalweg._explain.naming import figure, score
from thalweg._explain.report.examination import Examination
from thalweg._explain.report.headline import HeadlineScore, has_class_weights
from thalweg._explain.report.layers import kept_epoch, layer_figures
from thalweg._explain.report.wording import stable_limit
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._messages import Either, Parameter
from thalweg._model.model import Model

_FEW_ROWS, _FEW_ROWS_A_LABEL = 5000, 50
_NEARLY_PERFECT = 0.99
_TENFOLD = 10  # a rate this many times above or below the usual one is far from it
_FEW_UNITS = 16
AUDIT = Either("thalweg.cross_validate(model, X, y).suspects", "thalweg audit FILE --target COLUMN")


class Tip(NamedTuple):
    text: str
    code: Parameter | Either | None = None


class Advice(NamedTuple):
    fit: str
    tips: list[Tip]


def advise(
    model: Model,
    headline: HeadlineScore | None,
    examination: Examination | None,
    records: list[dict[str, Any]],
) -> Advice:
    fit, tips = _fit(model, headline, examination)
    fits_well = not tips
    beats_a_guess = headline is not None and headline.low > headline.baseline
    if not beats_a_guess and (diagnosis := layer_figures(model).diagnosis):
        tips.insert(0, Tip(diagnosis))
    perfect = headline is not None and headline.unseen and headline.score >= _NEARLY_PERFECT
    few = model.summary.rows < max(_FEW_ROWS, _FEW_ROWS_A_LABEL * model.labels.outputs)
    texts = any(column.role == "text" for column in model.encoder.used)
    if few and texts and not (perfect or model.summary.teaching) and model.recipe.embedding in (None, "auto"):
        encoder = Parameter("embedding", "intfloat/e5-small-v2")
        tips.append(Tip("With few texts, a pretrained encoder often gains more than any setting:", encoder))
    top = records[:20]
    if 2 * (unproven := sum(record["verdict"] == "unproven" for record in top)) > len(top):
        tips.append(Tip(f"Read the findings with care: {unproven} of the {len(top)} strongest are unproven."))
    if perfect:
        tips.append(
            Tip("With so high a score, check that it leans only on what you will know when you predict.")
        )
    elif fits_well:
        tips.append(
            Tip(
                "A missing column or wrong labels will cost more than any setting. List the doubtful ones:",
                AUDIT,
            )
        )
    return Advice(fit, tips)


def _fit(model: Model, headline: HeadlineScore | None, examination: Examination | None) -> Advice:
    history, metric, epochs = model.history, model.summary.metric, len(model.history.loss)
    if not epochs:
        return Advice("It has not been trained for a whole epoch.", [Tip("Let it finish one or more.")])
    if headline is None or not headline.unseen:
        tips = [Tip("Hold out some rows to score it on:", Parameter("validation_fraction", 0.2))]
        if model.summary.earlier_rows or model.summary.teaching:  # there may be no row to hold out
            evaluate = Either("model.evaluate(X, y)", "thalweg evaluate MODEL FILE")
            tips = [Tip("Score it on rows that no run has trained on:", evaluate)]
        return Advice("Without unseen rows, there is no telling whether it under- or overfitted.", tips)
    if model.summary.teaching:
        fit = (
            "Its training curves show agreement with its teacher, so they cannot tell whether it overfitted."
        )
        return Advice(fit, [Tip("Label more rows, which improves both the teacher and the model.")])
    held = [loss for loss in history.validation_loss if loss is not None]
    watched = held if (validated := len(held) == epochs) else history.loss
    kept = kept_epoch(model)
    trained, best = history.score[kept - 1], watched.index(min(watched)) + 1
    gap = f"{score(metric, trained)} during training against {score(metric, headline.score)} on unseen rows"
    gap += f". Early stopping chose epoch {kept}, where the held-out loss was lowest" * (
        kept == best < epochs
    )
    fine = Advice(f"It shows no clear sign of under- or overfitting, with {gap}.", [])
    if headline.score >= _NEARLY_PERFECT:
        return fine

    barely = _barely_learned(model, headline, examination, kept)
    if advice := _wrong_rate(model, barely, improving=best == epochs):
        return advice
    if validated and held[kept - 1] > 1.05 * held[best - 1]:
        tips = [Tip("Stop sooner:", Parameter("epochs", best))]
        return Advice(f"It overfitted: the held-out loss was lowest at epoch {best}, and then rose.", tips)
    before = watched[: -max(epochs // 10, 1)]
    falling = model.summary.outcome != "stopped" and before and watched[-1] < 0.98 * min(before)
    overfits = trained > headline.high and 1 - trained < 0.75 * (1 - headline.score)
    if falling and (validated or not overfits):
        tips = [Tip("Train for longer:", Parameter("epochs", 2 * epochs))]
        return Advice(
            f"It underfitted: the {'held-out ' * validated}loss was still falling at the end.", tips
        )
    if overfits:
        how = "It overfitted" if headline.low <= headline.baseline else "It overfits somewhat"
        return Advice(
            f"{how}, with {gap}.", [Tip("Label more rows, which is the surest cure for overfitting.")]
        )
    if not barely:
        return fine
    tips = [Tip("Check that the columns can tell the target at all.")]
    if "hidden" in _set_by_user(model) and min(model.recipe.hidden, default=0) < _FEW_UNITS:
        tips.insert(0, Tip("Give it more units:", Either("hidden=(64, 64)", "--hidden 64,64")))
    return Advice("It underfitted: even its training rows are barely predicted.", tips)


def _set_by_user(model: Model) -> set[str]:
    return {name for name, value in (model.summary.parameters or {}).items() if value != "auto"}


def _barely_learned(
    model: Model, headline: HeadlineScore, examination: Examination | None, epoch: int
) -> bool:
    """Whether it is little better than a constant guess on its own training rows.

    It goes by the score and by the loss, since a rare class can be learned without a gain in accuracy.
    """
    if examination and examination.ranks_well:
        return False
    if has_class_weights(model):  # which the training score and loss have, and a constant guess's lack
        return examination is not None
    little = model.history.score[epoch - 1] - headline.baseline < 0.1 * (1 - headline.baseline)
    if model.summary.metric == "r2" and model.recipe.loss == "squared_error":  # the two say the same
        return little
    return little and model.history.loss[epoch - 1] > 0.9 * (headline.baseline_loss or 0)


def _wrong_rate(model: Model, barely: bool, improving: bool) -> Advice | None:
    """Advice for a run whose rate the caller set far from the usual one, where the run shows it."""
    if "learning_rate" not in _set_by_user(model):
        return None
    rate, limit = model.recipe.learning_rate, stable_limit(model)
    usual = OPTIMIZERS[model.recipe.optimizer].usual_rate or (limit and limit / 4)
    if not usual:
        tips = [
            Tip("Let the curvature set the rate, which may be higher:", Parameter("learning_rate", "auto"))
        ]
        return Advice("It underfitted: its loss barely moved at this rate.", tips) if barely else None
    better = Parameter("learning_rate", float(f"{usual:.2g}"))
    if rate * _TENFOLD <= usual and (barely or improving):
        return Advice("It underfitted: the rate was too low to get far.", [Tip("Try a higher rate:", better)])
    layers = layer_figures(model)
    if rate >= _TENFOLD * usual and (barely or layers.mostly_idle):
        sign = "Its training rows are barely predicted"
        sign = f"Over half of a layer's units are {layers.idle}" if layers.mostly_idle else sign
        cause = f"{sign}, after a rate {figure(rate / usual)} times the usual one."
        return Advice(cause, [Tip("Try a lower rate:", better)])
    return None

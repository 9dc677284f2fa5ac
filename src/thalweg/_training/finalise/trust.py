"""Fitting what tells when to trust a model: its profile, novelty, conformal scores and decision rule."""

from dataclasses import replace

import numpy as np

from thalweg._features.dates import DateEncoder
from thalweg._model.model import Model
from thalweg._model.trust.conformal import USUAL_COVERAGE, Extrapolation, IntervalModel, SetModel
from thalweg._model.trust.groups import Floats
from thalweg._model.trust.novelty import NoveltyModel
from thalweg._model.trust.profile import profiled_columns
from thalweg._model.trust.rule import class_probabilities
from thalweg._targets.encoded import membership
from thalweg._training.data.dataset import Dataset
from thalweg._training.finalise.grouping import grouping_of
from thalweg._training.finalise.pooling import Pool
from thalweg._training.finalise.profile import (
    Sample,
    clocks_of,
    count_categories,
    measured,
    profile_of,
    sample_of,
    with_novel_share,
)
from thalweg._training.finalise.rule import fit_rule
from thalweg._training.held_out import HeldOut, groups_of, learned_rows, measured_rows
from thalweg._training.progress import Log

_MOST_EXTRAPOLATED = 500  # columns. Among more, some are always a little outside their range, to no effect


def with_trust(
    model: Model, data: Dataset, held: HeldOut | None, log: Log, checks: HeldOut | None = None
) -> Model:
    """`data` is as the model's own encoder has encoded it, and `checks` are from `rolling_checks`.

    With no held-out rows there is only a profile of the columns, and perhaps a rule of costs.
    """
    sample, novelty, rows = sample_of(model, data), None, learned_rows(data)
    learned = model.logits(data.examples.x[rows], data.options.threads)
    if held:
        scores = held.fold_scores(data, model.recipe.objective.output(held.logits))
        model = replace(model, fold_scores=tuple(scores))
        if not data.regression:
            held = held.as_sure_as(
                np.where(data.rows[rows, None], learned, np.nan), bool(data.options.precision)
            )
    own = profile_of(model, data, sample, held, learned)
    pool = Pool.of(model, data, own)
    model = replace(model, profile=pool.profile(own) if pool else own)
    if held:
        model, novelty = _with_novelty(model, data, sample, held, learned, pool)
        model = (
            _with_intervals(model, data, sample, held, checks)
            if data.regression
            else _with_sets(model, data, held)
        )
    assert model.profile
    grouping = grouping_of(model, data, sample, held, novelty, learned)
    grouping = pool.grouping(grouping, data.times is not None) if pool else grouping
    profile = replace(model.profile, grouping=grouping)
    rule = fit_rule(model, data, held, novelty, log)
    notes = list(dict.fromkeys(model.summary.notes + log.notes))
    return replace(model, profile=profile, rule=rule, summary=replace(model.summary, notes=notes))


def with_score(model: Model, data: Dataset, validation: HeldOut | None) -> Model:
    """With the score's interval. Costs, and rounding or mixing networks, change the run's own score."""
    if not validation:
        return model
    objective, weight = model.recipe.objective, validation.weights
    score = validation.score(data, outputs := objective.output(validation.logits))
    if data.options.shrinkage or data.options.effort or data.options.costs:
        loss = float(np.average(objective.value(validation.logits, validation.y.toarray()), 0, weight))
        model = replace(model, summary=replace(model.summary, score=score.value or 0.0, loss=loss))
    ends = score.interval(weight, validation.groups(data, outputs))
    interval = (ends[0], ends[1]) if ends else None
    return replace(model, score_interval=interval, weighted=validation.weight is not None)


def _with_novelty(
    model: Model, data: Dataset, sample: Sample, held: HeldOut, learned: Floats, pool: Pool | None
) -> tuple[Model, Floats | None]:
    """Also the novelty of the held-out rows that `measured_rows` picks.

    A row would look less novel than a new one if it had helped to say what is usual. So the last fold has no
    part in the numbers' correlations, and each fold has none in its own categories' counts.

    Where a continued run's rows are unlike the earlier ones, stand-ins for those help to set the scale. They
    are too rough to say how many rows are usually unusual, so drift then makes no test of that.
    """
    columns, profile = profiled_columns(model.encoder), model.profile
    if not profile or (data.regression and all(column.role == "date" for column in columns)):
        return model, None
    some = measured_rows(data, len(held.rows))
    values, logits = measured(model, data, held.X, held.rows[some]).values, held.logits[some]
    values[:, [column.role == "text" for column in columns]] = held.unknown_terms
    folds, profiles = held.folds or [np.ones(len(held.rows), bool)], []
    for fold in folds:
        seen = np.isin(sample.rows, held.rows[fold]) & (held.X is data.X)
        others = sample.values if seen.all() else sample.values[~seen]
        own = replace(pool.new if pool else profile, categories=count_categories(model, others))
        profiles.append(pool.profile(own) if pool else own)
    earlier = (pool.old_novelty, pool.share) if pool else (None, 1.0)
    stand_ins = pool.with_stand_ins(values, logits) if pool and not pool.alike else None
    fitted = NoveltyModel.of_numbers(columns, profiles[-1], others, *earlier)
    fitted = fitted.calibrated(columns, profiles[-1], *(stand_ins or (values, logits)), model.labels.task)
    model, novelty = replace(model, novelty=fitted), np.empty(len(some))
    for own, fold in zip(profiles, folds, strict=True):
        novelty[fold[some]] = fitted(columns, own, values[fold[some]], logits[fold[some]])
    if stand_ins:
        return model, novelty
    numbers = any(column.role == "number" for column in columns)
    unseen = novelty[folds[-1][some]] if numbers else novelty
    return replace(model, profile=with_novel_share(model, data, unseen, learned)), novelty


def _with_sets(model: Model, data: Dataset, held: HeldOut) -> Model:
    probabilities = class_probabilities(model.recipe.objective.output(held.logits), model.labels.task)
    truth = membership(model.labels, held.y).toarray() > 0
    groups = groups_of(data, held.rows) if data.times is None else None
    return replace(model, sets=SetModel.fit(probabilities, truth, groups))


def _with_intervals(
    model: Model, data: Dataset, sample: Sample, held: HeldOut, checks: HeldOut | None
) -> Model:
    groups, targets = groups_of(data, held.rows) if data.times is None else None, data.targets.y.toarray()
    output, intervals = model.recipe.objective.output, []
    periods = [
        (output(own.logits[rows]), own.y[rows].toarray())
        for own in ([checks, held] if checks else [held] * (data.times is not None))
        for rows in own.folds or [slice(None)]
    ]
    for place, (predictions, y) in enumerate(zip(output(held.logits).T, held.y.toarray().T, strict=True)):
        own = IntervalModel.fit(predictions, y, targets[:, place], groups)
        widening = _widening(own, [(p[:, place], t[:, place]) for p, t in periods])
        if data.start and data.times is not None and data.start.model.intervals:
            widening = max(widening, data.start.model.intervals[place].widening)
        extrapolation = _extrapolation(model, data, sample, targets[:, place])
        intervals.append(
            replace(own, spreads=own.spreads * widening, widening=widening, extrapolation=extrapolation)
        )
    return replace(model, intervals=tuple(intervals))


def _widening(intervals: IntervalModel, periods: list[tuple[Floats, Floats]]) -> float:
    """The factor by which intervals must widen to cover 90% of the rows of all these periods, if over 1."""
    if not periods or not intervals.quantiles.reaches(USUAL_COVERAGE):
        return 1.0
    scores = np.concatenate([intervals.scores(*own) for own in periods])
    usual = intervals.quantiles.at(USUAL_COVERAGE)
    return max(float(np.quantile(scores, USUAL_COVERAGE, method="higher")) / usual, 1.0) if usual else 1.0


def _extrapolation(model: Model, data: Dataset, sample: Sample, y: Floats) -> Extrapolation | None:
    """Where the network follows a straight trend, an interval allows for half as much doubt."""
    profile, columns, owns = model.profile, profiled_columns(model.encoder), model.encoder.encoders
    assert profile
    if len(columns) > _MOST_EXTRAPOLATED:
        return None
    doubts = np.array([column.role in ("number", "date") for column in columns], float)
    for place, own in enumerate(owns):
        number = own.encoders[0] if isinstance(own, DateEncoder) else own
        doubts[place] *= 0.5 if getattr(number, "straight", False) else 1
    # A continued run's rows span too little time to show which columns never fall.
    clocks = () if data.start else clocks_of(data, sample, doubts > 0)
    return Extrapolation.fit(sample.values, y[sample.rows], profile.low, profile.high, doubts, clocks)

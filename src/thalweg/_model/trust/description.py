"""A model's promises in words, for the terminal, `verbose` and the report."""

from collections.abc import Iterator

import numpy as np

from thalweg._model.model import Model
from thalweg._model.trust.rule import RISK
from thalweg._wording import counted, listed, quoted

_MOST_NAMED = 5


def describe_rule(model: Model) -> Iterator[tuple[str, str]]:
    """Sentences, each after a short title."""
    if (widening := max((own.widening for own in model.intervals), default=1)) >= 1.1:
        yield (
            "Intervals",
            f"widened {widening:.1f} times, which earlier periods needed when predicted from their past",
        )
    if not (rule := model.rule):
        return
    rows, classes = counted(rule.rows, "held-out row"), model.labels.classes
    if rule.precision and rule.confidence is None:
        yield "Rule", f"abstains on every row, since {100 * rule.precision:g}% right cannot be promised"
    elif rule.precision:
        limits = f"at a probability of {rule.confidence:.3f} or more, unless the row is novel"
        past = f"That was {rule.answered:.1%} of {rows}, and {rule.right:.1%} of those answers were right"
        promise = f"at least {100 * rule.precision:g}% will be, with {1 - RISK:.0%} confidence"
        yield "Rule", f"answers {limits}. {past}. On new rows like them, {promise}"
    if weak := rule.weak_classes:
        named = ", ".join(f"{quoted(classes[place])} {share:.1%}" for place, share in weak[:_MOST_NAMED])
        more = f" and {len(weak) - _MOST_NAMED:,} more" * (len(weak) > _MOST_NAMED)
        yield "Weak", f"The promise is for all answers together. These were right less often: {named}{more}"
    if rule.cost or not rule.precision:
        measured = "an answer on those rows" if rule.precision else f"a row on {rows}"
        cost = (
            f", for {rule.cost[0]:.3g} {measured}; the likeliest class costs {rule.cost[1]:.3g}"
            if rule.cost
            else ""
        )
        yield "Costs", f"gives the answer with the least expected cost{cost}"


def describe_uncovered(model: Model, coverage: float) -> str:
    """A sentence that names the classes which sets cannot be promised to cover, if there are any."""
    if not model.sets:
        return ""
    model.sets.at(coverage)  # which refuses what no class can be promised
    if not len(places := np.flatnonzero(model.sets.too_few(coverage))):
        return ""
    names = listed([model.labels.classes[place] for place in places], _MOST_NAMED)
    return (
        f"Too few rows of {names} were held out to promise that sets hold such a label "
        f"{100 * coverage:g}% of the time. The promise stands for all the rows together."
    )

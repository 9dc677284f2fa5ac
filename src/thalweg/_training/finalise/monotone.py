"""Telling the user what `monotone` imposed, and where the rows run against it."""

import numpy as np
from scipy import sparse

from thalweg._messages import ColumnName, Message, Parameter
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Log
from thalweg._wording import quoted

_TESTED_ROWS = 20_000
_CLEAR = 4.5  # standard errors, since a column has up to 85 inputs to test
_MATTERS = 0.002  # of the target's variance


def note_directions(run: TrainedRun, log: Log) -> None:
    """Says what was imposed, and warns of a column whose errors would shrink if it could go the other way.

    That is a score test on the training rows, so it allows for what the other columns explain.
    """
    encoder, labels, problem, thetas = (
        run.dataset.encoder,
        run.dataset.labels,
        run.problem,
        run.state.result(),
    )
    if not encoder.monotone:
        return
    rows, network = problem.examples.take(problem.spread(_TESTED_ROWS)), problem.network
    z, y = np.mean([network.forward(theta, rows.x)[0][-1] for theta in thetas], axis=0), rows.y.toarray()
    weight = np.ones(len(y)) if rows.weight is None else rows.weight
    pulls, at_first = (
        -network.objective.gradient(own, y) * weight[:, None]
        for own in (z.astype(np.float64), np.broadcast_to(problem.centre, y.shape))
    )
    subject = f"probability of {quoted(labels.classes[1])}" if labels.task == "binary" else "prediction"
    for (name, direction), inputs in zip(encoder.directions.items(), encoder.monotone_inputs(), strict=True):
        x = rows.x[:, inputs]
        x = direction * (x.toarray() if sparse.issparse(x) else x).astype(np.float64)
        x -= np.average(x, 0, weight)
        against = np.maximum(-x.T @ pulls, 0) ** 2
        clear = against > _CLEAR**2 * (x.T**2 @ pulls**2)
        matters = against > _MATTERS * np.outer((x**2).sum(axis=0), (at_first**2).sum(axis=0))
        never, other = ("fall", "lower") if direction > 0 else ("rise", "higher")
        if (clear & matters).any():
            warning = Message(
                *(
                    "The rows run against ",
                    Parameter("monotone"),
                    " for column ",
                    ColumnName(name),
                    ": over part or all ",
                ),
                f"of its range, larger values call for a {other} {subject}. "
                "The model still never lets it "
                f"{never}, which costs accuracy. Check the direction.",
            )
            log.note(warning, warning=True)
        else:
            log.note(Message(f"The {subject} never {never}s as ", ColumnName(name), " rises."))

"""A bounded record of a descent's path, and the loss on the plane that holds most of it.

A point of that plane is a weighted sum of points on the path. The first layer's logits are linear in its
weights, so the same weighted sum of their values on a few probe rows gives the network's exact loss there,
and the large first layer is never copied.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.interface import step_cost
from thalweg._maths.network import Network, propagate
from thalweg._model.summary import LossSurface
from thalweg._training.optimize.loop import TrainState
from thalweg._training.optimize.problem import Problem

_MOST_POINTS = 24
_MOST_KEPT = 16_000_000  # upper-layer parameters, over all the points
_COORDINATES = 4096  # sampled from the first layer, and as many from the others
_FEWEST_PROBES, _MOST_PROBES = 32, 256
_PROBE_ENTRIES = 32_000
_NODES = 11  # along each side of the grid
_MARGIN = 0.3
_WORK_SHARE = 0.01  # of the descent's own


class _Point(NamedTuple):
    epoch: float
    coordinates: NDArray[Any]
    first_logits: NDArray[Any]
    upper: NDArray[Any]


class PathRecorder:
    """Follows the first member. Points are closer together early on, where a descent moves fastest."""

    def __init__(self, problem: Problem, chunks: int, state: TrainState) -> None:
        network, recipe = problem.network.plain, problem.recipe
        self.problem, self.chunks = problem, chunks
        self.upper = Network(network.widths[1:], network.activation, network.objective)
        self.split = network.n_parameters - self.upper.n_parameters
        random = np.random.default_rng([recipe.seed, 5])
        wanted = _PROBE_ENTRIES * len(problem.examples) // max(problem.examples.x.size, 1)
        wanted = np.clip(wanted, 3 * _FEWEST_PROBES, _MOST_PROBES) if recipe.epochs > 1 else _FEWEST_PROBES
        probes = min(wanted, len(problem.rows))
        self.probes = problem.examples.take(random.choice(problem.rows, probes, replace=False))
        places, scales = [], []
        for start, size in ((0, self.split), (self.split, self.upper.n_parameters)):
            places.append(
                start
                + (np.arange(size) if size <= _COORDINATES else random.integers(size, size=_COORDINATES))
            )
            scales.append(np.full(len(places[-1]), max(size / _COORDINATES, 1) ** 0.5))
        self.places, self.scales = np.concatenate(places), np.concatenate(scales)
        most = int(np.clip(_MOST_KEPT // max(self.upper.n_parameters, 1), 4, _MOST_POINTS))
        self.due = set(np.geomspace(1, max(recipe.epochs * chunks, 1), most - 2).round().astype(int).tolist())
        self.points: list[_Point] = []
        # A resumed run has lost its earlier points, but for the start.
        self._add(0, problem.initial_state(0).theta if state.epoch or state.chunk else state.members[0].theta)

    def follow(self, state: TrainState) -> None:
        chunk = state.epoch * self.chunks + state.chunk
        if (chunk in self.due or state.outcome) and chunk / self.chunks > self.points[-1].epoch:
            self._add(chunk / self.chunks, state.members[0].theta)

    def _add(self, epoch: float, theta: NDArray[Any]) -> None:
        theta = self.problem.network.folded(theta)
        weights, biases = self.problem.network.plain.split(theta)
        with np.errstate(all="ignore"):
            logits = self.probes.x.astype(theta.dtype, copy=False) @ weights[0] + biases[0]
            self.points.append(
                _Point(epoch, theta[self.places] * self.scales, logits, theta[self.split :].copy())
            )

    def surface(self) -> LossSurface | None:
        """None, if the path spans no plane."""
        if len(self.points) < 3:
            return None
        epochs, coordinates, logits, upper = (np.array(part) for part in zip(*self.points, strict=True))
        with np.errstate(all="ignore"):
            coordinates -= coordinates.mean(axis=0)
            gram = coordinates @ coordinates.T
            if not np.isfinite(gram).all():
                return None
            spreads, vectors = (part[..., ::-1] for part in np.linalg.eigh(gram))
            if not spreads[1] > 1e-12 * spreads[0]:
                return None
            vectors = vectors[:, :2] * np.where(vectors[0, :2] > 0, -1, 1)
            path = vectors * np.sqrt(spreads[:2])
            margin = _MARGIN * np.maximum(np.ptp(path, axis=0), np.ptp(path[:, 0]) / 2)
            axes = np.linspace(path.min(axis=0) - margin, path.max(axis=0) + margin, _NODES).T
            nodes = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
            mixes = 1 / len(path) + nodes / np.sqrt(spreads[:2]) @ vectors.T
            logits = logits[:, : self._affordable_probes(epochs[-1])]
            losses = self._losses(np.vstack([mixes, np.eye(len(path))]).astype(logits.dtype), logits, upper)
        if not np.isfinite(losses).all():
            return None
        return LossSurface(
            path=np.column_stack([epochs, path, losses[len(nodes) :]]),
            axes=np.ascontiguousarray(axes),
            losses=losses[: len(nodes)].reshape(_NODES, _NODES),
            share=min(float(spreads[:2].sum() / spreads.sum()), 1.0),
            rows=logits.shape[1],
        )

    def _affordable_probes(self, epochs: float) -> int:
        problem, recipe = self.problem, self.problem.recipe
        batch = min(recipe.batch_size, len(problem.rows))
        work = step_cost(problem.network, problem.examples, batch) * len(problem.rows) / batch
        row_work = _NODES**2 * (self.upper.n_parameters + 60 * sum(self.upper.widths))
        return max(int(_WORK_SHARE * work * epochs * recipe.members / row_work), _FEWEST_PROBES)

    def _losses(self, mixes: NDArray[Any], logits: NDArray[Any], upper: NDArray[Any]) -> NDArray[np.float64]:
        """The probes' mean loss at each of several weighted logits of the points."""
        probes, widths = self.probes.take(np.arange(logits.shape[1])), self.upper.widths
        y, flat = probes.y.toarray().astype(logits.dtype), logits.reshape(len(logits), -1)
        step, losses = max(100_000 // (len(y) * max(widths) + upper.shape[1] // 8), 1), []
        for block in np.split(mixes, range(step, len(mixes), step)):
            weights, biases = zip(*map(self.upper.split, block @ upper), strict=True)
            stacked = [np.stack(own) for own in zip(*weights, strict=True)]
            shifts = [np.stack(own)[:, None] for own in zip(*biases, strict=True)]
            first = (block @ flat).reshape(len(block), len(y), -1)
            z = propagate(first, stacked, shifts, self.upper.activation)[0][-1]
            each = self.upper.objective.value(z.reshape(-1, y.shape[1]), np.tile(y, (len(block), 1)))
            losses.append(np.average(each.reshape(len(block), -1), axis=1, weights=probes.weight))
        return np.concatenate(losses, dtype=np.float64)

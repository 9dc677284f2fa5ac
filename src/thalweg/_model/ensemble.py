"""What a model computes with: its members, their calibration, and the way back to the target's units."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._features.rows import ColumnRows, Rows, side_by_side
from thalweg._maths.network import mirrored, propagate
from thalweg._model.recipe import Count, Finite, NotNegative, Size
from thalweg._model.sparse_pass import Inputs, KernelLayers, run
from thalweg._schema.lazy import is_sparse
from thalweg._targets.scale import TargetScale

Floats = NDArray[np.float64]
Layers = tuple[list[NDArray[Any]], list[NDArray[Any]]]  # each layer's weights, and each layer's biases

_BATCH_LOGITS = 1 << 17  # in a batch's first layer, so that it stays in the cache


@dataclass(frozen=True, eq=False)
class Member:
    """One trained network. The weights of its first layer lie in the ensemble's `input_weights`."""

    weights: list[NDArray[Any]]  # of each later layer
    biases: list[NDArray[Any]]  # of every layer
    share: Finite = 1.0  # of the ensemble's logits
    linear_units: Count = 0  # the first of each hidden layer, which have no activation
    gates: NDArray[Any] | None = None  # a factor for each run of inputs in the ensemble's `gate_widths`


class Branch(NamedTuple):
    """A member's later layers as plain ones, which read these `units` of the first layer."""

    units: slice
    weights: list[NDArray[Any]]
    biases: list[NDArray[Any]]


class Folded(NamedTuple):
    """An ensemble whose gates, linear paths, shares and temperature have been multiplied into its layers.

    The branches' outputs and `output_biases` add up to the calibrated logits.
    """

    input_weights: NDArray[Any]
    input_biases: NDArray[Any]
    branches: list[Branch]
    output_biases: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Networks of one depth that read the same inputs. A lone network is an ensemble of one.

    With z the members' logits weighed by their shares, the calibrated logits are centre + (z − centre)/T.
    A regression's `scale` then takes them to the target's units. All of it is computed in float64.
    """

    input_weights: NDArray[Any]  # the members' first layers, side by side
    members: list[Member]
    activation: str
    output_activation: str
    gate_widths: tuple[Size, ...] = ()
    inverse_temperature: NotNegative = 1.0
    centre: Floats | None = None  # the logits of the best constant guess, where there is a temperature
    scale: TargetScale | None = None

    def logits(self, x: Any, threads: int = 1) -> Floats:
        """What the output activation is given for encoded rows: dense, CSR, `Rows` or `ColumnRows`."""
        (weights, biases, _, output_biases), layers = self.folded, self._for_kernel
        if isinstance(x, ColumnRows):
            x = Inputs.of_columns(*x, weights, threads) if layers else side_by_side(*x, threads)
        if layers and is_sparse(x) and x.dtype == np.float32:
            x = Rows(x.indptr.astype(np.int64), np.ascontiguousarray(x.indices), np.ascontiguousarray(x.data))
        if isinstance(x, Rows):
            x = Inputs.of(x) if layers else x.matrix(len(weights))
        rows = len(x.places) if isinstance(x, Inputs) else x.shape[0]
        step = max(_BATCH_LOGITS // max(64, len(biases), len(output_biases)), 64)

        def batch(start: int) -> Floats:
            stop = min(start + step, rows)
            if not (layers and isinstance(x, Inputs)):
                z = x[start:stop].astype(np.float64, copy=False) @ weights + biases
                return self.calibrated(self.layers_from(z))
            z = run(layers, x, start, np.empty((stop - start, layers.outputs)))
            return z if len(layers.steps) else self.calibrated(self.layers_from(z))

        z = batch(0) if rows <= step else np.concatenate(in_parallel(batch, range(0, rows, step), threads))
        return self.scaled(z)

    def logits_from(self, first: Floats) -> Floats:
        """As `logits`, from the Z of the folded first layer."""
        return self.scaled(self.calibrated(self.layers_from(first)))

    def layers_from(self, first: Floats) -> list[list[Floats]]:
        """Every layer's Z in each branch, from the Z of the folded first layer."""
        return [propagate(first[:, units], w, b, self.activation)[0] for units, w, b in self._in_float64]

    def calibrated(self, layers: list[list[Floats]]) -> Floats:
        """The logits in the units that were trained in."""
        return sum((own[-1] for own in layers), self.folded.output_biases)

    def scaled(self, z: Floats) -> Floats:
        if not self.scale:
            return z
        return z + np.log(self.scale.spread) if self.output_activation == "exp" else self.scale.predicted(z)

    def trained_layers(self) -> list[Layers]:
        """Each member's weights and biases as it was trained, with a view of its first layer."""
        ends = pairwise(accumulate((len(own.biases[0]) for own in self.members), initial=0))
        return [
            ([self.input_weights[:, start:stop], *own.weights], list(own.biases))
            for own, (start, stop) in zip(self.members, ends, strict=True)
        ]

    def without_gates(self) -> "Ensemble":
        """The same function, with each gate multiplied into its inputs' weights."""
        if all(own.gates is None for own in self.members):
            return self
        firsts = [
            weights[0] if own.gates is None else weights[0] * np.repeat(own.gates, self.gate_widths)[:, None]
            for own, (weights, _) in zip(self.members, self.trained_layers(), strict=True)
        ]
        members = [replace(own, gates=None) for own in self.members]
        return replace(self, input_weights=np.hstack(firsts), members=members, gate_widths=())

    @cached_property
    def folded(self) -> Folded:
        ungated, members = self.without_gates(), self.members
        plain = [
            mirrored(*layers, own.linear_units)
            for own, layers in zip(members, ungated.trained_layers(), strict=True)
        ]
        biases_out = sum(biases[-1] * own.share for own, (_, biases) in zip(members, plain, strict=True))
        if self.centre is not None:
            biases_out = self.centre + self.inverse_temperature * (biases_out - self.centre)
        for own, (weights, biases) in zip(members, plain, strict=True):
            if (factor := own.share * self.inverse_temperature) != 1:
                weights[-1] = weights[-1] * factor
            biases[-1] = np.zeros_like(biases[-1])
        changed = any(own.linear_units or not own.weights for own in members) and len(members) > 1
        first = np.hstack([weights[0] for weights, _ in plain]) if changed else ungated.input_weights
        ends = pairwise(accumulate((len(biases[0]) for _, biases in plain), initial=0))
        return Folded(
            plain[0][0][0] if len(members) == 1 else first,
            np.concatenate([biases[0] for _, biases in plain]),
            [Branch(slice(*own), w[1:], b[1:]) for own, (w, b) in zip(ends, plain, strict=True)],
            np.asarray(biases_out),
        )

    @cached_property
    def _for_kernel(self) -> KernelLayers | None:
        """What the kernel can run: all of a float32 ReLU network, or else a float32 first layer."""
        weights, biases, branches, output_biases = self.folded
        if weights.dtype != np.float32:
            return None
        first = KernelLayers.of_first(np.ascontiguousarray(weights), biases)
        types = {w.dtype for own in branches for w in own.weights}
        whole = self.activation == "relu" and types == {weights.dtype}
        return first.with_relus(branches, output_biases) if whole else first

    @cached_property
    def _in_float64(self) -> list[Branch]:
        branches = self.folded.branches
        return [own._replace(weights=[w.astype(np.float64) for w in own.weights]) for own in branches]

    @property
    def hidden(self) -> tuple[int, ...]:
        """The widths of the members' hidden layers, side by side. A linear unit counts as two ReLUs."""
        widths = [[len(b) + own.linear_units for b in own.biases[:-1]] for own in self.members]
        return tuple(map(sum, zip(*widths, strict=True)))

    @property
    def widths(self) -> tuple[int, ...]:
        """The widths of the `merged` network, from its inputs to its outputs."""
        last = self.scale and self.scale.last_layer()
        fixed = (len(last.thresholds),) if last else ()
        return len(self.input_weights), *self.hidden, *fixed, len(self.members[0].biases[-1])

    @property
    def n_parameters(self) -> int:
        """Those that were trained, which leaves out the zeros between the members of the `merged` network."""
        gates = [own.gates for own in self.members if own.gates is not None]
        layers = [array for own in self.members for array in (*own.weights, *own.biases)]
        return sum(array.size for array in (self.input_weights, *gates, *layers))

    def merged(self) -> Layers:
        """One plain network that gives the same logits. Its layers are block-diagonal, a block a member."""
        from scipy.linalg import block_diag

        first, first_biases, branches, output_biases = self.folded
        later = list(zip(*(own.weights for own in branches), strict=True))
        weights = [first, *(block_diag(*own) for own in later[:-1]), *map(np.vstack, later[-1:])]
        biases = [first_biases, *map(np.concatenate, zip(*(own.biases for own in branches), strict=True))]
        biases[-1] = output_biases
        if self.scale:  # in float64, since a target's centre may dwarf its spread
            factor, shift = self.scale.on_logits(self.output_activation)
            weights[-1], biases[-1] = weights[-1] * factor, biases[-1] * factor + shift
        if last := self.scale and self.scale.last_layer():
            weights[-1], biases[-1] = weights[-1] * last.signs, biases[-1] * last.signs - last.thresholds
            weights.append(last.weights)
            biases.append(np.zeros(last.weights.shape[1]))
        return weights, biases

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

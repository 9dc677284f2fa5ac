"""From finished descents to the ensemble that a model keeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._model.ensemble import Ensemble, Member
from thalweg._training.optimize.trainer import TrainedRun

_BLOCK = 1 << 16


def ensemble_of(run: TrainedRun, refit: TrainedRun | None = None) -> Ensemble:
    """The members of `refit`, or else of `run`, at `run`'s temperature. A lone first layer is not copied."""
    final, inverse_temperature = refit or run, run.state.inverse_temperature
    network, thetas, scale = final.problem.network, final.state.result(), final.dataset.scale
    firsts, members = [], []
    for theta in thetas:
        (first, *later), biases = network.split(theta)
        gates = network.gate_values(theta).copy() if network.gates else None
        layers = [w.copy() for w in later], [b.copy() for b in biases]
        firsts.append(first)
        members.append(Member(*layers, 1 / len(thetas), network.linear_units, gates))
    return Ensemble(
        np.hstack(firsts) if len(firsts) > 1 else firsts[0],
        members,
        network.activation,
        network.objective.output_activation,
        network.gates,
        inverse_temperature,
        None if inverse_temperature == 1 else final.problem.centre,
        scale and replace(scale, limits=None),
    )


def mixture(parts: Sequence[Ensemble], shares: NDArray[np.float64]) -> Ensemble:
    """One ensemble, whose logits are the weighted mean of those of several on the same rows."""
    factors = [float(share * own.inverse_temperature) for own, share in zip(parts, shares, strict=True)]
    members = [
        replace(member, share=member.share * factor / sum(factors))
        for own, factor in zip(parts, factors, strict=True)
        for member in own.members
    ]
    centre = next((own.centre for own in parts if own.centre is not None), None)
    whole = replace(
        parts[0],
        input_weights=np.hstack([own.input_weights for own in parts]),
        members=members,
        gate_widths=max((own.gate_widths for own in parts), key=len),
        inverse_temperature=1.0 if centre is None else sum(factors),
        centre=centre,
    )
    if whole.hidden:
        return whole
    first, _, branches, biases = whole.folded  # linear models add up to one
    total = np.sum([first[:, own.units] for own in branches], axis=0)
    return Ensemble(
        total, [Member([], [biases])], whole.activation, whole.output_activation, scale=whole.scale
    )


def in_bfloat16(weights: NDArray[np.float32], threads: int = 1) -> NDArray[np.float32]:
    """The weights rounded to eight significant bits, so that a file needs half the bytes."""
    rounded = np.empty(weights.shape, np.float32)
    source, target = (own.reshape(-1).view(np.uint32) for own in (weights, rounded))

    def round_span(span: range) -> None:
        for start in span:
            block = np.add(source[start : start + _BLOCK], 0x8000, out=target[start : start + _BLOCK])
            block &= np.uint32(0xFFFF0000)

    starts = range(0, len(source), _BLOCK)
    threads = threads if len(starts) > 16 else 1
    in_parallel(round_span, [starts[share::threads] for share in range(threads)], threads)
    return rounded

"""From a descent's members to one network that needs nothing else to predict."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from thalweg._compiled.threads import in_parallel
from thalweg._maths.network import Network
from thalweg._targets.scale import TargetScale

Layers = tuple[list[NDArray[Any]], list[NDArray[Any]]]
_BLOCK = 1 << 16


def merged(network: Network, members: list[NDArray[Any]]) -> Layers:
    """The members side by side, as one wider network whose logits are the mean of theirs.

    A lone member's layers are views of its θ.
    """
    network, members = network.plain, [network.folded(theta) for theta in members]
    if len(members) == 1:
        return network.split(members[0])
    layers = [network.split(theta) for theta in members]
    weights, biases = [], []
    for layer in range(len(network.widths) - 1):
        ws, bs = ([member[part][layer] for member in layers] for part in (0, 1))
        if layer == len(network.widths) - 2:
            weights.append(np.vstack(ws) / len(members))
            biases.append(np.mean(bs, axis=0))
        else:
            weights.append(block_diag(*ws) if layer else np.hstack(ws))
            biases.append(np.concatenate(bs))
    return weights, biases


def fold_calibration(layers: Layers, centre: NDArray[np.float64], inverse_temperature: float) -> None:
    """Make the logits centre + (z − centre)/T."""
    weights, biases = layers
    if inverse_temperature != 1:
        weights[-1] = weights[-1] * inverse_temperature
        biases[-1] = centre + inverse_temperature * (biases[-1] - centre)


def fold_scale(layers: Layers, scale: TargetScale, output_activation: str) -> None:
    """Make the outputs the target in its own units, in float64 since its centre may dwarf its spread.

    A floor at zero is one more layer of ReLUs, which the output passes on unchanged. The way back from
    a log scale is that layer with a unit for each knot, and with their mirror images if there is no floor.
    """
    (weights, biases), (factor, shift) = layers, scale.on_logits(output_activation)
    weights[-1], biases[-1] = weights[-1] * factor, biases[-1] * factor + shift
    if scale.log:
        (knots, slopes), sides = scale.log.hinges(), np.array([1.0] if scale.floor else [1.0, -1.0])
        signs = np.repeat(sides, len(knots))
        weights[-1], biases[-1] = weights[-1] * signs, biases[-1] * signs - np.tile(knots, len(sides))
        weights.append(np.outer(sides, slopes).reshape(-1, 1))
        biases.append(np.zeros(1))
    elif scale.floor:
        weights.append(np.eye(len(shift)))
        biases.append(np.zeros(len(shift)))


def round_to_bfloat16(weights: NDArray[np.float32], threads: int = 1) -> None:
    """Keep eight significant bits, in place, so that a file needs half the bytes."""
    bits = weights.reshape(-1).view(np.uint32)

    def round_span(span: range) -> None:
        for start in span:
            block = bits[start : start + _BLOCK]
            block += np.uint32(0x8000)
            block &= np.uint32(0xFFFF0000)

    starts = range(0, len(bits), _BLOCK)
    threads = threads if len(starts) > 16 else 1
    in_parallel(round_span, [starts[share::threads] for share in range(threads)], threads)

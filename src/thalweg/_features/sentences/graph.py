"""A transformer's forward pass in standard ONNX operators, which both prediction and the export use.

With 8-bit weights, each token's activations are rounded on a scale of their own. Texts of one length need no
padding either, so nothing in a text's vector depends on the texts beside it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._features.sentences.transformer import Dense, Norm, Transformer

Operator = Callable[..., Any]  # adds a node: (its kind, *operands, **attributes) gives its result
_FLOAT = 1  # ONNX's code for float32
_LEAST_GELU = -0.17


def token_sums(op: Operator, transformer: Transformer, ids: Any, layers: tuple[int, ...]) -> Any:
    """From (texts, length) token ids to (texts, layers, width): each layer's states, summed over a text."""
    states = _Forward(op, transformer, ids).states(max(layers))
    by_text = op("Concat", op("Shape", ids), [transformer.width], axis=0)
    # ReduceSum adds in an order that depends on the number of texts, and a product does not.
    ones = op("Expand", np.float32(1), op("Concat", [1], op("Shape", ids, start=1), axis=0))
    return op("Concat", *(op("MatMul", ones, op("Reshape", states[2 * k], by_text)) for k in layers), axis=1)


def largest_states(op: Operator, transformer: Transformer, ids: Any) -> Any:
    """(2 × blocks, width): the largest size of each input of each block's two halves."""
    states = _Forward(op, transformer, ids).states(len(transformer.blocks))
    return op("Concat", *(op("ReduceMax", op("Abs", own), [0]) for own in states[:-1]), axis=0)


class _Forward:
    """States are (all the texts' tokens, width)."""

    def __init__(self, op: Operator, transformer: Transformer, ids: Any) -> None:
        self.op, self.transformer, self.ids = op, transformer, ids
        self.head_width, count = transformer.width // transformer.heads, op("Size", ids)
        self.by_head = op("Concat", op("Shape", ids), [3, transformer.heads, self.head_width], axis=0)
        self.zero_points = op("Expand", np.uint8(128), op("Unsqueeze", count, [0]))
        # ONNX Runtime scales integer sums as it makes them only if their scale is not a constant.
        self.one = op("Cast", op("Sign", count), to=_FLOAT)

    def states(self, depth: int) -> list[Any]:
        """Before the first block, and after each half of every block."""
        op, transformer, tokens = self.op, self.transformer, self.transformer.tokens
        x = op("Cast", op("Gather", tokens.values, self.ids), to=_FLOAT)
        if tokens.scales is not None:
            x = op("Mul", x, op("Gather", tokens.scales[:, None], self.ids))
        x = op("Add", x, op("Slice", transformer.positions, [0], op("Shape", self.ids, start=1)))
        states = [self.norm(op("Reshape", x, [-1, transformer.width]), transformer.norm)]
        for block in transformer.blocks[:depth]:
            attended = self.dense(
                self.attend(self.dense(states[-1], block.attention)), block.attention_output
            )
            states.append(self.norm(op("Add", attended, states[-1]), block.attention_norm))
            z = self.dense(states[-1], block.intermediate)
            erf = op("Erf", op("Div", z, np.float32(2**0.5)))
            gelu = op("Mul", op("Mul", z, op("Add", erf, np.float32(1))), np.float32(0.5))
            output = self.dense(gelu, block.output, least=_LEAST_GELU)
            states.append(self.norm(op("Add", output, states[-1]), block.output_norm))
        return states

    def attend(self, projected: Any) -> Any:
        """softmax(Q·Kᵀ / √d)·V, for each text and head."""
        op = self.op
        split = op("Transpose", op("Reshape", projected, self.by_head), perm=[2, 0, 3, 1, 4])
        queries, keys, values = (op("Gather", split, part) for part in range(3))
        scores = op("MatMul", queries, op("Transpose", keys, perm=[0, 1, 3, 2]))
        weights = op("Softmax", op("Mul", scores, np.float32(self.head_width**-0.5)))
        mixed = op("Transpose", op("MatMul", weights, values), perm=[0, 2, 1, 3])
        return op("Reshape", mixed, [-1, self.transformer.width])

    def dense(self, x: Any, dense: Dense, least: float | None = None) -> Any:
        """Knowing the `least` that x can be saves a pass over it."""
        op, weights = self.op, dense.weights
        if weights.scales is None:
            return op("Add", op("MatMul", x, weights.values.T), dense.bias)
        if dense.smoothing is not None:
            x = op("Mul", x, dense.smoothing)
        largest = op("ReduceMax", x if least else op("Abs", x), [1], keepdims=0)
        steps = op("Div", op("Max", largest, np.float32(-least if least else 1e-30)), np.float32(127))
        rounded = op("QuantizeLinear", x, steps, self.zero_points, axis=0)
        sums = op("Cast", op("MatMulInteger", rounded, weights.values.T, np.uint8(128)), to=_FLOAT)
        scaled = op("Mul", sums, op("Mul", self.one, weights.scales))
        return op("Add", op("Mul", scaled, op("Unsqueeze", steps, [1])), dense.bias)

    def norm(self, x: Any, norm: Norm) -> Any:
        return self.op("LayerNormalization", x, norm.gain, norm.bias, epsilon=self.transformer.epsilon)

"""Rounding a transformer's weights to 8 bits, which take a quarter of the room and run faster."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa

from thalweg._features.sentences.graph import largest_states
from thalweg._features.sentences.runtime import Runtime, start_session
from thalweg._features.sentences.transformer import Block, Dense, Floats, Matrix, Transformer

# It shows which of the states' dimensions run large. No row of the user's leaves a trace in the rounding.
_SAMPLE = (
    "I ordered 2 of these on Monday, and they still haven't arrived! Why was my card charged twice? "
    "The film is slow at first, but its ending is wonderful. Das Wetter ist schön. 这家店的菜很好吃。"
)


def quantised(transformer: Transformer) -> Transformer:
    """A few dimensions are far larger than the rest, and would take up a token's whole scale.

    So half of that imbalance, in logarithms, is moved from the inputs to the weights, as in SmoothQuant.
    """
    tokens = _rounded(transformer.tokens.values, abs(transformer.tokens.values).max(axis=1))
    blocks = [_block(own) for own in transformer.blocks]
    rough = replace(transformer, tokens=tokens, blocks=blocks, tokenizer=_literal(transformer.tokenizer))
    ids = np.array(Runtime(rough, ()).token_ids(_SAMPLE)[:1], np.int64)
    (sizes,) = start_session(lambda op, ids: largest_states(op, rough, ids)).run(None, {"ids": ids})
    return replace(rough, blocks=list(map(_block, transformer.blocks, sizes[::2], sizes[1::2])))


def _literal(tokenizer: pa.Array) -> pa.Array:
    """It reads "[SEP]" in a text as letters. Once exported, it would repeat the prompt after such a mark."""
    own = json.loads(tokenizer[0].as_py())
    if all(token["special"] for token in own.get("added_tokens", ())):  # or the others' ids could shift
        own["added_tokens"] = []
    return pa.array([json.dumps(own, ensure_ascii=False)], tokenizer.type)


def _block(block: Block, first: Floats | None = None, second: Floats | None = None) -> Block:
    return replace(
        block,
        attention=_dense(block.attention, first),
        attention_output=_dense(block.attention_output),
        intermediate=_dense(block.intermediate, second),
        output=_dense(block.output),
    )


def _dense(dense: Dense, sizes: Floats | None = None) -> Dense:
    """Without VNNI, x86 adds each two neighbouring products of bytes in 16 bits, and saturates.

    An input is at most 255, so the sums are exact if no two neighbouring weights add up to more than 128.
    """
    weights, smoothing = dense.weights.values, None
    if sizes is not None:
        smoothing = np.sqrt((abs(weights).max(axis=0) + 1e-6) / (sizes + 1e-3))
        weights = weights / smoothing
    pairs = weights[:, :-1:2] + weights[:, 1::2]
    largest = np.maximum(abs(weights).max(axis=1), abs(pairs).max(axis=1, initial=0))
    return Dense(_rounded(weights, largest), dense.bias, smoothing)


def _rounded(values: Floats, largest: Floats) -> Matrix:
    scales = (np.maximum(largest, 1e-30) / 127).astype(np.float32)
    return Matrix(np.rint(values / scales[:, None]).astype(np.int8), scales)

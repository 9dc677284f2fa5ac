"""A graph as the bytes of an ONNX file. The onnx package would take longer to import than a prediction takes.

The numbers are those of the fields in onnx.proto.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._features.sentences.graph import Operator

_ELEMENTS = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
_IR_VERSION, _OPSET = 9, 19


def serialised(function: Callable[[Operator, str], str]) -> bytes:
    """The graph of function(op, input), from an int64 input named "ids" to a float32 result."""
    parts: list[bytes] = []

    def named(operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array, name = np.asarray(operand), f"constant{len(parts)}"
        described = _field(1, *array.shape) + _field(2, _ELEMENTS[array.dtype.name]) + _field(8, name)
        parts.append(_field(5, described + _field(9, array.tobytes())))
        return name

    def op(kind: str, *operands: Any, **attributes: Any) -> str:
        inputs, name = _field(1, *map(named, operands)), f"{kind}{len(parts)}"
        settings = _field(5, *(_attribute(*pair) for pair in attributes.items()))
        parts.append(_field(1, inputs + _field(2, name) + _field(4, kind) + settings))
        return name

    result = function(op, "ids")
    parts += [_field(2, "encoder"), _field(11, _declared("ids", "int64")), _field(12, _declared(result))]
    head = _field(1, _IR_VERSION) + _field(8, _field(2, _OPSET))
    return b"".join([head, _varint(7 << 3 | 2), _varint(sum(map(len, parts))), *parts])


def _declared(name: str, dtype: str = "float32") -> bytes:
    return _field(1, name) + _field(2, _field(1, _field(1, _ELEMENTS[dtype])))


def _attribute(name: str, value: float | list[int]) -> bytes:
    if isinstance(value, float):
        return _field(1, name) + _varint(2 << 3 | 5) + struct.pack("<f", value) + _field(20, 1)
    if isinstance(value, int):
        return _field(1, name) + _field(3, value) + _field(20, 2)
    return _field(1, name) + _field(8, *value) + _field(20, 7)


def _field(number: int, *values: int | str | bytes) -> bytes:
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    """Seven bits a byte, the lowest first, of a number that is not negative."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)

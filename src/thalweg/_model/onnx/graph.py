"""An ONNX graph that is written as NumPy would be."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

_END = 2**62


def _operator(kind: str, dtype: Any = None) -> Callable[["Value", Any], "Value"]:
    return lambda self, other: self.op(kind, other, dtype=dtype)


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. Python's operators add nodes, and a constant operand takes the value's type."""

    graph: "Graph"
    name: str
    dtype: np.dtype

    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __truediv__ = __floordiv__ = _operator("Div")  # integers are rounded towards zero
    __mod__, __matmul__, __xor__ = _operator("Mod"), _operator("MatMul"), _operator("BitwiseXor")
    __gt__, __ge__ = _operator("Greater", bool), _operator("GreaterOrEqual", bool)
    __lt__, equals = _operator("Less", bool), _operator("Equal", bool)
    __or__, maximum, minimum = _operator("Or"), _operator("Max"), _operator("Min")

    def op(self, kind: str, *operands: Any, dtype: Any = None, **attributes: Any) -> "Value":
        """An operator whose operands are all of this value's type."""
        typed = (self.graph.constant(operand, self.dtype) for operand in operands)
        return self.graph.op(kind, self, *typed, dtype=dtype, **attributes)

    def __rsub__(self, other: float) -> "Value":
        return self.graph.constant(other, self.dtype) - self

    def __and__(self, other: Any) -> "Value":
        return self.op("And" if self.dtype == bool else "BitwiseAnd", other)

    def __invert__(self) -> "Value":
        return self.op("Not")

    def __getitem__(self, index: Any) -> "Value":
        """Along the first axis, by a slice, a mask or places."""
        if isinstance(index, slice):
            return self.graph.op("Slice", self, [index.start or 0], [index.stop or _END])
        masked = isinstance(index, Value) and index.dtype == bool
        return self.graph.op("Compress" if masked else "Gather", self, index, axis=0)

    def astype(self, dtype: Any) -> "Value":
        return self if self.dtype == dtype else self.op("Cast", to=_element(dtype), dtype=dtype)

    def unsqueeze(self, axis: int) -> "Value":
        return self.graph.op("Unsqueeze", self, [axis])

    def squeeze(self, axis: int) -> "Value":
        return self.graph.op("Squeeze", self, [axis])

    def reduce(self, kind: str, axis: int, keepdims: bool = False) -> "Value":
        return self.graph.op(f"Reduce{kind}", self, [axis], keepdims=int(keepdims))

    def argmax(self) -> "Value":
        return self.op("ArgMax", axis=1, keepdims=0, dtype=np.int64)

    def cumsum(self, exclusive: bool = False) -> "Value":
        return self.graph.op("CumSum", self, 0, exclusive=int(exclusive))

    def diff(self) -> "Value":
        return self[1:] - self[:-1]

    def unless(self, condition: "Value", other: Any) -> "Value":
        other = self.graph.constant(other, self.dtype)
        return self.graph.op("Where", condition, other, self, dtype=self.dtype)

    def look_up(self, places: dict[Any, int], default: int) -> "Value":
        return self.op(
            "LabelEncoder",
            dtype=np.int64,
            domain="ai.onnx.ml",
            keys_tensor=numpy_helper.from_array(np.array(list(places), self.dtype)),
            values_tensor=numpy_helper.from_array(np.array(list(places.values()), np.int64)),
            default_tensor=numpy_helper.from_array(np.array([default], np.int64)),
        )


class Graph:
    """`dtype` is the type that the network computes in. No input may take one of the `reserved` names."""

    def __init__(self, dtype: Any, reserved: Iterable[str]) -> None:
        self.dtype = np.dtype(dtype)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []
        self.domains = {""}
        self._taken, self._numbers = {"", *reserved}, count()
        self._constants: dict[tuple[Any, ...], Value] = {}

    def input(self, name: str, dtype: Any, *shape: int | str) -> Value:
        """A name that is empty, or is another input's, an output's or a step's, gains an underscore."""
        while name in self._taken or name.startswith("thalweg/"):
            name = f"_{name}"
        self._taken.add(name)
        value = Value(self, name, np.dtype(dtype))
        self.inputs.append(_declared(value, *shape))
        return value

    def output(self, name: str, value: Value, *shape: int | str) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(_declared(Value(self, name, value.dtype), *shape))

    def constant(self, data: Any, dtype: Any = None) -> Value:
        if isinstance(data, Value):
            return data
        array = np.asarray(data, dtype)
        key = array.dtype, array.shape, repr(array.item()) if array.size == 1 else next(self._numbers)
        if key not in self._constants:  # a single number is stored once, however often it is used
            self._constants[key] = self._new("constant", array.dtype)
            self.constants.append(numpy_helper.from_array(array, self._constants[key].name))
        return self._constants[key]

    def op(self, kind: str, *operands: Any, dtype: Any = None, **attributes: Any) -> Value:
        """The result has the first operand's type, unless `dtype` gives another."""
        values = [self.constant(operand) for operand in operands]
        return self.results(kind, values, [dtype or values[0].dtype], **attributes)[0]

    def results(self, kind: str, operands: list[Value], dtypes: list[Any], **attributes: Any) -> list[Value]:
        """As `op`, for an operator with several outputs."""
        results = [self._new(kind, dtype) for dtype in dtypes]
        names = ([value.name for value in values] for values in (operands, results))
        self.nodes.append(helper.make_node(kind, *names, **attributes))  # type: ignore[arg-type]
        self.domains.add(self.nodes[-1].domain)
        return results

    def repeat(self, times: Value, body: Callable[[Value], list[Value]], widths: list[int]) -> list[Value]:
        """body(0), body(1), … each give vectors of these widths, which are stacked into matrices."""
        outer, self.nodes = self.nodes, []
        index, running = self._new("index", np.int64), self._new("running", bool)
        vectors = body(index)
        inputs = [_declared(index), _declared(running)]
        outputs = [_declared(running.op("Identity")), *map(_declared, vectors, widths)]
        inner, self.nodes = helper.make_graph(self.nodes, "row", inputs, outputs), outer
        dtypes = [vector.dtype for vector in vectors]
        return self.results("Loop", [times, self.constant(True)], dtypes, body=inner)

    def _new(self, kind: str, dtype: Any) -> Value:
        return Value(self, f"thalweg/{kind}{next(self._numbers)}", np.dtype(dtype))


def concatenate(values: list[Value], axis: int) -> Value:
    return values[0].op("Concat", *values[1:], axis=axis)


def _declared(value: Value, *shape: int | str) -> ValueInfoProto:
    return helper.make_tensor_value_info(value.name, _element(value.dtype), shape)


def _element(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

"""An ONNX graph that is written as nested calls."""

from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper, numpy_helper

OUTPUTS = ("probabilities", "prediction")


class Graph:
    """Values are known by their names. Anything else that is passed to `op` becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []
        self._taken = {"", *OUTPUTS}

    def input(self, name: str, dtype: Any, *shape: int | str) -> str:
        """A name that is empty, or is an output's or a step's, gains an underscore."""
        while name in self._taken or name.startswith("thalweg/"):
            name = f"_{name}"
        self._taken.add(name)
        self.inputs.append(helper.make_tensor_value_info(name, _element(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int | str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, _element(dtype), shape))

    def op(self, kind: str, *arguments: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in arguments]
        result = f"thalweg/{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def cast(self, value: Any, dtype: Any = np.float64) -> str:
        return self.op("Cast", value, to=_element(dtype))

    def look_up(self, values: str, places: dict[Any, int], dtype: Any, default: int) -> str:
        return self.op(
            "LabelEncoder",
            values,
            domain="ai.onnx.ml",
            keys_tensor=numpy_helper.from_array(np.array(list(places), dtype)),
            values_tensor=numpy_helper.from_array(np.array(list(places.values()), np.int64)),
            default_tensor=numpy_helper.from_array(np.array([default], np.int64)),
        )

    def _constant(self, value: Any) -> str:
        name = f"thalweg/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _element(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

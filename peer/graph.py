"""Writing an ONNX graph as nested calls. Importing this loads onnx."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

_OPSETS = {"": 18, "ai.onnx.ml": 3}


class Graph:
    """`graph.Add(a, b)` adds that operator and names its result. What is no name is a constant."""

    TYPES: ClassVar[dict[type, int]] = {
        float: TensorProto.DOUBLE,
        int: TensorProto.INT64,
        bool: TensorProto.BOOL,
        str: TensorProto.STRING,
    }

    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add(*operands: Any, **attributes: Any) -> str:
            names = [x if isinstance(x, str) else self._constant(x) for x in operands]
            result = f"gossiplearn/{operator}{len(self._nodes)}"
            self._nodes.append(helper.make_node(operator, names, [result], **attributes))
            return result

        return add

    def input(self, name: str, kind: type, *width: int) -> str:
        """An input with an item for each row."""
        self._inputs.append(helper.make_tensor_value_info(name, self.TYPES[kind], ["rows", *width]))
        return name

    def output(self, name: str, value: str, kind: type, *width: int, first: bool = False) -> None:
        """Such an output. It cannot have the name of an input."""
        while any(name == taken.name for taken in self._inputs):
            name = f"predicted_{name}"
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        about = helper.make_tensor_value_info(name, self.TYPES[kind], ["rows", *width])
        self._outputs.insert(0 if first else len(self._outputs), about)

    def serialise(self, name: str) -> bytes:
        """In the oldest version of the format that has these operators."""
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        model = helper.make_model_gen_version(
            graph, opset_imports=opsets, producer_name="gossiplearn"
        )
        checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"gossiplearn/constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

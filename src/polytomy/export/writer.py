"""From recorded tensors to ONNX's nodes."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from onnx import compose, helper, numpy_helper

from polytomy import __version__
from polytomy.tensors import Body, ExportError, Tensor
from polytomy.tensors.operations import MOST_BYTES

OPSET, _IR_VERSION = 18, 8  # those of ONNX 1.13, so that older runtimes load the file
OLDEST_OPSET = 13
_AXES_AS_INPUT_FROM = 18  # and from 13 for ReduceSum


def model_of(inputs: dict[str, Tensor], outputs: dict[str, Tensor], shapes: dict[str, Any]) -> Any:
    """An ONNX model. `shapes` has those of the inputs and the outputs, without the rows."""

    def described(tensors: dict[str, Tensor]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, element_type(item.dtype), ["rows", *shapes[name]])
            for name, item in tensors.items()
        ]

    writer = Writer(OPSET, "polytomy/")
    nodes = writer.nodes(outputs, {id(tensor): name for name, tensor in inputs.items()})
    if (size := sum(item.ByteSize() for item in writer.constants + nodes)) > MOST_BYTES:
        raise ExportError(f"its graph takes {size / 1e9:.1f} GB, and an ONNX file holds only 2 GB")
    ends = described(inputs), described(outputs)
    return helper.make_model(
        helper.make_graph(nodes, "polytomy", *ends, writer.constants),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*entry) for entry in writer.domains.items()],
        producer_name="polytomy",
        producer_version=__version__,
    )


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Writer:
    """Writes each tensor once, after those that it depends on.

    Constants all go in the outermost graph, where equal ones are shared.
    """

    def __init__(self, opset: int, prefix: str) -> None:
        self.opset = opset
        self.constants: list[Any] = []
        self.domains: dict[str, int] = {"": opset}
        self._constant_names: dict[Any, str] = {}
        self._names = (f"{prefix}{number}" for number in count())

    def nodes(self, outputs: dict[str, Tensor], known: dict[int, str]) -> list[Any]:
        """The nodes that give `outputs` their names. `known` names tensors by their `id`."""
        names, wanted = dict(known), {id(tensor): name for name, tensor in outputs.items()}
        nodes: list[Any] = []
        for tensor in _in_order(list(outputs.values()), names):
            inputs = [
                names[id(item)] if isinstance(item, Tensor) else self._constant(item)
                for item in tensor.inputs
            ]
            names[id(tensor)] = name = wanted.get(id(tensor)) or next(self._names)
            write = self._splice if tensor.op == "Call" else self._operator
            nodes += write(tensor, inputs, name, names)
        return nodes

    def _constant(self, values: Any) -> str:
        content = tuple(values.flat) if values.dtype == object else values.tobytes()
        key = values.dtype, values.shape, content
        if key not in self._constant_names:
            self._constant_names[key] = name = next(self._names)
            self.constants.append(numpy_helper.from_array(values, name))
        return self._constant_names[key]

    def _operator(self, tensor: Tensor, inputs: list[str], output: str, known: Any) -> list[Any]:
        attributes = {
            key: self._attribute(value, known) for key, value in tensor.attributes.items()
        }
        if "axes" in attributes and (tensor.op == "ReduceSum" or self.opset >= _AXES_AS_INPUT_FROM):
            inputs.append(self._constant(np.array(attributes.pop("axes"), np.int64)))
        if domain := attributes.get("domain"):
            self._require(domain, 2)
        attributes["name"] = f"{attributes.get('name', tensor.op)} ({output})"
        if tensor.op == "Places":  # the second output of a TopK
            return [helper.make_node("Identity", [f"{inputs[0]}_places"], [output])]
        outputs = [output, f"{output}_places"] if tensor.op == "TopK" else [output]
        return [helper.make_node(tensor.op, inputs, outputs, **attributes)]

    def _attribute(self, value: Any, known: dict[int, str]) -> Any:
        if isinstance(value, Body):
            return self._subgraph(value, known)
        return element_type(value) if isinstance(value, np.dtype) else value

    def _subgraph(self, body: Body, known: dict[int, str]) -> Any:
        def described(name: str, tensor: Tensor) -> Any:
            return helper.make_tensor_value_info(name, element_type(tensor.dtype), [None, None])

        inputs, output = {next(self._names): tensor for tensor in body.inputs}, next(self._names)
        known = known | {id(tensor): name for name, tensor in inputs.items()}
        return helper.make_graph(
            self.nodes({output: body.output}, known),
            next(self._names),
            [described(*item) for item in inputs.items()],
            [described(output, body.output)],
        )

    def _require(self, domain: str, version: int) -> None:
        self.domains[domain] = max(version, self.domains.get(domain, 1))

    def _splice(self, tensor: Tensor, inputs: list[str], output: str, known: Any) -> list[Any]:
        """Take in the graph of a scikit-learn estimator, under names of our own."""
        model = _converted(tensor, self.opset)
        graph = compose.add_prefix_graph(model.graph, f"{next(self._names)}_")
        for entry in model.opset_import:
            self._require(entry.domain, entry.version)
        self.constants += graph.initializer
        feeds = zip(inputs, graph.input, strict=True)
        result, dtype = graph.output[0].name, element_type(tensor.dtype)
        return [
            *(helper.make_node("Identity", [name], [theirs.name]) for name, theirs in feeds),
            *graph.node,
            helper.make_node("Cast", [result], [output], to=dtype),
        ]


def _converted(call: Tensor, opset: int) -> Any:
    """Only this needs skl2onnx, which is slow to import and lags behind scikit-learn."""
    try:
        from polytomy.export.learners import converted
    except ImportError as error:
        name = " ".join(repr(call.attributes["estimator"]).split())
        raise ExportError(
            f"{name} needs skl2onnx, from the 'onnx' extra, and a version of scikit-learn that it "
            f"supports. Importing it failed: {error}"
        ) from error
    return converted(call, opset, partial(Writer, opset))


def _in_order(outputs: Sequence[Tensor], written: dict[int, str]) -> Iterator[Tensor]:
    """Each tensor after its inputs, without recursion, as a decision DAG is a long chain."""
    stack = list(reversed(outputs))
    while stack:
        waiting = [i for i in stack[-1].inputs if isinstance(i, Tensor) and id(i) not in written]
        if waiting:
            stack += reversed(waiting)
        elif id(tensor := stack.pop()) not in written:
            yield tensor

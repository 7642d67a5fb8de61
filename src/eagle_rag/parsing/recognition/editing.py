"""Rewrite an ONNX network node by node, and open it."""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import NodeProto, helper, numpy_helper

Array = np.ndarray[Any, np.dtype[Any]]
EXTENSIONS = "com.microsoft"
# The networks come in version 11. The next differs only in that more operators take integers.
_OPSETS = [helper.make_opsetid("", 12), helper.make_opsetid(EXTENSIONS, 1)]


class Network:
    def __init__(self, data: bytes) -> None:
        self._model = onnx.load_from_string(data)
        self.graph = graph = self._model.graph
        self.constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.nodes: list[NodeProto] = []
        self._names = 0
        same: dict[str, str] = {}
        for node in graph.node:  # without the copies, which would hide who uses what
            node.input[:] = [same.get(name, name) for name in node.input]
            if node.op_type == "Identity" and node.output[0] != graph.output[0].name:
                same[node.output[0]] = node.input[0]
            else:
                self.nodes.append(node)

    def take_nodes(self) -> list[NodeProto]:
        """The caller puts back those that stay, in order."""
        taken, self.nodes = self.nodes, []
        return taken

    def users(self) -> dict[str, list[NodeProto]]:
        found = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                found[name].append(node)
        return found

    def add(self, kind: str, *inputs: str | Array | np.generic, to: str = "", **more: Any) -> str:
        """Append a node, and give the name of its result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [to or self._name()], **more))
        return str(self.nodes[-1].output[0])

    def written(self, nodes: list[NodeProto], outputs: list[str] | None = None) -> bytes:
        """A network of these nodes. Without `outputs`, it has its own."""
        used = {name for node in nodes for name in node.input}
        weights = [numpy_helper.from_array(a, n) for n, a in self.constants.items() if n in used]
        ends = [helper.make_empty_tensor_value_info(name) for name in outputs or ()]
        graph = helper.make_graph(
            nodes, "ocr", self.graph.input, ends or self.graph.output, weights
        )
        model = helper.make_model(graph, opset_imports=_OPSETS, ir_version=self._model.ir_version)
        model.metadata_props.extend(self._model.metadata_props)
        return bytes(model.SerializeToString())

    def _constant(self, value: Array | np.generic) -> str:
        self.constants[name := self._name()] = np.asarray(value)
        return name

    def _name(self) -> str:
        self._names += 1
        return f"added.{self._names}"


def open_session(network: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # some Windows builds ignore ORT_DISABLE_TELEMETRY
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for each width of line
    options.add_session_config_entry("optimization.enable_gelu_approximation", "1")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])


def attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}

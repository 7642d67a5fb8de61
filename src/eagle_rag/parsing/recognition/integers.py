"""Rewrite a network so that its large products are taken in 8-bit integers, at half the cost.

ONNX Runtime's own quantizer keeps them as convolutions, for which it has no fast integer kernel.
"""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

_LARGEST = 63  # with 127, sums overflow on x86 processors that lack VNNI
_NARROWEST = 48  # channels; a narrower product gains nothing
_EXTENSIONS = "com.microsoft"


def quantized(network: bytes) -> bytes:
    model = onnx.load_from_string(network)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    graph, users = onnx.GraphProto(), defaultdict(list)
    for node in model.graph.node:
        if node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        for name in node.input:
            users[name].append(node)
    for node in model.graph.node:
        weights = constants.get(node.input[1]) if node.op_type in ("Conv", "MatMul") else None
        if weights is None or not _is_large_product(node, weights):
            graph.node.append(node)
        else:
            _take_bias(graph, node, users[node.output[0]], constants)
            _add_product(graph, node, weights)
    model.graph.ClearField("node")
    model.graph.MergeFrom(graph)
    model.opset_import.append(helper.make_opsetid(_EXTENSIONS, 1))
    return bytes(model.SerializeToString())


def _is_large_product(node: onnx.NodeProto, weights: onnx.TensorProto) -> bool:
    """A convolution counts if it looks at one pixel at a time."""
    strides = [step for each in node.attribute if each.name == "strides" for step in each.ints]
    groups = [each.i for each in node.attribute if each.name == "group"]
    return {*weights.dims[2:], *strides, *groups} <= {1} and min(weights.dims[:2]) >= _NARROWEST


def _take_bias(
    graph: onnx.GraphProto,
    product: onnx.NodeProto,
    users: list[onnx.NodeProto],
    constants: dict[str, onnx.TensorProto],
) -> None:
    """A product adds a bias at no cost, where a node of its own passes over all the numbers."""
    if len(product.input) == 2 and [user.op_type for user in users] == ["Add"]:
        (addition,), name = users, f"{product.output[0]}.bias"
        if (bias := constants.get(addition.input[1])) is not None:
            graph.initializer.append(
                numpy_helper.from_array(numpy_helper.to_array(bias).ravel(), name)
            )
            product.input.append(name)
            addition.CopyFrom(helper.make_node("Identity", product.output, addition.output))


def _add_product(graph: onnx.GraphProto, node: onnx.NodeProto, weights: onnx.TensorProto) -> None:
    matrix, (source, _, *bias), name = numpy_helper.to_array(weights), node.input, node.output[0]
    target = name
    if node.op_type == "Conv":
        matrix, source, target = matrix[:, :, 0, 0].T, f"{name}.in", f"{name}.out"
        graph.node.append(
            helper.make_node("Transpose", node.input[:1], [source], perm=[0, 2, 3, 1])
        )
    scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _LARGEST
    graph.initializer.extend(
        [
            numpy_helper.from_array(np.round(matrix / scales).astype(np.int8), f"{name}.weights"),
            numpy_helper.from_array(scales.astype(np.float32), f"{name}.scales"),
        ]
    )
    inputs = [source, f"{name}.weights", f"{name}.scales", "", *bias]
    graph.node.append(
        helper.make_node("DynamicQuantizeMatMul", inputs, [target], domain=_EXTENSIONS)
    )
    if node.op_type == "Conv":
        graph.node.append(helper.make_node("Transpose", [target], [name], perm=[0, 3, 1, 2]))

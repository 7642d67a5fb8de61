"""Rewrite a network so that its large products are taken in 8-bit integers, at half the cost.

ONNX Runtime's own quantizer keeps them as convolutions, for which it has no fast integer kernel
unless each result's range is known beforehand.
"""

from itertools import takewhile

import cv2
import numpy as np
from onnx import NodeProto

from eagle_rag.parsing.recognition.editing import (
    EXTENSIONS,
    Array,
    Network,
    attributes,
    open_session,
)

_LARGEST = 63  # with 127, sums overflow on x86 processors that lack VNNI
_NARROWEST = 48  # channels; a narrower product gains nothing


def quantize_products(network: Network) -> None:
    users, folded = network.users(), set()
    for node in network.take_nodes():
        if node.output[0] in folded:
            continue
        if not _is_large_product(network, node):
            network.nodes.append(node)
            continue
        (source, name), (target,) = node.input, node.output
        matrix, bias = network.constants[name], []
        # A product adds a bias at no cost, where a node of its own passes over all the numbers.
        user, *others = users[target]
        if user.op_type == "Add" and not others and user.input[1] in network.constants:
            bias, target = [network.constants[user.input[1]].ravel()], user.output[0]
            folded.add(target)
        if is_convolution := node.op_type == "Conv":
            source = network.add("Transpose", source, perm=[0, 2, 3, 1])
        weights, steps = _in_8_bits(matrix[:, :, 0, 0] if is_convolution else matrix.T)
        factors, to = (source, weights.T, steps, "", *bias), "" if is_convolution else target
        product = network.add("DynamicQuantizeMatMul", *factors, to=to, domain=EXTENSIONS)
        if is_convolution:
            network.add("Transpose", product, to=target, perm=[0, 3, 1, 2])


def quantize_stem(network: Network) -> None:
    """The first four convolutions, which see the most pixels. Each has a bias and a ReLU."""
    nodes = network.take_nodes()
    stem = list(takewhile(lambda node: attributes(node).get("kernel_shape") != [1, 1], nodes))
    biases = (network.constants[node.input[1]].ravel() for node in stem if node.op_type == "Add")
    probe = network.written(stem, [node.output[0] for node in stem if node.op_type == "Relu"])
    results = open_session(probe).run(None, {"x": _test_card()})
    tops = [result.max() for result in results]
    tops[0] = tops[2] = max(tops[0], tops[2])  # these two are joined
    ranges = ((top / np.float32(255), np.uint8(0)) for top in tops)
    pixels = np.float32(1 / 127), np.uint8(128)
    made = {"x": (network.add("QuantizeLinear", "x", *pixels), *pixels)}  # name, step and zero
    for node in stem:
        source, target, options = made[node.input[0]], node.output[0], attributes(node)
        if node.op_type == "Conv":
            weights, steps = _in_8_bits(network.constants[node.input[1]])
            bias, own = np.round(next(biases) / (source[1] * steps)).astype(np.int32), next(ranges)
            inputs = (*source, weights, steps, np.int8(0), *own, bias)
            made[target] = network.add("QLinearConv", *inputs, **options), *own
        elif node.op_type in ("MaxPool", "Concat"):
            joined = (made[name][0] for name in node.input)
            made[target] = network.add(node.op_type, *joined, **options), *source[1:]
        else:
            made[target] = source
    network.add("DequantizeLinear", *made[target], to=target)
    network.nodes += nodes[len(stem) :]


def _test_card() -> Array:
    """Print of several sizes, in each pure colour on its opposite, to find the results' ranges."""
    card = np.zeros((8, 48, 256, 3), np.uint8)
    for number, strip in enumerate(card):
        colour = [255 * (number >> bit & 1) for bit in range(3)]
        strip[:] = [255 - each for each in colour]
        for left, size, stroke in ((0, 0.5, 1), (70, 0.8, 2), (170, 1.4, 3)):
            cv2.putText(strip, "Wei8#g", (left, 36), cv2.FONT_HERSHEY_SIMPLEX, size, colour, stroke)
    return card.transpose(0, 3, 1, 2).astype(np.float32) / 127.5 - 1


def _is_large_product(network: Network, node: NodeProto) -> bool:
    """A convolution counts if it looks at one pixel at a time."""
    if node.op_type not in ("Conv", "MatMul") or node.input[1] not in network.constants:
        return False
    options, shape = attributes(node), network.constants[node.input[1]].shape
    steps = {*shape[2:], *options.get("strides", ()), options.get("group", 1)}
    return steps <= {1} and min(shape[:2]) >= _NARROWEST


def _in_8_bits(weights: Array) -> tuple[Array, Array]:
    """Integers, and the size of a step for each output."""
    largest = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
    steps = (np.maximum(largest, 1e-6) / _LARGEST).astype(np.float32)
    return np.round(weights / steps).astype(np.int8), steps.ravel()

"""Change the reading network so that it takes lines of any height, and does no needless work."""

import onnx
from onnx import helper


def trimmed(network: bytes) -> bytes:
    """It then gives logits: the chances of all 18,000 characters are wanted for few columns."""
    model = onnx.load_from_string(network)
    graph = model.graph
    graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    graph.ClearField("value_info")
    at, pool = next((at, n) for at, n in enumerate(graph.node) if n.op_type == "AveragePool")
    mean = helper.make_node("ReduceMean", pool.input, ["row"], axes=[2])  # of any number of rows
    pairs = {"kernel_shape": [1, 2], "strides": [1, 2]}
    pool.CopyFrom(helper.make_node("AveragePool", ["row"], pool.output, **pairs))  # type: ignore[arg-type]
    graph.node.insert(at, mean)
    last = [node for node in graph.node if node.op_type == "Softmax"][-1]
    last.CopyFrom(helper.make_node("Identity", last.input, last.output))
    return bytes(model.SerializeToString())

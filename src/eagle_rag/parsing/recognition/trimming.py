"""Change the reading network so that it takes lines of any height, and does no needless work."""

from eagle_rag.parsing.recognition.editing import Network


def trim(network: Network) -> None:
    """It then gives logits: the chances of all 18,000 characters are wanted for few columns."""
    network.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    nodes = network.take_nodes()
    last = [node for node in nodes if node.op_type == "Softmax"][-1]
    for node in nodes:
        if node.op_type == "AveragePool":
            row = network.add("ReduceMean", node.input[0], axes=[2])  # of any number of rows
            network.add("AveragePool", row, to=node.output[0], kernel_shape=[1, 2], strides=[1, 2])
        elif node is last:
            network.add("Identity", node.input[0], to=node.output[0])
        else:
            network.nodes.append(node)

"""Rewriting a float graph for CUDA.

Products, attention and activations run in fp16. Residual sums, norms and pooling stay in fp32,
where large values cannot overflow.
"""

from onnx import NodeProto, TensorProto, helper

from qmkit.export.graph import MICROSOFT, Graph

_OPSET = 18
"""For graphs of our own builder, whose operators mean the same there. CUDA covers it in full."""
_FOLLOWERS = ("Add", "Gelu", "FastGelu", "Relu")


def for_gpu(source: Graph, *, half: bool) -> Graph:
    """Return the graph in CUDA's operators. onnxruntime converts the weights as it loads."""
    graph = source.without_nodes()
    constants = set(source.weights)
    halves: dict[str, str] = {}
    computed_in_half: set[str] = set()

    def halved(name: str) -> str:
        if name not in halves:
            halves[name] = graph.add("Cast", name, to=TensorProto.FLOAT16)
        return halves[name]

    for original in source.nodes:
        node = NodeProto()
        node.CopyFrom(original)
        if node.op_type == "Attention":
            graph.opset = _OPSET
            heads = node.attribute[0].i
            node = helper.make_node(
                "MultiHeadAttention", node.input, node.output, domain=MICROSOFT, num_heads=heads
            )
        if constants.issuperset(node.input):
            constants.update(node.output)
        linear = node.op_type == "MatMul" and node.input[1] in constants
        follows = (
            node.op_type in _FOLLOWERS
            and node.input[0] in computed_in_half
            and constants.issuperset(node.input[1:])
        )
        if not (half and (linear or follows or node.op_type == "MultiHeadAttention")):
            graph.nodes.append(node)
            continue
        result = node.output[0]
        node.input[:] = [halved(name) for name in node.input]
        node.output[0] = halves[result] = f"{result}:half"
        computed_in_half.add(result)
        graph.nodes.append(node)
        graph.add("Cast", halves[result], to=TensorProto.FLOAT, output=result)
    return graph.prune()

"""Rewriting a float graph for CUDA.

Products, attention and activations run in fp16. Residual sums, norms and pooling stay in fp32,
where large values cannot overflow.
"""

from typing import Literal

from onnx import NodeProto, TensorProto, helper

from qmkit.export.graph import MICROSOFT, Graph
from qmkit.export.layers import OPSET

_FOLLOWERS = ("Add", "Gelu", "FastGelu", "Relu")


def for_gpu(source: Graph, precision: Literal["float32", "float16", "rounded"]) -> Graph:
    """Return the graph in CUDA's operators. onnxruntime converts the weights as it loads.

    A CPU runs an fp16 graph in fp32 and so hides its errors. The ``rounded`` graph shows them: it
    computes in fp32, but rounds every value that a GPU would hold in fp16.
    """
    graph = source.without_nodes()
    graph.opset = OPSET  # CUDA's kernels lag behind later ones.
    constants = set(source.weights)
    halves = {"": ""}  # An input that is left out has no name.
    computed_in_half: set[str] = set()

    def narrow(name: str) -> str:
        half = graph.add("Cast", name, to=TensorProto.FLOAT16)
        return graph.add("Cast", half, to=TensorProto.FLOAT) if precision == "rounded" else half

    for original in source.nodes:
        node = NodeProto()
        node.CopyFrom(original)
        if node.op_type == "Attention":
            heads = node.attribute[0].i
            query, key, value, *bias = node.input
            operands = [query, key, value, *(["", "", *bias] if bias else [])]
            node = helper.make_node(
                "MultiHeadAttention", operands, node.output, domain=MICROSOFT, num_heads=heads
            )
        if constants.issuperset(node.input):
            constants.update(node.output)
        leads = node.op_type == "MultiHeadAttention" or (
            node.op_type == "MatMul" and node.input[1] in constants
        )
        follows = (
            node.op_type in _FOLLOWERS
            and not computed_in_half.isdisjoint(node.input)
            and sum(name not in constants for name in node.input) == 1
        )
        if precision == "float32" or not (leads or follows):
            graph.nodes.append(node)
            continue
        halves.update({name: narrow(name) for name in node.input if name not in halves})
        node.input[:] = [halves[name] for name in node.input]
        result, node.output[0] = node.output[0], f"{node.output[0]}:half"
        graph.nodes.append(node)
        halves[result] = narrow(node.output[0]) if precision == "rounded" else node.output[0]
        computed_in_half.add(result)
        graph.add("Cast", halves[result], to=TensorProto.FLOAT, output=result)
    return graph.prune()

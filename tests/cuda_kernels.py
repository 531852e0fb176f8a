"""What onnxruntime's CUDA provider can run, of the operators that our graphs use.

The facts are from the table in onnxruntime's docs/OperatorKernels.md, at commit 008eeb96.
"""

import onnx
from onnx import TensorProto

REALS = {TensorProto.FLOAT, TensorProto.FLOAT16}
NUMBERS = {*REALS, TensorProto.INT32, TensorProto.INT64}
ANY = {*NUMBERS, TensorProto.BOOL, TensorProto.INT8}

# The version of an operator that opset 18 means, and the types of data that its kernel takes.
KERNELS = {
    (name, version): types
    for names, version, types in [
        ("Cast Concat Expand Flatten Gather GatherElements Slice Squeeze", 13, ANY),
        ("Transpose Unsqueeze", 13, ANY),
        ("Reshape", 14, ANY),
        ("Shape", 15, ANY),
        ("ConstantOfShape", 9, {TensorProto.INT64}),
        ("Abs Greater Less Max Min ReduceSum", 13, NUMBERS),
        ("Equal", 13, {*NUMBERS, TensorProto.BOOL}),
        ("Add CumSum Div Mul Sub", 14, NUMBERS),
        ("GreaterOrEqual Where", 16, NUMBERS),
        ("ReduceMax", 18, NUMBERS),
        ("Range", 11, NUMBERS - {TensorProto.FLOAT16}),
        ("Clip", 13, NUMBERS - {TensorProto.INT32}),
        ("Not", 1, {TensorProto.BOOL}),
        ("Erf Gemm MatMul Sigmoid Softmax Sqrt Tanh", 13, REALS),
        ("GRU LSTM Relu", 14, REALS),
        ("LayerNormalization", 17, REALS),
        ("ReduceL2 ReduceLogSumExp ReduceMean", 18, REALS),
        ("FastGelu Gelu MultiHeadAttention", "com.microsoft", REALS),
    ]
    for name in names.split()
}


def without_kernels(folder):
    """Return the steps of a model's GPU graph that would fall back on the CPU."""
    model = onnx.load(folder / "gpu.onnx", load_external_data=False)
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    missing = set()
    for node in graph.node:
        if node.op_type == "Constant":
            continue
        data = types[node.input[node.op_type == "Where"]]
        if not types.get(node.output[0]):  # onnx does not infer past Microsoft's operators.
            types[node.output[0]] = _output_type(node, data)
        opset = model.opset_import[0].version
        version = node.domain or onnx.defs.get_schema(node.op_type, opset).since_version
        if data not in KERNELS.get((node.op_type, version), ()):
            missing.add((node.op_type, version, TensorProto.DataType.Name(data)))
    return missing


def _output_type(node, data):
    if node.op_type == "Cast":
        return next(attribute.i for attribute in node.attribute if attribute.name == "to")
    if node.op_type == "ConstantOfShape":
        return node.attribute[0].t.data_type
    if node.op_type in ("Equal", "Greater", "Less"):
        return TensorProto.BOOL
    return TensorProto.INT64 if node.op_type == "Shape" else data

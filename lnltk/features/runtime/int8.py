"""A transformer's linear layers in 8-bit integers.

ONNX Runtime's own quantiser gives a whole batch one scale. A row's embedding then depends on the
rows beside it, and a few large channels take all the precision. So each token gets its own scale
here, and the channels are evened out first, as in SmoothQuant (Xiao et al., 2023).
"""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lnltk.features.runtime.sessions import open_session

_OWN_OPERATORS = "com.microsoft"
_CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.step": np.array(1 / 127, np.float32),
    "int8.zero": np.array(128, np.uint8),
    "int8.least": np.array(1e-9, np.float32),
}


def quantised(
    model: onnx.ModelProto, sample: Mapping[str, np.ndarray], is_signed: bool
) -> onnx.ModelProto:
    """A copy. `sample` is an input on which the channels' sizes are measured.

    Signed and unsigned weights stand for the same numbers.
    """
    weights = {each.name: each for each in model.graph.initializer}
    linear = [
        node
        for node in model.graph.node
        if node.op_type == "MatMul" and node.input[1] in weights
        if len(weights[node.input[1]].dims) == 2
    ]
    sizes = _channel_sizes(model, sorted({node.input[0] for node in linear}), sample)
    replaced, nodes = {node.output[0] for node in linear}, []
    constants: dict[str, np.ndarray] = dict(_CONSTANTS)
    for node in model.graph.node:
        if node.output[0] not in replaced:
            nodes.append(node)
            continue
        source, result = node.input[0], node.output[0]
        evening = np.sqrt(sizes[source].clip(sizes[source].mean() / 2 + 1e-12))
        matrix = numpy_helper.to_array(weights[node.input[1]]) * evening[:, None]
        if f"{source}.evening" not in constants:
            constants[f"{source}.evening"] = 1 / evening
            nodes += _quantising(source)
        steps = np.abs(matrix).max(axis=0).clip(1e-12) / 127
        whole = np.rint(matrix / steps)
        constants[f"{result}.steps"] = steps
        constants[f"{result}.matrix"] = (
            whole.astype("i1") if is_signed else (whole + 128).astype("u1")
        )
        nodes += _multiplying(source, result, is_signed)

    used = {name for node in nodes for name in node.input}
    kept = [each for name, each in weights.items() if name in used]
    kept += [numpy_helper.from_array(each, name) for name, each in constants.items()]
    graph = helper.make_graph(nodes, "int8", model.graph.input, model.graph.output, kept)
    graph.value_info.extend(model.graph.value_info)
    operators = [*model.opset_import, helper.make_opsetid(_OWN_OPERATORS, 1)]
    return helper.make_model(graph, opset_imports=operators, ir_version=model.ir_version)


def _quantising(source: str) -> list[onnx.NodeProto]:
    """Nodes that make `source.whole`, and each token's largest value as `source.peak`."""
    values = f"{source}.evened"
    steps = [
        ("Mul", [source, f"{source}.evening"], "evened"),
        ("ReduceMax", [values, "int8.last_axis"], "high"),
        ("ReduceMin", [values, "int8.last_axis"], "low"),
        ("Neg", [f"{source}.low"], "depth"),
        ("Max", [f"{source}.high", f"{source}.depth", "int8.least"], "peak"),
        ("Reciprocal", [f"{source}.peak"], "inverse"),
        ("Mul", [values, f"{source}.inverse"], "unit"),
        ("QuantizeLinear", [f"{source}.unit", "int8.step", "int8.zero"], "whole"),
    ]
    return [helper.make_node(kind, inputs, [f"{source}.{name}"]) for kind, inputs, name in steps]


def _multiplying(source: str, result: str, is_signed: bool) -> list[onnx.NodeProto]:
    inputs = [f"{source}.whole", f"{result}.matrix", "int8.step", f"{result}.steps", "int8.zero"]
    inputs += [] if is_signed else ["int8.zero"]
    product = f"{result}.product"
    return [
        helper.make_node("MatMulIntegerToFloat", inputs, [product], domain=_OWN_OPERATORS),
        helper.make_node("Mul", [product, f"{source}.peak"], [result]),
    ]


def _channel_sizes(
    model: onnx.ModelProto, names: list[str], sample: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The root mean square of each channel of these tensors."""
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    watched.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    tensors = open_session(watched.SerializeToString()).run(names, dict(sample))
    return {
        name: np.sqrt(np.square(each).reshape(-1, each.shape[-1]).mean(axis=0))
        for name, each in zip(names, tensors, strict=False)
    }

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
_LAST_AXIS, _ONE, _LEAST = "int8.last_axis", "int8.one", "int8.least"
_CONSTANTS = {
    _LAST_AXIS: np.array([-1]),
    _ONE: np.array(1, np.float32),
    _LEAST: np.array(1e-11, np.float32),
}


def quantised(
    model: onnx.ModelProto, sample: Mapping[str, np.ndarray], reduces_range: bool
) -> onnx.ModelProto:
    """A copy. `sample` is an input on which the channels' sizes are measured.

    `reduces_range` is for a processor on which `int8_saturates`.
    """
    weights = {each.name: each for each in model.graph.initializer}
    linear = [
        node
        for node in model.graph.node
        if node.op_type == "MatMul" and node.input[1] in weights
        if len(weights[node.input[1]].dims) == 2
    ]
    tokens = _tokens(model, sorted({node.input[0] for node in linear}), sample)
    replaced, nodes = {node.output[0] for node in linear}, []
    constants: dict[str, np.ndarray] = dict(_CONSTANTS)
    evenings: dict[str, np.ndarray] = {}
    for node in model.graph.node:
        if node.output[0] not in replaced:
            nodes.append(node)
            continue
        source, result = node.input[0], node.output[0]
        if source not in evenings:
            readers = [weights[each.input[1]] for each in linear if each.input[0] == source]
            evening = evenings[source] = _evening(tokens[source], readers)
            zero = _zero_point(tokens[source] / evening)
            constants[f"{source}.evening"] = 1 / evening
            constants[f"{source}.zero"] = np.array(zero, np.uint8)
            constants[f"{source}.per_high"] = np.array(1 / (255 - zero), np.float32)
            constants[f"{source}.per_low"] = np.array(-1 / zero, np.float32)
            nodes += _quantising(source)
        matrix = numpy_helper.to_array(weights[node.input[1]]) * evenings[source][:, None]
        constants[f"{result}.matrix"], constants[f"{result}.scales"] = rounded(
            matrix, reduces_range
        )
        nodes += _multiplying(source, result)

    used = {name for node in nodes for name in node.input}
    kept = [each for name, each in weights.items() if name in used]
    kept += [
        numpy_helper.from_array(each, name) for name, each in constants.items() if name in used
    ]
    graph = helper.make_graph(nodes, "int8", model.graph.input, model.graph.output, kept)
    graph.value_info.extend(model.graph.value_info)
    operators = [*model.opset_import, helper.make_opsetid(_OWN_OPERATORS, 1)]
    return helper.make_model(graph, opset_imports=operators, ir_version=model.ir_version)


def rounded(matrix: np.ndarray, reduces_range: bool) -> tuple[np.ndarray, np.ndarray]:
    """(C, K) weights as int8, and the (K,) scales that restore them.

    What saturates is the sum over two neighbouring channels, so only that is kept within a byte.
    The usual remedy of 7-bit weights would round them about half again as coarsely.
    """
    largest = np.abs(matrix).max(axis=0)
    if reduces_range:
        pairs = np.add.reduceat(matrix, np.arange(0, len(matrix), 2))
        largest = np.maximum(largest, np.abs(pairs).max(axis=0))
    scales = largest.clip(1e-12) / 127
    return np.rint(matrix / scales).astype(np.int8), scales


def _evening(tokens: np.ndarray, matrices: list[onnx.TensorProto]) -> np.ndarray:
    """(C,) each channel is divided by this and its weights multiplied, to share the rounding.

    A token's scale is set by its largest values, so those count more than the usual ones. The
    weights take the smaller share: their errors recur in every token, and so do not average out.
    """
    weights = np.hstack([numpy_helper.to_array(each) for each in matrices])
    sizes = np.mean(tokens.astype(float) ** 4, axis=0) ** 0.25, np.mean(weights**2, axis=1) ** 0.5
    of_tokens, of_weights = (each.clip(each.mean() / 2 + 1e-12) for each in sizes)
    return (np.cbrt(of_tokens) / np.sqrt(of_weights)).astype(np.float32)


def _zero_point(tokens: np.ndarray) -> int:
    """The byte that stands for 0. GELU's outputs are nearly all positive, and suit a low one."""
    high, depth = tokens.max(axis=1), -tokens.min(axis=1)
    return min(
        range(32, 225, 16),
        key=lambda zero: np.square(np.maximum(high / (255 - zero), depth / zero)).mean(),
    )


def _quantising(source: str) -> list[onnx.NodeProto]:
    """Nodes that make `source.whole`, and each token's scale as `source.step`."""
    steps: list[tuple[str, list[str], str, dict[str, int]]] = [
        ("Mul", ["", "evening"], "evened", {}),
        ("ReduceMax", ["evened", _LAST_AXIS], "high", {}),
        ("ReduceMin", ["evened", _LAST_AXIS], "low", {}),
        ("Mul", ["high", "per_high"], "for_high", {}),
        ("Mul", ["low", "per_low"], "for_low", {}),
        ("Max", ["for_high", "for_low", _LEAST], "step", {}),
        # The operator takes a scale for each index of one axis, so the tokens are put on one.
        ("Flatten", ["evened"], "tokens", {"axis": -1}),
        ("Reshape", ["step", _LAST_AXIS], "steps", {}),
        ("Shape", ["steps"], "count", {}),
        ("Expand", ["zero", "count"], "zeros", {}),
        ("QuantizeLinear", ["tokens", "steps", "zeros"], "bytes", {"axis": 0}),
        ("Shape", ["evened"], "shape", {}),
        ("Reshape", ["bytes", "shape"], "whole", {}),
    ]

    def named(name: str) -> str:
        return name if name in _CONSTANTS else f"{source}.{name}" if name else source

    return [
        helper.make_node(kind, [*map(named, inputs)], [named(output)], **attributes)  # type: ignore[arg-type]
        for kind, inputs, output, attributes in steps
    ]


def _multiplying(source: str, result: str) -> list[onnx.NodeProto]:
    inputs = [f"{source}.whole", f"{result}.matrix", _ONE, f"{result}.scales", f"{source}.zero"]
    product = f"{result}.product"
    return [
        helper.make_node("MatMulIntegerToFloat", inputs, [product], domain=_OWN_OPERATORS),
        helper.make_node("Mul", [product, f"{source}.step"], [result]),
    ]


def _tokens(
    model: onnx.ModelProto, names: list[str], sample: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """These tensors as (tokens, channels)."""
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    watched.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    tensors = open_session(watched.SerializeToString()).run(names, dict(sample))
    return {
        name: each.reshape(-1, each.shape[-1]) for name, each in zip(names, tensors, strict=False)
    }

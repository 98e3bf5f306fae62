"""ONNX's attention operator, in the layout in which ONNX Runtime runs it fastest."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_JOINED = "attention.joined_heads"


def join_heads(graph: onnx.GraphProto) -> None:
    """Give each attention (B, T, heads * D) tensors in place of torch's (B, heads, T, D).

    The transposes that are added here cancel the network's own, so none is left to run.
    """
    shapes = {each.name: each.type.tensor_type.shape.dim for each in graph.value_info}
    nodes = []
    for node in graph.node:
        dims = [shapes.get(name, ()) for name in node.input[:3]]
        is_plain = node.op_type == "Attention" and all(len(each) == 4 for each in dims)
        if not is_plain or not all(each[1].dim_value for each in dims):
            nodes.append(node)
            continue
        result, (heads, key_heads, _) = node.output[0], (each[1].dim_value for each in dims)
        for place, source in enumerate(node.input[:3]):
            node.input[place] = joined = f"{result}.{place}"
            nodes.append(_swap(source, f"{joined}.swapped"))
            nodes.append(helper.make_node("Reshape", [f"{joined}.swapped", _JOINED], [joined]))
        counts = {"q_num_heads": heads, "kv_num_heads": key_heads}
        kept = [each for each in node.attribute if each.name not in counts]
        del node.attribute[:], node.output[:]
        node.attribute.extend([*kept, *(helper.make_attribute(*each) for each in counts.items())])
        node.output.append(f"{result}.joined")
        _add_shape(graph, f"{result}.shape", [0, 0, heads, -1])
        split = helper.make_node("Reshape", [*node.output, f"{result}.shape"], [f"{result}.split"])
        nodes += [node, split, _swap(f"{result}.split", result)]
    _add_shape(graph, _JOINED, [0, 0, -1])
    del graph.node[:]
    graph.node.extend(nodes)


def _swap(source: str, result: str) -> onnx.NodeProto:
    return helper.make_node("Transpose", [source], [result], perm=[0, 2, 1, 3])


def _add_shape(graph: onnx.GraphProto, name: str, shape: list[int]) -> None:
    graph.initializer.append(numpy_helper.from_array(np.array(shape, np.int64), name))

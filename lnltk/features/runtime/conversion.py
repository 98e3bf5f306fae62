"""A torch module as an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from onnxscript import ir
from torch import Tensor, nn

from lnltk.features.runtime.attention import join_heads
from lnltk.quiet import quiet_libraries

MOST_BYTES = 1_900_000_000  # of weights; one ONNX file holds 2 GiB
_OPSET, _OPSET_WITH_ATTENTION = 20, 23


def weight_bytes(module: nn.Module) -> int:
    return sum(each.numel() * each.element_size() for each in module.parameters())


def to_onnx(
    module: nn.Module,
    example: Mapping[str, Tensor],
    free_axes: Mapping[str, Sequence[str]],
    outputs: Sequence[str],
    fuses_attention: bool = False,
) -> onnx.ModelProto:
    """`example` has the module's keywords. `free_axes` names the leading axes of any length.

    Fused attention is faster, but few runtimes have it.
    """
    shapes = {name: dict(enumerate(free_axes[name])) for name in example}
    with (
        quiet_libraries(
            "torch", "torch.onnx", "torch.export", "onnxscript", level=logging.CRITICAL
        ),
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
    ):
        program: Any = torch.onnx.export(
            module.eval(),
            (),
            kwargs=dict(example),
            input_names=list(example),
            output_names=list(outputs),
            dynamic_shapes=shapes,
            opset_version=_OPSET_WITH_ATTENTION if fuses_attention else _OPSET,
            verbose=False,
        )
    # Each node's notes hold a stack trace, with paths on this machine.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    graph = program.model_proto
    _drop_nan_guards(graph.graph)
    if fuses_attention:
        join_heads(graph.graph)
    return graph


def _drop_nan_guards(graph: onnx.GraphProto) -> None:
    """torch's attention allows for a row that is all padding, at a tenth of an encoder's time."""
    attention = {node.output[0] for node in graph.node if node.op_type == "Softmax"}
    checks = [node for node in graph.node if node.op_type == "IsNaN" and node.input[0] in attention]
    for check in checks:
        users = [node for node in graph.node if check.output[0] in node.input]
        if all(node.op_type == "Where" and node.input[2] == check.input[0] for node in users):
            for node in users:
                node.CopyFrom(onnx.helper.make_node("Identity", check.input, node.output))
            graph.node.remove(check)

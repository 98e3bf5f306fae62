"""Running an ONNX graph on this machine's cores."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lnltk.cpus import usable_cpus

Item = TypeVar("Item")


def open_session(graph: Path | str | bytes, threads: int = 1) -> Any:
    # Its official builds report their use to Microsoft, unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # On a CPU these fused kernels take longer than their two parts.
    slower = ["SkipLayerNormFusion", "BiasGeluFusion"]
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower
    )


def thread_count() -> int:
    """As many as torch uses, or would."""
    if "torch" in sys.modules:
        return int(sys.modules["torch"].get_num_threads())
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(stated):
        return int(stated)
    return usable_cpus()


class Runner:
    """A graph with one output. Any number of threads may call it at once."""

    def __init__(self, graph: Path | bytes, shares_a_batch: bool) -> None:
        """Cores that share a batch answer sooner. With a batch each, they get more done."""
        threads = thread_count()
        self._session = open_session(graph, threads if shares_a_batch else 1)
        self._names = [each.name for each in self._session.get_inputs()]
        self.workers = 1 if shares_a_batch else threads

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))[0]


def joined(
    function: Callable[[Item], np.ndarray], batches: Sequence[Item], workers: int
) -> np.ndarray:
    """The results of all the batches, in order."""
    if workers == 1 or len(batches) == 1:
        return np.concatenate(list(map(function, batches)))
    with ThreadPoolExecutor(workers) as pool:
        return np.concatenate(list(pool.map(function, batches)))


@cache
def int8_saturates() -> bool:
    """On x86 without VNNI, products are summed in pairs, and each sum is cut to 16 bits."""
    from onnx import TensorProto, helper, numpy_helper

    weights = numpy_helper.from_array(np.full((64, 16), 127, np.int8), "weights")
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weights"], ["sums"])],
        "overflow",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, [4, 64])],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, [4, 16])],
        [weights],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    rows = np.full((4, 64), 255, np.uint8)
    (sums,) = open_session(model.SerializeToString()).run(None, {"rows": rows})
    return bool((sums != 64 * 255 * 127).any())

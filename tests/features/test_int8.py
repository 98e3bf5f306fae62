import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from lnltk.features.runtime.int8 import quantised, rounded
from lnltk.features.runtime.sessions import int8_saturates, open_session


def linear_layer(matrix):
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["tokens", "weights"], ["result"])],
        "linear",
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["rows", len(matrix)])],
        [helper.make_tensor_value_info("result", TensorProto.FLOAT, ["rows", matrix.shape[1]])],
        [numpy_helper.from_array(matrix, "weights")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


@pytest.mark.parametrize("channels", [1, 7, 384])
def test_no_pair_of_reduced_weights_can_saturate(channels):
    matrix = np.random.default_rng(channels).normal(size=(channels, 500)).astype(np.float32)
    whole, scales = rounded(matrix, reduces_range=True)
    pairs = np.pad(whole.astype(int), ((0, channels % 2), (0, 0))).reshape(-1, 2, 500)
    assert 255 * pairs.clip(min=0).sum(axis=1).max() < 2**15
    assert 255 * pairs.clip(max=0).sum(axis=1).min() >= -(2**15)
    assert (abs(whole * scales - matrix) <= 0.501 * scales).all()
    assert np.median(scales / rounded(matrix, reduces_range=False)[1]) < 1.4


@pytest.mark.parametrize("rows", [1, 40])
def test_the_form_for_this_processor_multiplies_the_largest_values_rightly(rows):
    rng = np.random.default_rng(rows)
    matrix = (rng.uniform(0.8, 1, (66, 20)) * rng.choice([-1, 1], 20)).astype(np.float32)
    tokens = rng.uniform(0.8, 1, (rows, 66)).astype(np.float32)
    for reduces_range in {int8_saturates(), True}:
        small = quantised(linear_layer(matrix), {"tokens": tokens}, reduces_range)
        (result,) = open_session(small.SerializeToString()).run(None, {"tokens": tokens})
        np.testing.assert_allclose(result, tokens @ matrix, rtol=0.005)

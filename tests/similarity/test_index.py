"""The neighbour index, the neighbour graph and the row hash."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from lnltk.similarity import index
from lnltk.similarity.geometry import roughly_smallest
from lnltk.similarity.graph import neighbour_graph
from lnltk.similarity.hashing import row_hashes
from tests.data import blobs


@pytest.mark.parametrize("kind", [torch.Tensor.numpy, torch.Tensor.clone])
def test_the_chunked_search_is_exact_far_from_the_origin(monkeypatch, kind):
    monkeypatch.setattr(index, "_CHUNK_DISTANCES", 1)
    queries, pool = (1000 + torch.randn(400, 5, generator=torch.manual_seed(0))).split([300, 100])
    exact = torch.cdist(queries.double(), pool.double()).topk(2, largest=False)
    distances, rows = index.NeighbourIndex(kind(pool)).search(kind(queries), 2)
    assert rows.tolist() == exact.indices.tolist()
    assert np.allclose(distances.tolist(), exact.values.square().tolist(), atol=1e-3)


def test_arrays_are_searched_without_torch():
    code = (
        "import sys, numpy; from lnltk.similarity.index import NeighbourIndex;"
        "assert NeighbourIndex(numpy.eye(2)).nearest(numpy.eye(2)[1:], 5).tolist() == [[1, 0]];"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("width", "count"), [(1, 1), (7, 7), (300, 4), (1024, 21)])
def test_the_rough_selection_finds_the_smallest_distances_in_order(width, count):
    values = torch.rand(50, width, generator=torch.Generator().manual_seed(width))
    values[values > 0.7], values[values < 0.002] = torch.inf, 0
    found, places = roughly_smallest(values, count)
    torch.testing.assert_close(found, values.topk(count, largest=False).values, rtol=2e-4, atol=0)
    assert torch.equal(found, values.gather(1, places))
    assert (places.sort().values.diff() > 0).all()


def test_the_approximate_graph_finds_most_true_neighbours():
    points = torch.tensor(blobs((2000,) * 3, columns=4)["x_train"]).float()
    _, found = neighbour_graph(points, 6, torch.Generator().manual_seed(0))
    exact = torch.cdist(points, points).topk(6, largest=False).indices[:, 1:]
    assert (found[:, :5] == exact).float().mean() > 0.9


def test_only_equal_rows_share_a_hash():
    rows = np.array([[0, 1], [-0.0, 1], [1, 0], [0, -1], [0, 2]], np.float32)
    hashes = row_hashes(rows)[:, 0]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 4

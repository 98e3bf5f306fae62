import numpy as np
import pytest
from scipy import io, sparse

from lnltk.artifacts import Dataset, Split
from lnltk.sources.arrays import from_arrays
from tests.data import blobs, with_candidates, without

X = np.arange(8.0).reshape(4, 2)


def test_digits_holds_out_a_fifth(lnltk):
    lnltk("ingest digits -o d.h5")
    digits = Dataset.load("d.h5")
    assert (len(digits.train_rows), len(digits.rows(Split.TEST))) == (1438, 359)


def test_ids_count_on_and_the_sources_split_is_kept(lnltk):
    np.savez("d.npz", **blobs())
    lnltk("ingest d.npz -o d.h5 --val-fraction 0.1")
    dataset = Dataset.load("d.h5")
    assert dataset.ids[dataset.rows(Split.TEST)].tolist() == [str(row) for row in range(180, 270)]
    assert (len(dataset.train_rows), len(dataset.rows(Split.VAL))) == (162, 18)


@pytest.mark.parametrize(
    ("arrays", "classes", "labels"),
    [
        ({"y_train": [5, 1, 2, -1]}, ("1", "2", "5"), [2, 0, 1, -1]),
        ({"y_train": [[10.0], [2.0], [2.0], [10.0]]}, ("2", "10"), [1, 0, 0, 1]),
        ({"y_train": ["café", "b", "", "b"]}, ("b", "café"), [1, 0, -1, 0]),
        ({"y_train": [0, 2, 0, 2], "classes": ["z", "y", "x"]}, ("z", "y", "x"), [0, 2, 0, 2]),
        ({"y_train": [True, False, True, True]}, ("0", "1"), [1, 0, 1, 1]),
        (
            {"y_train": [0, 0, 1, 1], "x_test": X[:1], "y_test": [7]},
            ("0", "1", "7"),
            [0, 0, 1, 1, 2],
        ),
    ],
)
def test_the_class_list(arrays, classes, labels):
    dataset = from_arrays({"x_train": X} | arrays, "data")
    assert (dataset.classes, dataset.annotation.labels().tolist()) == (classes, labels)


def test_minus_one_and_one_need_a_flag(lnltk, refused):
    np.savez("d.npz", x_train=X, y_train=[-1, 1, 1, -1])
    assert "--minus-one" in refused("ingest d.npz -o d.h5")
    lnltk("ingest d.npz -o d.h5 --minus-one class")
    assert Dataset.load("d.h5").annotation.labels().tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "as_saved", [lambda x: x, lambda x: x / 255, lambda x: x.transpose(0, 3, 1, 2)]
)
def test_image_arrays_in_any_usual_form(as_saved):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, 5, 3), np.uint8)
    dataset = from_arrays({"x_train": as_saved(pixels), "y_train": [0, 1, 0, 1]}, "data")
    assert np.array_equal(dataset.images, pixels)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x_train": np.where(X == 5, np.nan, X), "y_train": [0, 1, 0, 1]}, "row 2, column 1"),
        ({"x_train": X * 1e300, "y_train": [0, 1, 0, 1]}, "not a finite"),
        (
            {"x_train": X, "candidates_train": [[1, 0], [0, 0], [1, 1], [0, 1]]},
            "row 1: the candidate set is empty",
        ),
        ({"x_train": X, "y_train": [0, 1, 0]}, "each of the 4 rows"),
        ({"x_train": X, "y_train": [0, 1, 0.5, 1]}, "row 2"),
        ({"x_train": X, "y_train": [0, 1, 2, 1], "classes": ["a", "b"]}, "row 2"),
        ({"x_train": X, "y_train": [1, 1, 1, 1]}, "one class"),
        ({"x_train": X, "y_train": [-1] * 4}, "no labelled"),
        ({"x_train": X[:0], "y_train": []}, "no labelled"),
        ({"x_train": X}, "exactly one of"),
        ({"x_train": X, "y_train": [0, 1, 0, 1], "x_test": X.T, "y_test": [0, 1]}, "x_test"),
        ({"x_train": X, "y_train": np.array([{}, {}, {}, {}])}, "Python objects"),
    ],
)
def test_a_wrong_npz_is_refused(refused, arrays, message):
    np.savez("d.npz", **arrays)
    assert message in refused("ingest d.npz -o d.h5")


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("turn_targets", [False, True])
@pytest.mark.parametrize("turn_data", [False, True])
def test_mat_files_dense_or_sparse_either_way_round(lnltk, dense, turn_targets, turn_data):
    arrays = with_candidates(without(blobs(), "x_test", "y_test"))
    stored = {"data": arrays["x_train"].T if turn_data else arrays["x_train"]}
    targets = arrays["candidates_train"] * 1.0, np.eye(3)[arrays["true_train"]]
    for key, matrix in zip(("partial_target", "target"), targets, strict=True):
        matrix = matrix.T if turn_targets else matrix
        stored[key] = matrix if dense else sparse.csc_matrix(matrix)
    io.savemat("d.mat", stored)
    lnltk("ingest d.mat -o d.h5")
    dataset = Dataset.load("d.h5")
    assert np.allclose(dataset.features, arrays["x_train"])
    assert np.array_equal(dataset.annotation.matrix(), arrays["candidates_train"])
    assert np.array_equal(dataset.true_labels, arrays["true_train"])


@pytest.mark.parametrize("name", ["d.npz", "d.mat"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.95])
def test_a_cut_source_is_refused(refused, tmp_path, name, kept):
    np.savez("d.npz", **blobs())
    io.savemat("d.mat", {"data": np.ones((90, 9)), "partial_target": np.ones((3, 90))})
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    assert name in refused(f"ingest {name} -o d.h5")

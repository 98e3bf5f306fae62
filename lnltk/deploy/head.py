"""The network that turns a model's features into logits."""

import threading
from collections.abc import Callable

import numpy as np

from lnltk.artifacts import Checkpoint, Dataset
from lnltk.artifacts.container import blocks, damaged
from lnltk.errors import InputError

_BLOCK_BYTES = 2**21
_LAYERS = {"linear": ["head"], "mlp": ["body.1", "head"]}


class DenseHead:
    """lnltk's own networks for features, in NumPy.

    In float64, a row's result depends neither on the machine nor on the rows beside it.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        layers = _LAYERS[checkpoint.provenance.settings["arch"]]
        with checkpoint.unpacking():
            self._networks = [
                [
                    (weights[f"{each}.weight"].T.astype(float), weights[f"{each}.bias"])
                    for each in layers
                ]
                for weights in checkpoint.predicting_weights
            ]
            (width,) = checkpoint.input_format["shape"]
        try:
            self(np.zeros((1, width))).reshape(len(checkpoint.classes))
        except ValueError as error:
            raise damaged(checkpoint.name) from error

    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        is_dense = checkpoint.provenance.settings.get("arch") in _LAYERS
        return is_dense and len(checkpoint.input_format.get("shape", ())) == 1

    def __call__(self, standardised: np.ndarray) -> np.ndarray:
        """(N, K) the mean logits of the predicting networks."""
        logits = []
        for *hidden, (last, last_bias) in self._networks:
            values = standardised
            for matrix, bias in hidden:
                values = np.maximum(values @ matrix + bias, 0)
            logits.append(values @ last + last_bias)
        return np.mean(logits, axis=0)


def by_standardised_blocks(
    function: Callable[[np.ndarray], np.ndarray], dataset: Dataset, checkpoint: Checkpoint
) -> np.ndarray:
    """`function`'s results for all of the dataset's features, which may lie on disk."""
    stored, features = checkpoint.input_format, dataset.features
    if features is None or features.shape[1] != stored["shape"][0]:
        held, wanted = "no" if features is None else features.shape[1], stored["shape"][0]
        raise InputError(
            f"{dataset.name} has {held} features, but the model takes {wanted} features."
        )
    parts = (block.astype(float) for _, block in blocks(features, _BLOCK_BYTES))
    return np.concatenate(
        [function((each - stored["mean"]) / stored["deviation"]) for each in parts]
    )


def load_head(checkpoint: Checkpoint, device: str) -> Callable[[Dataset], np.ndarray]:
    """A function from rows to their (N, K) logits, which any number of threads may call."""
    if DenseHead.suits(checkpoint):
        head = DenseHead(checkpoint)
        return lambda dataset: by_standardised_blocks(head, dataset, checkpoint)
    from lnltk.training.predictor import Predictor  # imports torch

    predictor, lock = Predictor(checkpoint, device, precision="float32"), threading.Lock()

    def logits(dataset: Dataset) -> np.ndarray:
        with lock:  # a user's own network may keep state
            return predictor.logits(dataset, np.arange(len(dataset.ids))).double().numpy()

    return logits

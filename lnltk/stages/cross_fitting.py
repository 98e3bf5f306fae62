"""A model like the audit's, trained without some rows in order to be tested on them."""

from dataclasses import replace

import numpy as np
import torch

from lnltk.artifacts import Dataset, Split
from lnltk.methods.posterior import PosteriorSettings, PosteriorTraining
from lnltk.settings import Settings
from lnltk.stages.session import Session, data_profile
from lnltk.training.inputs import Inputs
from lnltk.training.world import alone

# Several of these are trained for one figure. A shorter schedule with larger steps ends as well.
_SHORTER, _LARGER_STEPS, _LEAST_EPOCHS = 5, 3, 5


@alone()
def logits_without(
    dataset: Dataset,
    probs: np.ndarray,
    is_left_out: np.ndarray,
    asked: np.ndarray,
    seed: int,
    device: str,
) -> np.ndarray:
    """(len(asked), K) from a model of `probs`. All of these run over the N training rows."""
    if is_left_out.all():
        return np.zeros((len(asked), probs.shape[1]), np.float32)
    splits = dataset.splits.copy()
    splits[dataset.train_rows[is_left_out]] = Split.TEST
    rest = replace(dataset, splits=splits)
    usual = PosteriorSettings.resolve(data_profile(rest), {})
    longest = Settings.resolve(data_profile(rest), {}).epochs
    epochs = min(usual.epochs, max(longest // _SHORTER, _LEAST_EPOCHS))
    lr = usual.lr * min(usual.epochs / epochs, _LARGER_STEPS)
    chosen = usual.model_dump() | {"epochs": epochs, "lr": lr}
    session = Session.unrecorded(rest, "posterior", chosen, seed, device)
    method, run = session.method, session.method.run
    assert isinstance(method, PosteriorTraining)
    method.adopt(torch.tensor(probs[~is_left_out]))
    session.train()
    inputs = Inputs(dataset, dataset.train_rows[asked], run.inputs.format, run.world)
    return inputs.map(method.predict).cpu().numpy()

"""What out-of-fold predictions say of the noise, for a method whose own cannot tell.

A network in training disagrees with a label where the classes overlap, and where it has yet to
learn them, just as where the label is wrong.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.details import PosteriorDetails
from lnltk.artifacts.inputs import RowInputs
from lnltk.methods.posterior_mask import judge
from lnltk.models import Network
from lnltk.training.run import Run

_MOST_ROWS = 10_000


def estimate_noise(run: Run, network: Network) -> tuple[Tensor, Tensor]:
    """The noise rate, and the (K,) priors of the true classes, from the posterior of a sample.

    Images and texts are judged by the `network`'s embeddings.
    """
    labelled = torch.from_numpy(np.unique(run.annotation.rows))
    with run.seeded("estimate noise", 0):
        rows = run.draw(labelled, min(len(labelled), _MOST_ROWS)).sort().values
    if run.inputs.format.is_images or run.inputs.format.text_model:
        embeddings = run.inputs.map(network.embed, rows).cpu().numpy()
        inputs = RowInputs(np.arange(len(rows)), embeddings)
    else:
        inputs = run.row_inputs()
        inputs = replace(inputs, rows=inputs.rows[rows.numpy()])
    details = judge(inputs, run.annotation.take(rows.numpy()), run.seed, run.device).details
    assert isinstance(details, PosteriorDetails)
    # A class that the sample misses still has a chance.
    counts = details.probs.sum(axis=0) + 1
    found = torch.tensor([details.noise_rate, *counts / counts.sum()], dtype=torch.float32)
    found = run.world.agree(found).to(run.device)
    return found[0], found[1:]

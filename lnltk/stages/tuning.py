"""One pass of fine-tuning an encoder on a posterior, which a stopped process can resume."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lnltk.artifacts import Checkpoint, Dataset, Split
from lnltk.artifacts.container import tree_hash
from lnltk.errors import InputError
from lnltk.methods.posterior import PosteriorSettings, PosteriorTraining
from lnltk.models.pretrained import PretrainedBody, Probe
from lnltk.models.text_backbones import TextBody
from lnltk.progress import log
from lnltk.stages.resume import train_resumably
from lnltk.stages.session import Session, data_profile
from lnltk.training.devices import choose_device
from lnltk.training.loop import Phase
from lnltk.training.run import Run
from lnltk.training.world import World

Weights = dict[str, np.ndarray]

_LEAST_STEPS, _MOST_REPEATS = 40, 2  # a small set is seen more than once in a pass
_CHECK_REPEATS = 3  # only their targets hold more than the frozen features knew
_STEPS_BETWEEN_SAVES = {"cpu": 32, "cuda": 512, "mps": 128}


class _Pass(PosteriorTraining):
    """Each of the loop's epochs is only a part of the pass, so that a stop loses little."""

    order: Tensor

    def phases(self, epoch: int) -> Iterator[Phase]:
        rows = self.order.tensor_split(self.settings.epochs)[epoch - 1]
        loss = self._tag_loss if self.run.annotation.is_tags else self.loss
        yield self.phase(loss, self.run.batches(rows))


@dataclass(frozen=True, eq=False)
class TuningPass:
    dataset: Dataset  # with the images, or with the one text column
    settings: Mapping[str, Any]
    rows: np.ndarray  # those of the N training rows that it learns from, in order
    is_checked: np.ndarray  # for each of `rows`
    probs: np.ndarray  # (N, K) the targets
    weights: Weights  # with which the encoder starts, in place of its pretrained ones
    probe: Probe  # with which the head starts
    seed: int

    def run(self, device: str, folder: Path | None) -> Weights:
        """The encoder's tuned weights. Unfinished work is kept in `folder`."""
        session = self._session(choose_device(device))
        if folder is None:
            session.train()
        else:
            folder.mkdir(exist_ok=True)
            path = folder / f"{session.inputs['pass'][:32]}.h5"
            with suppress(InputError):
                session.load(Checkpoint.load(path))
                log.info("Resuming after a finished pass.")
            if session.epoch < (until := session.method.settings.epochs):
                train_resumably(session, "train", until, path)
        network = session.method.network()
        # Half precision halves the file, and its error is far smaller than a step's.
        return {
            name: (each.half() if each.ndim > 1 else each).detach().cpu().numpy()
            for name, each in _encoder(network.body).named_parameters()
            if each.requires_grad
        }

    def _session(self, device: torch.device) -> Session:
        splits = np.full_like(self.dataset.splits, Split.TEST)
        splits[self.dataset.train_rows[self.rows]] = Split.TRAIN
        dataset = replace(self.dataset, splits=splits, true_labels=None)
        settings = PosteriorSettings.resolve(data_profile(dataset), self.settings)
        rows = torch.arange(len(self.rows))
        rows = rows.repeat_interleave(torch.tensor(np.where(self.is_checked, _CHECK_REPEATS, 1)))
        size = settings.batch_size
        count = max(len(rows), min(_LEAST_STEPS * size, _MOST_REPEATS * len(rows)))
        epochs = math.ceil(count / size / _STEPS_BETWEEN_SAVES[device.type])
        settings = settings.model_copy(update={"epochs": epochs, "probe_rows": 0})

        run = Run.on(dataset, settings, self.seed, World(device), scores_held_out=False)
        method = _Pass(run)
        with run.seeded("order", 0):
            method.order = run.draw(rows, count)
        method.adopt(torch.tensor(self.probs[self.rows]))
        start = {name: torch.tensor(each) for name, each in self.weights.items()}
        _encoder(method.network().body).load_state_dict(start, strict=False)
        self.probe.start(method.network())
        made_from = {
            "rows": dataset.training_hash,
            "settings": settings.model_dump(mode="json"),
            "seed": self.seed,
            "probs": self.probs,
            "checked": self.is_checked,
            "weights": self.weights,
        }
        return Session(dataset, method, inputs={"pass": tree_hash(made_from)})


def _encoder(body: nn.Module) -> nn.Module:
    """The timm or Hugging Face model, whose parameter names tuned weights go by."""
    assert isinstance(body, PretrainedBody)
    return body.network.transformer if isinstance(body.network, TextBody) else body.network

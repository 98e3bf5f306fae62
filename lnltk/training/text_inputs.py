"""Rows of text, as a pretrained text model takes them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from lnltk.artifacts import Dataset
from lnltk.models.text_backbones import text_model
from lnltk.training.devices import send
from lnltk.training.input_format import InputFormat
from lnltk.training.inputs import Inputs
from lnltk.training.world import World

NO_TOKEN = -1
_MOST_WINDOWS = 8  # of a longer text, the rest is never seen
_TEXTS_AT_ONCE = 1024
_INFERENCE_ROWS = {"cpu": 32, "cuda": 256, "mps": 128}
_LENGTH_JITTER = 0.1


class TextInputs(Inputs):
    """A row's text columns are joined. Predictions see its first window; training sees any."""

    def __init__(self, dataset: Dataset, rows: np.ndarray, format: InputFormat, world: World):
        format.check(dataset)
        assert format.text_model is not None
        model = text_model(format.text_model)
        self.format, self.world, self.device, self._rows = format, world, world.device, rows
        self.block_rows = 1  # the tokens' vectors are large, so no batch is made ahead
        self.window = max(format.shape[0] - len(model.before) - len(model.after), 1)
        self._table = pad(model.table, (0, 1), value=1).to(self.device)
        self._before, self._after = model.before, model.after
        most, self._tokens = _MOST_WINDOWS * self.window, list[Tensor]()
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            texts = [
                " ".join(column[row].decode() for column in dataset.texts)[: 16 * most]
                for row in rows[start : start + _TEXTS_AT_ONCE]
            ]
            for each in model.tokenizer.encode_batch_fast(texts, add_special_tokens=False):
                self._tokens.append(torch.tensor(each.ids[:most], dtype=torch.int32))
        self._lengths = torch.tensor([len(each) for each in self._tokens]).clamp(max=self.window)

    def load(self, blocks: Sequence[Tensor]) -> Iterator[Tensor]:
        """Each block as (B, L) token ids, padded with NO_TOKEN to at least a window."""
        for rows in blocks:
            tokens = [self._tokens[row] for row in rows.tolist()]
            ids = torch.full((len(rows), max(self.window, *map(len, tokens))), NO_TOKEN)
            for place, each in enumerate(tokens):
                ids[place, : len(each)] = each
            yield send(ids, self.device)

    def whole(self) -> Tensor:
        return next(self.load([torch.arange(len(self))]))

    def finish(self, rows: Tensor) -> Tensor:
        """(B, T, D + 1) the vectors of each row's first window, between the model's own marks."""
        ids = pad(rows[:, : self.window], (len(self._before), len(self._after)), value=NO_TOKEN)
        for place, token in enumerate(self._before):
            ids[:, place] = token
        for token in self._after:
            ids.scatter_(1, (ids != NO_TOKEN).sum(1, keepdim=True), token)
        return self._table[ids].mul_((ids != NO_TOKEN)[..., None])

    def arranged(self, order: Tensor, steps: int) -> Tensor:
        """Texts of similar length share a batch, since padding costs as much as text."""
        lengths = self._lengths[order] * (1 + _LENGTH_JITTER * torch.rand(len(order)))
        # The order will be cut into these sizes. Each batch gets a random stretch of the lengths.
        sizes, turns = [len(each) for each in order.tensor_split(steps)], torch.randperm(steps)
        batches = order[lengths.argsort(stable=True)].split([sizes[at] for at in turns.tolist()])
        return self.world.agree(torch.cat([batches[at] for at in turns.argsort().tolist()]))

    def map(
        self, function: Callable[[Tensor], Tensor], rows: Tensor | None = None, step: int = 0
    ) -> Tensor:
        rows = torch.arange(len(self)) if rows is None else rows.cpu()
        order = self._lengths[rows].argsort(stable=True)
        results = super().map(function, rows[order], step or _INFERENCE_ROWS[self.device.type])
        return results[send(order.argsort(), self.device)]


def open_inputs(dataset: Dataset, rows: np.ndarray, format: InputFormat, world: World) -> Inputs:
    return (TextInputs if format.text_model else Inputs)(dataset, rows, format, world)

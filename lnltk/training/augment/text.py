"""Views of a text: any window of it, with some of its tokens left out."""

import torch
from torch import Tensor

from lnltk.training.text_inputs import NO_TOKEN


def text_view(ids: Tensor, window: int, dropout: float) -> Tensor:
    """(B, L) token ids to (B, window). No text loses all of its tokens."""
    spare = ((ids != NO_TOKEN).sum(1, keepdim=True) - window).clamp(min=0)
    starts = (torch.rand(spare.shape, device=ids.device) * (spare + 1)).long().minimum(spare)
    ids = ids.gather(1, starts + torch.arange(window, device=ids.device))
    draws = torch.rand(ids.shape, device=ids.device).masked_fill(ids == NO_TOKEN, -1)
    is_out = (draws < dropout) & (draws < draws.amax(1, keepdim=True))
    return ids.masked_fill(is_out, NO_TOKEN).gather(1, is_out.byte().argsort(dim=1, stable=True))

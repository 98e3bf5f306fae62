"""A sentence-transformers or Hugging Face text model as a body.

It takes the tokens' vectors and not their ids, so that methods can mix two texts as they mix two
images. The table of those vectors is therefore not trained.
"""

import copy
import os
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from lnltk.errors import InputError
from lnltk.hub_names import expected_prefix
from lnltk.models.own import is_permitted, not_permitted
from lnltk.quiet import quiet_libraries

_TRIAL = "Is this shop open?"


class TextBody(nn.Module):
    """(B, T, D + 1) to (B, E). Each token's vector ends in 1, and padding is all zeros."""

    trims = True

    def __init__(self, model: Any) -> None:
        super().__init__()
        first, *others = model
        self.transformer, self.pooling = first.auto_model, nn.ModuleList(others)
        # Those of positions and segments go with the table of tokens.
        for name, parameter in self.transformer.named_parameters():
            parameter.requires_grad_(not name.startswith(("embeddings.", "pooler.")))
        self.transformer.get_input_embeddings().requires_grad_(False)
        # Tuned weights are stored for the transformer alone.
        self.pooling.requires_grad_(False)

    def forward(self, tokens: Tensor) -> Tensor:
        mask = tokens[..., -1] != 0
        # Up to the last token of any row. An exported program must take every length.
        length = int(mask.any(0).cumsum(0).argmax()) + 1 if self.trims else None
        vectors, mask = tokens[:, :length, :-1], mask[:, :length].long()
        states = self.transformer(inputs_embeds=vectors, attention_mask=mask).last_hidden_state
        features = {"token_embeddings": states.float(), "attention_mask": mask}
        for step in self.pooling:
            features = step(features)
        return features["sentence_embedding"]


@dataclass(frozen=True, eq=False)
class TextModel:
    """It is shared, so none of it may be changed."""

    body: TextBody
    width: int
    tokenizer: Any  # a `tokenizers.Tokenizer` that neither pads nor truncates
    before: list[int]  # the tokens that open each text, with those of the model's prefix
    after: list[int]
    most_tokens: int

    @property
    def table(self) -> Tensor:
        return self.body.transformer.get_input_embeddings().weight.detach()


def text_backbone(name: str) -> tuple[nn.Module, int]:
    model = text_model(name)
    return copy.deepcopy(model.body), model.width


def text_model(name: str) -> TextModel:
    """A name that only a file gives must be in the cache, and is never fetched or opened."""
    folder = os.stat(name) if os.path.exists(name) else None  # noqa: PTH110, PTH116 (long names)
    if folder and not is_permitted(name):
        raise not_permitted(name)
    try:
        return _load(name, is_permitted(name), folder and (folder.st_ino, folder.st_mtime_ns))
    except InputError:
        raise
    except Exception as error:  # the hub's client and the models raise kinds that share no base
        if not is_permitted(name):
            raise not_permitted(name) from error
        if not folder and name.startswith((".", "/")):
            raise InputError(f"There is no model folder {name}.") from error
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"{name} could not be loaded as a text model to fine-tune ({reason}). Check the name "
            "and the connection. An image model's name starts with timm/ or hf-hub:."
        ) from error


@lru_cache(maxsize=1)
def _load(name: str, may_fetch: bool, _version: object) -> TextModel:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(f"{name} needs sentence-transformers: install 'lnltk[text]'.") from error

    with quiet_libraries(), torch.random.fork_rng([]):
        model: Any = SentenceTransformer(name, device="cpu", local_files_only=not may_fetch)
    if not hasattr(model.tokenizer, "backend_tokenizer"):
        raise ValueError("it has no fast tokenizer")
    model.float().eval()
    tokenizer = copy.deepcopy(model.tokenizer.backend_tokenizer)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    marked = tokenizer.encode(_TRIAL)
    own = [place for place, sequence in enumerate(marked.sequence_ids) if sequence is not None]
    prompt = (model.prompts.get(model.default_prompt_name) or "") + expected_prefix(name)
    opening = tokenizer.encode(prompt.rstrip(), add_special_tokens=False).ids
    body = TextBody(model)
    with torch.no_grad():
        vectors = body.transformer.get_input_embeddings()(torch.tensor([marked.ids]))
        width = body(nn.functional.pad(vectors, (0, 1), value=1)).shape[1]
    before, after = marked.ids[: own[0]] + opening, marked.ids[own[-1] + 1 :]
    return TextModel(body, width, tokenizer, before, after, model.max_seq_length)

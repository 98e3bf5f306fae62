"""A sentence-transformers model as a tokenizer, and a torch module from token ids to embeddings."""

import copy
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lnltk.features.devices import on_a_gpu
from lnltk.features.runtime.cache import Original
from lnltk.features.windows import Windows
from lnltk.training import devices

_PROBES = ["Is this Café open?", " Two  Spaces,\nand 42 more words to read. " * 200]


class TextNetwork(nn.Module):
    """(B, T) token ids and their mask to (B, D) float32 embeddings."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.steps = nn.ModuleList(model)

    @property
    def transformer(self) -> Any:
        """The Hugging Face model, whose parameter names tuned weights go by."""
        return self.steps[0].auto_model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        first, *others = self.steps
        features = first({"input_ids": ids, "attention_mask": mask})
        # Summing hundreds of tokens in half precision would lose more than the transformer does.
        features["token_embeddings"] = features["token_embeddings"].float()
        for step in others:
            features = step(features)
        return features["sentence_embedding"]

    def runner(self, exact: bool = True) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The network as a function of arrays. Unless it is `exact`, it may use half precision."""
        device = next(self.parameters()).device
        is_cpu = device.type == "cpu"
        exact = exact or (is_cpu and not devices.has_fast_bfloat16(device))
        half = self if exact else self._copy_in(torch.bfloat16 if is_cpu else torch.float16)

        @torch.inference_mode()
        def run(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
            inputs = [torch.from_numpy(each).to(device) for each in (ids, mask)]

            def embedded(is_half: bool) -> np.ndarray:
                return (half if is_half else self)(*inputs).cpu().numpy()

            return embedded(True) if is_cpu else on_a_gpu(embedded, exact)

        return run

    def _copy_in(self, dtype: torch.dtype) -> "TextNetwork":
        network = copy.deepcopy(self)
        for parameter in network.transformer.parameters():
            parameter.data = parameter.data.to(dtype)
        return network


def split_model(model: Any, prefix: str) -> tuple[Windows, TextNetwork] | None:
    """None unless the two parts give what the model's own `encode` does, on a first window."""
    try:
        windows, network = _windows(model, prefix), TextNetwork(model).float().eval()
        ours = network.runner()(*windows.pad(windows.cut(_PROBES)[0]))
    except Exception:  # a model may be made of any modules, which fail in their own ways
        return None
    theirs = model.encode([prefix + each for each in _PROBES], show_progress_bar=False)
    is_same = ours.shape == theirs.shape and np.abs(ours - theirs).max() <= 2e-3 * theirs.std()
    return (windows, network) if is_same else None


def convertible(windows: Windows, network: TextNetwork) -> Original:
    """Random tokens show the sizes of the network's channels as well as a text does."""
    rng, size = np.random.default_rng(0), network.transformer.get_input_embeddings().num_embeddings
    lengths = np.minimum([24] * 11 + [16], windows.width)
    drawn = [
        np.r_[windows.before, rng.integers(size, size=each), windows.after] for each in lengths
    ]
    sample, check = (
        dict(zip(("ids", "mask"), windows.pad(each), strict=True))
        for each in (drawn, windows.cut([*_PROBES, "Thanks"])[0])
    )
    axes = dict.fromkeys(sample, ("windows", "tokens"))
    return Original(network, axes, sample, check, windows.to_tree())


def _windows(model: Any, prefix: str) -> Windows:
    from tokenizers import Tokenizer  # comes with the `text` extra

    def tokens(text: str, is_marked: bool = False) -> list[int]:
        return list(model.tokenizer(text, add_special_tokens=is_marked)["input_ids"])

    marked, own = tokens("a", is_marked=True), tokens("a")
    start = marked.index(own[0])
    prompt = (model.prompts.get(model.default_prompt_name) or "") + prefix
    before, after = marked[:start] + tokens(prompt.rstrip()), marked[start + len(own) :]
    stored = json.loads(model.tokenizer.backend_tokenizer.to_str())
    tokenizer = Tokenizer.from_str(json.dumps(stored | {"padding": None, "truncation": None}))
    width = min(model.max_seq_length, 2**20) - len(before) - len(after)
    return Windows(tokenizer, before, after, model.tokenizer.pad_token_id or 0, width, 1)

"""A whole model as one torch module, which becomes the ONNX graph."""

import torch
from torch import Tensor, nn

from lnltk.artifacts.images import central
from lnltk.deploy.off_topic import LEAST_DISTANCE, Clusters
from lnltk.training.standalone import Standalone
from lnltk.training.standalone_text import StandaloneText


class WholeModel(nn.Module):
    """The encoders, the classifier and the off-topic score. It takes what the model has of:

    - `features` (B, D): a table's encoded columns, or an array's rows;
    - `ids` and `mask` (W, T): the windows of all the texts, row by row and then column by column,
      with `counts` (B, text columns) of how many windows each text has;
    - `images` (B, H, W, C): pixels, as uint8.
    """

    centres: Tensor

    def __init__(
        self,
        head: Standalone,
        text: nn.Module | None,
        image: nn.Module | None,
        clusters: Clusters | None,
        is_multi_label: bool,
    ) -> None:
        super().__init__()
        self.head, self.text, self.image = head, text, image
        self._clusters, self._is_multi_label = clusters, is_multi_label
        if clusters:
            self.register_buffer("centres", torch.tensor(clusters.centres))

    def forward(
        self,
        features: Tensor | None = None,
        ids: Tensor | None = None,
        mask: Tensor | None = None,
        counts: Tensor | None = None,
        images: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        parts = [] if features is None else [features]
        if self.text is not None and counts is not None:
            parts.append(_averaged(self.text(ids, mask), counts))
        if images is not None:
            parts.append(self._cropped(images) if self.image is None else self.image(images))
        logits = self.head(rows := torch.cat(parts, dim=1))
        probs = logits.sigmoid() if self._is_multi_label else logits.softmax(dim=1)
        if self._clusters is None:
            return probs, probs[:, 0] * torch.nan
        scaled = (rows - self.head.mean) / self.head.deviation
        gaps = self.centres.square().sum(dim=1) - 2 * scaled @ self.centres.T
        distances = (gaps.amin(dim=1) + scaled.square().sum(dim=1)).clamp(min=LEAST_DISTANCE)
        return probs, (
            self._clusters.slope * (distances.log() - self._clusters.threshold)
        ).sigmoid()

    def _cropped(self, images: Tensor) -> Tensor:
        return central(images, *self.head.row_shape[1:]).float().permute(0, 3, 1, 2)


class WholeTextModel(nn.Module):
    """A fine-tuned text model. It takes one window for each row, and has no off-topic score."""

    def __init__(self, model: StandaloneText, is_multi_label: bool) -> None:
        super().__init__()
        self.model, self._is_multi_label = model, is_multi_label

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.model(ids, mask)
        probs = logits.sigmoid() if self._is_multi_label else logits.softmax(dim=1)
        return probs, probs[:, 0] * torch.nan


def _averaged(windows: Tensor, counts: Tensor) -> Tensor:
    """(B, text columns x D), as `windows.averaged` gives each text's."""
    sizes = counts.reshape(-1, 1)
    ends, places = sizes.cumsum(dim=0), torch.arange(windows.shape[0])
    weights = ((places >= ends - sizes) & (places < ends)).float() / sizes.float()
    means, norms = weights @ windows, weights @ windows.norm(dim=1, keepdim=True)
    scaled = means * norms / means.norm(dim=1, keepdim=True).clamp(min=1e-12)
    return scaled.reshape(-1, counts.shape[1] * windows.shape[1])

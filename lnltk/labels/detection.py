"""Dividing rows into a reliable and an unreliable set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.details import Details, FittedMixture
from lnltk.labels.mixture import Mixture

QUESTION_OF = {
    "entropy": "prediction",
    "margin": "prediction",
    "loss": "label",
    "posterior": "label",
    "p_wrong": "label",  # from a user's own method
}
SCORES = ("entropy", "margin", "loss", "posterior")  # those that any checkpoint can be asked for
TENSORS = ("scores", "probability", "reliable", "predictions")


@dataclass(frozen=True)
class Detection:
    """A mask as tensors. Each is (M, N): a row for each network that judged."""

    score: str
    networks: list[str]
    scores: Tensor
    probability: Tensor
    reliable: Tensor
    predictions: Tensor
    details: Details | None = None

    @classmethod
    def of_p_wrong(cls, p_wrong: Tensor, predictions: Tensor) -> Self:
        scores = p_wrong[None]
        return cls("p_wrong", ["main"], scores, 1 - scores, scores <= 0.5, predictions[None])

    def arrays(self) -> dict[str, Any]:
        """The fields of a mask artifact."""
        arrays = {name: getattr(self, name).cpu().numpy() for name in TENSORS}
        return vars(self) | arrays | {"question": QUESTION_OF[self.score]}


def reliable_probability(
    scores: Tensor,
    *,
    high_is_reliable: bool = False,
    agrees: Tensor | None = None,
    stretch: bool = False,
) -> tuple[Tensor, FittedMixture | None]:
    """ULAREF's Eq. 5: each row's probability of being reliable, and the fitted mixture.

    A mixture splits the scores in two even if no label is wrong. To guard against that, `agrees`
    says where the prediction matches the label, and a row gets probability 1 if it scores better
    than every row where they differ. `stretch` is the paper's min-max scaling, which always
    leaves some row at 0. If all scores are equal, every row is reliable.
    """
    sign = -1 if high_is_reliable else 1
    oriented = sign * scores.cpu().numpy().astype(np.float64)
    mixture = Mixture.fit(oriented)
    if mixture is None:
        return torch.ones_like(scores), None
    probability = mixture.lower_posterior(oriented)
    if stretch and np.ptp(probability) > 0:
        probability = (probability - probability.min()) / np.ptp(probability)
    if agrees is not None:
        probability[oriented < oriented[~agrees.cpu().numpy()].min(initial=np.inf)] = 1
    fitted = FittedMixture(
        mixture.weights.tolist(), (sign * mixture.means).tolist(), mixture.variances.tolist()
    )
    return torch.from_numpy(probability).to(scores), fitted


def falling_threshold(
    epoch: int, first: int, last: int, start: float, probability: Tensor
) -> float:
    """ULAREF's Eq. 7 over the epochs `first` to `last`, and `start` at any other epoch."""
    if not first < epoch <= last:
        return start
    end = min(max(1e-6, probability.min().item()), start)
    return start - (epoch - first) / (last - first) * (start - end)

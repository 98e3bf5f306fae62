"""Qiao et al., "ULAREF: A Unified Label Refinement Framework for Learning with Inaccurate
Supervision", 2024. docs/ularef.md says how the unclear parts of the paper are interpreted.
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any, Literal

import torch
from torch import Tensor

from lnltk.hub_names import is_hub_name
from lnltk.labels import refinement, transition
from lnltk.labels.detection import Detection, falling_threshold
from lnltk.labels.enhancement import consistency_loss, neighbourhood
from lnltk.labels.losses import draw_beta
from lnltk.methods.base import ANY_KIND, Method
from lnltk.methods.out_of_fold import estimate_noise
from lnltk.models import Network
from lnltk.settings import Count, DataProfile, Positive, Scale, Settings, Share, Size
from lnltk.similarity.index import NeighbourIndex
from lnltk.training.batches import Batch
from lnltk.training.devices import send
from lnltk.training.loop import Phase, optimise
from lnltk.training.optimisers import build_optimiser

_CURVE_POINTS = 10
_CURVE_ROWS = 500
_MANY_ROWS, _ENOUGH_EPOCHS = 2000, 30


class UlarefSettings(Settings):
    warmup_epochs: Size = 1
    refine_rate: Share = 0.5  # λ
    restriction: Literal["auto", "soft", "hard", "confusion", "none"] = "soft"
    sharpening: Scale = 2 / 3  # for the restriction by confusion
    outside_weight: Share | None = None  # for the soft restriction; estimated if not set

    score: Literal["entropy", "margin"] = "entropy"
    threshold_start: Share = 0.5  # τ_s
    stretch_probability: bool = False

    enhanced_share: Share = 0.5  # β
    anchor_weight: Share = 0.5  # κ
    enhance_from: Size = 2  # T_s
    enhance_until: Count = 27  # T_e
    enhance_steps: Count = 30  # 0 for one pass over the reliable set
    enhance_lr_factor: Positive = 0.5
    neighbour_pool: Count = 4096  # 0 to search every unreliable row
    neighbour_samples: Size = 1  # the size of B̂
    mix_concentration: Scale = 1.0  # Beta's parameter in Eq. 10

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        is_pixels = data.is_images and not data.has_texts
        is_pretrained = is_hub_name(chosen.get("arch", ""))
        is_fine_tuned = is_pixels and is_pretrained
        # `auto` tells overlapping classes from noise, but needs features before training begins.
        restriction = "confusion" if is_pixels and not is_fine_tuned else "auto"
        is_soft = data.has_candidates or "outside_weight" in chosen
        restriction = chosen.get("restriction", "soft" if is_soft else restriction)
        # On features a network memorises within epochs, so predictions need more sharpening.
        sharpening = 0.1 if restriction == "auto" else 2 / 3 if data.is_images else 0.25
        plain = super().defaults(data, chosen)
        if restriction == "auto" and data.is_wide and not is_pretrained and data.rows >= _MANY_ROWS:
            # The labels have settled by then, and further epochs only fit the ones left wrong.
            plain["epochs"] = min(plain["epochs"], _ENOUGH_EPOCHS)
            chosen = {"epochs": plain["epochs"], **chosen}
        epochs, warmup = cls.default_lengths(data, chosen)
        return plain | {
            "warmup_epochs": warmup,
            "restriction": restriction,
            "sharpening": sharpening,
            # A pretrained network would memorise a wrong label before half-steps had mended it.
            "refine_rate": 0.9 if data.has_candidates or is_fine_tuned else 0.5,
            "enhance_from": warmup + 1,
            "enhance_until": round(0.9 * epochs),
        }


class Ularef(Method):
    """Refines labels from its predictions, helped by a second network on the unreliable rows."""

    name = "ularef"
    kinds = ANY_KIND
    settings_type = UlarefSettings
    accepted_artifacts = frozenset({"labels", "mask"})
    optional_state = frozenset({"noise_rate", "priors"})
    settings: UlarefSettings

    def initial_state(self) -> dict[str, Tensor]:
        return {
            "labels": self.given,
            "outside_weight": self.given.new_zeros(()),
            "noise_rate": self.given.new_full((), -1),  # until it is estimated
            "priors": self.given.new_zeros(self.class_count),
        }

    def phases(self, epoch: int) -> Iterator[Phase]:
        restriction = self.settings.restriction
        if restriction == "auto":
            self._estimate_noise()  # before a pretrained network has seen the labels
        if restriction in ("auto", "soft") and epoch > max(self.settings.warmup_epochs / 2, 1):
            self.state["outside_weight"] = self.given.new_tensor(self._outside_weight())
        if self.next_labels is not None:
            self.state["labels"] = self.next_labels
        elif epoch > 1:
            mask = self.next_mask or self.detect(epoch)
            self.state["labels"] = self.refine(epoch, mask, self.enhance(epoch, mask))
        yield self.phase(self.loss)

    def detect(self, epoch: int, score: str | None = None) -> Detection:
        """Eq. 4 to 8."""
        settings, score = self.settings, score or self.settings.score
        window = settings.enhance_from, settings.enhance_until
        threshold_of = partial(falling_threshold, epoch, *window, settings.threshold_start)
        return self.divide(score, self.scores(score), threshold_of, settings.stretch_probability)

    def enhance(self, epoch: int, mask: Detection) -> Network | None:
        """Eq. 9 and 10: fine-tune a copy of the network. None where there is no enhancement."""
        unreliable = _rows(~mask.reliable[0])
        observer = self.run.observer
        observer.error("f_error", unreliable, lambda rows: self.logits()[rows])
        if not self._enhances(epoch, mask):
            return None
        with self.run.seeded("enhance", epoch):
            optimise(self._fine_tuning(epoch, _rows(mask.reliable[0]), unreliable), self.run, epoch)
        observer.error("g_error", unreliable, partial(self.run.inputs.map, self._enhanced))
        return self._enhanced

    def refine(
        self, epoch: int, mask: Detection | None, enhanced: Network | None, debias: bool = False
    ) -> Tensor:
        """Eq. 2 and 3. The labels stay as they are until the warm-up is over."""
        settings, labels = self.settings, self.state["labels"]
        if epoch <= settings.warmup_epochs and not debias:
            return labels
        predicted = self.mean_probs()
        if debias:
            predicted = self.debiased_probs()
        if enhanced is not None and mask is not None and self._enhances(epoch, mask):
            rows = _rows(~mask.reliable[0])
            probs = self.run.inputs.map(enhanced, rows).softmax(dim=1)
            predicted = refinement.blend(
                predicted, probs, rows.to(probs.device), settings.enhanced_share
            )
        labels = refinement.refine(labels, self._restricted(predicted), settings.refine_rate)
        return (
            refinement.restrict(labels, self.candidates)
            if settings.restriction == "hard"
            else labels
        )

    def _restricted(self, predicted: Tensor) -> Tensor:
        """Section 4.2.2: the prediction, weighed by how well each class explains the annotation."""
        restriction, sharpening = self.settings.restriction, self.settings.sharpening
        by_confusion = partial(transition.label_posterior, predicted.log(), self.given)
        if restriction in ("hard", "none"):
            return predicted
        if restriction == "confusion":
            return by_confusion(self.class_priors(), sharpening)[0]
        soft = refinement.restrict(predicted, self.candidates, self._outside_weight())
        if restriction == "soft":
            return soft
        self._estimate_noise()
        # Under heavy noise, classes that look equally large are better taken to be so.
        priors = self.class_priors()
        priors = priors if priors.max() == priors.min() else self.state["priors"]
        corrected, rate = by_confusion(priors, sharpening)
        weight = refinement.confusion_weight(self.state["noise_rate"].item(), rate)
        return soft.lerp(corrected, weight)

    def _estimate_noise(self) -> None:
        if self.state["noise_rate"] < 0:
            self.state["noise_rate"], self.state["priors"] = estimate_noise(
                self.run, self.network()
            )

    def _outside_weight(self) -> float:
        """The highest estimate so far: a network that memorises wrong labels stops seeing them."""
        if self.settings.outside_weight is not None:
            return self.settings.outside_weight
        estimate = refinement.estimate_outside_weight(self.mean_probs(), self.candidates)
        return self.state["outside_weight"].clamp(min=estimate).item()

    def _enhances(self, epoch: int, mask: Detection) -> bool:
        settings = self.settings
        first = max(settings.enhance_from, settings.warmup_epochs + 1)
        has_both_sets = bool(mask.reliable[0].any() and not mask.reliable[0].all())
        return (
            first <= epoch <= settings.enhance_until
            and settings.enhanced_share > 0
            and has_both_sets
        )

    @cached_property
    def _enhanced(self) -> Network:
        with self.run.seeded("allocate", 0):
            return self.run.new_network(pretrained=False).eval()

    def _fine_tuning(self, epoch: int, reliable: Tensor, unreliable: Tensor) -> Phase:
        run, settings, enhanced = self.run, self.settings, self._enhanced
        enhanced.load_state_dict(self.network().state_dict())
        count = min(settings.enhance_steps * settings.batch_size or len(reliable), len(reliable))
        steps = -(-count // settings.batch_size)
        rows = run.draw(reliable, count)
        pool = run.draw(
            unreliable, min(settings.neighbour_pool or len(unreliable), len(unreliable))
        )
        embed = self.network().embed
        searcher = NeighbourIndex(run.inputs.map(embed, pool))
        found = run.inputs.map(lambda each: searcher.nearest(embed(each))[:, 0], rows)
        fixed_probs = self.mean_probs()

        def loss(own: Batch, neighbours: Batch) -> Tensor:
            size = len(own.index)
            draws = draw_beta(settings.mix_concentration, settings.neighbour_samples, size)
            around = neighbourhood(own.inputs, neighbours.inputs, send(draws, run.device))
            logits = enhanced(torch.cat([own.inputs, around]))
            return consistency_loss(
                logits[:size], logits[size:], fixed_probs[own.index], settings.anchor_weight
            )

        watched, taken = unreliable[:: -(-len(unreliable) // _CURVE_ROWS)], itertools.count()

        def trace(*_: Batch) -> None:
            step = next(taken)
            if step % -(-steps // _CURVE_POINTS) == 0 or step == steps:
                logits_of = partial(run.inputs.map, enhanced.eval())
                run.observer.error("g_error_by_step", watched, logits_of, step)
                enhanced.train()

        trace()
        lr = settings.lr * settings.lr_factor(epoch) * settings.enhance_lr_factor
        optimiser = build_optimiser(enhanced.parameters(), settings, lr=lr)
        pairs = [run.ordered(order, steps) for order in (rows, pool[found.cpu()])]
        return Phase(pairs, loss, [enhanced], [optimiser], trace, "local enhancement")


def _rows(chosen: Tensor) -> Tensor:
    return chosen.nonzero()[:, 0].cpu()

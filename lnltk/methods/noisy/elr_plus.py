"""ELR+, from the same paper as ELR."""

import itertools
import math
from collections.abc import Iterator
from typing import ClassVar

from torch import Tensor, nn

from lnltk.labels.losses import mix_mostly_own
from lnltk.labels.refinement import normalise
from lnltk.methods.noisy.elr import Elr, ElrSettings, elr_loss
from lnltk.methods.scaled import ScaledSettings
from lnltk.models.average import WeightAverage
from lnltk.settings import Momentum, Scale, Size
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase


class ElrPlusSettings(ElrSettings, ScaledSettings):
    mix_concentration: Scale = 1.0
    average_momentum: Momentum = 0.997
    ramp_epochs: Size = 114
    refine_labels: bool = False  # weigh labels by their targets and ramp λ, as on CIFAR-100

    epoch_shares: ClassVar = {"ramp_epochs": 114 / 200}


class ElrPlus(Elr):
    """ELR with mixup and two networks, each taking its targets from the other's weight average.

    The ramp counts epochs, not the authors' 40,000 steps, and both networks see the same labels.
    """

    name = "elr+"
    settings_type = ElrPlusSettings
    predictors = ("first", "second")
    settings: ElrPlusSettings

    def build_networks(self) -> dict[str, nn.Module]:
        networks = super().build_networks()
        return networks | {
            f"{name}_average": WeightAverage(network, self.run.new_network(pretrained=False))
            for name, network in networks.items()
        }

    def phases(self, epoch: int) -> Iterator[Phase]:
        for own, peer in itertools.permutations(self.predictors):
            yield self._turn(epoch, own, f"{peer}_average")

    def _turn(self, epoch: int, own: str, teacher: str) -> Phase:
        settings, batches = self.settings, self.run.batches()
        network, average = self.networks[own], self.networks[f"{own}_average"]
        assert isinstance(average, WeightAverage)
        step = (epoch - 1) * len(batches)

        def ramp() -> float:
            return gaussian_ramp(step / (settings.ramp_epochs * len(batches)))

        def loss(batch: Batch) -> Tensor:
            targets = self.update_targets(own, batch.index, self.networks[teacher](batch.inputs))
            inputs, labels, targets = mix_mostly_own(
                settings.mix_concentration, batch.inputs, self.given[batch.index], targets
            )
            weight = settings.regulariser_weight
            if settings.refine_labels:
                labels, weight = normalise(labels * targets), weight * ramp()
            return elr_loss(network(inputs), labels, targets, weight)

        def follow(batch: Batch) -> None:
            nonlocal step
            step += 1
            average.follow(network, settings.average_momentum * ramp())

        return self.phase(loss, batches, trains=[own, teacher], after_step=follow)


def gaussian_ramp(progress: float) -> float:
    return math.exp(-5 * (1 - min(progress, 1)) ** 2)

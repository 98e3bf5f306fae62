"""Zhang and Sabuncu, "Generalized Cross Entropy Loss for Training Deep Neural Networks", 2018."""

from torch import Tensor

from lnltk.methods.base import SINGLE_LABELS, Method
from lnltk.settings import Positive, Settings
from lnltk.training.batches import Batch


class GceSettings(Settings):
    q: Positive = 0.7


class Gce(Method):
    """Generalised cross-entropy: cross-entropy as q nears 0, and the absolute error at 1."""

    name = "gce"
    kinds = SINGLE_LABELS
    settings_type = GceSettings
    settings: GceSettings

    def loss(self, batch: Batch) -> Tensor:
        log_probs = self.network()(batch.inputs).log_softmax(dim=1)
        of_label, q = (log_probs * self.given[batch.index]).sum(dim=1), self.settings.q
        return -(q * of_label).expm1().mean() / q

"""What every method declares, and the behaviour that it gets unless it says otherwise."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from lnltk.artifacts import Kind
from lnltk.artifacts.details import MixtureDetails
from lnltk.errors import InputError
from lnltk.labels import debiasing, scores
from lnltk.labels.chunks import by_rows
from lnltk.labels.detection import Detection, reliable_probability
from lnltk.labels.losses import cross_entropy
from lnltk.labels.refinement import normalise
from lnltk.methods.posterior_mask import judge, needs_embedding
from lnltk.models import Network
from lnltk.settings import Settings
from lnltk.training.augment import View
from lnltk.training.batches import Batch, Batches
from lnltk.training.devices import seeded
from lnltk.training.loop import Phase
from lnltk.training.optimisers import build_optimiser, scale_lr
from lnltk.training.run import Run
from lnltk.wording import command, flag

_RARE = 0.5  # a class is rare below this fraction of the mean class size

ANY_KIND = frozenset(Kind) - {Kind.TAGS}  # of those in which a row has one true class
SINGLE_LABELS = frozenset({Kind.LABEL})
CANDIDATE_SETS = frozenset({Kind.LABEL, Kind.CANDIDATES})


class Method:
    """One network trained on `loss`. Override `phases` when an epoch is more than that.

    Everything that outlives an epoch belongs in `networks`, `optimisers` or `state`, which
    checkpoints store.
    """

    name: ClassVar[str]
    kinds: ClassVar[frozenset[Kind]]
    settings_type: ClassVar[type[Settings]] = Settings
    state_version: ClassVar[int] = 1
    optional_state: ClassVar[frozenset[str]] = frozenset()  # what older checkpoints lack
    predictors: ClassVar[tuple[str, ...]] = ("main",)
    # Which of "labels" and "mask" `train --from` may pass on, as `next_labels` and `next_mask`.
    accepted_artifacts: ClassVar[frozenset[str]] = frozenset()
    # On new rows, if the method can tell. The finished model's probabilities are scaled to it.
    expected_accuracy: float | None = None

    def __init__(self, run: Run) -> None:
        self.run, self.settings = run, run.settings
        counts = torch.from_numpy(run.annotation.matrix()).to(run.device)
        self.candidates = counts > 0  # (N, K): the label, the set or the classes with a vote
        self.given = normalise(counts)  # (N, K); zeros for an unlabelled row
        self.row_count, self.class_count = counts.shape
        with seeded(run.device, run.seed, "initialise"):
            self.networks = self.build_networks()
            self.state = self.initial_state()
        for network in self.networks.values():
            network.to(run.device).eval()
        self.optimisers = self.build_optimisers()
        # Set by `train --mask` and `--labels`, for one epoch.
        self.next_mask: Detection | None = None
        self.next_labels: Tensor | None = None
        self._logits: dict[str, Tensor] = {}

    # What a method declares.

    def build_networks(self) -> dict[str, nn.Module]:
        return {name: self.run.new_network() for name in self.predictors}

    def build_optimisers(self) -> dict[str, Optimizer]:
        return {
            name: build_optimiser(network.parameters(), self.settings)
            for name, network in self.networks.items()
            if any(parameter.requires_grad for parameter in network.parameters())
        }

    def initial_state(self) -> dict[str, Tensor]:
        """The entry `labels`, if there is one, is the method's (N, K) view of the true labels."""
        return {}

    def phases(self, epoch: int) -> Iterator[Phase]:
        yield self.phase(self.loss)

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.current_labels()[batch.index], self.network()(batch.inputs))

    def p_wrong(self) -> Tensor | None:
        """(N,) the probability that each row's label is wrong, if the method estimates that.

        Booleans will do. It is scored after each epoch, and is the mask that `detect` writes.
        """
        return None

    def start_from(self, labels: Tensor | None, mask: Detection | None) -> None:
        """Take up labels or a mask at the start of a new run."""
        raise InputError(
            f"{self.name} takes {flag('labels')} and {flag('mask')} only with {flag('start')}, if "
            f"at all. To train afresh on them, use {flag('method', 'ce')}."
        )

    # What a method builds with.

    def network(self, name: str = "main") -> Network:
        network = self.networks[name]
        assert isinstance(network, Network)
        return network

    def phase(
        self,
        loss: Callable[..., Tensor],
        *batches: Batches,
        trains: Sequence[str] = ("main",),
        after_step: Callable[..., None] | None = None,
    ) -> Phase:
        networks = [self.networks[name] for name in trains]
        optimisers = [self.optimisers[name] for name in trains if name in self.optimisers]
        return Phase(batches or [self.run.batches()], loss, networks, optimisers, after_step)

    def batches_of(self, *views: View) -> Batches:
        """One pass in views of the method's choosing, which only `augment = "none"` overrides."""
        is_off = self.settings.augment == "none"
        return self.run.batches(views=["none" if is_off else view for view in views])

    def log(self, **values: Tensor | float) -> None:
        """Each value's mean over the epoch goes to the history, the figures and the tables."""
        self.run.observer.log(values)

    def remember(self, key: str, index: Tensor, values: Tensor) -> None:
        """Write rows of per-row state, from every process's shard of the batch."""
        index, values = self.run.world.gather(index), self.run.world.gather(values.detach())
        # A padded batch holds a row twice. Its first copy wins, on every device alike.
        ordered, places = index.sort(stable=True)
        self.state[key].index_copy_(0, index, values[places[torch.searchsorted(ordered, index)]])

    def logits(self, name: str = "main") -> Tensor:
        """(N, K) for the training rows without augmentation; one pass serves until a phase ends."""
        if name not in self._logits:
            self._logits[name] = self.run.inputs.map(self.networks[name])
        return self._logits[name]

    def class_priors(self, probs: Tensor | None = None) -> Tensor:
        if self.settings.class_shares == "uniform":
            return self.given.new_full((self.class_count,), 1 / self.class_count)
        probs = self.mean_probs() if probs is None else probs
        return debiasing.estimate_class_priors(self.given, probs)

    def mean_probs(self) -> Tensor:
        return torch.stack([self.logits(name).softmax(dim=1) for name in self.predictors]).mean(0)

    # What the loop calls.

    def begin_epoch(self, epoch: int) -> None:
        for optimiser in self.optimisers.values():
            scale_lr(optimiser, self.settings.lr_factor(epoch))

    def end_epoch(self) -> None:
        self._own_mask()

    def weights_changed(self) -> None:
        self._logits.clear()

    def current_labels(self) -> Tensor:
        return self.state.get("labels", self.given)

    def predict(self, inputs: Tensor) -> Tensor:
        return torch.stack([self.networks[name](inputs) for name in self.predictors]).mean(dim=0)

    # What the stages call. `epoch` is the one about to be trained.

    def detect(self, epoch: int, score: str | None = None) -> Detection:
        if score is None and (own := self._own_mask()):
            return own
        score = score or "loss"
        return self.divide(score, self.scores(score), lambda probability: 0.5)

    @torch.no_grad()
    def _own_mask(self) -> Detection | None:
        if (p_wrong := self.p_wrong()) is None:
            return None
        p_wrong = torch.as_tensor(p_wrong, dtype=torch.float32, device=self.run.device)
        if p_wrong.shape != (self.row_count,) or not ((p_wrong >= 0) & (p_wrong <= 1)).all():
            raise InputError(
                f"{self.name}'s p_wrong must give a value from 0 to 1 for each of the "
                f"{self.row_count:,} training rows."
            )
        mask = Detection.of_p_wrong(p_wrong, self.mean_probs().argmax(dim=1))
        self.run.observer.detection(mask)
        return mask

    def estimate_posterior(self) -> Detection:
        """Judge the annotation from the features alone. No network has a part in it."""
        run = self.run
        if run.inputs.format.is_images:
            raise needs_embedding()
        mask = judge(run.row_inputs(), run.annotation, run.seed, run.device)
        run.observer.detection(mask)
        return mask

    def enhance(self, epoch: int, mask: Detection) -> Network | None:
        raise InputError(
            f"Local enhancement is ULAREF's, and this checkpoint was trained with {self.name}. "
            f"Start from {command('warmup', method='ularef')}."
        )

    def refine(
        self, epoch: int, mask: Detection | None, enhanced: Network | None, debias: bool = False
    ) -> Tensor:
        """Pseudo-labels: a reliable row's label is mixed with the prediction; others get that."""
        mask = mask or self.detect(epoch)
        p_reliable = mask.probability.mean(dim=0)[:, None]
        reliable = mask.reliable.all(dim=0) & self.candidates.any(dim=1)
        predicted = self.mean_probs()
        guessed = self.debiased_probs() if debias else predicted
        # Within a candidate set, the prediction says which class is meant.
        kept = predicted.lerp(normalise(self.given * predicted.clamp(min=1e-9)), p_reliable)
        return torch.where(reliable[:, None], kept, guessed)

    def debiased_probs(self) -> Tensor:
        """Eq. 7 of unbiased pseudo-labeling, with the exact mean prediction on all rows."""
        bias, priors = self.mean_probs().mean(dim=0), self.class_priors()
        corrected = [debiasing.debias(self.logits(name), bias, priors) for name in self.predictors]
        return torch.stack(corrected).softmax(dim=2).mean(dim=0)

    def scores(self, score: str) -> Tensor:
        """(M, N): each predicting network's score for each row."""
        every = [self.logits(name) / self.settings.temperature for name in self.predictors]
        if score != "loss":
            return torch.stack([by_rows(getattr(scores, score), logits) for logits in every])
        # An unlabelled row rules nothing out.
        candidates = self.candidates | ~self.candidates.any(dim=1, keepdim=True)
        loss: Callable[..., Tensor] = scores.label_loss
        if self.settings.guarded_detection:
            loss = partial(scores.prior_free_loss, priors=normalise(self.given.sum(dim=0)))
        return torch.stack([by_rows(loss, logits, candidates) for logits in every])

    def divide(
        self,
        score: str,
        values: Tensor,
        threshold_of: Callable[[Tensor], float],
        stretch: bool = False,
    ) -> Detection:
        """Fit a mixture to each network's scores, and keep the rows that reach the threshold."""
        predictions = torch.stack([self.logits(name).argmax(dim=1) for name in self.predictors])
        # A prediction inside a candidate set shows that the set is right, but not that the
        # prediction is. The scores that judge predictions therefore need a label or a majority.
        supported = self.candidates if score == "loss" else self.given > 0.5
        judged = self.candidates.any(dim=1) | (score != "loss")
        probability, mixtures = torch.zeros_like(values), []
        for number, predicted in enumerate(predictions):
            agrees = supported.gather(1, predicted[:, None])[judged, 0]
            probability[number, judged], mixture = reliable_probability(
                values[number, judged],
                high_is_reliable=score == "margin",
                agrees=agrees if self.settings.guarded_detection else None,
                stretch=stretch,
            )
            mixtures.append(mixture)
        if score == "loss" and self.settings.guarded_detection:
            # A rare class is learnt last, so its labels need only get most of the probability.
            is_rare = normalise(self.given.sum(dim=0)) < _RARE / self.class_count
            probability[(values < math.log(2)) & (self.candidates & is_rare).any(dim=1)] = 1
        threshold = threshold_of(probability)
        details = MixtureDetails(threshold, mixtures)
        reliable = (probability >= threshold) & judged
        mask = Detection(
            score, list(self.predictors), values, probability, reliable, predictions, details
        )
        self.run.observer.detection(mask)
        return mask

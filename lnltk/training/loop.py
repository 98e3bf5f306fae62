"""The one training loop. Methods describe phases; the loop takes the steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from lnltk.errors import DivergedError
from lnltk.progress import progress_bar
from lnltk.training.batches import Batches
from lnltk.training.run import Run
from lnltk.wording import setting


@dataclass(frozen=True)
class Phase:
    """A run of optimiser steps. `loss` and `after_step` get one batch from each of `batches`."""

    batches: Sequence[Batches]
    loss: Callable[..., Tensor]
    networks: Sequence[nn.Module]  # these train; every other network is in evaluation mode
    optimisers: Sequence[Optimizer]
    after_step: Callable[..., None] | None = None
    name: str = "training"


class Learner(Protocol):
    """The side of a method that the loop sees."""

    run: Run

    def begin_epoch(self, epoch: int) -> None: ...
    def phases(self, epoch: int) -> Iterator[Phase]: ...
    def end_epoch(self) -> None: ...
    def weights_changed(self) -> None: ...
    def current_labels(self) -> Tensor: ...
    def predict(self, inputs: Tensor) -> Tensor: ...


def train_epoch(learner: Learner, epoch: int) -> dict[str, Any]:
    """Run one epoch, counted from 1, and return its row of the history."""
    run, losses = learner.run, []
    learner.begin_epoch(epoch)
    with run.seeded("train", epoch):
        for phase in learner.phases(epoch):
            losses.append(optimise(phase, run, epoch))
            learner.weights_changed()
        learner.end_epoch()
    run.observer.labels(learner.current_labels())
    run.observer.held_out(learner.predict)
    return {"epoch": epoch, "loss": sum(losses) / len(losses)} | run.observer.take()


def optimise(phase: Phase, run: Run, epoch: int) -> float:
    """Take the phase's steps and return their mean loss. Only the end waits for the device."""
    objective, scaler = run.stepping.objective(phase.networks), run.stepping.scaler
    losses = torch.empty(len(phase.batches[0]), device=run.device)
    parameters = list(objective.parameters())
    settings, groups = run.settings, [g for each in phase.optimisers for g in each.param_groups]
    rates = [group["lr"] for group in groups]
    objective.train()
    with progress_bar(f"  {phase.name}", len(losses)) as advance:
        for step, batches in enumerate(zip(*phase.batches, strict=True)):
            # As a closure, the batches reach the loss without DistributedDataParallel copying them.
            loss = objective(lambda batches=batches: phase.loss(*batches))
            scaler.scale(loss).backward()
            optimisers = _with_gradients(phase) if scaler.is_enabled() else phase.optimisers
            if settings.clip_norm:
                for optimiser in optimisers:
                    scaler.unscale_(optimiser)
                nn.utils.clip_grad_norm_(parameters, settings.clip_norm)
            if settings.lr_warmup:
                _set_rates(groups, rates, settings.step_factor(epoch, step, len(losses)))
            for optimiser in optimisers:
                scaler.step(optimiser)
            if optimisers:
                scaler.update()
            for parameter in parameters:
                parameter.grad = None
            losses[step] = loss.detach()
            if phase.after_step:
                with torch.no_grad():
                    phase.after_step(*batches)
            advance()
    objective.eval()
    if settings.lr_warmup:
        _set_rates(groups, rates, 1)
    run.world.average_buffers(objective)
    losses = run.world.mean(losses)
    _require_finite(losses, objective, f"{phase.name}, epoch {epoch}")
    return losses.mean().item()


def _set_rates(groups: list[dict[str, Any]], rates: list[float], factor: float) -> None:
    for group, rate in zip(groups, rates, strict=True):
        group["lr"] = rate * factor


def _with_gradients(phase: Phase) -> list[Optimizer]:
    """The scaler refuses an optimiser whose network had no part in the loss."""
    return [
        optimiser
        for optimiser in phase.optimisers
        if any(each.grad is not None for own in optimiser.param_groups for each in own["params"])
    ]


def _require_finite(losses: Tensor, networks: nn.Module, where: str) -> None:
    broken = (~losses.isfinite()).nonzero()
    weights = torch.stack([each.isfinite().all() for each in networks.state_dict().values()])
    if len(broken) or not weights.all():
        step = int(broken[0]) + 1 if len(broken) else len(losses)
        raise DivergedError(
            f"The {'loss' if len(broken) else 'weights'} turned non-finite in {where}, step "
            f"{step}. No model was written. Lower the learning rate with {setting('lr')}"
        )

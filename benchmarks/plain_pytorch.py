"""The yardstick for speed: the same recipes in float32, with a DataLoader and per-image transforms.

It shares the architecture and the settings with lnltk, and is otherwise written as a paper's own
script would be.
"""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from lnltk.models import CONVOLUTIONAL

_GPU_WORKERS = 8


class _Images(Dataset):
    def __init__(self, images: np.ndarray, rows: Sequence[int], transform: Any, views: int) -> None:
        self.images, self.rows, self.transform, self.views = images, rows, transform, views

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: int) -> tuple[Any, ...]:
        image = Image.fromarray(self.images[self.rows[place]])
        return self.rows[place], *(self.transform(image) for _ in range(self.views))


class PlainRun:
    """`reliable_rows` fixes the size of the reliable set, so that both sides take as many steps."""

    def __init__(
        self, images: np.ndarray, labels: np.ndarray, settings: Any, device: str, networks: int
    ) -> None:
        torch.backends.cudnn.benchmark = True
        self.images, self.settings, self.device = images, settings, device
        self.targets = functional.one_hot(torch.tensor(labels)).float().to(device)
        classes = self.targets.shape[1]
        bodies = (CONVOLUTIONAL[settings.arch](3) for _ in range(networks))
        self.networks = [
            nn.Sequential(body, nn.Linear(width, classes)).to(device) for body, width in bodies
        ]
        self.optimisers = [self._optimiser(network) for network in self.networks]
        self.bias = torch.full((classes,), 1 / classes, device=device)
        scale = [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
        augment = [transforms.RandomCrop(images.shape[1], 4), transforms.RandomHorizontalFlip()]
        cutout = []
        if settings.augment == "strong":
            augment.append(transforms.AutoAugment(transforms.AutoAugmentPolicy.CIFAR10))
            cutout.append(transforms.RandomErasing(1, (0.25, 0.25), (1, 1)))
        self.plain = transforms.Compose(scale)
        self.augmented = transforms.Compose([*augment, *scale, *cutout])

    def ce(self, reliable_rows: int = 0) -> None:
        for network, optimiser in zip(self.networks, self.optimisers, strict=True):
            network.train()
            for rows, inputs in self._batches(np.random.default_rng(0).permutation(self._count)):
                _step(optimiser, functional.cross_entropy(network(inputs), self.targets[rows]))

    def ularef(self, reliable_rows: int) -> None:
        network = self.networks[0]
        embeddings = self._predict(network[0], range(self._count))
        probs = network[1](embeddings).detach().softmax(dim=1)
        order, _ = _ranked(torch.special.entr(probs).sum(dim=1))
        reliable, unreliable = order[:reliable_rows], order[reliable_rows:]
        if len(reliable) and len(unreliable):
            parts = embeddings[reliable].split(1024)
            found = torch.cat([torch.cdist(p, embeddings[unreliable]).argmin(1) for p in parts])
            enhanced = copy.deepcopy(network).train()
            optimiser = self._optimiser(enhanced)
            pairs = self._batches(reliable), self._batches(unreliable[found.cpu().numpy()])
            for (rows, own), (_, other) in zip(*pairs, strict=True):
                logits, around = enhanced(torch.cat([own, own.lerp(other, 0.25)])).chunk(2)
                loss = _kl(probs[rows], logits) + _kl(logits.detach().softmax(dim=1), around)
                _step(optimiser, loss / 2)
            helped = self._predict(enhanced, unreliable).softmax(dim=1)
            probs[unreliable] = (probs[unreliable] + helped) / 2
        self.targets = self.targets.lerp(probs, self.settings.refine_rate)
        self.ce()

    def dividemix(self, reliable_rows: int, debias: bool = False) -> None:
        logits = [self._predict(network, range(self._count)) for network in self.networks]
        splits = [
            _ranked(functional.cross_entropy(each, self.targets, reduction="none"))
            for each in logits
        ]
        half = self.settings.batch_size // 2
        length = -(-reliable_rows // half) * half
        for own, peer in ((0, 1), (1, 0)):
            order, trust = splits[peer]
            sets = order[:reliable_rows], order[reliable_rows:]
            loaders = [self._batches(np.resize(rows, length), half, views=2) for rows in sets]
            network, other = self.networks[own].train(), self.networks[peer].eval()
            for (rows, *labelled), (_, *unlabelled) in zip(*loaders, strict=True):
                with torch.no_grad():
                    own_probs = sum(network(view).softmax(dim=1) for view in labelled) / 2
                    refined = own_probs.lerp(self.targets[rows], trust[rows, None])
                    both = itertools.product((network, other), unlabelled)
                    guesses = torch.stack([model(view) for model, view in both])
                    if debias:
                        self.bias.lerp_(guesses.softmax(dim=2).mean(dim=(0, 1)), 0.003)
                        guesses -= self.bias.log()
                    guessed = guesses.softmax(dim=2).mean(dim=0)
                    targets = torch.cat([refined, refined, guessed, guessed]).square()
                    targets = functional.normalize(targets, p=1)
                inputs, partners = torch.cat(labelled + unlabelled), torch.randperm(len(targets))
                mixed = network(inputs.lerp(inputs[partners], 0.35))
                targets, probs = targets.lerp(targets[partners], 0.35), mixed.softmax(dim=1)
                loss = functional.cross_entropy(mixed[: 2 * half], targets[: 2 * half])
                loss += functional.mse_loss(probs[2 * half :], targets[2 * half :])
                _step(self.optimisers[own], loss - probs.mean(dim=0).log().mean())

    def unbiased(self, reliable_rows: int) -> None:
        self.dividemix(reliable_rows, debias=True)

    @property
    def _count(self) -> int:
        return len(self.images)

    def _optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        decay = self.settings.weight_decay
        return torch.optim.SGD(network.parameters(), self.settings.lr, 0.9, weight_decay=decay)

    def _batches(
        self, rows: Iterable[int], size: int = 0, views: int = 1, augment: bool = True
    ) -> Iterator[list[Tensor]]:
        images = _Images(self.images, list(rows), self.augmented if augment else self.plain, views)
        # On a CPU, workers would only compete with the network for its cores.
        on_gpu = self.device != "cpu"
        size = size or self.settings.batch_size
        for batch in DataLoader(images, size, num_workers=_GPU_WORKERS * on_gpu, pin_memory=on_gpu):
            yield [each.to(self.device, non_blocking=True) for each in batch]

    @torch.no_grad()
    def _predict(self, network: nn.Module, rows: Iterable[int]) -> Tensor:
        network.eval()
        return torch.cat([network(inputs) for _, inputs in self._batches(rows, augment=False)])


def _step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def _kl(targets: Tensor, logits: Tensor) -> Tensor:
    return functional.kl_div(logits.log_softmax(dim=1), targets, reduction="batchmean")


def _ranked(scores: Tensor) -> tuple[np.ndarray, Tensor]:
    """The rows from the lowest score up, and each one's chance of the mixture's low component."""
    values = scores.cpu().numpy()[:, None]
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0).fit(values)
    trust = mixture.predict_proba(values)[:, mixture.means_.argmin()]
    return values[:, 0].argsort(), torch.tensor(trust).to(scores)

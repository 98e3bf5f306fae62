"""Records the history. It is the only part of a run that holds true or held-out labels.

Methods hand it their results and get nothing back, so the truth cannot steer them.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts import UNKNOWN, Annotation, Dataset, Split
from lnltk.errors import InputError
from lnltk.labels import metrics
from lnltk.labels.detection import Detection
from lnltk.training.input_format import InputFormat
from lnltk.training.text_inputs import open_inputs
from lnltk.training.world import World

Classifier = Callable[[Tensor], Tensor]


def detection_entries(
    detection: Detection, annotation: Annotation, truth: np.ndarray | None
) -> dict[str, Any]:
    reliable = round(detection.reliable.sum().item() / len(detection.reliable))
    entries: dict[str, Any] = {
        "reliable_rows": reliable,
        "unreliable_rows": len(annotation) - reliable,
    }
    if truth is not None:
        scored = metrics.mask_metrics(detection.arrays(), annotation, truth)
        entries |= {f"detection_{key}": scored[key] for key in ("f1", "auc") if key in scored}
    return entries


class Observer:
    def __init__(
        self, dataset: Dataset, format: InputFormat, world: World, scores_held_out: bool = True
    ) -> None:
        self._truth = dataset.train_truth
        self._annotation = dataset.train_annotation
        self._entries: dict[str, Any] = {}
        self._sums: dict[str, tuple[Any, int]] = {}
        reference = dataset.reference_labels()
        self._held_out = [
            (
                split,
                open_inputs(dataset, rows, format, world),
                reference[rows],
                dataset.annotation.take(rows),
            )
            for split in (Split.VAL, Split.TEST)
            if scores_held_out and len(rows := dataset.rows(split))
        ]

    def note(self, **entries: Any) -> None:
        self._entries |= entries

    def log(self, values: Mapping[str, Tensor | float]) -> None:
        """Add to each value's mean. A tensor stays on its device, so that no step waits for it."""
        for key, value in values.items():
            if key not in self._sums and not metrics.is_logged(key):
                raise InputError(f"A method logs {key!r}, which is a name of lnltk's. Rename it.")
            mean = value.detach().float().mean() if isinstance(value, Tensor) else float(value)
            total, count = self._sums.get(key, (0.0, 0))
            self._sums[key] = total + mean, count + 1

    def take(self) -> dict[str, Any]:
        """Everything noted since the last call. For the loop and the stages, not for methods."""
        means = {key: float(total) / count for key, (total, count) in self._sums.items()}
        entries = self._entries | {key: mean for key, mean in means.items() if math.isfinite(mean)}
        self._entries, self._sums = {}, {}
        return entries

    def held_out(self, classify: Classifier) -> None:
        for split, inputs, reference, given in self._held_out:
            logits = inputs.map(classify).cpu().numpy()
            self.note(**metrics.held_out_metrics(split, logits, reference, given))

    def labels(self, probs: Tensor) -> None:
        if self._truth is not None:
            self.note(label_accuracy=metrics.label_accuracy(probs.cpu().numpy(), self._truth))

    def detection(self, detection: Detection) -> None:
        self.note(**detection_entries(detection, self._annotation, self._truth))

    def pseudo_labels(self, rows: Tensor, classes: Tensor) -> None:
        guessed = classes.cpu().numpy()
        counts = np.bincount(guessed, minlength=self._annotation.class_count)
        self.note(pseudo_label_counts=counts.tolist())
        if len(truth := self._known(rows)[1]):
            right = guessed[self._known(rows)[0]] == truth
            self.note(pseudo_label_accuracy=float(right.mean()))

    def error(
        self, key: str, rows: Tensor, logits_of: Callable[[Tensor], Tensor], step: int | None = None
    ) -> None:
        """Note a network's error on the rows; with `step`, as a point of the curve `key`."""
        known, truth = self._known(rows)
        if len(truth):
            predicted = logits_of(rows[torch.from_numpy(known)]).argmax(dim=1).cpu().numpy()
            error = float((predicted != truth).mean())
            curve = self._entries.get(key, [])
            self._entries[key] = error if step is None else [*curve, [step, error]]

    def _known(self, rows: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Which of the rows have a true label, and those labels."""
        truth = (
            np.full(len(rows), UNKNOWN) if self._truth is None else self._truth[rows.cpu().numpy()]
        )
        return truth >= 0, truth[truth >= 0]

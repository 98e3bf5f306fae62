"""The posterior as a mask. A mask's fields are a file format, and the posterior's are not."""

from typing import Any

import numpy as np
import torch

from lnltk.artifacts import Annotation
from lnltk.artifacts.details import PosteriorDetails
from lnltk.artifacts.inputs import RowInputs
from lnltk.errors import InputError
from lnltk.labels.detection import Detection
from lnltk.posterior.parts import estimate_in_parts
from lnltk.posterior.result import Posterior
from lnltk.progress import progress_bar
from lnltk.seeds import derive_seed
from lnltk.wording import command


def judge(
    inputs: RowInputs,
    annotation: Annotation,
    seed: int,
    device: torch.device,
    estimator: Any = None,
    settled: np.ndarray | None = None,
) -> Detection:
    """The arguments are those of `posterior.estimate`."""
    if estimator is not None and inputs.features is None:
        raise InputError("estimator= needs features to learn from, and there are none.")
    if estimator is not None and annotation.is_tags:
        raise InputError(
            "estimator= takes single labels. For tags, give its predictions as probs=."
        )
    with progress_bar("Judging the labels", 1) as advance:
        extras = {"estimator": estimator, "settled": settled, "advance": advance}
        return _as_detection(
            estimate_in_parts(inputs, annotation, derive_seed(seed, "posterior"), device, **extras)
        )


def needs_embedding() -> InputError:
    return InputError(
        f"The posterior works on features, and these are images. Run {command('embed')} first."
    )


def _as_detection(posterior: Posterior) -> Detection:
    flagged = posterior.p_wrong[posterior.flagged]
    details = PosteriorDetails(
        probs=posterior.probs.cpu().numpy(),
        predicted=posterior.predicted.cpu().numpy(),
        evidence=posterior.evidence.cpu().numpy(),
        positions=posterior.positions.cpu().numpy(),
        views=[view.cpu().numpy() for view in posterior.views],
        off_topic=posterior.off_topic.cpu().numpy(),
        threshold=float(flagged.min()) if len(flagged) else 0.5,
        noise_rate=posterior.noise_rate,
        transition=posterior.transition.cpu().numpy(),
        annotator_quality=posterior.annotator_quality.cpu().numpy(),
        trustworthy=posterior.trustworthy,
        signal=posterior.signal,
        agreement=posterior.agreement,
        chance_agreement=posterior.chance_agreement,
        too_few=posterior.too_few.cpu().numpy(),
        duplicate_groups=posterior.duplicate_groups.cpu().numpy(),
        lean=posterior.entropy_penalty,
        near_copies=posterior.near_copies,
        giveaways=list(posterior.leaking_columns),
        flagged_without=posterior.flagged_without,
    )
    return Detection(
        score="posterior",
        networks=["posterior"],
        scores=posterior.p_wrong[None],
        probability=1 - posterior.p_wrong[None],
        reliable=~posterior.flagged[None],
        predictions=posterior.suggested[None],
        details=details,
    )

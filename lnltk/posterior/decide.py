"""From beliefs to a verdict on each row."""

import math

import torch
from torch import Tensor

from lnltk.artifacts.annotation import UNKNOWN, Annotation, Kind
from lnltk.posterior.fit import Fit
from lnltk.posterior.likelihood import counting
from lnltk.posterior.likelihood.labels import Labels
from lnltk.posterior.likelihood.votes import Crowd
from lnltk.posterior.result import Posterior

_TIE = 1e-6


def decide(
    annotation: Annotation, given: Tensor, fitted: Fit, too_few: Tensor, copies: Tensor, near: int
) -> Posterior:
    labels = torch.from_numpy(annotation.labels()).to(given.device)
    annotated = torch.from_numpy(annotation.kinds != Kind.BLANK).to(given.device)
    classes = torch.arange(annotation.class_count, device=given.device)
    # What a row stands for: its label, its majority vote or its candidates.
    claimed = torch.where(labels[:, None] == UNKNOWN, given > 0, labels[:, None] == classes)
    unjudged = annotated & ~(claimed & ~too_few).any(1)
    probs = torch.where(unjudged[:, None], given, fitted.probs)
    others = probs * ~claimed
    p_wrong = others.sum(1).clamp(0, 1) * ~unjudged
    if not fitted.trustworthy:
        probs = given
    is_outdone = others.amax(1) > (probs * claimed).sum(1) + _TIE

    predicted, annotated_count = fitted.logits.argmax(1), max(1, int(annotated.sum()))
    agrees = claimed.gather(1, predicted[:, None])[:, 0]
    confusion = Labels.of(annotation, given.device).confusion(probs)
    quality = probs.new_zeros(0)
    if annotation.annotator_names:
        quality = Crowd(annotation, given.device).skills(probs).quality
    return Posterior(
        probs=probs,
        p_wrong=p_wrong,
        flagged=is_outdone & ~unjudged & fitted.trustworthy,
        # The nudge settles tied votes as `Annotation.labels` does.
        suggested=(probs + claimed * _TIE).argmax(1),
        predicted=predicted,
        noise_rate=float(p_wrong.sum()) / annotated_count,
        transition=counting.transition(*counting.pooled(confusion)),
        annotator_quality=quality,
        trustworthy=fitted.trustworthy,
        signal=math.sqrt(2 * max(fitted.signal, 0)),
        agreement=int(agrees[annotated].sum()) / annotated_count,
        chance_agreement=int(claimed[annotated].sum(0).max()) / annotated_count,
        lean=fitted.lean,
        too_few=too_few,
        duplicate_groups=copies,
        near_copies=near,
    )

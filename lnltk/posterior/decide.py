"""From the posterior to each row's `p_wrong`, flag and suggestion, and the figures for all rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.annotation import Annotation, Kind
from lnltk.artifacts.inputs import RowInputs
from lnltk.posterior.fit import Fit
from lnltk.posterior.noise import counting
from lnltk.posterior.noise.labels import Labels
from lnltk.posterior.noise.votes import Crowd
from lnltk.posterior.opinions import Opinions
from lnltk.posterior.result import Posterior
from lnltk.posterior.ruling import Ruling, claims, unjudged


def decide(
    annotation: Annotation,
    given: Tensor,
    fitted: Fit,
    too_few: Tensor,
    positions: Tensor,
    copies: Tensor,
    near: int,
) -> Posterior:
    """`copies` and `near` are the result's `duplicate_groups` and `near_copies`."""
    claimed = claims(annotation)
    is_unjudged = unjudged(claimed, too_few.cpu().numpy())
    probs = torch.where(torch.from_numpy(is_unjudged[:, None]).to(too_few), given, fitted.probs)
    # No class suits an off-topic row. Half of its probability stays on its label, so that it is
    # not flagged, and the other half follows the priors.
    is_off_topic = fitted.off_topic.is_called
    own = torch.from_numpy(claimed[is_off_topic.cpu().numpy()]).to(given)
    priors = given.mean(0).expand_as(own)
    probs[is_off_topic] = torch.where(
        own.any(1, keepdim=True), (own / own.sum(1, keepdim=True) + priors) / 2, priors
    )
    fields = ruled(probs.cpu().numpy(), claimed, fitted.off_topic.scores, is_unjudged)
    if not fitted.trustworthy:
        # `p_wrong` still ranks the rows.
        probs, as_given = given, ruled(given.cpu().numpy(), claimed, fitted.off_topic.scores, True)
        fields |= {name: as_given[name] for name in ("probs", "flagged", "suggested")}

    annotated = annotation.kinds != Kind.BLANK
    predicted, annotated_count = fitted.logits.argmax(1), max(1, int(annotated.sum()))
    agrees = claimed[np.arange(len(claimed)), predicted.cpu().numpy()]
    confusion = Labels.of(annotation, given.device).confusion(probs)
    quality = probs.new_zeros(0)
    if annotation.annotator_names:
        quality = Crowd(annotation, given.device).skills(probs).quality
    return Posterior(
        **fields,
        predicted=predicted,
        evidence=fitted.logits.log_softmax(1).half(),
        positions=positions,
        off_topic=fitted.off_topic.scores,
        transition=counting.transition(*counting.pooled(confusion)),
        annotator_quality=quality,
        trustworthy=fitted.trustworthy,
        signal=math.sqrt(2 * max(fitted.signal, 0)),
        agreement=int(agrees[annotated].sum()) / annotated_count,
        chance_agreement=int(claimed[annotated].sum(0).max()) / annotated_count,
        entropy_penalty=fitted.entropy_penalty,
        too_few=too_few,
        duplicate_groups=copies,
        near_copies=near,
    )


def with_opinions(posterior: Posterior, inputs: RowInputs, annotation: Annotation) -> Posterior:
    """The posterior after any opinions and confidence. Rows that it could not judge stay so."""
    claimed, rows = claims(annotation), inputs.rows[-len(annotation) :]
    opinions = Opinions.of(inputs.opinions, inputs.confidence, rows, claimed)
    if opinions is None or not posterior.trustworthy:
        return posterior
    before, predicted, too_few, off_topic = (
        each.cpu().numpy()
        for each in (posterior.probs, posterior.predicted, posterior.too_few, posterior.off_topic)
    )
    is_unjudged, is_off_topic = unjudged(claimed, too_few), off_topic > 0.5
    updated = opinions.updated(before, claimed, predicted)
    probs = np.where((is_unjudged | is_off_topic)[:, None], before, updated)
    return replace(posterior, **ruled(probs, claimed, posterior.off_topic, is_unjudged))


def ruled(
    probs: np.ndarray, claimed: np.ndarray, off_topic: Tensor, is_unjudged: np.ndarray | bool
) -> dict[str, Any]:
    """The fields of a `Posterior` that follow from its (N, K) `probs`, on `off_topic`'s device."""
    ruling, is_judged = Ruling.of(probs, claimed), np.logical_not(is_unjudged)
    p_wrong, is_counted = (
        ruling.p_wrong * is_judged,
        claimed.any(1) & (off_topic <= 0.5).cpu().numpy(),
    )
    arrays = {
        "probs": probs,
        "p_wrong": p_wrong,
        "flagged": ruling.flagged & is_judged,
        "suggested": ruling.suggested,
    }
    tensors = {name: torch.from_numpy(each).to(off_topic.device) for name, each in arrays.items()}
    return tensors | {
        "noise_rate": float(p_wrong[is_counted].sum()) / max(1, int(is_counted.sum()))
    }

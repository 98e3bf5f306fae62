"""From features and an annotation to a verdict on every row."""

from collections.abc import Callable

import torch
from torch import Tensor

from lnltk.artifacts.annotation import UNKNOWN, Annotation, Kind
from lnltk.labels.posterior import folds, geometry
from lnltk.labels.posterior.blend import evidence
from lnltk.labels.posterior.diagnostics import beats_shuffles, flag_threshold, signal
from lnltk.labels.posterior.fit import Fit, fit
from lnltk.labels.posterior.heads import NEIGHBOUR_COUNTS, Forest, Head, Neighbours, fold_heads
from lnltk.labels.posterior.noise import CONFUSION_CELLS, Marks, NoiseModel
from lnltk.labels.posterior.result import Posterior

FAINT_SIGNAL = 1.0
CLEAR_SIGNAL = 2.9
LEAST_CLASS_ROWS = 5
SEARCH_COLUMNS = 96


@torch.no_grad()
def estimate(
    features: Tensor,
    annotation: Annotation,
    *,
    seed: int,
    groups: Tensor | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Posterior:
    """Infer each row's true class from raw `features` (N, D) and what was said about it.

    Rows with the same value in `groups` (N,) never vouch for each other, nor do duplicates.
    `on_progress` receives the share of the work that is done.
    """
    _check(features, annotation, groups)
    features = features.detach().float()
    report = on_progress or (lambda _: None)
    generator = torch.Generator().manual_seed(seed)
    counts = torch.from_numpy(annotation.matrix()).to(features.device)
    annotated = counts.any(1)
    given = counts / counts.sum(1, keepdim=True).clamp_min(1)
    shares = given.sum(0) + 1e-6
    shares /= shares.sum()
    given[~annotated] = shares

    identical = folds.identical_rows(features)
    copies = identical
    if folds.are_categories(identical):
        copies = torch.arange(len(features), device=features.device)
    independent = folds.first_rows(copies)
    too_few = (geometry.mean_by(counts, copies, len(independent)) > 0).sum(0) < LEAST_CLASS_ROWS

    strength, trustworthy = 0.0, False
    if annotation.class_count > 1 and annotated.any():
        # One of each row's marks at random, for what needs a single class.
        drawn = (counts * (1 + torch.rand(counts.shape, generator=generator).to(counts))).argmax(1)
        drawn[~annotated] = UNKNOWN
        heads, alike = _prepare(features, drawn, copies, groups, generator, report)
        scores = evidence(heads, given)
        witnesses = folds.first_rows(alike)
        witnesses = witnesses[annotated[witnesses]]
        strength = signal(scores[:, witnesses], given[witnesses])
        trustworthy = strength >= CLEAR_SIGNAL
        if FAINT_SIGNAL <= strength < CLEAR_SIGNAL:
            # Trees were grown on the real labels, so they cannot be tried on shuffled ones.
            impartial = [head for head in heads if not isinstance(head, Forest)]
            trustworthy = beats_shuffles(impartial, given, alike, generator)
    if trustworthy:
        fitted = fit(heads, scores, annotation, shares, generator, lambda done: report(0.6 + 0.4 * done))
    else:
        noise = NoiseModel.fit(Marks.of(annotation, features.device), given)
        fitted = Fit(shares.expand_as(given).clone(), given, noise)
        report(1.0)
    return _judge(annotation, given, fitted, trustworthy, strength, too_few, folds.merge(identical, groups))


def _check(features: Tensor, annotation: Annotation, groups: Tensor | None) -> None:
    if features.ndim != 2 or len(features) != len(annotation) or not features.numel():
        raise ValueError(
            f"Expected features of shape ({len(annotation)}, D) with at least one row and "
            f"column, got {tuple(features.shape)}."
        )
    if not torch.stack(features.aminmax()).isfinite().all():
        raise ValueError("The features hold NaN or infinite values. Impute them first.")
    if groups is not None and groups.shape != (len(features),):
        raise ValueError(f"Expected groups of shape ({len(features)},), got {tuple(groups.shape)}.")


def _prepare(
    features: Tensor,
    labels: Tensor,
    copies: Tensor,
    known_groups: Tensor | None,
    generator: torch.Generator,
    report: Callable[[float], None],
) -> tuple[list[Head], Tensor]:
    """The heads, and (N,) a number that duplicates and near-duplicates share."""
    points = geometry.standardise(features, generator)
    report(0.1)
    distinct = folds.first_rows(copies)
    reduced = geometry.principal_components(points, SEARCH_COLUMNS, generator)[distinct]
    distances, neighbours = geometry.find_neighbours(reduced, NEIGHBOUR_COUNTS[-1], generator)
    rows, others = folds.near_duplicates(distances, neighbours)
    alike = folds.link(copies, distinct[rows], distinct[others])
    groups = folds.merge(alike, known_groups)
    usable = distances.isfinite() & (groups[distinct[neighbours]] != groups[distinct, None])
    report(0.3)
    dealt = folds.deal(groups, labels, generator)
    fold_rows = [(dealt == fold).nonzero()[:, 0] for fold in dealt.unique()]
    heads = [
        Neighbours(copies, neighbours, usable),
        *fold_heads(points, fold_rows, labels, generator),
    ]
    report(0.6)
    return heads, alike


def _judge(
    annotation: Annotation,
    given: Tensor,
    fitted: Fit,
    trustworthy: bool,
    strength: float,
    too_few: Tensor,
    duplicate_groups: Tensor,
) -> Posterior:
    labels = torch.from_numpy(annotation.labels()).to(given.device)
    annotated = torch.from_numpy(annotation.kinds != Kind.BLANK).to(given.device)
    classes = torch.arange(annotation.class_count, device=given.device)
    # What a row stands for: its label, its majority vote or its candidates.
    claimed = torch.where(labels[:, None] == UNKNOWN, given > 0, labels[:, None] == classes)
    unjudged = annotated & ~(claimed & ~too_few).any(1)
    probs = torch.where(unjudged[:, None], given, fitted.probs)
    p_wrong = (probs * ~claimed).sum(1).clamp(0, 1)

    agrees = claimed.gather(1, fitted.predictions.argmax(1, keepdim=True))[:, 0]
    threshold = flag_threshold(p_wrong)
    # Under even odds, a flag also needs the features to point elsewhere.
    flagged = (p_wrong > torch.where(agrees, 0.5, threshold)) & ~unjudged & trustworthy
    # The nudge settles tied votes as `Annotation.labels` does.
    suggested = (probs + claimed * torch.where(flagged, -2, 1e-6)[:, None]).argmax(1)

    noise, annotated_count = fitted.noise, max(1, int(annotated.sum()))
    affordable = noise.error_logits.numel() * len(classes) <= CONFUSION_CELLS
    return Posterior(
        probs=probs,
        predictions=fitted.predictions,
        targets=probs,
        p_wrong=p_wrong,
        flagged=flagged,
        suggested=suggested,
        threshold=threshold,
        noise_rate=float(p_wrong.sum()) / annotated_count,
        transition=noise.pooled,
        annotator_quality=(-noise.error_logits[1:]).sigmoid() @ probs.mean(0),
        annotator_confusion=noise.confusions()[1:] if affordable else None,
        trustworthy=trustworthy,
        signal=strength,
        agreement=int(agrees[annotated].sum()) / annotated_count,
        chance_agreement=int(claimed[annotated].sum(0).max()) / annotated_count,
        too_few=too_few,
        duplicate_groups=duplicate_groups,
    )

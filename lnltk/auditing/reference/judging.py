"""A batch's posterior, from the reference's rows and checks.

1. The reference's rows and the batch's are judged together, as one audit of both would.
2. The reference's checks correct that posterior, so its labeller's consistent mistakes are found.
3. The batch may have more errors than its reference, which `excess_noise` allows for.
4. It may also have rows on a new topic, about which the reference says nothing.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from lnltk.artifacts import Annotation, Dataset, Kind, Mask
from lnltk.artifacts.derived import known_labels
from lnltk.artifacts.details import PosteriorDetails
from lnltk.auditing.decisions.source_rows import names_of
from lnltk.auditing.findings.checks import checked_mask
from lnltk.auditing.reference.joining import Joined
from lnltk.auditing.reference.loaded import Reference
from lnltk.auditing.reference.novelty import novel_rows
from lnltk.posterior.excess_noise import Batch
from lnltk.posterior.ruling import Ruling, claims, unjudged
from lnltk.stages.detect import posterior_mask

_NOVEL_SCORE = 0.75  # the off-topic score of a row on a new topic


def batch_mask(
    reference: Reference,
    raw: Dataset,
    batch: Dataset,
    rows: np.ndarray,
    estimator: Any,
    seed: int,
    device: str,
) -> Mask:
    """The mask of these rows of a batch, given before and after any embedding."""
    joined = Joined.of(reference, raw, batch, rows, seed)
    unchecked = posterior_mask(joined.dataset, estimator, seed, device)
    checked = _with_checks(unchecked, joined.dataset, joined)
    details, own = _details(checked), slice(joined.start, None)
    annotation, probs = batch.annotation.take(rows), details.probs[own].copy()
    has_new_class, claimed = _has_new_class(joined), claims(annotation)
    is_novel = novel_rows(joined, seed) & ~has_new_class & ~details.is_off_topic[own]
    if details.trustworthy:
        if blanked := joined.without_batch_labels():
            unchecked = posterior_mask(blanked, estimator, seed, device)
        at_random, by_default = _excess_shares(_details(unchecked), joined, is_novel)
        if max(at_random.max(), by_default.max()) > 1e-3:
            unlabelled = _without_labels(unchecked, joined)
            others = (unlabelled + 1e-20) * ~claimed
            probs += at_random * (unlabelled - probs)
            probs += by_default * (others / others.sum(1, keepdims=True).clip(1e-30) - probs)
    # Predictions for them are guesses, which must not overrule their labels.
    kept = is_novel & (claimed.any(1) | annotation.is_tags)
    sizes = 1 if annotation.is_tags else claimed[kept].sum(1, keepdims=True)
    probs[kept] = (probs[kept] + 2 * claimed[kept] / sizes) / 3
    if raw.texts or raw.images is not None:
        _copy_answers(probs, details, joined)

    ruling = (Ruling.of_tags if annotation.is_tags else Ruling.of)(probs, claimed)
    p_wrong = ruling.p_wrong if details.trustworthy else checked.scores[0][own]
    flagged = ruling.flagged & details.trustworthy
    is_unknown = has_new_class | is_novel
    given = np.unique(annotation.classes).tolist()
    summary = {
        "rows": joined.start,
        "checked": 0 if details.checked is None else len(details.checked),
        "visible_noise_rate": _mean_p_wrong(
            checked.scores[0], details, joined, slice(joined.start)
        ),
        "new_classes": [
            batch.classes[k] for k in given if batch.classes[k] not in reference.dataset.classes
        ],
        "novel_rows": int(is_novel.sum()),
        "is_unlike": _is_mostly(is_unknown | details.is_off_topic[own], annotation),
    }
    details = replace(
        _of_batch(details, annotation, own),
        probs=probs,
        threshold=float(p_wrong[flagged].min()) if flagged.any() else 0.5,
        # A new class or topic may be junk, which the batch cannot show, so no gate should pass it.
        noise_rate=_mean_p_wrong(np.maximum(p_wrong, is_unknown), details, joined, own),
        off_topic=np.maximum(details.off_topic[own], _NOVEL_SCORE * is_novel, dtype=np.float32),
    )
    inputs = {"dataset": batch.content_hash, "reference": reference.dataset.content_hash}
    settings = checked.provenance.settings | {"reference": summary}
    return replace(
        checked,
        ids=batch.ids[rows],
        **known_labels(batch, rows),
        # No stage may take the mask of held-out rows for that of the training rows.
        training_hash=batch.training_hash if np.array_equal(rows, batch.train_rows) else "",
        provenance=replace(checked.provenance, settings=settings, inputs=inputs),
        scores=p_wrong[None],
        probability=1 - p_wrong[None],
        reliable=~flagged[None],
        predictions=ruling.suggested[None],
        details=details,
        diagnostics={"reliable_rows": int((~flagged).sum()), "unreliable_rows": int(flagged.sum())},
    )


def _details(mask: Mask) -> PosteriorDetails:
    assert isinstance(mask.details, PosteriorDetails)
    return mask.details


def _with_checks(mask: Mask, dataset: Dataset, joined: Joined) -> Mask:
    if not joined.state.decisions:
        return mask
    names = names_of(dataset.annotation, dataset.classes, {})
    return checked_mask(mask, dataset, joined.state, names)[0]


def _excess_shares(
    details: PosteriorDetails, joined: Joined, is_novel: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How likely each of the batch's labels is to be random, and to be a wrong default answer.

    They are (n, 1), or (n, K) for tags.

    Votes and candidate sets show their own noise. A class that the reference hardly has cannot be
    expected of a row, so its labels would all look random.
    """
    annotation = joined.dataset.annotation
    claimed, is_batch = claims(annotation), np.arange(len(annotation)) >= joined.start
    is_rare = details.too_few | (claimed[~is_batch].sum(0) < 5)
    if annotation.is_tags:
        log_odds = logit(np.exp(details.evidence.astype(np.float64)).clip(1e-6, 1 - 1e-6))
        logits, given = np.c_[np.zeros(log_odds.size), log_odds.ravel()], claimed.ravel()
        present = details.probs.ravel()
        counts = np.stack([1 - present, present]) @ np.c_[~given, given] + 0.5
        transition = counts / counts.sum(1, keepdims=True)
        cells = is_batch.repeat(claimed.shape[1])
        shares = Batch.of(logits, given.astype(int), transition, cells).random_shares()
        return shares.reshape(-1, claimed.shape[1]) * ~is_rare, np.zeros(1)
    is_used = (annotation.kinds == Kind.LABEL) & ~unjudged(claimed, is_rare)
    is_used &= ~details.is_off_topic
    is_used[is_batch] &= ~is_novel
    at_random, by_default = np.zeros((2, len(annotation)))
    if is_used[is_batch].any() and is_used[~is_batch].any():
        labels, logits = annotation.labels()[is_used], details.evidence[is_used]
        batch = Batch.of(logits, labels, details.transition, is_batch[is_used])
        by_default[is_used & is_batch] = defaults = batch.default_shares()
        at_random[is_used & is_batch] = batch.random_shares(1 - defaults)
    return at_random[is_batch, None], by_default[is_batch, None]


def _without_labels(unchecked: Mask, joined: Joined) -> np.ndarray:
    """(n, K) the batch's true classes, if its labels say nothing.

    Checks show what the labeller's answers mean, so they are applied to its likeliest answers.
    """
    details, annotation = _details(unchecked), joined.dataset.annotation
    probs, claimed, own = details.probs.copy(), claims(annotation), slice(joined.start, None)
    probs[own] = np.exp(details.evidence[own].astype(np.float32))
    if annotation.is_tags:
        claimed[own] = probs[own] > 0.5
        likeliest = Annotation.from_candidates(claimed).as_tags()
    else:
        probs[own] /= probs[own].sum(1, keepdims=True)
        predicted = Annotation.from_labels(details.predicted[own], annotation.class_count)
        likeliest = Annotation.concatenate([annotation.take(np.arange(joined.start)), predicted])
    mask = replace(unchecked, details=replace(details, probs=probs))
    dataset = replace(joined.dataset, annotation=likeliest)
    return _details(_with_checks(mask, dataset, joined)).probs[own]


def _copy_answers(probs: np.ndarray, details: PosteriorDetails, joined: Joined) -> None:
    """A text or an image that a person has checked in the reference has that class here too."""
    checked, own = () if details.checked is None else details.checked, joined.items[joined.start :]
    answered = {joined.items[row]: row for row in checked}
    for row in np.flatnonzero(np.isin(own, list(answered))):
        probs[row] += 0.99 * (details.probs[answered[own[row]]] - probs[row])


def _has_new_class(joined: Joined) -> np.ndarray:
    """(n,) whether a row of the batch has a label that no row of the reference has."""
    annotation, start = joined.dataset.annotation, joined.start
    claimed = claims(annotation)
    return unjudged(claimed[start:], claimed[:start].sum(0) == 0) & (not annotation.is_tags)


def _is_mostly(is_so: np.ndarray, annotation: Annotation) -> bool:
    """Whether that holds for most of the labelled rows."""
    is_labelled = annotation.kinds != Kind.BLANK
    return bool(2 * is_so[is_labelled].sum() > is_labelled.sum())


def _mean_p_wrong(
    p_wrong: np.ndarray, details: PosteriorDetails, joined: Joined, rows: slice
) -> float:
    """`p_wrong` starts with that of these rows."""
    is_counted = (joined.dataset.annotation.kinds != Kind.BLANK) & ~details.is_off_topic
    counted = p_wrong[: len(is_counted[rows])][is_counted[rows]]
    return float(counted.sum(dtype=float)) / max(len(counted), 1)


def _of_batch(details: PosteriorDetails, annotation: Annotation, own: slice) -> PosteriorDetails:
    """The part that is about the batch's rows, as if no check had gone into it."""
    by_row = ("predicted", "duplicate_groups", "off_topic", "evidence", "positions")
    parts: dict[str, Any] = {name: getattr(details, name)[own] for name in by_row}
    claimed, is_annotated = claims(annotation), annotation.kinds != Kind.BLANK
    if annotation.is_tags:
        agrees = ((parts["evidence"] > np.log(0.5)) == claimed).all(1)
    else:
        agrees = claimed[np.arange(len(claimed)), parts["predicted"]]
    return replace(
        details,
        **parts,
        views=[view[own] for view in details.views],
        agreement=float(agrees[is_annotated].sum()) / max(int(is_annotated.sum()), 1),
        annotator_quality=details.annotator_quality[: len(annotation.annotator_names)],
        near_copies=0,
        giveaways=[],
        flagged_without=0,
        unchecked=None,
        checked=None,
    )

"""The steps of the estimate, in order. docs/posterior.md explains them.

1. `space` and `groups` scale the features, and find the rows that must share a fold.
2. `predictors` score every row without its group's labels.
3. `fit` combines the scores with the annotation, through the stacker and the noise models.
4. `decide` turns the posterior into `p_wrong` and flags, after any `opinions`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.annotation import UNKNOWN, Annotation
from lnltk.artifacts.inputs import RowInputs
from lnltk.posterior.config import LEAST_CLASS_ROWS
from lnltk.posterior.decide import decide, with_opinions
from lnltk.posterior.fit import fit
from lnltk.posterior.groups import Groups
from lnltk.posterior.noise.votes import is_crowd
from lnltk.posterior.predictors.base import TrainingData
from lnltk.posterior.predictors.ensemble import Ensemble
from lnltk.posterior.result import Posterior
from lnltk.posterior.space import Space, numbered
from lnltk.posterior.supplied import with_supplied
from lnltk.posterior.tags import decide_tags, fit_tags
from lnltk.posterior.target_leakage import (
    find_leaking_columns,
    with_second_opinion,
    without_columns,
)
from lnltk.posterior.views import further_views, main_view


@torch.no_grad()
def estimate(
    inputs: RowInputs,
    annotation: Annotation,
    seed: int,
    device: torch.device,
    *,
    estimator: Any = None,
    settled: np.ndarray | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Posterior:
    """Infer the true class of each row that `annotation` covers.

    Those are the last of the `inputs`' rows. Any rows before them have the class probabilities in
    `settled` (S, K): the predictors learn from them, but the noise model does not. `estimator` is
    a scikit-learn classifier to use as a further predictor. `advance` is called with each finished
    share of the work.
    """
    generator = torch.Generator().manual_seed(seed)
    given, labels = _as_distributions(annotation, generator, device)
    settled_probs = given[:0] if settled is None else torch.tensor(settled, device=device)
    labels, judged = torch.cat([settled_probs.argmax(1), labels]), slice(len(settled_probs), None)

    space = None if inputs.features is None else Space.of(inputs, generator, device)
    groups = Groups.find(inputs, space, labels)
    is_searched = not inputs.hidden and not annotation.is_tags
    leaking = find_leaking_columns(inputs, space, groups, labels) if space and is_searched else ()
    advance(0.3)
    data, views = None, further_views(inputs, seed, device)
    if space is not None:
        data = TrainingData(space, labels, annotation.class_count, groups, generator, views)
    ensemble = Ensemble.of(inputs, data, settled_probs, estimator)
    copies = torch.arange(len(labels), device=device) if space is None else space.identical
    positions = given[:, :0].half() if space is None else space.positions[judged]
    if space is not None and ensemble.is_embedding and not annotation.is_tags:
        views = [main_view(space, seed), *views]
    del space, data  # as large as the features
    advance(0.3)
    named = torch.from_numpy(annotation.matrix()).to(given).clamp_(max=1)
    too_few = groups.weights @ torch.cat([settled_probs, named]) < LEAST_CLASS_ROWS - 0.01
    too_few &= not is_crowd(annotation)  # votes judge each other, however few the rows
    copies = numbered(copies[judged])
    if annotation.is_tags:
        fitted = fit_tags(ensemble, named, groups.weights[judged], generator)
        return decide_tags(named, fitted, too_few, positions, copies, groups.varied_rows)
    del named
    fitted = fit(ensemble, annotation, given, groups.weights[judged], generator)
    del ensemble
    advance(0.4)

    posterior = decide(annotation, given, fitted, too_few, positions, copies, groups.varied_rows)
    posterior = replace(posterior, views=tuple(view[judged] for view in views))
    posterior = with_opinions(with_supplied(posterior, inputs, annotation), inputs, annotation)
    if not leaking:
        return posterior
    without = estimate(
        without_columns(inputs, leaking, labels), annotation, seed, device, settled=settled
    )
    return with_second_opinion(posterior, leaking, without)


def _as_distributions(
    annotation: Annotation, generator: torch.Generator, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each row's annotation as a distribution (N, K), and as its commonest class (N,).

    Ties are broken at random. A blank gets the class priors, and UNKNOWN.
    """
    counts = torch.from_numpy(annotation.matrix())
    is_blank = ~counts.any(1)
    labels = (counts * (1 + torch.rand(counts.shape, generator=generator))).argmax(1)
    given = counts / counts.sum(1, keepdim=True).clamp_min(1)
    given[is_blank] = (given.sum(0) + 1e-6) / (given.sum(0) + 1e-6).sum()
    return given.to(device), labels.masked_fill(is_blank, UNKNOWN).to(device)

"""`refine`: better labels from a checkpoint's predictions, debiased on request."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from lnltk.artifacts import Checkpoint, Labels, Mask
from lnltk.artifacts.derived import known_labels, require_made_from
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output
from lnltk.models import Network
from lnltk.models.weights import load_weights
from lnltk.progress import log
from lnltk.public import public
from lnltk.stages.ingest import Data, open_dataset, require_single_classes
from lnltk.stages.own_code import permit_code
from lnltk.stages.session import Session
from lnltk.wording import command, flag


@public
def refine(
    data: Data,
    out: PathLike,
    *,
    model: PathLike,
    mask: PathLike | None = None,
    enhanced: PathLike | None = None,
    debias: bool = False,
    method: str | None = None,
    arch: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Combine the given labels with a model's predictions into better labels.

    Each training row gets a distribution over the classes.

    Parameters
    ----------
    data : path, Dataset, DataFrame or dict of arrays
        A dataset artifact, or a source that can be read without options.
    out : path
        The labels to write.
    model : path
        The checkpoint whose predictions are used.
    mask : path, optional
        The mask that `detect` made from that checkpoint.
    enhanced : path, optional
        The output of `enhance`. It needs `mask`.
    debias : bool, default False
        Correct for the model's bias towards some classes.
    method : str, optional
        "module:Class", if the model's method is your own.
    arch : str, optional
        "module:factory", if the model's network is your own. lnltk imports no code that only a file
        names.
    settings : dict, optional
        Changes to the checkpoint's settings.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns
    -------
    dict
        `rows_unlike_their_annotation` and, with true labels, `label_accuracy`. With `debias`, also
        `class_shares`.

    Examples
    --------
    >>> import lnltk
    >>> summary = lnltk.refine("noisy.h5", "labels.h5", model="warm.h5", mask="mask.h5")
    """
    check_output(out, model, mask, enhanced)
    permit_code(arch, method)
    session = Session.restore(open_dataset(data, out), Checkpoint.load(model), device, settings)
    require_single_classes(session.dataset, command("refine"))
    learner, epoch = session.method, session.epoch + 1
    detection = session.take_mask(mask) if mask else None
    helper = _enhanced_network(session, enhanced, mask) if enhanced else None
    plain = learner.refine(epoch, detection, helper)
    probs = learner.refine(epoch, detection, helper, debias=True) if debias else plain
    if probs is learner.current_labels():
        log.info(f"Epoch {epoch} is part of the warm-up, so the labels are unchanged.")
    learner.run.observer.labels(probs)
    diagnostics = learner.run.observer.take()
    header = session.header("refine", debias=debias) | known_labels(session.dataset)
    Labels(**header, probs=probs.cpu().numpy(), diagnostics=diagnostics).save(out)

    agrees = session.dataset.train_annotation.agrees(probs.argmax(dim=1).cpu().numpy())
    results: dict[str, Any] = {"rows_unlike_their_annotation": int((~agrees).sum())}
    results |= {key: diagnostics[key] for key in ("label_accuracy",) if key in diagnostics}
    return results | ({"class_shares": _class_shares(session, plain, probs)} if debias else {})


def _enhanced_network(session: Session, path: PathLike, mask: PathLike | None) -> Network:
    if mask is None:
        raise InputError(
            f"{flag('enhanced')} needs {flag('mask')}, the mask that it was made with."
        )
    checkpoint = Checkpoint.load(path)
    if not checkpoint.is_enhanced:
        raise InputError(
            f"{path} is not an enhanced model. Give the output of {command('enhance')}."
        )
    assert session.parent is not None
    require_made_from(checkpoint, "model", session.parent)
    require_made_from(checkpoint, "mask", Mask.load(mask))
    run = session.method.run
    run.observer.note(**checkpoint.diagnostics)
    session.inputs["enhanced"] = checkpoint.content_hash
    with run.seeded("allocate", 0):
        network = run.new_network().eval()
    load_weights(network, checkpoint.networks["main"])
    return network


def _class_shares(session: Session, before: Tensor, after: Tensor) -> list[dict[str, Any]]:
    """Each class's share of the labels' top classes."""
    classes = session.dataset.classes
    tops = {
        "before": before.argmax(dim=1).cpu().numpy(),
        "after": after.argmax(dim=1).cpu().numpy(),
    }
    if (truth := session.dataset.train_truth) is not None:
        tops["true"] = truth[truth >= 0]
    shares = {key: np.bincount(top, minlength=len(classes)) / len(top) for key, top in tops.items()}
    return [
        {"class": name} | {key: float(column[place]) for key, column in shares.items()}
        for place, name in enumerate(classes)
    ]

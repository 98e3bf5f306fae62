"""`detect`: which rows are reliable."""

from collections.abc import Mapping
from typing import Any, Literal

from lnltk.artifacts import Checkpoint, Dataset, Mask, Provenance
from lnltk.artifacts.derived import known_labels
from lnltk.artifacts.details import PosteriorDetails
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output
from lnltk.labels.detection import SCORES
from lnltk.methods.posterior import PosteriorSettings
from lnltk.methods.posterior_mask import judge, needs_embedding
from lnltk.progress import log
from lnltk.public import public
from lnltk.similarity.duplicates.finding import inputs_with_duplicates
from lnltk.stages.ingest import Data, open_dataset, require_single_classes
from lnltk.stages.inspect import describe_mask
from lnltk.stages.own_code import permit_code
from lnltk.stages.session import Session
from lnltk.training.devices import choose_device
from lnltk.training.observer import detection_entries
from lnltk.wording import command, flag


@public
def detect(
    data: Data,
    out: PathLike,
    *,
    model: PathLike | None = None,
    score: Literal["entropy", "margin", "loss", "posterior"] | None = None,
    estimator: Any = None,
    method: str | None = None,
    arch: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Divide the training rows into reliable and unreliable ones, and write that mask.

    Parameters
    ----------
    data : path, Dataset, DataFrame or dict of arrays
        A dataset artifact, or a source that can be read without options.
    out : path
        The mask to write.
    model : path, optional
        The checkpoint that scores the rows, as its next epoch would. Only the score "posterior"
        needs none.
    score : {"entropy", "margin", "loss", "posterior"}, optional
        The first two ask whether the model's prediction is right, and the others whether the given
        label is. By default, the method's own.
    estimator : scikit-learn classifier, optional
        A further predictor for the score "posterior", which cross-validates it. It does not go with
        `model`.
    method : str, optional
        "module:Class", if the model's method is your own.
    arch : str, optional
        "module:factory", if the model's network is your own. lnltk imports no code that only a file
        names.
    settings : dict, optional
        Changes to the checkpoint's settings.
    seed : int, optional
        Seeds every random draw. By default it is the checkpoint's seed, or else 0.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns
    -------
    dict
        The `question` that the mask answers, its `score`, and each network's number of
        `reliable_rows`.

    Examples
    --------
    >>> import lnltk
    >>> mask = lnltk.detect("noisy.h5", "mask.h5", model="warm.h5")
    >>> mask["score"]
    'entropy'
    """
    check_output(out, model)
    permit_code(arch, method)
    if score is not None and score not in SCORES:
        raise InputError(f"Unknown {flag('score', score)}. Choose from {', '.join(SCORES)}.")
    if model is None and score != "posterior":
        raise InputError(
            f"Give {flag('model')}, a checkpoint from {command('warmup')} or {command('train')}, "
            f"or {flag('score', 'posterior')}, which needs none."
        )
    dataset = open_dataset(data, out)
    if estimator is not None and model is not None:
        raise InputError("estimator= is for the posterior, which takes no model. Leave one out.")
    if model is None:
        PosteriorSettings.checked(settings or {})
        mask = posterior_mask(dataset, estimator, seed or 0, device)
    else:
        require_single_classes(dataset, f"{command('detect')} with {flag('model')}")
        session = Session.restore(dataset, Checkpoint.load(model), device, settings, seed)
        learner = session.method
        if score == "posterior":
            detection = learner.estimate_posterior()
        else:
            detection = learner.detect(session.epoch + 1, score)
        diagnostics = learner.run.observer.take()
        header = session.header("detect") | known_labels(dataset)
        mask = Mask(**header, **detection.arrays(), diagnostics=diagnostics)
    mask.save(out)
    if isinstance(mask.details, PosteriorDetails):
        if not mask.details.trustworthy:
            log.warning("Nothing predicts the labels, so no label can be judged.")
    elif mask.reliable.all() and mask.probability.min() >= 0.5:
        log.info("No noise found: every row is reliable.")
    elif not mask.reliable.any():
        log.warning("No row is reliable, so the next epoch will not rely on this mask.")
    return describe_mask(mask)


def posterior_mask(dataset: Dataset, estimator: Any, seed: int, device: str) -> Mask:
    if estimator is not None and not hasattr(estimator, "fit"):
        raise InputError("estimator= takes a scikit-learn classifier.")
    if dataset.images is not None:
        raise needs_embedding()
    rows, annotation = dataset.train_rows, dataset.train_annotation
    place = choose_device(device)
    detection = judge(inputs_with_duplicates(dataset, rows), annotation, seed, place, estimator)
    settings = {} if estimator is None else {"estimator": type(estimator).__name__}
    return Mask(
        ids=dataset.ids[rows],
        classes=dataset.classes,
        training_hash=dataset.training_hash,
        epoch=0,
        provenance=Provenance("detect", settings, seed, {"dataset": dataset.content_hash}),
        **detection.arrays(),
        **known_labels(dataset),
        diagnostics=detection_entries(detection, annotation, dataset.train_truth),
    )

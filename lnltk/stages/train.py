"""`warmup` and `train`: epochs of a method, afresh or from a checkpoint."""

from collections.abc import Mapping
from typing import Any

from lnltk.artifacts import Checkpoint, Dataset, Mask
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output
from lnltk.methods import find_method, import_method, method_of
from lnltk.progress import log
from lnltk.public import public
from lnltk.recipes import load_recipe
from lnltk.stages.ingest import Data, open_dataset, require_single_classes
from lnltk.stages.own_code import permit_code
from lnltk.stages.resume import train_resumably
from lnltk.stages.session import Session
from lnltk.training.tensorboard import tensorboard_writer
from lnltk.training.world import alone
from lnltk.wording import command, flag, setting


@public
def warmup(
    data: Data,
    out: PathLike,
    *,
    method: str | None = None,
    arch: str | None = None,
    until: int | None = None,
    recipe: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    tensorboard: PathLike | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Train a method's first epochs on the labels as given, for `detect` to start from.

    Parameters
    ----------
    data : path, Dataset, DataFrame or dict of arrays
        A dataset artifact, or a source that can be read without options.
    out : path
        The checkpoint to write.
    method : str, default "ularef"
        A built-in method's name, or "module:Class".
    arch : str, optional
        The network: "linear", "mlp", "cnn", "fastnet", a ResNet or timm name, "module:factory",
        or a pretrained model's hub name. By default it is chosen for the data.
    until : int, optional
        How many epochs to train. By default, the method's own warm-up.
    recipe : str or path, optional
        A built-in recipe's name, or a TOML file of settings.
    settings : dict, optional
        Settings such as ``{"epochs": 50, "lr": 0.01}``. They override the recipe, which overrides
        the defaults.
    seed : int, default 0
        Seeds every random draw.
    tensorboard : path, optional
        A folder in which to log each epoch for TensorBoard.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns
    -------
    dict
        The `method`, the schedule's `epochs`, and the last epoch's loss and metrics.

    Examples
    --------
    >>> import lnltk
    >>> last = lnltk.warmup("noisy.h5", "warm.h5", until=2, settings={"epochs": 4})
    >>> last["epoch"]
    2
    """
    check_output(out, recipe)
    method, chosen = _choices(method, arch, recipe, settings)
    session = Session.start(open_dataset(data, out), method or "ularef", chosen, seed, device)
    resolved = session.method.settings
    if until is None:
        until = min(max(resolved.warmup_epochs, 1), resolved.epochs)
    elif until > resolved.warmup_epochs > 0:
        log.info(
            f"The warm-up ends with epoch {resolved.warmup_epochs}, and {session.method.name} "
            f"itself runs from there. For a longer warm-up, add {setting('warmup_epochs', until)}."
        )
    return _finish(session, "warmup", until, out, tensorboard)


@public
def train(
    data: Data,
    out: PathLike,
    *,
    method: str | None = None,
    start: PathLike | None = None,
    labels: PathLike | None = None,
    mask: PathLike | None = None,
    arch: str | None = None,
    until: int | None = None,
    recipe: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    tensorboard: PathLike | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Train a model, afresh or from a checkpoint.

    A call that was interrupted goes on from its last finished epoch. With `start`, `labels` and
    `mask` govern only the next epoch. Without it, they govern the whole run.

    Parameters
    ----------
    data : path, Dataset, DataFrame or dict of arrays
        A dataset artifact, or a source that can be read without options.
    out : path
        The checkpoint to write.
    method : str, optional
        A built-in method's name, or "module:Class". By default "posterior" for features, and
        "relabel" for images.
    start : path, optional
        A checkpoint to go on from.
    labels : path, optional
        Labels from `refine`, to train on.
    mask : path, optional
        A mask from `detect`, which says which rows are reliable.
    arch : str, optional
        The network: "linear", "mlp", "cnn", "fastnet", a ResNet or timm name, "module:factory",
        or a pretrained model's hub name. By default it is chosen for the data.
    until : int, optional
        Stop once this many epochs are done. By default, at the end of the schedule.
    recipe : str or path, optional
        A built-in recipe's name, or a TOML file of settings.
    settings : dict, optional
        Settings such as ``{"epochs": 50, "lr": 0.01}``. They override the recipe, which overrides
        the defaults.
    seed : int, optional
        Seeds every random draw. By default it is the checkpoint's seed, or else 0.
    tensorboard : path, optional
        A folder in which to log each epoch for TensorBoard.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns
    -------
    dict
        The `method`, the schedule's `epochs`, and the last epoch's loss and metrics.

    Examples
    --------
    >>> import lnltk
    >>> last = lnltk.train("noisy.h5", "model.h5", method="elr", settings={"epochs": 3})
    >>> last["method"], last["epoch"]
    ('elr', 3)
    """
    check_output(out, start, labels, mask, recipe, may_replace=["model.h5"])
    method, chosen = _choices(method, arch, recipe, settings)
    dataset = open_dataset(data, out)
    if start is None:
        method = method or ("ce" if labels or mask else default_method(dataset))
        session = Session.start(dataset, method, chosen, seed or 0, device)
    else:
        checkpoint = Checkpoint.load(start)
        if method is not None:
            _require_same_method(checkpoint, method)
        session = Session.restore(dataset, checkpoint, device, chosen, seed)
    if labels or mask:
        _guide(session, labels, mask)
    return _finish(session, "train", until, out, tensorboard)


@alone()
def train_on_posterior(
    dataset: Dataset, mask: Mask, device: str, settings: Mapping[str, Any] | None = None
) -> Checkpoint:
    """What `train --method posterior --mask` writes with the mask's seed, kept in memory."""
    session = Session.start(dataset, "posterior", settings or {}, mask.provenance.seed or 0, device)
    session.method.start_from(None, session.take_mask(mask))
    session.train()
    return session.checkpoint("train")


def _require_same_method(checkpoint: Checkpoint, name: str) -> None:
    method, trained = find_method(name), checkpoint.method
    if method.name != trained:
        raise InputError(
            f"{checkpoint.name} was trained with {trained}, so {name} cannot go on from it. "
            f"Start from {command('warmup', method=name)}."
        )
    if method is not method_of(checkpoint):
        raise InputError(
            f"{checkpoint.name} was trained with the built-in {trained}, so your own cannot go on "
            f"from it. Leave out {flag('method')}, or start from your own {command('warmup')}."
        )


def default_method(dataset: Dataset) -> str:
    return "relabel" if dataset.features is None else "posterior"


def _choices(
    method: str | None,
    arch: str | None,
    recipe: PathLike | None,
    settings: Mapping[str, Any] | None,
) -> tuple[str | None, dict[str, Any]]:
    method = method and import_method(method)
    settings = dict(settings or {}) | ({"arch": arch} if arch else {})
    permit_code(settings.get("arch"))
    chosen = load_recipe(recipe) if recipe else {}
    named = chosen.pop("method", None)
    if method and named and (own := find_method(method)) is not (other := find_method(str(named))):
        # Another method shares the recipe's schedule and network, but not its method's settings.
        foreign = other.settings_type.model_fields.keys() - own.settings_type.model_fields.keys()
        chosen = {key: value for key, value in chosen.items() if key not in foreign}
    return method or (named and str(named)), chosen | settings


def _guide(session: Session, labels: PathLike | None, mask: PathLike | None) -> None:
    method = session.method
    if labels:
        require_single_classes(session.dataset, flag("labels"))
    detection = session.take_mask(mask) if mask else None
    probs = session.take_labels(labels) if labels else None
    if session.parent is None:
        method.start_from(probs, detection)
        return
    for role, path in (("labels", labels), ("mask", mask)):
        if path and role not in method.accepted_artifacts:
            raise InputError(f"{method.name} cannot go on with {flag(role)}. Leave it out.")
    method.next_labels, method.next_mask = probs, detection


def _finish(
    session: Session, stage: str, until: int | None, out: PathLike, tensorboard: PathLike | None
) -> dict[str, Any]:
    epochs = session.method.settings.epochs
    until = epochs if until is None else until
    if until > epochs:
        raise InputError(
            f"{flag('until', until)} is past the schedule's {epochs} epochs. Raise "
            f"{setting('epochs')}."
        )
    if until <= session.epoch:
        length = setting("epochs") if until == epochs else flag("until")
        raise InputError(f"{session.epoch} epochs are done already. Give a higher {length}.")
    folder = tensorboard if session.method.run.world.writes else None
    with tensorboard_writer(folder) as session.history_writer:
        train_resumably(session, stage, until, out)
    last = {key: value for key, value in session.history[-1].items() if not isinstance(value, list)}
    return {"method": session.method.name, "epochs": epochs} | last

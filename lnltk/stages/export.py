"""`export`: masks and labels as tables, and weights that load without lnltk."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from lnltk.artifacts import Artifact, Checkpoint, Labels, Mask
from lnltk.artifacts.details import PosteriorDetails
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output, replacing, write_text
from lnltk.labels.tag_sets import joined_tags
from lnltk.labels.tasks import MultiLabel
from lnltk.public import public
from lnltk.spreadsheets import spreadsheet_text
from lnltk.stages.own_code import permit_code

_TABLES = (".csv", ".parquet")
_WEIGHTS = (".pt2", ".pt", ".pth", ".safetensors", ".onnx")


@public
def export(
    artifact: PathLike,
    out: PathLike,
    *,
    arch: str | None = None,
    encoder: str | None = None,
    text_encoder: str | None = None,
) -> dict[str, Any]:
    """Write a mask, labels or a model in a format that needs no lnltk.

    Parameters
    ----------
    artifact : path
        A mask, labels or a checkpoint.
    out : path
        The file to write, whose suffix names the format: .csv or .parquet for a mask or labels, and
        .onnx, .pt2, .pt or .safetensors for a checkpoint. Only model.onnx takes raw inputs, through
        the module model_onnx.py that is written beside it.
    arch : str, optional
        "module:factory", if the model's network is your own. lnltk imports no code that only a file
        names.
    encoder : str, optional
        The model's image encoder. One that is not a default is downloaded only if you name it here.
    text_encoder : str, optional
        The same for the model's text encoder.

    Returns
    -------
    dict
        A table's `rows` and `columns`, or a model's `classes` and `row_shape`. For ONNX, the
        `classes`, the `module`'s path, and the packages that it `requires`.

    Examples
    --------
    >>> import lnltk
    >>> lnltk.export("mask.h5", "mask.csv")["columns"]
    ['id', 'reliable', 'probability', 'score', 'prediction', 'given_label', 'true_label']
    """
    check_output(out, artifact)
    permit_code(arch)
    stored, suffix = Artifact.load(artifact), Path(out).suffix.lower()
    if not isinstance(stored, Checkpoint | Mask | Labels):
        raise InputError(f"{artifact} is a dataset. Give a mask, labels or a checkpoint.")
    suffixes = _WEIGHTS if isinstance(stored, Checkpoint) else _TABLES
    if suffix not in suffixes:
        raise InputError(f"{out}: a {stored.kind} artifact exports to {', '.join(suffixes)}.")
    if isinstance(stored, Checkpoint) and suffix == ".onnx":
        from lnltk.deploy.model import Model
        from lnltk.deploy.onnx_export import export_onnx

        model = Model(stored, arch, encoder, text_encoder, "cpu")
        return {"classes": model.classes} | export_onnx(model, Path(out))
    if isinstance(stored, Checkpoint):
        with replacing(out) as draft:
            _write_weights(stored, draft, suffix)
        *sides, width = stored.input_format["shape"]
        return {"classes": list(stored.classes), "row_shape": [width, *sides]}
    columns = _mask_columns(stored) if isinstance(stored, Mask) else _label_columns(stored)
    columns |= _known_labels(stored)
    _write_table({"id": stored.ids} | columns, out)
    return {"rows": len(stored.ids), "columns": ["id", *columns]}


def _write_table(columns: dict[str, np.ndarray], out: PathLike) -> None:
    if Path(out).suffix.lower() == ".parquet":
        import pyarrow.parquet

        with replacing(out) as draft:
            pyarrow.parquet.write_table(pyarrow.table(columns), draft)
        return

    def text(values: np.ndarray) -> list[str]:
        if values.dtype.kind == "f":
            return [np.format_float_positional(value, 8, trim="0") for value in values]
        return (np.where(values, "true", "false") if values.dtype == bool else values).tolist()

    rows = zip(*map(text, columns.values()), strict=True)
    write_text(out, spreadsheet_text([list(columns), *rows]))


def _known_labels(stored: Mask | Labels) -> dict[str, np.ndarray]:
    """Several classes are joined as `a|b`. A row with no known class has an empty cell."""
    if stored.given is None:  # an older file
        return {}
    given = np.zeros((len(stored.ids), len(stored.classes)), bool)
    given[stored.given[0], stored.given[1]] = True
    columns = {"given_label": joined_tags(given, stored.classes).astype(str)}
    if (truth := stored.true_labels) is not None:
        columns["true_label"] = np.array([*stored.classes, ""])[np.where(truth < 0, -1, truth)]
    return columns


def _mask_columns(mask: Mask) -> dict[str, np.ndarray]:
    arrays = {
        "reliable": mask.reliable,
        "probability": mask.probability,
        "score": mask.scores,
        "prediction": np.array(mask.classes)[mask.predictions],
    }
    # Only tags have no transition matrix.
    if isinstance(mask.details, PosteriorDetails) and not mask.details.transition.size:
        arrays["prediction"] = (
            MultiLabel().labels(mask.details.probs, mask.classes).astype(str)[None]
        )
    suffixes = [f"_{name}" for name in mask.networks] if len(mask.networks) > 1 else [""]
    return {
        name + suffix: array[place]
        for place, suffix in enumerate(suffixes)
        for name, array in arrays.items()
    }


def _label_columns(labels: Labels) -> dict[str, np.ndarray]:
    top = labels.probs.max(axis=1)
    names = np.where(top > 0, np.array(labels.classes)[labels.probs.argmax(axis=1)], "")
    by_class = {f"p_{name}": labels.probs[:, place] for place, name in enumerate(labels.classes)}
    return {"label": names, "probability": top} | by_class


def _write_weights(checkpoint: Checkpoint, path: Path, suffix: str) -> None:
    import torch
    from safetensors.torch import save

    from lnltk.training.standalone import Standalone
    from lnltk.training.standalone_text import StandaloneText

    is_text = "text_model" in checkpoint.input_format
    model = StandaloneText(checkpoint) if is_text else Standalone(checkpoint)
    classes = json.dumps(checkpoint.classes)
    weights = {name: value.contiguous() for name, value in model.state_dict().items()}
    with path.open("wb") as file:
        if suffix == ".pt2":
            torch.export.save(model.program(), file, extra_files={"classes.json": classes})
        elif suffix == ".safetensors":
            file.write(save(weights, {"classes": classes}))
        else:
            torch.save(weights, file)

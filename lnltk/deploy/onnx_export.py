"""A model as an ONNX file, and the Python module that feeds it raw inputs."""

import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from lnltk import __version__
from lnltk.artifacts import Tree
from lnltk.deploy.bundling import Bundle
from lnltk.deploy.graph import WholeModel, WholeTextModel
from lnltk.deploy.model import Model
from lnltk.deploy.served.images import ImageReader
from lnltk.deploy.served.model import ExportedModel, FeatureReader
from lnltk.deploy.served.tables import TableReader
from lnltk.deploy.served.texts import JoinedTextReader, TextReader
from lnltk.errors import InputError, is_out_of_memory
from lnltk.features.encoders import ImageEncoder, planned_text_encoder
from lnltk.features.redaction import redacted
from lnltk.features.runtime.conversion import MOST_BYTES, to_onnx, weight_bytes
from lnltk.features.runtime.sessions import open_session
from lnltk.features.windows import Windows
from lnltk.files import check_output, replacing, write_text
from lnltk.labels.tasks import MultiLabel
from lnltk.training.standalone import Standalone
from lnltk.training.standalone_text import StandaloneText

_FIRST_LINE = '"""Raw inputs to class names, with a model that lnltk exported.'
_PACKAGES = {"PIL": "pillow", "sklearn": "scikit-learn"}
_AXES = {"ids": ("windows", "tokens"), "mask": ("windows", "tokens")}
_OUTPUTS = ("probabilities", "off_topic_score")
_TOLERANCE = 2e-3


@dataclass
class _Parts:
    """What the graph takes, and what its readers need to know."""

    about: Tree
    readers: list[type] = field(default_factory=list)
    example: dict[str, Tensor] = field(default_factory=dict)  # five rows
    text: nn.Module | None = None
    image: nn.Module | None = None


def export_onnx(model: Model, out: Path) -> dict[str, Any]:
    """Write both files, and return the `module`'s path and the packages that it `requires`."""
    module = out.with_name(re.sub(r"\W|^(?=\d)", "_", out.stem, flags=re.ASCII) + "_onnx.py")
    check_output(module)
    if module.exists() and not module.read_bytes().startswith(_FIRST_LINE.encode()):
        raise InputError(f"{module} would be overwritten, and lnltk did not write it. Move it.")
    is_multi_label = isinstance(model.task, MultiLabel)
    parts = _Parts(
        {"classes": model.classes, "multi_label": is_multi_label, "columns": model.columns}
    )
    assemble = _text_model if "text_model" in model.checkpoint.input_format else _whole_model
    graph = _converted(assemble(parts, model), parts.example)
    stored = {key: json.dumps(each, default=np.ndarray.tolist) for key, each in parts.about.items()}
    onnx.helper.set_model_props(graph, stored)
    source, requires = _module_source(parts.readers)
    with replacing(out) as draft:
        draft.write_bytes(graph.SerializeToString())
        write_text(module, source)
    return {"module": str(module), "requires": requires}


def _whole_model(parts: _Parts, model: Model) -> nn.Module:
    with model.permitted_encoders():
        for add in (_add_features, _add_texts, _add_images):
            add(parts, model)
    head = Standalone(model.checkpoint)
    parts.about["row_shape"] = list(head.row_shape)
    return WholeModel(head, parts.text, parts.image, model.clusters, parts.about["multi_label"])


def _text_model(parts: _Parts, model: Model) -> nn.Module:
    tuned = StandaloneText(model.checkpoint)
    own, trained = tuned.model, model.checkpoint.preprocessing
    width = max(tuned.most_tokens - len(own.before) - len(own.after), 1)
    windows = Windows(own.tokenizer, own.before, own.after, padding=0, width=width, most=1)
    names = [each["name"] for each in trained["columns"] if each["role"] == "text"]
    parts.about |= {"windows": windows.to_tree(), "text_columns": names, "row_shape": []}
    parts.readers.append(JoinedTextReader)
    parts.example = tuned.example()
    return WholeTextModel(tuned, parts.about["multi_label"])


def _add_features(parts: _Parts, model: Model) -> None:
    trained = redacted(model.checkpoint.preprocessing)
    if len(shape := model.checkpoint.input_format["shape"]) > 1:
        return
    if "columns" in trained:
        embeds_text = trained.get("embedding", {}).get("text_encoder")
        own = [each for each in trained["columns"] if not (embeds_text and each["role"] == "text")]
        if width := sum(each["width"] for each in own):
            parts.about |= {"encodings": own, "habits": trained["habits"]}
            parts.readers.append(TableReader)
    else:
        width = 0 if "embedding" in trained else shape[0]
        parts.readers += [FeatureReader] * bool(width)
    if width:
        rows = np.random.default_rng(0).standard_normal((5, width), np.float32)
        stored = model.checkpoint.input_format
        rows = rows * stored["deviation"][:width] + stored["mean"][:width]
        parts.example["features"] = torch.from_numpy(rows)


def _add_texts(parts: _Parts, model: Model) -> None:
    trained = model.checkpoint.preprocessing
    if not (plan := trained.get("embedding", {})).get("text_encoder"):
        return
    encoder = planned_text_encoder(plan, "cpu", exact=True)
    if encoder.windows is None or encoder.network is None:
        raise InputError(
            f"The encoder {plan['text_encoder']} is no plain transformer with a tokenizer.json, so "
            "it cannot be exported. Serve the model with lnltk.load."
        )
    names = [each["name"] for each in trained["columns"] if each["role"] == "text"]
    counts = np.ones((5, len(names)), np.int64)
    counts[-1] = 2
    windows = encoder.windows.cut(["a b " * (1 + each % 3) for each in range(counts.sum())])[0]
    arrays = zip(("ids", "mask", "counts"), (*encoder.windows.pad(windows), counts), strict=True)
    parts.example |= {name: torch.from_numpy(each) for name, each in arrays}
    parts.about |= {"windows": encoder.windows.to_tree(), "text_columns": names}
    parts.readers.append(TextReader)
    parts.text = encoder.network


def _add_images(parts: _Parts, model: Model) -> None:
    plan = model.checkpoint.preprocessing.get("embedding", {})
    shape = list(model.checkpoint.input_format["loaded_shape"])
    interpolation = model.checkpoint.input_format.get("interpolation")
    if plan.get("encoder"):
        from lnltk.features.image_network import CroppingNetwork  # imports timm

        encoder = ImageEncoder.load(plan["encoder"], plan["size"], 0, plan.get("image_weights"))
        side, interpolation = plan.get("resize_to", encoder.size), plan.get("interpolation")
        parts.image, shape = CroppingNetwork(encoder), [side, side, 3]
    if len(shape) > 1:
        roles = model.raw_inputs.columns
        column = next((name for name, role in roles.items() if role == "image"), None)
        parts.about |= {"image_shape": shape, "image_column": column}
        parts.about["interpolation"] = interpolation
        parts.readers.append(ImageReader)
        pixels = np.random.default_rng(0).integers(256, size=(5, *shape), dtype=np.uint8)
        parts.example["images"] = torch.from_numpy(pixels)


def _converted(whole: nn.Module, example: dict[str, Tensor]) -> onnx.ModelProto:
    """It is checked against torch on one row, since the converter saw several."""
    remedy = "Serve the model with lnltk.load."
    if weight_bytes(whole) > MOST_BYTES:
        raise InputError(f"The model is over the 2 GB that an ONNX file holds. {remedy}")
    windows = example["counts"].shape[1] if "counts" in example else 1
    row = {
        name: each[:windows, :-1] if name in _AXES else each[:1] for name, each in example.items()
    }
    try:
        graph = to_onnx(
            whole, example, {name: _AXES.get(name, ["rows"]) for name in example}, _OUTPUTS
        )
        session = open_session(graph.SerializeToString())
        found = session.run(None, {name: each.numpy() for name, each in row.items()})[0]
    except Exception as error:  # the converter's and the runtime's kinds share no base
        if is_out_of_memory(error):
            raise
        raise InputError(f"torch cannot convert this network to ONNX. {remedy}") from error
    with torch.no_grad():
        if not np.allclose(found, whole(**row)[0].numpy(), atol=_TOLERANCE):
            raise InputError(f"In ONNX, this network gives other probabilities. {remedy}")
    return graph


def _module_source(readers: list[type]) -> tuple[str, list[str]]:
    bundle = Bundle([*readers, ExportedModel])
    libraries = bundle.libraries - sys.stdlib_module_names
    requires = sorted(_PACKAGES.get(each, each) for each in libraries)
    header = (
        f"{_FIRST_LINE}\n\n    pip install {' '.join(requires)}\n\n"
        f'Use `Model`, at the end. The rest is copied from lnltk {__version__}.\n"""'
    )
    names = ", ".join(each.__name__ for each in readers)
    footer = f"class Model(ExportedModel):\n    readers = [{names}]\n"
    return f"{header}\n\n{bundle.source}\n\n\n{footer}", requires

"""Converted encoders, kept in Hugging Face's cache of assets. They hold nothing of a user's."""

import json
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lnltk.artifacts.container import Tree, tree_hash
from lnltk.errors import InputError, is_out_of_memory
from lnltk.features.runtime.sessions import Runner, int8_saturates
from lnltk.progress import log

if TYPE_CHECKING:
    from torch import nn

_VERSION = 4  # raise it when the same encoder would be converted differently
_LEAST_COSINE, _LEAST_INT8_COSINE = 0.99999, 0.994


@dataclass(frozen=True)
class Original:
    """An encoder in torch. Two inputs of different shapes convert it and check the result."""

    network: "nn.Module"
    free_axes: Mapping[str, Sequence[str]]
    sample: Mapping[str, np.ndarray]
    check: Mapping[str, np.ndarray]
    about: Tree  # what else is needed to run it, as JSON

    def converted(self) -> Any:
        """Its ONNX graph in float32, or None if that cannot be made or gives other embeddings."""
        from lnltk.features.runtime.conversion import MOST_BYTES, to_onnx, weight_bytes

        if weight_bytes(self.network) > MOST_BYTES:
            return None
        how = self.network, _tensors(self.sample), self.free_axes, ["features"]
        for fuses_attention in (True, False):
            with _unless_unconvertible():
                graph = to_onnx(*how, fuses_attention)
                if self.cosine(graph.SerializeToString()) >= _LEAST_COSINE:
                    return graph
        return None

    def cosine(self, graph: Path | bytes) -> float:
        """The mean, between that graph's embeddings and its own."""
        import torch

        found = torch.from_numpy(Runner(graph, shares_a_batch=True)(*self.check.values()))
        with torch.no_grad():
            return float(
                torch.cosine_similarity(found, self.network(**_tensors(self.check))).mean()
            )


@dataclass(frozen=True)
class Converted:
    runner: Runner
    about: Tree

    @classmethod
    def open(
        cls, folder: Path | None, original: Callable[[], Original | None], exact: bool
    ) -> Self | None:
        """Converted now, unless it was before. None for an encoder that has to stay in torch."""
        if folder is None:
            return None
        for _ in range(2):
            try:
                if not folder.exists():
                    _convert(folder, original)
                saved = json.loads((folder / "about.json").read_bytes())
                if not saved["forms"]:
                    return None
                form = "float32" if exact or "int8" not in saved["forms"] else _int8_form()
                return cls(Runner(folder / f"{form}.onnx", shares_a_batch=exact), saved["about"])
            except Exception as error:  # ONNX Runtime's kinds share no base
                if isinstance(error, InputError) or is_out_of_memory(error):
                    raise
                if not folder.exists():  # the cache cannot be written
                    return None
                shutil.rmtree(folder, ignore_errors=True)
        return None


def folder_for(repository: str | None, file: str, how: Tree) -> Path | None:
    """Named by the revision in which `file` was downloaded. None if it has not been."""
    from huggingface_hub import cached_assets_path, try_to_load_from_cache

    if repository:
        with suppress(ValueError, OSError):  # no repository's name, or no cache to write to
            if isinstance(found := try_to_load_from_cache(repository, file), str):
                key = tree_hash(how | {"revision": Path(found).parent.name, "version": _VERSION})
                return cached_assets_path("lnltk", repository, "onnx") / key[:16]
    return None


def _int8_form() -> str:
    return "int8-reduced" if int8_saturates() else "int8"


def _convert(folder: Path, original: Callable[[], Original | None]) -> None:
    """The folder appears whole or not at all, since several processes may be making it."""
    draft = folder.with_name(f".{uuid.uuid4().hex}")
    draft.mkdir()
    try:
        source = original()
        forms = _write_forms(source, draft) if source else []
        saved = {"forms": forms, "about": source.about if source and forms else {}}
        (draft / "about.json").write_text(json.dumps(saved), encoding="ascii")
        with suppress(OSError):  # another process was first
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_forms(original: Original, folder: Path) -> list[str]:
    """The forms that give the original's embeddings closely enough."""
    from lnltk.features.runtime.int8 import quantised

    log.info("Converting the encoder to a faster form. This is done once.")
    if (graph := original.converted()) is None:
        return []
    (folder / "float32.onnx").write_bytes(graph.SerializeToString())
    with _unless_unconvertible():
        # Both kinds are written, since one cache may serve several kinds of machine.
        for form in ("int8", "int8-reduced"):
            small = quantised(graph, original.sample, reduces_range=form != "int8")
            (folder / f"{form}.onnx").write_bytes(small.SerializeToString())
        if original.cosine(folder / f"{_int8_form()}.onnx") >= _LEAST_INT8_COSINE:
            return ["float32", "int8"]
    return ["float32"]


@contextmanager
def _unless_unconvertible() -> Iterator[None]:
    """Any network may be named, and the converter fails on some in ways that share no base."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) or is_out_of_memory(error):
            raise


def _tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    import torch

    return {name: torch.from_numpy(each) for name, each in arrays.items()}

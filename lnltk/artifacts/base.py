"""What the four kinds of artifact have in common."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from lnltk import __version__
from lnltk.artifacts import container
from lnltk.artifacts.container import Tree
from lnltk.errors import InputError
from lnltk.files import PathLike


@dataclass(frozen=True)
class Provenance:
    """How an artifact was made. `inputs` maps each input's role to its content hash."""

    stage: str = "ingest"
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    lnltk_version: str = __version__


@dataclass(kw_only=True, eq=False)
class Artifact:
    kind: ClassVar[str]

    ids: np.ndarray  # (N,) text
    classes: tuple[str, ...]
    provenance: Provenance = field(default_factory=Provenance)
    name: str = field(default="the data", metadata={"stored": False})  # for messages

    @cached_property
    def content_hash(self) -> str:
        return container.tree_hash(self.to_tree())

    def save(self, path: PathLike) -> None:
        self.content_hash = container.write(path, self.to_tree())
        self.name = str(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read an artifact of this class; `Artifact.load` takes any kind."""
        tree, content_hash = container.read(path)
        kinds = {kind.kind: kind for kind in cls.__subclasses__() or [cls]}
        found = tree.pop("kind", None)
        if found not in kinds:
            raise InputError(f"{path} is a {found} artifact, but a {' or '.join(kinds)} is needed.")
        try:
            artifact = kinds[found].from_tree(tree, Path(path))
        except (KeyError, TypeError) as error:
            raise container.damaged(path) from error
        artifact.content_hash, artifact.name = content_hash, str(path)
        return artifact

    def to_tree(self) -> Tree:
        stored = [each.name for each in fields(self) if each.metadata.get("stored", True)]
        tree = {name: getattr(self, name) for name in stored}
        return tree | {"kind": self.kind, "provenance": vars(self.provenance)}

    @classmethod
    def from_tree(cls, tree: Tree, path: Path) -> Self:
        tree["classes"] = tuple(tree["classes"])
        tree["provenance"] = Provenance(**tree["provenance"])
        return cls(**tree)

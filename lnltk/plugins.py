"""A user's own code, named as `module:name`: importing it, and telling when it has changed."""

import ast
import hashlib
import importlib
import pkgutil
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from lnltk.errors import InputError

_imported_as: dict[str, str] = {}  # each module's `code_hash` when it was imported


def search_in(folder: Path) -> None:
    """Last on the import path, so that no file there takes the place of a library."""
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))


def installed(group: str) -> dict[str, str]:
    """The entry points of a group, each as `module:name`."""
    folders = (each.resolve() for each in map(Path, sys.path) if each.exists())
    return dict(_installed(group, *((each, each.stat().st_mtime_ns) for each in folders)))


@lru_cache(maxsize=4)
def _installed(group: str, *folders: tuple[Path, int]) -> dict[str, str]:
    """A grid asks for each cell, so the slow search waits until the import path has changed."""
    return {point.name: point.value for point in entry_points(group=group)}


def load(path: str) -> Any:
    """Only for what a person has typed or installed. A module that was edited is imported anew."""
    search_in(Path.cwd())
    importlib.invalidate_caches()
    module = path.partition(":")[0]
    file = file_of(module) if module in _imported_as else None
    if file and _imported_as[module] != code_hash(module, file):
        for name in source_files(module, file):
            sys.modules.pop(name, None)
    try:
        found = pkgutil.resolve_name(path)
    except Exception as error:  # Importing runs the plug-in's own code.
        hint = ""
        if isinstance(error, ModuleNotFoundError):
            hint = " A module must be in the working folder, on PYTHONPATH, or installed."
        elif module in sys.modules:
            hint = f" That is {sys.modules[module]}. If yours has a library's name, rename it."
        raise InputError(
            f"Could not load {path}: {type(error).__name__}: {error}.{hint}"
        ) from error
    if module != "__main__" and (file := file_of(module)):
        _imported_as[module] = code_hash(module, file)
    return found


def file_of(module: str) -> Path | None:
    """Of an imported module. One in a notebook has none."""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return file if file.suffix == ".py" and file.is_file() else None


def code_hash(module: str, file: Path) -> str:
    files = sorted(source_files(module, file).items())
    return hashlib.sha256(
        repr([(name, each.read_bytes()) for name, each in files]).encode()
    ).hexdigest()


def source_files(module: str, file: Path) -> dict[str, Path]:
    """The module, and the user's others that it imports, directly or not. Nothing is run."""
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    is_installed = root.name in ("site-packages", "dist-packages")
    found, waiting = {module: file}, [module]
    while waiting:
        importer = waiting.pop()
        for name in _imports(importer, found[importer]):
            package, stem = name.partition(".")[0], root.joinpath(*name.split("."))
            if package == "lnltk" or (is_installed and package != module.partition(".")[0]):
                continue
            for each in (stem / "__init__.py", stem.with_suffix(".py")):
                if name not in found and each.is_file():
                    found[name] = each
                    waiting.append(name)
    return found


def _imports(module: str, file: Path) -> Iterator[str]:
    """Whatever may be a module, with the packages above it."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):
        nodes = []
    names, within = [module], module.split(".") + [""] * (file.stem == "__init__")
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = [*within[: -node.level or 0], *filter(None, [node.module])]
            names += [".".join([*start, alias.name]) for alias in node.names]
    for parts in (name.split(".") for name in names):
        yield from (".".join(parts[: end + 1]) for end in range(len(parts)))

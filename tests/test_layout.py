"""The package's structure: which way imports point, and where some things may live."""

import ast
from pathlib import Path

import pytest

import lnltk
from lnltk.methods import BUILT_IN

PACKAGE = Path(lnltk.__file__).parent
LAYERS = [
    {"cli"},
    {"stages"},
    {"methods", "sources", "reports", "grids", "recipes"},
    {"training", "labels", "models", "artifacts"},
]
SOURCES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.glob("*/**/*.py")
}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer(package):
    return next((place for place, names in enumerate(LAYERS) if package in names), len(LAYERS))


def test_imports_point_one_way():
    upward = [
        f"{path}: {'.'.join(name)}"
        for path, tree in SOURCES.items()
        for name in imports(tree)
        if name[0] == "lnltk" and len(name) > 1 and layer(name[1]) < layer(path.parts[0])
    ]
    assert upward == []


def test_only_the_artifacts_package_imports_h5py():
    users = {path.parts[0] for path, tree in SOURCES.items() if ["h5py"] in imports(tree)}
    assert users == {"artifacts"}


@pytest.mark.parametrize("call", ["backward", "step"])
def test_there_is_one_training_loop(call):
    callers = {
        path.as_posix()
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == call
    }
    assert callers == {"training/loop.py"}


def test_the_loop_knows_no_method_by_name():
    loop = [tree for path, tree in SOURCES.items() if path.parts[0] == "training"]
    loop += [SOURCES[Path(name)] for name in ("stages/session.py", "stages/resume.py")]
    words = {
        node.value for tree in loop for node in ast.walk(tree) if isinstance(node, ast.Constant)
    }
    assert not words & set(BUILT_IN)

"""The package's structure: which way imports point, and where some things may live."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import lnltk
from lnltk.methods import BUILT_IN

PACKAGE = Path(lnltk.__file__).parent
# A package imports only from the layers after its own. "" stands for the top-level modules.
LAYERS = [
    {"cli"},
    {"asking"},
    {"auditing", "experiments"},
    {"stages"},
    {"deploy"},
    {"methods", "sources", "features"},
    {"posterior", "training"},
    {"similarity"},
    {"labels", "models", "artifacts", "recipes"},
    {""},
]
SIDEWAYS = {("features", "sources"), ("labels", "artifacts")}
LAYER_OF = {package: place for place, packages in enumerate(LAYERS) for package in packages}
SOURCES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}
# These two are the ways in, from Python and from the shell.
ENTRANCES = {Path("__init__.py"), Path("__main__.py")}


def imports(tree):
    """Every import as its dotted parts, also those in functions and for type checkers."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"line {node.lineno}: write the import in full"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def may_import(path, name):
    if name[0] != "lnltk":
        return True
    if len(name) == 1 or name[1] in lnltk.__all__:
        return False  # the public functions reach into every layer
    own, other = (part if part in LAYER_OF else "" for part in (path.parts[0], name[1]))
    return own == other or LAYER_OF[own] < LAYER_OF[other] or (own, other) in SIDEWAYS


def test_every_package_has_a_layer():
    assert {path.parts[0] if path.parent.parts else "" for path in SOURCES} == LAYER_OF.keys()


def test_imports_point_one_way():
    wrong = [
        f"{path}: {'.'.join(name)}"
        for path in SOURCES.keys() - ENTRANCES
        for name in imports(SOURCES[path])
        if not may_import(path, name)
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("stages/a.py", "def late():\n    from lnltk.auditing import review"),
        ("auditing/a.py", "from lnltk import experiments"),
        ("sources/a.py", "import lnltk.features.columns"),
        ("files.py", "from lnltk.artifacts import Mask"),
        ("labels/a.py", "from lnltk import train"),
    ],
)
def test_a_wrong_import_is_noticed(path, code):
    (name,) = imports(ast.parse(code))
    assert not may_import(Path(path), name)


def test_the_posterior_knows_no_file_session_or_method():
    modules = (
        "posterior",
        "artifacts.annotation",
        "artifacts.inputs",
        "artifacts.spool",
        "similarity.geometry",
        "similarity.graph",
        "similarity.hashing",
        "labels.leaks",
        "labels.grouping",
    )
    allowed = tuple(f"lnltk.{each}." for each in modules)
    trees = [tree for path, tree in SOURCES.items() if path.parts[0] == "posterior"]
    names = {".".join(name) for tree in trees for name in imports(tree) if name[0] == "lnltk"}
    assert {name for name in names if not name.startswith(allowed)} == set()


def test_no_package_hides_a_public_function():
    assert not {Path(path.parts[0]).stem for path in SOURCES} & set(lnltk.__all__)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "lnltk", "audit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "numpy", "h5py"}


def test_an_audit_of_a_table_does_not_wait_for_torchs_compiler(tmp_path):
    rows = [f"{row % 2 + row / 100},{row % 2}" for row in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["x,label", *rows]))
    code = "import lnltk, sys; lnltk.audit(sys.argv[1], out=sys.argv[2]); print(*sys.modules)"
    command = [sys.executable, "-c", code, tmp_path / "t.csv", tmp_path / "audit"]
    loaded = set(subprocess.run(command, capture_output=True, text=True).stdout.split())
    assert "torch.optim" in loaded
    assert not loaded & {"torch._dynamo", "transformers", "timm", "onnxruntime", "matplotlib"}


@pytest.mark.parametrize("words", ["audit --help", "apply absent.csv review.csv -o copy.csv"])
def test_a_command_that_leaves_at_once_keeps_its_output_and_status(words, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [sys.executable, "-m", "lnltk", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == (0 if "--help" in words else 2)
    assert "--fail-above" in done.stdout or "error:" in done.stderr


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

"""The public functions: their examples run, and a strict type checker holds a user to them."""

import doctest
import inspect
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder

import lnltk as package
from tests.tables import photos

ROOT = Path(__file__).parents[1]
# In an order in which each one's example finds the files that it reads.
FUNCTIONS = [
    *("ingest", "embed", "corrupt", "warmup", "detect", "enhance", "refine", "train", "evaluate"),
    *("predict", "load", "export", "inspect", "grid", "status", "table", "report"),
    *("audit", "apply"),
]
GRID = 'seeds = 2\nsources = ["digits"]\nmethods = ["ce"]\nsettings.epochs = 1\n'

PRELUDE = "import lnltk\nimport numpy as np\nimport numpy.typing as npt\n"
ARRAYS = "X: npt.NDArray[np.float32]\nX_new: npt.NDArray[np.float32]\ny: npt.NDArray[np.int64]\n"
# An example's other names, such as `frame`, are the reader's own.
MYPY = """
[mypy]
strict = True
disable_error_code = name-defined
[mypy-pandas.*,sklearn.*]
ignore_missing_imports = True
"""
MISTAKES = {
    'lnltk.ingest("t.csv", "data.h5", lable="y")': "call-arg",
    'lnltk.ingest("t.csv", "data.h5", header_row="2")': "arg-type",
    'lnltk.ingest("t.csv", "data.h5", date_order="ymd")': "arg-type",
    'lnltk.ingest("t.csv", "data.h5", role={"zip": "code"})': "dict-item",
    'lnltk.predict("model.h5", "t.csv", label="y")': "call-arg",
    'lnltk.corrupt("data.h5", "noisy.h5", noise="symetric", rate=0.1)': "arg-type",
    'lnltk.train("data.h5", "model.h5", sed=1)': "call-arg",
    'rows: int = lnltk.table("results")': "assignment",
    'lnltk.audit("t.csv", lable="y")': "call-arg",
    'lnltk.audit("t.csv", batch="25")': "arg-type",
    'lnltk.audit("t.csv").sweep([0], "acept")': "arg-type",
    'lnltk.audit("t.csv").p_wrng': "attr-defined",
    'lnltk.apply("t.csv", "review.csv", "copy.csv", flagged="keep")': "call-overload",
    'lnltk.audti("t.csv")': "attr-defined",
}


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_describes_the_functions_own_parameters(name):
    function = getattr(package, name)
    described = re.findall(r"^(?:(\w+) : |\*\*(\w+)$)", inspect.getdoc(function), re.MULTILINE)
    assert list(map("".join, described)) == [*inspect.signature(function.__wrapped__).parameters]


def test_the_docstrings_examples_run(lnltk, embedded):
    photos("photos", 2)
    Path("grid.toml").write_text(GRID)
    for name in FUNCTIONS:
        (example,) = doctest.DocTestFinder().find(getattr(package, name), globs={})
        failed, attempted = doctest.DocTestRunner().run(example)
        assert attempted > 1 and not failed, name


def test_the_references_examples_run(lnltk, capsys):
    names = {}
    for block in python_blocks(ROOT / "docs/python.md"):
        exec(block, names)
    assert len(names["predictions"]) == len(names["wines"])
    assert "label='grape': no such column" in capsys.readouterr().out


def install_wheel(folder):
    """Return the Python of a new environment that has only the built wheel and NumPy's types."""
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    venv.create(folder, symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", {"base": str(folder)})
    zipfile.ZipFile(wheel).extractall(paths["purelib"])

    def all_but_types(parent, names):
        kept = (".pyi", "py.typed", ".py")
        return [each for each in names if Path(parent, each).is_file() and not each.endswith(kept)]

    shutil.copytree(np.__path__[0], Path(paths["purelib"], "numpy"), ignore=all_but_types)
    return shutil.which("python", path=paths["scripts"])


def test_strict_mypy_accepts_the_examples_and_rejects_mistakes(tmp_path):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    blocks = [block for page in pages for block in python_blocks(page)]
    examples = [each for each in blocks if re.search(r"lnltk\.\w+\(|from lnltk import", each)]
    for name in package.__all__:
        found = doctest.DocTestParser().get_examples(getattr(package, name).__doc__ or "")
        examples.append("".join(each.source for each in found))
    user = tmp_path / "user"
    user.mkdir()
    for number, example in enumerate(examples):
        (user / f"example_{number}.py").write_text(PRELUDE + ARRAYS + example, encoding="utf-8")
    (user / "mistakes.py").write_text("\n".join(["import lnltk", *MISTAKES]))
    (user / "mypy.ini").write_text(MYPY)

    python = install_wheel(tmp_path / "environment")
    command = [sys.executable, "-I", "-m", "mypy", "--python-executable", python, "."]
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    said = subprocess.run(command, cwd=user, env=environment, capture_output=True, text=True).stdout
    errors = re.findall(r"^(\S+):(\d+): error: .*\[([\w-]+)\]$", said, re.MULTILINE)
    expected = [("mistakes.py", str(line), code) for line, code in enumerate(MISTAKES.values(), 2)]
    assert errors == expected, said

"""The manual against the product."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC
from typer.main import get_command

import lnltk as package
from lnltk import methods
from lnltk.cli import app
from tests.tables import table

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", ROOT / "artifacts/README.md", *(ROOT / "docs").glob("*.md"))
}


def outline(text):
    """Without what depends on the machine: figures, and the marks and spaces that follow them."""
    return re.sub(r"\s+", "", re.sub(r"[\d.*-]+", "", text))


@pytest.mark.parametrize("page", ["example-audit.md", "example-paper.md"])
def test_a_worked_example_prints_what_it_shows(lnltk, monkeypatch, quick_posterior, page):
    monkeypatch.setattr(methods, "_imported", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    ran = 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGES[ROOT / "docs" / page], re.S):
        if language != "console":
            Path(block.split()[1]).write_text(block)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
            if command.startswith("lnltk "):
                printed = lnltk(command.removeprefix("lnltk ")).out
            else:
                command = re.sub("^python", lambda _: sys.executable, command)
                printed = subprocess.check_output(command, shell=True, text=True)
            pattern = ".*".join(re.escape(outline(part)) for part in shown.split("...\n"))
            assert re.fullmatch(pattern, outline(printed)), printed
            ran += 1
    assert ran >= 5


@pytest.mark.parametrize("page", ["audit.md", "review.md", "pipelines.md"])
def test_the_python_examples_run(lnltk, brief_training, quick_posterior, page):
    """The names that the examples leave to the reader are given here."""
    frame, truth = table((45, 45, 45), columns=3)
    true_class = dict(zip(frame["id"], truth, strict=True))
    X, y = frame[["x0", "x1", "x2"]].to_numpy(), frame["label"].to_numpy(str)
    frame = frame.rename(
        columns={"id": "sku", "label": "topic" if page == "review.md" else "variety"}
    )
    names = {
        **{"lnltk": package, "frame": frame, "new_frame": frame, "X": X, "X_new": X, "y": y},
        **{"votes": np.c_[y, truth, truth], "patients": np.arange(135) // 3, "SVC": SVC},
        "out_of_sample": 0.05 + 0.85 * (truth[:, None] == np.unique(truth)),
        "ask_someone": lambda row: true_class[row["sku"]],
    }
    for block in re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs" / page], re.S):
        exec(block, names)
    found = names["model"].predict(X) if "model" in names else names["corrected"].iloc[:, -1]
    assert (found != truth).sum() < (y != truth).sum()


def test_links_lead_somewhere():
    def anchors(text):
        titles = re.findall("^#+ (.*)", text, re.M)
        return {"", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles)}

    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            assert target.exists() and anchor in anchors(PAGES.get(target, "")), (
                page,
                path,
                anchor,
            )


def test_commands_are_shown_with_flags_that_they_have():
    commands = get_command(app).commands
    for page, text in PAGES.items():
        for name, rest in re.findall(r"(?:^|`|\$ )lnltk ([a-z]+) ([^`#&\n]*)", text, re.M):
            if name in commands:
                known = {
                    flag
                    for each in commands[name].params
                    for flag in each.opts + each.secondary_opts
                }
                assert set(re.findall(r"--[a-z-]+", rest)) <= known, (page, name, rest)

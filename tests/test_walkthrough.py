"""docs/walkthrough.md, command by command, with a mock labeller and a tiny untrained encoder."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from lnltk.features import encoders, named_encoders
from tests import encoders as tiny
from tests.asking.conftest import server  # noqa: F401 (a fixture)
from tests.asking.replies import completion
from tests.test_manual import PAGES, ROOT, outline

PAGE = PAGES[ROOT / "docs/walkthrough.md"]
KEYWORDS = {"billing": "invoice|charged", "bug": "app|page|button", "delivery": ""}


def takes_refunds_for_deliveries(text, body):
    topic = next(name for name, words in KEYWORDS.items() if re.search(words, text))
    return completion(json.dumps({"label": topic}), body)


def follow(lnltk, url):
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S):
        if language == "python":
            Path(block.split()[1]).write_text(block)
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
            program, *words = command.replace("http://localhost:8080/v1", url).split()
            if program == "lnltk":
                printed = lnltk(*words, status=3 if "--fail-above-visible" in words else 0).out
            else:
                printed = subprocess.check_output([sys.executable, *words], text=True)
            pattern = ".*".join(re.escape(outline(part)) for part in shown.split("...\n"))
            assert re.fullmatch(pattern, outline(printed)), printed


@pytest.mark.usefixtures("quick_posterior")
def test_the_walkthrough_mends_a_consistent_mistake(lnltk, server, monkeypatch):  # noqa: F811
    script = PAGE[PAGE.index("SUBJECTS") : PAGE.index("rows = [")]
    monkeypatch.setattr(tiny, "WORDS", sorted(set(re.findall("[a-z]+", script.lower()))))
    encoder = tiny.save_text_encoder(Path("encoder").resolve())
    monkeypatch.setattr("lnltk.features.plan.find_spec", find_spec)
    for name in ("DEFAULT_TEXT_ENCODER", "SECOND_TEXT_ENCODER"):
        monkeypatch.setattr(encoders, name, encoder)
    monkeypatch.setattr(named_encoders, "_OWN", (encoder,))
    server.reply = takes_refunds_for_deliveries
    follow(lnltk, server.url)

    truth = pd.read_csv("truth.csv", index_col="id")["topic"]

    def wrong(path):
        labels = pd.read_csv(path, index_col="id")["llm"]
        return (labels != truth[labels.index]).sum()

    assert wrong("corrected.csv") < wrong("labelled.csv") / 4
    assert wrong("week_2_corrected.csv") < wrong("week_2_labelled.csv") / 4
    summary = json.loads(Path("audit/summary.json").read_text())
    assert summary["noise_rate_low"] <= wrong("labelled.csv") / 400 <= summary["noise_rate_high"]

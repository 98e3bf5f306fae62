import json
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from lnltk import audit
from lnltk.stages import train
from tests.tables import read_text, table

# Straight to the test's own server, whatever proxy the machine has.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    process: subprocess.Popen
    address: str

    @property
    def origin(self):
        return self.address.rsplit("/", 2)[0]

    def request(self, address, body=None, **headers):
        try:
            with OPENER.open(urllib.request.Request(address, body, headers)) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def call(self, route, /, **asked):
        status, body = self.request(
            self.address + route, json.dumps(asked).encode(), Origin=self.origin
        )
        assert status == 200, body
        return json.loads(body)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Start `lnltk review` on a folder."""
    monkeypatch.chdir(tmp_path)
    started = []

    def start(folder="out", *flags):
        command = [sys.executable, "-m", "lnltk", "review", folder, "--no-browser", *flags]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return Server(started[-1], started[-1].stdout.readline().strip())

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def tab(browser):
    """Open a server's page, which must run without errors and ask no other place for anything."""
    context, faults = browser.new_context(viewport={"width": 820, "height": 1100}), []
    context.set_default_timeout(20_000)

    def open_tab(server):
        page = context.new_page()
        page.on("pageerror", faults.append)
        own = (server.address, "data:")
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(server.address)
        page.wait_for_selector(".subject")
        return page

    yield open_tab
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def _audited(tmp_path_factory):
    home = tmp_path_factory.mktemp("audited")
    frame, truth = table((40, 40, 40), noise=0.25)
    frame.to_csv(home / "t.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        brief = partial(train.train_on_posterior, settings={"epochs": 1})
        patch.setattr(train, "train_on_posterior", brief)
        audit(home / "t.csv", id="id", out=home / "out")
    return home, dict(zip(frame["id"], truth, strict=True))


@pytest.fixture
def truth(_audited, tmp_path):
    """Put t.csv and its audit in the scratch folder, and give each id's true label."""
    shutil.copytree(_audited[0], tmp_path, dirs_exist_ok=True)
    return _audited[1]


@pytest.fixture
def on_file():
    """Each decided id's class or word, as review.csv has it."""

    def read():
        review = read_text(Path("out/review.csv")).set_index("id")
        said = review["new_label"].mask(review["new_label"] == "", review["decision"])
        return said.mask(said == "accept", review["suggested"])[said != ""].to_dict()

    return read

import json
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from lnltk import audit
from lnltk.auditing.server.serve import serving
from lnltk.stages import train
from tests.tables import read_text, table

# Straight to the test's own server, whatever proxy the machine has.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    address: str
    stop: Callable[[], None]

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

    def drop(self, row):
        self.call("answer", step=row["key"], action="drop", key=row["key"], was=row["was"])


@pytest.fixture
def serve(tmp_path, monkeypatch, brief_training):
    """Serve a folder from a thread, or by `lnltk review` in a process of its own."""
    monkeypatch.chdir(tmp_path)

    def in_process(folder, stop):
        command = [sys.executable, "-m", "lnltk", "review", folder, "--no-browser"]
        process = stop.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stop.callback(process.kill)
        return process.stdout.readline().strip()

    def start(folder="out", batch=25, source=None, port=0, is_killed=False):
        stop = started.enter_context(ExitStack())
        if is_killed:
            return Server(in_process(folder, stop), stop.close)
        server = stop.enter_context(serving(Path(folder), port, batch, source))
        thread = threading.Thread(target=server.run, args=([server.address.listener],))
        thread.start()
        stop.callback(thread.join)
        stop.callback(setattr, server, "should_exit", True)
        return Server(str(server.address), stop.close)

    with ExitStack() as started:
        yield start


@pytest.fixture(scope="session")
def _context(browser):
    context = browser.new_context(viewport={"width": 1100, "height": 720})
    context.set_default_timeout(30_000)
    return context


@pytest.fixture
def tab(_context, serve):
    """Open a server's page, which must run without errors and ask no other place for anything."""
    faults = []

    def open_tab(server, script="", ready=".subject"):
        page = _context.new_page()
        page.on("pageerror", faults.append)
        own = (server.address, "data:")
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.on("response", lambda got: got.status != 500 or faults.append(got.url))
        page.add_init_script(script)
        page.goto(server.address)
        page.wait_for_selector(ready)
        return page

    yield open_tab
    for page in _context.pages:
        page.close()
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


@pytest.fixture
def axe():
    """Require that axe-core finds nothing serious on the screen, in light and in dark."""
    path = Path(__file__).parents[3] / "node_modules/axe-core/axe.min.js"
    if not path.exists():
        pytest.skip("axe-core is missing. Run `npm ci`.")

    def check(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(path.read_text("utf-8") + ";null")
        # Only the colours differ in the dark.
        for scheme, only in (("dark", {"runOnly": _COLOUR_RULES}), ("light", {"runOnly": _WCAG})):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(_SERIOUS_FINDINGS, only) == [], scheme

    return check


_WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
_COLOUR_RULES = ["color-contrast", "link-in-text-block"]
_SERIOUS_FINDINGS = """async (options) =>
    (await axe.run({ ...options, resultTypes: ["violations"] })).violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .map(({ id, nodes: [first] }) => `${id}: ${first.html} ${first.failureSummary}`)"""

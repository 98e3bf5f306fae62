"""report.html, as Chromium shows it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from lnltk import audit
from tests.tables import photos, table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")

PHONE = {"width": 360, "height": 740}
MARKUP = '"><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{ 7*7 }}'


@pytest.fixture
def report(browser, tmp_path):
    """Audit a source and open its page, which must ask for nothing else and fit a phone."""
    # Without the page's own policy, so that the escaping alone is what is tested.
    page, requests = browser.new_page(viewport=PHONE, bypass_csp=True), []
    page.on("request", lambda request: requests.append(request.url))
    address = (tmp_path / "out" / "report.html").as_uri()

    def show(*source, **options):
        audit(*source, out=tmp_path / "out", **options)
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert [url for url in requests if not url.startswith("data:")] == [address]
        return page

    yield show
    page.close()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_figures_are_the_audits(report):
    frame, truth = table((40, 40), noise=0, names=("no", "yes"))
    wrong = np.flatnonzero(truth == "no")[:4]
    frame.loc[wrong, "label"] = "yes"
    page = report(frame, id="id")
    assert texts(page, "h1")[0].startswith("4 of 80 labels look wrong, but")
    assert sorted(texts(page, "#suspects .id bdi")) == frame["id"][wrong].tolist()
    assert set(texts(page, "#suspects dd")) >= set(frame["x3"][wrong].astype(str))
    assert texts(page, "#classes tbody tr:first-child > *")[:3] == ["yes", "44", "4"]
    assert texts(page, ".matrix td") == ["", "", "4", ""]

    def brightness(colour):
        shade = page.evaluate(f"getComputedStyle(document.body).{colour}")
        return int(shade.removeprefix("rgb(").split(",")[0])

    assert brightness("color") < 60 < 200 < brightness("backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert brightness("backgroundColor") < 60 < 200 < brightness("color")


def test_users_text_stays_text(report):
    frame, _ = table(names=(MARKUP, "long" * 40, "café 猫"))
    frame = frame.assign(id=MARKUP + frame["id"], **{MARKUP: [MARKUP, "b"] * 60})
    frame[MARKUP + "1"] = frame.pop("label")
    frame[MARKUP + "2"] = frame[MARKUP + "1"][:3]
    frame.loc[120] = frame.loc[0].replace({frame["id"][0]: "copy"})
    voters = [MARKUP + "1", MARKUP + "2"]
    frame.loc[120, voters] = MARKUP if frame[voters[0]][0] != MARKUP else "café 猫"
    page = report(frame, id="id", label=voters)
    assert page.evaluate("window.ran") is None
    assert page.locator("script, img").count() == 0
    assert MARKUP in texts(page, "#classes tbody th")
    assert MARKUP in texts(page, "#suspects dd")
    assert sorted(texts(page, "#annotators tbody th")) == voters
    assert "copy" in texts(page, "#duplicates bdi")


def test_thumbnails_are_decoded(report, embedded, tmp_path):
    photos(tmp_path / "photos")
    shutil.copyfile(tmp_path / "photos/blue/0.png", tmp_path / "photos/red/copy.png")
    page = report(Path(tmp_path / "photos"), size=28)
    widths = page.locator("img").evaluate_all("images => images.map(each => each.naturalWidth)")
    assert widths == [20] * 4
    assert texts(page, "#duplicates bdi") == ["blue", "blue/0.png", "red", "red/copy.png"]


def test_many_classes(report):
    names = [f"species number {k}" for k in range(110)]
    page = report(table((8,) * 110, 0.05, names, columns=110, gap=12.0)[0], id="id")
    assert sorted(texts(page, "#classes tbody th")) == sorted(names)
    given, suggested, rows = texts(page, "#confusion tbody td")[:3]
    changes = [each.split() for each in texts(page, "#suspects .change")]
    assert changes.count(f"{given} → {suggested}".split()) == int(rows)


@pytest.mark.parametrize(("gap", "words"), [(6.0, "None of the 120"), (0.0, "cannot be judged")])
def test_with_nothing_flagged(report, gap, words):
    page = report(table(noise=0, gap=gap)[0], id="id")
    assert words in texts(page, "h1")[0]
    assert page.locator("#suspects, #confusion").count() == 0
    assert texts(page, ".figures dd")[-1] == "unknown"

"""A noise rate is stated only once it is measured, and a gate passes only what has been shown."""

import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest

from lnltk import apply, audit
from lnltk.auditing.findings.gates import failure_above
from lnltk.auditing.findings.sentences.shares import percent
from lnltk.auditing.server.rows import by_itself
from lnltk.auditing.server.session import ReviewSession
from lnltk.auditing.server.upkeep import Upkeep
from lnltk.auditing.server.views import Sheet, Views
from tests.tables import read_text, table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")

AUDIT = "audit t.csv --id id -o out"


def summary():
    return json.loads(Path("out/summary.json").read_text())


def answer(truth, most=999):
    review = read_text("out/review.csv")
    asked = review["next"].map(lambda turn: 0 < int(turn or 0) <= most)
    review.loc[asked, "new_label"] = truth[review["id"][asked].astype(int)]
    review.to_csv("out/review.csv", index=False)


def text_of(html):
    return " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", html, flags=re.S)).split())


def shown_everywhere(printed):
    """The terminal's text, the report's and the review page's."""
    session = ReviewSession(Path("out"), None, 25)
    views = Views(session, Upkeep(session), None)
    rows = [by_itself(session.fit, session.store, row)["html"] for row in range(60)]
    page = views.state()["progress"] + views.sheet(Sheet(name="summary"))["html"] + "".join(rows)
    return (
        " ".join(printed.split()),
        text_of(Path("out/report.html").read_text("utf-8")),
        text_of(page),
    )


def low_figures(text):
    """Shares under 5%."""
    return re.findall(r"(?<![\d.])[0-4](?:\.\d+)?%", text)


def test_a_labeller_that_merged_two_classes_gets_no_all_clear(lnltk):
    frame, truth = table((100, 80, 110), noise=0, gap=8.0)
    frame["label"] = frame["label"].replace("fox", "cat")
    frame.to_csv("t.csv", index=False)
    done = lnltk(f"{AUDIT} --batch 100 --fail-above 0.05", status=3)
    assert (summary()["estimated_noise_rate"], summary()["flagged"]) == (None, 0)
    assert summary()["visible_noise_rate"] < 0.01
    assert re.search(r"unknown.* About \d+ checks", done.err)
    for text in shown_everywhere(done.out):
        assert "how many are wrong is unknown until you check" in text.lower()
        assert low_figures(text) == []
    lnltk(f"{AUDIT} --batch 100 --fail-above-visible 0.05")

    answer(truth)
    done = lnltk(f"{AUDIT} --fail-above 0.05", status=3)
    assert summary()["noise_rate_low"] < 110 / 290 < summary()["noise_rate_high"]
    assert "No more checks are needed" in done.err
    rate = percent(summary()["estimated_noise_rate"])
    for text in shown_everywhere(done.out):
        assert "100 checks" in text and f"about {rate}" in text.lower()


def test_clean_labels_pass_once_they_are_checked(lnltk):
    frame, truth = table((400, 400, 400), noise=0)
    frame.to_csv("t.csv", index=False)
    needed = re.search(
        r"About (\d+)", lnltk(f"{AUDIT} --batch 100 --fail-above 0.05", status=3).err
    )
    assert int(needed[1]) <= 100
    answer(truth, most=30)
    more = re.search(
        r"About (\d+) more", lnltk(f"{AUDIT} --batch 70 --fail-above 0.05", status=3).err
    )
    assert 20 < int(more[1]) <= 70
    answer(truth)
    lnltk(f"{AUDIT} --fail-above 0.05")


def test_labels_that_cannot_be_judged_get_no_figure(lnltk):
    frame = table((60, 60), noise=0, gap=0.0)[0]
    frame.to_csv("t.csv", index=False)
    done = lnltk(f"{AUDIT} --fail-above-visible 0.9", status=3)
    assert (summary()["trustworthy"], summary()["visible_noise_rate"]) == (False, None)
    for text in shown_everywhere(done.out):
        assert "cannot be judged" in text
        assert "%" not in text


def test_three_checks_give_no_headline_figure(lnltk):
    frame, truth = table(noise=0.3)
    frame.to_csv("t.csv", index=False)
    lnltk(f"{AUDIT} --fail-above-visible 0.1", status=3)
    answer(truth, most=3)
    printed = lnltk(AUDIT).out
    assert summary()["noise_rate_low"] < 0.3 < summary()["noise_rate_high"]
    for text in shown_everywhere(printed):
        assert "After 3 checks it is too early" in text
        assert not re.search("95% interval|drawn checks|very likely", text)


def test_held_out_rows_have_only_a_visible_rate():
    frame = table(noise=0.2)[0].assign(split=["train", "train", "test"] * 40)
    found = audit(frame, id="id", held_out=True).summary
    assert found["held_out_estimated_noise_rate"] is None
    assert found["held_out_visible_noise_rate"] > 0.05


@pytest.mark.parametrize("seed", range(20))
def test_the_gate_passes_only_under_the_interval_s_upper_end(seed):
    rng = np.random.default_rng(seed)
    low, rate, high = np.sort(rng.random(3) * 0.2).tolist()
    figures = {"estimated_noise_rate": rate, "noise_rate_low": low, "noise_rate_high": high}
    figures |= {"rows": 1000, "unlabelled": 0, "checked": 50, "drawn": 50}
    for limit in (0.0, low, rate, high, 0.1, high + 1e-9):
        failure = failure_above(figures, limit)
        assert (failure is None) == (high < limit)
        assert all(0 < int(each) <= 950 for each in re.findall(r"About (\d+)", failure or ""))


def test_dropping_the_wrong_drawn_rows_gives_no_all_clear(tmp_path):
    frame, truth = table((200, 200, 200), noise=0, columns=3)
    frame["label"] = frame["label"].replace("cat", "dog")
    result = audit(frame, id="id", batch=150)
    drawn = result.review.index[result.review["next"].notna()]
    is_right = frame["label"][drawn] == truth[drawn]
    result.review.loc[drawn, "decision"] = np.where(is_right, "keep", "drop")
    result = result.learn().save(tmp_path / "out")
    copy = apply(frame, result.review)
    share = np.mean(copy["label"] != truth[copy.index])
    for summary in (result.summary, audit(copy, id="id", out=tmp_path / "out").summary):
        assert summary["estimated_noise_rate"] == pytest.approx(share, abs=0.08)
        assert failure_above(summary, 0.05)

"""Each figure on the page is that of the store as it is now."""

import json
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from lnltk import audit
from lnltk.auditing.findings.sentences.shares import percent
from lnltk.auditing.server.fit import Fit
from lnltk.auditing.server.queues import SKIPPED_FOR
from lnltk.stages import train
from tests.data import blobs
from tests.pages import (
    KEYS,
    count,
    go,
    key,
    learnt,
    on_disk,
    press,
    shown_id,
    status,
    stored,
    sweep,
    undo,
    write_copy,
)
from tests.tables import read_text, table


def answer_rightly(server, truth, rows):
    """Quicker than by keys."""
    for _ in range(rows):
        row = server.call("queue", name="check")["rows"][0]
        said = {"action": "relabel", "label": [truth[row["id"]]]}
        server.call("answer", step=f"{row['key']} {row['was']}", **said, **row_of(row))


def row_of(row):
    return {"key": row["key"], "was": row["was"]}


def test_from_the_first_check_to_the_next_command(serve, tab, truth, on_file, axe, monkeypatch):
    server, labels = serve(), read_text("t.csv").set_index("id")["label"]
    page = tab(server)
    for row in server.call("queue", name="check")["rows"]:
        assert row["offer"] is None
        assert not re.search("suggested|likely", row["html"], re.I)
    answered = [press(page, KEYS[truth[shown_id(page)]]) for _ in range(3)]
    assert on_file() == {
        row: truth[row] if labels[row] != truth[row] else "keep" for row in answered
    }
    expect(page.locator("#place")).to_have_text("3 of 25 in batch 1")
    expect(status(page)).to_contain_text("The model")
    go(page, "flagged")
    offer = page.inner_text(".verdict .suggested")
    accepted = press(page, "a")
    assert on_disk()[accepted] == offer
    dropped = press(page, "d")
    answer_rightly(server, truth, 42)
    go(page, "check")
    page.reload()
    expect(page.locator("#place")).to_have_text("20 of 25 in batch 2")
    expect(page.locator("#progress .narrowing th")).to_have_text(
        [f"{n} checks" for n in (20, 40, 45)]
    )
    axe(page)

    learnt(page)
    go(page, "summary")
    axe(page)
    for at in range(page.locator("#confused a").count())[:3]:
        rows = page.locator("#confused a").nth(at).inner_text()
        page.locator("#confused a").nth(at).click()
        expect(page.locator("#matches")).to_have_text(rows)
        page.go_back()

    go(page, "finish")
    page.fill("#name", "x" * 300 + ".csv")
    page.press("#name", "Enter")
    expect(page.locator("#refusal")).to_contain_text("too long")
    page.fill("#name", "t-corrected.csv")
    may_train, learn = threading.Event(), train.train_on_posterior
    monkeypatch.setattr(
        train, "train_on_posterior", lambda *a, **k: may_train.wait(60) and learn(*a, **k)
    )
    announced = write_copy(page)
    assert (read_text("t-corrected.changes.csv")["change"] == "relabelled").sum() == announced
    assert read_text("t-corrected.csv").set_index("id")["label"].to_dict() == {
        row: truth[row] if row in on_file() else label
        for row, label in labels.drop(dropped).items()
    }
    go(page, "history")  # while the model is being trained
    go(page, "finish")
    expect(page.locator(".working")).to_be_visible()
    may_train.set()
    expect(page.locator("#done pre")).to_contain_text("lnltk predict")
    axe(page)
    summary = json.loads(Path("out/summary.json").read_text())
    go(page, "summary")
    expect(page.locator("#wrong .estimate")).to_contain_text(
        percent(summary["estimated_noise_rate"])
    )

    expect(page.locator("#model")).to_contain_text(percent(summary["model_accuracy_low"]))
    renewed = {name: Path("out", name).read_bytes() for name in ("model.h5", "report.html")}
    server.stop()
    assert audit("t.csv", id="id", out="out").summary == summary
    assert renewed == {name: Path("out", name).read_bytes() for name in renewed}


def test_finish_writes_what_it_shows(serve, tab, truth):
    page = tab(server := serve())
    go(page, "finish")
    page.check("#accept")
    stale = page.locator("#copy[data-accept=yes]").get_attribute("data-preview")
    answer_rightly(server, truth, 5)
    server.drop(dropped := server.call("queue", name="flagged")["rows"][0])
    asked = json.dumps({"name": "stale.csv", "accept_flags": True, "preview": stale}).encode()
    assert server.request(server.address + "copy", asked, Origin=server.origin)[0] == 409
    expect(count(page, "dropped")).to_have_text("1")
    announced = write_copy(page, accept_flags=True)
    assert (read_text("t-corrected.changes.csv")["change"] == "relabelled").sum() == announced
    assert read_text("t-corrected.csv").set_index("id")["label"].to_dict() == {
        row: label for row, label in truth.items() if row != dropped["id"]
    }


def test_checking_every_row_and_undoing_every_check(serve, tab):
    frame, truth = table((12, 12), noise=0.2, names=("cat", "dog"))
    frame.to_csv("t.csv", index=False)
    audit("t.csv", id="id", out="out")
    server, truth = serve(), dict(zip(frame["id"], truth, strict=True))
    answer_rightly(server, truth, 23)
    page = tab(server)
    press(page, KEYS[truth[shown_id(page)]])
    expect(page.locator("#nothing p:visible")).to_contain_text("Done")
    learnt(page)
    wrong = percent(np.mean(frame["label"] != list(truth.values())))
    expect(page.locator("#progress .estimate")).to_have_text(wrong)
    go(page, "summary")
    expect(page.locator("#more .estimate")).to_have_text("Done")
    go(page, "check")
    for _ in range(24):
        undo(page)
    expect(page.locator("#progress")).to_contain_text("unknown until")
    expect(count(page, "decided")).to_have_text("0")
    assert on_disk() == {}


@pytest.mark.usefixtures("truth")
def test_the_report_counts_what_the_page_counts(serve, tab, browser, axe):
    page = tab(server := serve())
    go(page, "browse?show=flagged")
    key(page, "x")
    dropped = sweep(page, "d")
    expect(page.locator("#cards .decided")).to_have_count(dropped)
    axe(page)
    go(page, "check")
    learnt(page)
    flags, report = count(page, "flags").inner_text(), Path("out/report.html")
    for _ in range(150):
        if 'id="dropped"' in report.read_text("utf-8"):
            break
        page.wait_for_timeout(200)
    for is_audited_again in (False, True):
        if is_audited_again:
            server.stop()
            audit("t.csv", id="id", out="out")
        with browser.new_page() as shown:
            shown.goto(report.resolve().as_uri())
            assert shown.locator("#dropped, #flags").all_inner_texts() == [str(dropped), flags]
            assert f"({flags} of them undecided)" in shown.inner_text("h1")
            assert shown.locator("#suspects .card").count() == int(flags)
            if is_audited_again:
                axe(shown)


def test_a_skipped_row_comes_back_and_its_cost_is_told(serve, tab, truth):
    page = tab(server := serve())
    skipped = press(page, "s")
    expect(status(page)).to_contain_text("comes back, and widens")
    undo(page)
    assert press(page, "s") == skipped
    press(page, "k")
    expect(count(page, "skipped")).to_contain_text("1 skipped row")
    answer_rightly(server, truth, SKIPPED_FOR - 1)
    assert skipped not in on_disk()
    page.reload()
    assert press(page, "k") == skipped
    expect(count(page, "skipped")).to_have_count(0)


def test_a_likely_slip_is_asked_about_once_more_after_its_batch(serve, tab, truth):
    page, labels = tab(server := serve()), read_text("t.csv").set_index("id")["label"]
    answered = 0
    while labels[shown_id(page)] != truth[shown_id(page)]:
        press(page, KEYS[truth[shown_id(page)]])
        answered += 1
    slip = press(page, KEYS["cat" if truth[shown_id(page)] != "cat" else "dog"])
    answer_rightly(server, truth, 23 - answered)
    page.reload()
    shown_id(page)
    learnt(page)
    assert slip not in [row["id"] for row in server.call("queue", name="check")["rows"]]
    press(page, KEYS[truth[shown_id(page)]])
    learnt(page)
    page.reload()
    expect(page.locator(".subject .again")).to_be_visible()
    expect(page.locator(".verdict dt")).to_have_text(["Label"])
    for _ in range(2):
        assert press(page, "k") == slip
        assert stored().state.decisions[int(slip)].is_confirmed
        undo(page)
        assert not stored().state.decisions[int(slip)].is_confirmed
    press(page, "k")
    learnt(page)
    assert slip not in [row["id"] for row in server.call("queue", name="check")["rows"]]


@pytest.mark.usefixtures("truth")
def test_rows_keep_coming_while_a_refit_is_stuck(serve, tab, monkeypatch):
    page, may_go_on, fit = tab(serve(batch=3)), threading.Event(), Fit.of
    monkeypatch.setattr(Fit, "of", lambda *given: may_go_on.wait(120) and fit(*given))
    try:
        answered = {press(page, "k") for _ in range(30)}
        expect(page.locator("body")).to_have_class("learning")
    finally:
        may_go_on.set()
    assert len(answered) == 30
    assert {each.origin for each in stored().state.decisions.values()} == {"drawn"}


def test_draws_go_to_labels_and_not_to_off_topic_rows(serve, tab):
    arrays, rng = blobs((150,) * 4, gap=8, noise=0.05, columns=24), np.random.default_rng(1)
    arrays["x_train"][:30] = 2.5 * rng.normal(size=(30, 24)) * (np.arange(24) >= 4)
    arrays["y_train"][:30] = rng.integers(4, size=30)
    assert audit(arrays, out="out", batch=0).summary["off_topic"] >= 25
    page = tab(serve(batch=100))
    expect(page.locator("#place")).to_have_text("0 of 100 in batch 1")
    # They are a twentieth of the rows.
    assert sum(row < 30 for row in stored().state.pending) <= 8


def test_a_version_1_folder(serve, tab):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/v1/audited", ".", dirs_exist_ok=True)
    page = tab(serve("audit", source="source.csv"))
    press(page, "k")
    write_copy(page)
    assert Path("source-corrected.csv").read_bytes() == Path("corrected.csv").read_bytes()
    page.wait_for_selector("#renewed")

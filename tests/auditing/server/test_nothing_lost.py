"""Whatever else writes the folder, and whenever a server dies, no decision is lost."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lnltk import apply, audit
from lnltk.auditing.server.answers import Answer, answer
from lnltk.auditing.server.session import ReviewSession
from lnltk.stages import train
from tests.pages import key, on_disk, press, saved, shown_id, status, stored
from tests.tables import read_text

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior", "truth")

REVIEW = "out/review.csv"


def undrawn(review):
    return review.index[review["next"] == ""]


def test_a_tab_goes_on_after_its_server_was_killed_and_started_again(serve, tab, on_file):
    server = serve(is_killed=True)
    page = tab(server)
    decided = {press(page, "d"): "drop", press(page, "k"): "keep"}
    # The page does not learn that the server has gone until it has taken another key.
    held = []
    page.route("**/{state,queue}", lambda route: held.append(route))
    while not any(each.request.url.endswith("state") for each in held):
        page.wait_for_timeout(100)
    server.stop()
    assert on_file() == decided
    third = shown_id(page)
    key(page, "d")
    expect(status(page)).to_contain_text("Not saved yet")
    expect(page.locator("#trouble")).to_be_visible()
    fourth = shown_id(page)
    key(page, "k")
    assert shown_id(page) == fourth

    page.route("**/{state,queue}", lambda route: route.continue_())
    for route in held:
        route.abort()
    assert serve().address == server.address
    saved(page)
    expect(page.locator("#trouble")).to_be_hidden()
    assert press(page, "k") == fourth
    assert on_file() == decided | {third: "drop", fourth: "keep"}


def test_a_tab_stops_asking_once_another_review_has_its_port(serve, tab):
    server = serve()
    page, refused = tab(server), []
    page.on("response", lambda got: got.status == 403 and refused.append(got))
    server.stop()
    shutil.copytree("out", "other")
    serve("other", port=int(server.origin.rpartition(":")[2]))
    expect(page.locator("#trouble")).to_contain_text("Another review")
    page.wait_for_timeout(2200)
    assert len(refused) == 1


def test_a_decision_whose_confirmation_was_lost_is_taken_once(serve, tab):
    page = tab(serve())
    page.route("**/answer", lambda route: (route.fetch(), route.abort()), times=1)
    row = press(page, "d")
    assert on_disk() == {row: "drop"}
    assert len(stored().review.steps) == 1
    expect(page.locator("#notice")).to_be_hidden()


@pytest.mark.parametrize("servers", [1, 2])
def test_two_tabs_and_two_servers(serve, tab, on_file, servers):
    server = serve()
    first, second = tab(server), tab(server if servers == 1 else serve())
    decided = {press(first, "d"): "drop"}
    key(second, "k")
    expect(second.locator("#notice")).to_contain_text("decided elsewhere (drop)")
    decided[press(second, "k")] = "keep"
    assert len(decided) == 2
    assert on_file() == decided


def test_two_servers_at_full_speed(serve, on_file):
    servers = serve(), serve()
    rows = servers[0].call("grid", filter={})["rows"][:30]

    def decide(side):
        for row in rows[side::2]:
            servers[side].drop(row)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(decide, (0, 1)))
    assert list(on_file().values()) == ["drop"] * 30


def test_an_audit_that_runs_meanwhile(serve, tab, on_file, monkeypatch):
    page, learn = tab(serve()), train.train_on_posterior
    decided = {press(page, "d"): "drop"}

    def meanwhile(*arguments):
        if len(decided) == 1:
            decided[press(page, "k")] = "keep"
        return learn(*arguments)

    monkeypatch.setattr(train, "train_on_posterior", meanwhile)
    assert audit("t.csv", id="id", out="out", seed=1).summary["decisions_kept"] == 2
    decided[press(page, "d")] = "drop"
    assert len(decided) == 3
    assert on_file() == decided


def test_an_answer_does_not_land_on_another_label_column(serve, tab):
    frame = read_text("t.csv")
    frame.assign(other=frame["label"][::-1].to_numpy()).to_csv("t.csv", index=False)
    audit("t.csv", id="id", label="label", out="out")
    page, held = tab(serve()), []
    page.route("**/{state,queue}", lambda route: held.append(route))
    page.wait_for_timeout(300)
    audit("t.csv", id="id", label="other", out="out")
    key(page, "k")
    expect(page.locator("#notice")).to_contain_text("not decided")
    for route in held:
        route.abort()
    assert [len(each.history) for each in stored().reviews] == [0, 0]


def test_a_spreadsheet_that_saves_an_older_copy(serve, tab, on_file):
    page, sheet = tab(serve()), read_text(REVIEW)
    decided = {press(page, "d"): "drop"}
    typed = undrawn(sheet)[0]
    sheet.loc[typed, ["decision", "my notes"]] = "keep", "looks fine"
    sheet[::-1].to_csv(REVIEW, index=False, sep=";")
    decided |= {sheet["id"][typed]: "keep", press(page, "k"): "keep"}
    assert on_file() == decided
    expect(page.locator("#notice")).to_contain_text("lacked 1 decision")

    # Clearing a cell in the present file does take the decision back.
    sheet = read_text(REVIEW).set_index("id", drop=False)
    assert sheet["my notes"].tolist().count("looks fine") == 1
    cleared = next(iter(decided))
    sheet.loc[cleared, "decision"] = ""
    sheet.to_csv(REVIEW, index=False)
    decided[press(page, "d")] = "drop"
    assert on_file() == {row: said for row, said in decided.items() if row != cleared}


def test_an_older_copy_that_is_saved_after_the_server_has_stopped(serve, on_file):
    shutil.copyfile(REVIEW, "older.csv")
    server = serve()
    row = server.call("queue", name="check")["rows"][0]
    server.drop(row)
    server.stop()
    for _ in range(2):
        shutil.copyfile("older.csv", REVIEW)
        assert apply("t.csv", REVIEW, "fixed.csv")["dropped"] == 1
        audit("t.csv", id="id", out="out")
        assert on_file() == {row["id"]: "drop"}
    Path(REVIEW).unlink()
    audit("t.csv", id="id", out="out")
    assert apply("t.csv", REVIEW, "fixed.csv")["dropped"] == 0


@pytest.mark.parametrize("fault", ["locked", "garbled"])
def test_a_file_that_cannot_be_written_catches_up(tmp_path, monkeypatch, on_file, fault):
    monkeypatch.chdir(tmp_path)
    session, review, intact = (
        ReviewSession(Path("out"), None, 25),
        read_text(REVIEW),
        Path(REVIEW).read_bytes(),
    )
    parts = review["fingerprint"][0][1:].split("-")

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        if fault == "locked":
            patch.setattr(Path, "replace", refuse)
        else:
            Path(REVIEW).write_bytes(b"half,a\nfile")
        answer(session, Answer(step="1", action="drop", key="-".join(parts[:2]), was=0))
        assert "review.csv" in session.trouble
        assert Path(REVIEW).read_bytes() == (intact if fault == "locked" else b"half,a\nfile")
    Path(REVIEW).write_bytes(intact)
    with session.current():
        assert session.trouble is None
    assert on_file() == {review["id"][0]: "drop"}


def test_a_large_review_is_written_in_a_pause_and_at_the_end(serve, on_file, monkeypatch):
    monkeypatch.setattr("lnltk.auditing.server.session._LARGE_REVIEW", 100)
    monkeypatch.setattr("lnltk.auditing.server.upkeep._LONG_PAUSE", 600)
    server = serve()
    row = server.call("queue", name="check")["rows"][0]
    server.drop(row)
    assert (on_disk(), on_file()) == ({row["id"]: "drop"}, {})
    assert apply("t.csv", REVIEW, "fixed.csv")["dropped"] == 1
    server.stop()
    assert on_file() == {row["id"]: "drop"}

"""Each decision that the page records is one that the person meant."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from lnltk import audit
from tests.pages import (
    click,
    count,
    go,
    key,
    on_disk,
    open_row,
    press,
    saved,
    shown_id,
    status,
    stored,
    sweep,
    undo,
)
from tests.tables import read_text, table

CARDS = "#cards li"


def hold(page, name):
    """Long enough for each repeat to count, if it were a press of its own."""
    for _ in range(4):
        page.wait_for_timeout(120)
        page.keyboard.down(name)
    page.keyboard.up(name)


@pytest.mark.usefixtures("truth")
def test_no_key_repeats_or_lands_on_a_button_that_has_moved(serve, tab):
    page = tab(serve())

    def is_one_decision(act):
        before, row = on_disk(), shown_id(page)
        act()
        saved(page)
        assert on_disk().keys() == {*before, row}

    def click_and_press():
        click(page, "#choices button")
        for name in ("Space", "Enter"):
            key(page, name)
        hold(page, "Enter")

    def press_two_at_once():
        page.wait_for_timeout(120)
        page.evaluate(
            """() => [..."12"].map((key) => new KeyboardEvent("keydown", { key, bubbles: true }))
                .forEach((each) => document.body.dispatchEvent(each))"""
        )

    def click_twice_slowly():
        click(page, "#choices button")
        page.wait_for_timeout(350)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    is_one_decision(click_and_press)
    is_one_decision(lambda: click(page, "#choices button", click_count=2))
    is_one_decision(click_twice_slowly)
    is_one_decision(press_two_at_once)
    is_one_decision(lambda: hold(page, "k"))
    page.focus("#single [data-command=drop]")
    is_one_decision(lambda: hold(page, "Enter"))

    before, row = on_disk(), shown_id(page)
    hold(page, "c")
    for name in ("Enter", "Enter"):
        key(page, name)
    expect(page.locator("#picker input")).to_have_value("")
    for name in ("Escape", "Space", "Enter", "a"):
        key(page, name)
    assert (on_disk(), shown_id(page)) == (before, row)


@pytest.mark.usefixtures("truth")
def test_browsing_decides_the_selected_rows_and_no_others(serve, tab):
    page = tab(serve())
    go(page, "browse")
    first = page.locator(CARDS).first
    row, offer = first.get_attribute("data-id"), first.locator(".suggested").inner_text()
    page.click(f"{CARDS} .excerpt")
    click(page, "#browse [data-command=accept]", click_count=2)
    expect(first).to_contain_text(f"Changed to {offer}")
    assert on_disk() == {row: offer}

    chosen = [page.locator(CARDS).nth(at).get_attribute("data-id") for at in (1, 2)]
    page.click(f"{CARDS}:nth-child(2) .excerpt")
    for name in ("ArrowRight", "Space", "n"):
        key(page, name)
    for _ in range(2):
        expect(page.locator("#matches")).to_have_text("120 rows, page 2 of 3")
        expect(page.locator("#selection")).to_contain_text("2 rows selected, 2 on other pages")
        page.reload()
    page.wait_for_selector(CARDS)
    assert sweep(page, "d") == 2
    assert on_disk() == {row: offer} | dict.fromkeys(chosen, "drop")


@pytest.mark.usefixtures("truth")
def test_a_click_is_not_lost_to_cards_that_change_under_it(serve, tab):
    page = tab(serve())
    go(page, "browse")
    page.click(f"{CARDS} .excerpt")
    key(page, "d")
    expect(page.locator(f"{CARDS}.decided")).to_have_count(1)
    page.hover(f"{CARDS}:nth-child(2) input")
    page.mouse.down()
    with page.expect_response("**/undo"):
        key(page, "u")
    page.wait_for_timeout(500)
    page.mouse.up()
    expect(page.locator(f"{CARDS}.decided")).to_have_count(0)
    expect(page.locator("#selection")).to_contain_text("1 row selected", timeout=3000)

    # Nor does it count twice if they are drawn anew just before it.
    page.locator("#cards").evaluate(
        """(cards) => addEventListener("mousemove", () => cards.innerHTML += "", { once: true })"""
    )
    page.click(f"{CARDS}:nth-child(3) input")
    expect(page.locator("#selection")).to_contain_text("2 rows selected", timeout=3000)


@pytest.mark.usefixtures("truth")
def test_a_sweep_asks_first_teaches_nothing_and_is_taken_back_whole(serve, tab, axe):
    page, review = tab(serve()), read_text("out/review.csv").set_index("id")
    checked = {press(page, "k"): "keep"}
    go(page, "browse?show=flagged")
    flagged = review.query("flagged == 'true' and next == ''")
    expect(page.locator("#matches")).to_have_text(f"{len(flagged)} rows")
    expect(page.locator("#hidden-rows")).to_contain_text("24 drawn rows")
    key(page, "Shift+X")
    page.click(f"{CARDS} input")
    spared = page.locator(CARDS).first.get_attribute("data-id")
    key(page, "a")
    expect(page.locator("#confirm")).to_contain_text(f"{len(flagged) - 1} labels will change")
    axe(page)
    for name in ("Enter", "Space", "a", "Escape"):
        key(page, name)
    assert on_disk() == checked

    sweep(page, "a")
    swept = flagged["suggested"].drop(spared).to_dict()
    assert on_disk() == checked | swept
    assert len(stored().state.examined) == 1

    # One of its rows is then read, and that answer outlasts the sweep.
    open_row(page, read := next(iter(swept)))
    expect(page.locator(".verdict dt")).to_have_text(["Label", "Suggested", "Decided in a sweep"])
    checked[press(page, "d")] = "drop"
    page.wait_for_selector(CARDS)
    page.reload()
    go(page, "history")
    page.get_by_role("link", name="See rows").click()
    expect(page.locator(CARDS)).to_have_count(len(swept) - 1)
    page.go_back()
    click(page, ".history li:nth-child(2) button", click_count=2)
    expect(page.locator(".gone")).to_contain_text("taken back")
    assert on_disk() == checked
    axe(page)
    undo(page)
    assert on_disk().keys() == checked.keys() - {read}


@pytest.mark.usefixtures("truth")
def test_the_history_outlasts_the_server_and_has_the_spreadsheets_decisions(serve, tab):
    review = read_text("out/review.csv")
    typed = review["id"][review["next"] == ""].iloc[0]
    review.assign(decision=review["id"].map({typed: "drop"})).to_csv("out/review.csv", index=False)
    page = tab(server := serve())
    first, second = press(page, "k"), press(page, "d")
    server.stop()
    page = tab(serve())
    undo(page)
    expect(page.locator(".subject")).to_have_attribute("data-id", second)

    go(page, "history")
    page.get_by_role("link", name="Change").first.click()
    assert press(page, "d") == first
    expect(page.locator(".history li").last).to_contain_text("outside this page")
    assert on_disk() == {typed: "drop", first: "drop"}
    click(page, ".history li:last-child button")
    expect(count(page, "rows")).to_have_text("1")
    key(page, "y")
    expect(status(page)).to_contain_text("Took back")
    assert on_disk() == {first: "drop"}
    undo(page)
    undo(page)
    assert on_disk() == {typed: "drop", first: "keep"}


def test_no_group_of_duplicates_goes_whole(serve, tab):
    frame = table((60, 60), noise=0, names=("cat", "dog"))[0].assign(split="train")
    splits = ["train", "train", "test", "train", "train", "train"]
    copies = frame.loc[[0, 0, 0, 1, 2, 3]].assign(id=list("uvwxyz"), split=splits)
    copies["label"] = copies["label"].map({"cat": "dog", "dog": "cat"})
    pd.concat([frame, copies]).to_csv("t.csv", index=False)
    audit("t.csv", id="id", out="out", batch=0)
    page = tab(serve(batch=0), ready="#nothing")
    go(page, "browse?reason=duplicate")
    expect(page.locator("#matches")).to_have_text("9 rows")
    key(page, "Shift+X")
    assert sweep(page, "d") == 5
    assert on_disk() == dict.fromkeys("uvxyz", "drop")
    undo(page)

    for row, keys in (("00000", "tk"), ("00001", "ok"), ("00002", "k"), ("00003", "td")):
        open_row(page, row)
        assert ("held out" in page.locator(".others").first.inner_text()) == (row == "00000")
        for name in keys:
            key(page, name)
        page.wait_for_selector("#browse:visible .decided")
    assert on_disk() == (
        dict.fromkeys(frame["id"][:3], "keep")
        | dict.fromkeys("uv", frame["label"][0])
        | {"x": "drop", "00003": "drop"}
    )

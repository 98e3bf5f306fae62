"""Rows of every kind are easy to read and to decide, on any keyboard and at any width."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from lnltk import audit
from lnltk.auditing.server.classes import short_names
from tests.pages import (
    PHONE,
    click,
    go,
    key,
    on_disk,
    open_row,
    press,
    saved,
    shown_id,
    write_copy,
)
from tests.tables import photos, read_text, table, tagged

MARKUP = '"></script><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{ 7*7 }}'
LONG = "A complaint about the handling of a payment by card " * 5


def assert_needs_no_scrolling(page):
    for size in (PHONE, {"width": 820, "height": 1100}, {"width": 1280, "height": 640}):
        page.set_viewport_size(size)
        for each in page.locator(
            ".verdict, #choices button, #single .actions button:visible"
        ).all():
            expect(each).to_be_in_viewport(ratio=0.99)


def test_long_texts_with_long_class_names_opinions_and_reasoning(serve, tab, axe):
    classes = {f"{LONG}: {each}": f"When it is {each}" for each in ("declined", "late", "doubled")}
    frame, truth = table((20, 20, 20), names=list(classes))
    frame = frame.assign(
        code=[f"def f():\n    return {row}\n" + "and so on " * 400 for row in frame.index],
        arabic=[f"لم يصل طلبي رقم {row} حتى الآن" for row in frame.index],
        price=268763.88 + frame.index,
        other=truth,
        reasoning=[f"The text suggests that, and therefore number {row}" for row in frame.index],
    )
    frame.to_parquet("t.parquet")
    roles = {"code": "text", "arabic": "text", "price": "number"}
    how = {"classes": classes, "opinion": "other", "role": roles, "text_encoder": "none"}
    audit("t.parquet", id="id", out="out", **how)
    page = tab(serve())
    row = frame.set_index("id").loc[shown_id(page)]
    assert_needs_no_scrolling(page)
    cells = page.locator(".subject .cells dd")
    assert {row["code"], str(row["price"])} <= set(cells.all_inner_texts())
    expect(cells.filter(has_text="طلبي")).to_have_css("direction", "rtl")
    assert sorted(page.locator("#choices bdi").all_inner_texts()) == [
        "…declined",
        "…doubled",
        "…late",
    ]
    assert sorted(page.locator("#choices small").all_inner_texts()) == sorted(classes.values())
    expect(page.locator(".verdict")).to_contain_text(classes[row["label"]])

    assert "therefore" not in page.content()
    press(page, "k")
    expect(page.locator("#last .evidence dd")).to_have_text([row["other"], row["reasoning"]])
    page.set_viewport_size(PHONE | {"width": 320})
    axe(page)
    for screen in ("flagged", "browse", "history", "summary", "finish"):
        go(page, screen)


@pytest.mark.parametrize("seed", range(5))
def test_short_names_differ(seed):
    rng = np.random.default_rng(seed)
    parts = ["a" * 60, "card payment " * 4, "x", " / ", "_"]
    names = list({"".join(rng.choice(parts, rng.integers(1, 6))) for _ in range(200)})
    short = short_names(names)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 50


def test_the_picker_among_many_classes_and_text_that_stays_text(serve, tab, axe):
    names = [f"kind {k:02}" for k in range(75)] + ["Crème brûlée", MARKUP]
    frame = table((6,) * 77, 0.05, names, columns=77, gap=12.0)[0]
    frame.assign(id=MARKUP + frame["id"]).to_csv("t.csv", index=False)
    result = audit("t.csv", id="id", out="out")
    page = tab(serve())
    assert_needs_no_scrolling(page)
    row = int(shown_id(page)[-5:])
    key(page, "c")
    options = page.locator("#options bdi").all_inner_texts()
    assert sorted(options) == sorted(names)
    assert options[:6] == sorted(options[:6], key=str.casefold)
    assert {result.suggested[row], frame["label"][row]} <= set(options[:6])
    axe(page)
    page.keyboard.type("no such thing\n")
    expect(page.locator("#no-match")).to_contain_text("No class matches")
    key(page, "Escape")

    expected = {}
    for typed, name in (("brul cre", "Crème brûlée"), ("onerror", MARKUP)):
        row, label = shown_id(page), page.inner_text(".verdict .label")
        key(page, "c")
        page.keyboard.type(typed)
        press(page, "Enter")
        expected[row] = "keep" if label == name else name
    assert on_disk() == expected
    go(page, "flagged")
    expect(page.locator("#choices button").first).to_have_class(re.compile("offered"))
    for screen in ("browse", "history", "summary", "finish"):
        go(page, screen)
        assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.usefixtures("truth")
def test_keys_on_other_layouts_and_switching_them_off(serve, tab, axe):
    page, decided = tab(serve()), {}
    keyboard = page.context.new_cdp_session(page)

    def strike(character, code):
        page.wait_for_timeout(120)
        for kind in ("keyDown", "keyUp"):
            keyboard.send("Input.dispatchKeyEvent", {"type": kind, "key": character, "code": code})

    # Russian, Arabic, and Dvorak, where the letter on the key counts.
    for character, code, meant in (
        ("л", "KeyK", "keep"),
        ("ي", "KeyD", "drop"),
        ("k", "KeyV", "keep"),
    ):
        decided[shown_id(page)] = meant
        strike(character, code)
        saved(page)
    strike("e", "KeyD")
    row, label = shown_id(page), page.inner_text(".verdict .label")
    strike("&", "Digit1")  # French
    saved(page)
    assert on_disk() == decided | {row: "keep" if label == "cat" else "cat"}

    key(page, "?")
    axe(page)
    page.uncheck("#shortcuts")
    for name in ("Escape", "d", "u"):
        key(page, name)
    assert len(on_disk()) == 4
    page.evaluate("localStorage.clear()")


@pytest.mark.usefixtures("truth")
def test_back_and_reload_keep_the_filter_and_the_page(serve, tab):
    page = tab(serve())
    for name in ("]", "]"):
        key(page, name)
    page.select_option("[name=show]", "undecided")
    page.wait_for_selector("#unfilter")
    page.fill("[name=text]", "000")
    expect(page.locator("#matches")).to_have_text("100 rows, page 1 of 3")
    for name in ("Enter", "n"):
        key(page, name)
    expect(page.locator("#matches")).to_contain_text("page 2")
    ids = page.locator("#cards .id").all_inner_texts()
    page.reload()
    click(page, "#cards li:nth-child(2) .excerpt", click_count=2)
    assert press(page, "d") == ids[1]
    expect(page.locator("#cards .id")).to_have_text(ids)
    expect(page.locator("#cards .decided .id")).to_have_text(ids[1])
    expect(page.locator("#selection")).to_contain_text("No row selected")
    expect(page.locator("[name=text]")).to_have_value("000")
    page.go_back()
    expect(page.locator("#matches")).to_have_text("99 rows, page 1 of 3")


def test_images(serve, tab, embedded, axe):
    photos("photos")
    name = "red/" + "a picture with a long name " * 3 + ".png"
    Path("photos/red/stray.png").rename(Path("photos", name))
    audit("photos", out="out", size=28)
    page = tab(serve())
    page.wait_for_function("() => document.querySelector('.subject img').naturalWidth === 20")
    assert_needs_no_scrolling(page)
    go(page, "browse?text=picture")
    link = page.locator("#cards .open")
    assert (
        link.evaluate("it => it.scrollWidth <= it.parentNode.clientWidth && it.innerText") == name
    )
    axe(page)
    link.click()
    press(page, "1")
    write_copy(page)
    assert Path("photos-corrected", name.replace("red/", "blue/")).exists()
    page.wait_for_selector("#renewed")


def test_tied_votes_have_no_majority(serve, tab, axe):
    frame, _ = table((20, 20), names=("0", "1"))
    labels = frame.pop("label")
    frame.assign(ann=labels, bo="1").to_csv("t.csv", index=False)
    audit("t.csv", id="id", label="ann,bo", out="out")
    page = tab(serve())
    open_row(page, frame["id"][labels == "1"].iloc[0])
    expect(page.locator(".verdict")).to_contain_text("Majority vote")
    open_row(page, tied := frame["id"][labels == "0"].iloc[0])
    expect(page.locator(".verdict dt").first).to_have_text("The votes are tied")
    expect(page.locator(".votes li")).to_have_text(["ann: 0", "bo: 1"])
    axe(page)
    key(page, "k")
    assert press(page, "1") == tied
    expect(page.locator("#cards .change")).to_contain_text("tie:")
    write_copy(page)
    assert pd.read_csv("t-corrected.csv", dtype=str).set_index("id")["final_label"][tied] == "1"


def test_tags_are_shown_apart_and_ticked_by_keys(serve, tab, axe):
    frame = tagged(150)[0]
    frame.to_csv("t.csv", index=False)
    audit("t.csv", id="id", label="tags", multi_label=True, out="out")
    page = tab(serve())
    both, lone = (frame["id"][frame["tags"] == each].iloc[0] for each in ("fees|pin", "pin"))
    for row, tags, typed in ((both, ["fees", "pin"], "fee\ncard"), (lone, ["pin"], "pin")):
        open_row(page, row)
        expect(page.locator(".verdict .label .tag")).to_have_text(tags)
        key(page, "c")
        page.keyboard.type(f"\n{typed}\n")
        if row == both:
            axe(page)
        key(page, "Enter")
        page.wait_for_selector("#browse:visible .decided")
    write_copy(page)
    copy = read_text("t-corrected.csv").set_index("id")["tags"]
    assert copy[copy != frame["tags"].to_numpy()].to_dict() == {both: "lost card|pin", lone: ""}

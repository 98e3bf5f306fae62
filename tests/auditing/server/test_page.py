"""From `audit` to the corrected copy, by keys, in Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from lnltk import audit
from tests.pages import press, saved, shown_id, step, write_copy
from tests.tables import photos, read_text, table, tagged

pytestmark = pytest.mark.usefixtures("brief_training")

KEYS = {"cat": "1", "dog": "2", "fox": "3"}
MARKUP = '"></script><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{ 7*7 }}'


def test_a_table(serve, tab, truth, on_file):
    server = serve()
    page = tab(server)
    source = read_text("t.csv").set_index("id")
    assert source["x3"][shown_id(page)] in page.locator(".subject dd").all_inner_texts()
    assert page.locator(".similar .plain").count() == 4
    for row in server.call("queue", name="drawn")["rows"]:
        assert row["offer"] == ""
        assert "suggested" not in row["html"]
        assert "likely wrong" not in row["html"]

    step(page, "Flagged", ".subject .suggested")
    offer = page.locator(".subject .suggested").inner_text()
    accepted = press(page, "a")
    assert on_file()[accepted] == offer
    dropped = press(page, "d")
    page.keyboard.press("u")
    expect(page.locator("#row > div")).to_have_attribute("data-id", dropped)
    assert dropped not in on_file()
    press(page, "d")

    step(page, "Check", ".subject")
    before, first = on_file(), shown_id(page)
    page.keyboard.press("a")
    assert shown_id(page) == first
    answered = [press(page, KEYS[truth[shown_id(page)]]) for _ in range(32)]
    assert "The model" in page.locator("#single .saved").inner_text()
    kept = {row: "keep" if source["label"][row] == truth[row] else truth[row] for row in answered}
    assert on_file() == kept | before
    expect(page.locator("#fixed")).to_have_text(
        str(1 + sum(each != "keep" for each in kept.values()))
    )
    expect(page.locator(".history th").first).to_contain_text("checks")

    write_copy(page, accept_flags=True)
    assert read_text("t-corrected.csv").set_index("id")["label"].to_dict() == {
        row: label for row, label in truth.items() if row != dropped
    }
    page.locator("#copy button").click()
    expect(page.locator("#written")).to_contain_text("exists")


def test_the_grid_filters_and_decides_many(serve, tab, truth, on_file):
    page, review = tab(serve()), read_text("out/review.csv")
    step(page, "Browse", "#cards .card")
    expect(page.locator("#matches")).to_contain_text("120 rows")
    page.keyboard.press("/")
    page.keyboard.type("0011")
    expect(page.locator("#matches")).to_contain_text("11 rows")
    page.fill("[name=text]", "")
    page.select_option("[name=label]", "cat")
    page.select_option("[name=suggested]", "cat")
    cats = review.query("label == suggested == 'cat' and next == ''")["id"]
    expect(page.locator("#matches")).to_contain_text(f"{len(cats)} rows")
    page.keyboard.press("Escape")
    for key in ("X", "k"):
        page.keyboard.press(key)
    saved(page)
    assert on_file() == dict.fromkeys(cats, "keep")
    page.keyboard.press("u")
    expect(page.locator("#grid .saved")).to_contain_text(f"Undone: {len(cats)}")
    expect(page.locator(".decided")).to_have_count(0)
    assert on_file() == {}

    second = page.locator("#cards .id").nth(1).inner_text()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#row > div")).to_have_attribute("data-id", second)
    page.keyboard.press("d")
    expect(page.locator(".decided")).to_have_count(1)
    assert on_file() == {second: "drop"}


def test_texts_among_many_classes_stay_text(serve, tab, mixed, on_file):
    names = np.array([f"kind {k}" for k in range(22)] + ["Crème brûlée", MARKUP])
    ending = " and so on" * 80 + MARKUP
    frame = mixed[["review"]].assign(
        review=mixed["review"] + mixed.index.astype(str) + ending, label=np.tile(names, 5)
    )
    frame.assign(id=[f"{MARKUP}{row}" for row in frame.index]).to_csv("t.csv", index=False)
    audit("t.csv", id="id", out="out", text_encoder="none", role="review=text")
    page = tab(serve())
    assert page.locator(".subject .cells dd").inner_text().endswith(ending)
    expected = {}
    for typed, name in (("brul cre", "Crème brûlée"), ("onerror", MARKUP)):
        row, label = shown_id(page), page.locator(".subject .label").inner_text()
        page.keyboard.press("c")
        page.keyboard.type(typed)
        press(page, "Enter")
        expected[row] = "keep" if label == name else name
    assert on_file() == expected
    step(page, "Browse", "#cards .card")
    write_copy(page)
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert set(read_text("t-corrected.changes.csv")["new_label"]) == set(expected.values()) - {
        "keep"
    }


def test_images(serve, tab, embedded):
    photos("photos")
    audit("photos", out="out", size=28)
    page = tab(serve())
    page.wait_for_function("() => document.querySelector('.subject img').naturalWidth === 20")
    while shown_id(page) != "red/stray.png":
        press(page, "k")
    press(page, "1")
    write_copy(page)
    assert Path("photos-corrected/blue/stray.png").exists()


def test_votes(serve, tab):
    frame, _ = table((20, 20), names=("0", "1"))
    labels = frame.pop("label")
    frame.assign(ann=labels, bo=labels, cy="1").to_csv("t.csv", index=False)
    audit("t.csv", id="id", label="ann,bo,cy", out="out")
    page = tab(serve())
    label = page.locator(".subject .label").inner_text()
    assert page.locator(".votes li").all_inner_texts() == [f"ann: {label}", f"bo: {label}", "cy: 1"]
    row = press(page, other := str(1 - int(label)))
    write_copy(page)
    assert read_text("t-corrected.csv").set_index("id")["final_label"][row] == other


def test_a_version_1_folder(serve, tab):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/v1/audited", ".", dirs_exist_ok=True)
    page = tab(serve("audit", "--source", "source.csv"))
    press(page, "k")
    write_copy(page)
    assert Path("source-corrected.csv").read_bytes() == Path("corrected.csv").read_bytes()


def open_row(page, text):
    step(page, "Browse", "#cards .card")
    page.locator("#filter [name=text]").fill(text)
    expect(page.locator("#cards .id")).to_have_text([text])
    page.locator("#cards .card").dblclick()
    expect(page.locator("#row > div")).to_have_attribute("data-id", text)


def test_a_group_of_copies_is_decided_together(serve, tab, on_file):
    frame = table((60, 60), noise=0, names=("cat", "dog"))[0].assign(split="train")
    copies = frame.loc[[0, 0, 0, 1, 2]].assign(
        id=list("vwxyz"), split=["train", "train", "test", "train", "train"]
    )
    copies["label"] = copies["label"].map({"cat": "dog", "dog": "cat"})
    pd.concat([frame, copies]).to_csv("t.csv", index=False)
    audit("t.csv", id="id", out="out", batch=1)
    page = tab(serve("out", "--batch", "1"))
    drawn = shown_id(page)
    for row, keys in (("00000", "k"), ("00001", "o"), ("00002", "tk")):
        open_row(page, row)
        assert ("held out" in page.locator(".similar").first.inner_text()) == (row == "00000")
        for key in keys:
            page.keyboard.press(key)
        page.wait_for_selector("#grid:not([hidden]) .decided")
    expected = (
        dict.fromkeys(frame["id"][:3], "keep")
        | dict.fromkeys("vw", frame["label"][0])
        | {"y": "drop"}
    )
    # A drawn row has to be looked at by itself.
    assert on_file() == {
        row: said for row, said in expected.items() if row != drawn or row.isdigit()
    }


def test_tags_are_ticked_by_keys(serve, tab):
    frame = tagged()[0]
    frame.to_csv("t.csv", index=False)
    audit("t.csv", id="id", label="tags", multi_label=True, out="out")
    page = tab(serve())
    both, lone = (frame["id"][frame["tags"] == each].iloc[0] for each in ("fees|pin", "pin"))
    for row, typed in ((both, ["fee", "card"]), (lone, ["pin"])):
        open_row(page, row)
        page.keyboard.press("c")
        page.keyboard.type("\n".join([*typed, "", ""]))
        page.wait_for_selector("#grid:not([hidden]) .decided")
    write_copy(page)
    copy = read_text("t-corrected.csv").set_index("id")["tags"]
    assert copy[copy != frame["tags"].to_numpy()].to_dict() == {both: "lost card|pin", lone: ""}

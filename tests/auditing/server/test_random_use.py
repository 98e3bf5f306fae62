"""Hundreds of random clicks, keys, reloads and undos leave just what the page confirmed."""

import json
import os
import random
import re
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from lnltk.auditing.decisions.steps import decision_of, find_step
from tests.pages import count, go, learnt, status, stored
from tests.tables import read_text

# A longer search: LNLTK_SEEDS=20 pytest tests/auditing/server/test_random_use.py
SEEDS, GESTURES = int(os.environ.get("LNLTK_SEEDS", 1)), 320
KEYS = [*"kkaadds123123uurcxyyn", "Shift+X", "Enter", "Space", "Escape", "ArrowRight"]
ACTIONS = {"k": "keep", "a": "accept", "d": "drop", "s": "skip"}
# Where the things that can be clicked are, at this moment.
TARGETS = """() => [...(document.querySelector("dialog[open]") ?? document.querySelector("main"))
    .querySelectorAll("button, .button, #cards li, [role=option]")]
    .map((each) => each.getBoundingClientRect())
    .filter((box) => box.width && box.top > 0 && box.bottom < innerHeight)
    .map((box) => [box.x + box.width / 2, box.y + box.height / 2])"""


class Person:
    def __init__(self, page, seed):
        self.page, self.random = page, random.Random(seed)

    def click(self, times=1):
        if targets := self.page.evaluate(TARGETS):
            self.page.mouse.click(*self.random.choice(targets), click_count=times)

    def double_click(self):
        self.click(2)

    def press(self):
        self.page.keyboard.press(self.random.choice(KEYS))

    def hold(self):
        name = self.random.choice([*"kd1uy", "Enter", "Space"])
        for _ in range(3):
            self.page.keyboard.down(name)
            self.page.wait_for_timeout(55)
        self.page.keyboard.up(name)

    def undo(self):
        self.page.keyboard.press("Control+z")

    def reload(self):
        self.page.reload()

    def sweep(self):
        go(self.page, "browse" + self.random.choice(["", "?show=flagged", "?label=cat"]))
        for name in (self.random.choice(["x", "Shift+X"]), self.random.choice("kadr")):
            self.page.wait_for_timeout(110)
            self.page.keyboard.press(name)
        self.page.wait_for_timeout(400)
        self.page.keyboard.press("y")

    def move(self):
        screen = self.random.choice(["check", "check", "flagged", "browse", "history"])
        self.page.evaluate("(screen) => { location.hash = screen; }", screen)

    def act(self):
        weights = {"click": 7, "double_click": 4, "press": 20, "hold": 3, "undo": 2, "move": 3}
        weights |= {"reload": 0.7, "sweep": 0.7}
        getattr(self, self.random.choices(list(weights), list(weights.values()))[0])()
        self.page.wait_for_timeout(self.random.choice([0, 0, 0, 110, 110, 310]))


@pytest.mark.usefixtures("truth")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_store_holds_what_the_page_confirmed(serve, tab, seed):
    page, confirmed = tab(serve(), Path(__file__).with_name("witness.js").read_text()), {}

    def note(response):
        route = response.url.rpartition("/")[2]
        if route in ("answer", "sweep", "undo") and response.ok:
            body = response.request.post_data_json
            confirmed.setdefault((route, body["step"]), body)

    page.on("response", note)
    page.on("dialog", lambda dialog: dialog.accept())
    person = Person(page, seed)
    for _ in range(GESTURES):
        person.act()
    go(page, "check")
    expect(status(page)).not_to_contain_text("Saving")

    store, witnessed = stored(), json.loads(page.evaluate("sessionStorage.witnessed"))
    expected, undone = {}, {step for route, step in confirmed if route == "undo"}
    for (route, step), body in confirmed.items():
        if route != "undo":
            seen = witnessed[step]
            assert seen and not seen["isRepeat"]
            made = (answered if route == "answer" else swept)(store, step, body, seen)
            expected |= {} if step in undone else made
    expected = {row: outcome for row, outcome in expected.items() if outcome}
    decisions = store.state.decisions
    assert {row: (it.outcome, it.is_sweep) for row, it in decisions.items()} == expected
    routes = [route for route, _ in confirmed]
    assert routes.count("answer") >= 15 and routes.count("undo") >= 5

    learnt(page)
    review = read_text("out/review.csv")
    outcomes = {row: outcome for row, (outcome, _) in expected.items()}
    dropped = list(outcomes.values()).count("drop")
    relabelled = sum(each not in ("drop", store.label(row)) for row, each in outcomes.items())
    flags = (~review["id"][review["flagged"] == "true"].astype(int).isin(expected)).sum()
    for screen in ("check", "summary"):
        go(page, screen)
        for name, rows in {
            "decided": len(expected),
            "relabelled": relabelled,
            "flags": flags,
        }.items():
            expect(count(page, name)).to_have_text(str(rows))
    go(page, "finish")
    expect(page.locator("#content [data-count]")).to_have_text([str(relabelled), str(dropped)])
    for show, rows in {"decided": len(expected), "dropped": dropped}.items():
        go(page, f"browse?show={show}")
        expect(page.locator("#matches")).to_have_text(re.compile(rf"^\s*{rows}\s"))


def answered(store, step, body, seen):
    """It is on the one row that was on screen, and is what the key or the button said."""
    assert seen["rows"] == [body["key"]]
    action, row = body["action"], int(body["key"].partition("-")[2])
    if seen["input"] in {*ACTIONS, *ACTIONS.values()}:
        assert action == ACTIONS.get(seen["input"], seen["input"])
    elif seen["input"].isdigit():
        assert body["label"] == [store.review.names.classes[int(seen["input"]) - 1]]
    else:
        assert action == "relabel" and seen["input"] in ("choose", "option", "Enter")
    if action == "accept":
        assert body["label"] == [seen["offer"]]
    outcome = {"keep": store.label(row), "drop": "drop"}.get(action, tuple(body["label"]))
    return {} if action == "skip" else {row: (outcome, False)}


def swept(store, step, body, seen):
    """It is on as many rows as the dialog said, all of them selected."""
    step = find_step(store.review, step)
    rows = store.rows.positions(step.revisions)
    assert seen["input"] in ("y", "confirm") and len(rows) == seen["swept"]
    address = parse_qs(seen["address"].partition("?")[2])
    named = (
        address["rows"][0].split("_")
        if "rows" in address
        else seen["rows"] * ("all" not in address)
    )
    named = {int(key.partition("-")[2]) for key in named}
    assert named.isdisjoint(rows) if "all" in address else named.issuperset(rows)
    made = (decision_of(store.review, step, key) for key in step.revisions)
    return {row: it and (it.outcome, True) for row, it in zip(rows, made, strict=True)}

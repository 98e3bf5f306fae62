"""Using the review page as a person does."""

import re
from pathlib import Path

from playwright.sync_api import expect

from lnltk.auditing.decisions.folder import DecisionFolder

expect.set_options(timeout=30_000)

KEYS = {"cat": "1", "dog": "2", "fox": "3"}
PHONE = {"width": 360, "height": 640}
_READY = {
    "check": ".subject, #nothing [data-when=check]:visible",
    "flagged": ".subject, #nothing [data-when=flagged]:visible",
    "row": ".subject",
    "browse": "#cards > *",
}


def stored(folder="out"):
    """The store as it is on disk."""
    decisions = DecisionFolder(Path(folder))
    with decisions.lock():
        return decisions.database.load()


def on_disk(folder="out"):
    """Each decided id's new class, or else `keep` or `drop`."""
    store = stored(folder)
    return {str(store.rows.present.ids[row]): str(it) for row, it in store.state.decisions.items()}


def shown_id(page):
    return page.locator("#single:visible .subject").get_attribute("data-id")


def status(page):
    return page.locator(".status:visible")


def saved(page):
    expect(status(page)).to_have_text(re.compile("^Saved"))


def key(page, name):
    """The page ignores a key that comes before anyone could have read the screen."""
    page.wait_for_timeout(120)
    page.keyboard.press(name)


def click(page, selector, **how):
    page.wait_for_selector(selector)
    page.wait_for_timeout(320)
    page.click(selector, **how)


def press(page, name):
    """Decide the row on the screen, wait until the page confirms it, and return its id."""
    row = shown_id(page)
    key(page, name)
    saved(page)
    return row


def undo(page):
    page.keyboard.press("u")
    expect(status(page)).to_contain_text("Undone")


def learnt(page):
    expect(page.locator("body")).not_to_have_class("learning")


def go(page, place):
    """To a screen by its address, such as `browse?show=flagged`."""
    page.evaluate(
        """(hash) => location.hash === hash || new Promise((done) => {
            addEventListener("hashchange", done, { once: true });
            location.hash = hash;
        })""",
        f"#{place}",
    )
    page.wait_for_selector(_READY.get(place.partition("?")[0], "#content h1"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def open_row(page, row):
    go(page, f"browse?text={row}")
    page.click(f'#cards [data-id="{row}"] .open')
    expect(page.locator("#single:visible .subject")).to_have_attribute("data-id", row)


def count(page, name):
    return page.locator(f"[data-count={name}]:visible").first


def sweep(page, name):
    """Start one with a key and confirm it. Return the number of rows that the page announced."""
    key(page, name)
    rows = int(count(page, "rows").inner_text())
    key(page, "y")
    saved(page)
    return rows


def write_copy(page, accept_flags=False):
    """Return the number of relabelled rows that the page announced."""
    learnt(page)
    go(page, "summary")
    go(page, "finish")
    if accept_flags:
        page.check("#accept")
        page.wait_for_selector("#copy[data-accept=yes]")
    announced = int(count(page, "to-relabel").inner_text())
    page.press("#name", "Enter")
    page.wait_for_selector("#written")
    return announced

"""Using the review page as a person does."""

from playwright.sync_api import expect

expect.set_options(timeout=20_000)


def shown_id(page):
    return page.locator("#row > div").get_attribute("data-id")


def saved(page):
    expect(page.locator("section:not([hidden]) .saved")).to_contain_text("Saved.")


def press(page, key):
    """Decide the row on the screen, wait until the page confirms it, and return its id."""
    row = shown_id(page)
    page.keyboard.press(key)
    saved(page)
    return row


def step(page, name, selector):
    """Go there by keys."""
    while page.locator("[aria-current=true]").inner_text() != name:
        page.keyboard.press("]")
    page.wait_for_selector(selector)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def write_copy(page, accept_flags=False):
    step(page, "Finish", "#copy")
    if accept_flags:
        page.locator("#copy [name=accept]").press(" ")
    page.locator("#copy [name=name]").press("Enter")
    expect(page.locator("#written")).to_contain_text("Written")

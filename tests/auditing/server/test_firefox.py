"""The main path in Firefox, which Playwright cannot drive as Debian builds it."""

import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException, StaleElementException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.pages import on_disk
from tests.tables import read_text


@pytest.fixture
def firefox(tmp_path):
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("No Firefox on PATH.")
    driver = Marionette(bin=program, port=0, headless=True, gecko_log=str(tmp_path / "firefox.log"))
    driver.start_session()
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


@pytest.mark.usefixtures("truth")
def test_checking_sweeping_and_finishing(serve, firefox):
    def found(selector, text=""):
        def look(_):
            element = firefox.find_element(By.CSS_SELECTOR, selector)
            return element.is_displayed() and text in element.text and element

        missing = NoSuchElementException, StaleElementException
        return Wait(firefox, 60, ignored_exceptions=missing).until(look, message=selector)

    def press(*keys):
        actions = firefox.actions.sequence("key", "keyboard")
        for each in keys:
            actions.pause(150).send_keys(each)
        actions.perform()

    def shown():
        return found(".subject").get_attribute("data-id")

    firefox.navigate(serve().address)
    decided = {shown(): "keep"}
    press("k")
    second, label = shown(), found(".verdict .label").text
    press("c", Keys.ENTER, "fo", Keys.ENTER)
    decided[second] = "keep" if label == "fox" else "fox"
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    third = shown()
    mouse.pause(350).click(found("#single [data-command=drop]")).click().perform()
    press(" ", Keys.ENTER)
    found("#single .status", "Dropped")
    assert on_disk() == decided | {third: "drop"}
    firefox.refresh()
    shown()
    press("u")
    found(f'.subject[data-id="{third}"]')
    assert on_disk() == decided

    found('nav [href="#browse"]').click()
    found("#cards li")
    press("x", "d")
    dropped = int(found("#confirm [data-count]").text)
    press("y")
    found("#cards .decided")
    found('nav [href="#finish"]').click()
    found("#write").click()
    found("#done pre", "lnltk predict")
    assert len(read_text("t-corrected.csv")) == 120 - dropped < 120

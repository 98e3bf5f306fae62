"""How quickly the review page answers, in Chromium, beside the time of the audit itself."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import lnltk
from benchmarks.common import Table, run_module

# From a key press to the frame that shows the next row, and to the page's "Saved".
PRESS = """async (key) => {
    const frame = () => new Promise(requestAnimationFrame);
    const shown = () => document.querySelector("#row > div")?.dataset.id;
    const [first, start] = [shown(), performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    do await frame(); while (!shown() || shown() === first);
    const next = performance.now() - start;
    while (!document.querySelector("#single .saved").textContent.startsWith("Saved")) await frame();
    return [next, performance.now() - start];
}"""


def grid_times(page: Page) -> dict[str, float]:
    page.click("[data-view=grid]")
    page.wait_for_selector("#cards .card", timeout=120_000)
    changes = {
        "next page": lambda: page.keyboard.press("n"),
        "by class": lambda: page.select_option("[name=label]", index=1),
        "by pair": lambda: page.select_option("[name=suggested]", index=2),
        "by reason": lambda: page.select_option("[name=reason]", "looks like"),
        "by text": lambda: page.fill("[name=text]", "12"),
    }
    times = {}
    for name, change in changes.items():
        start = time.perf_counter()
        with page.expect_response("**/grid") as asked:
            change()
        asked.value.finished()
        times[f"grid, {name}: ms"] = 1000 * (time.perf_counter() - start)
    return times


def page_times(folder: Path, presses: int) -> dict[str, float]:
    command = [sys.executable, "-m", "lnltk", "review", str(folder), "--no-browser"]
    start = time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        try:
            assert server.stdout is not None
            address, started = server.stdout.readline().strip(), time.perf_counter() - start
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(address)
            page.wait_for_selector(".subject")
            waits = []
            for _ in range(presses):
                waits.append(page.evaluate(PRESS, "k"))
                time.sleep(0.2)  # quicker than anyone reads
            shown, saved = np.array(waits).T
            return {
                "start: s": started,
                "next row: median ms": float(np.median(shown)),
                "next row: worst ms": float(shown.max()),
                "saved: median ms": float(np.median(saved)),
            } | grid_times(page)
        finally:
            server.terminate()


def learning_times(source: Path, checks: int) -> dict[str, float]:
    """An audit from Python, and then one round of learning from that many checks."""
    lnltk.audit(np.eye(3).repeat(10, axis=0), np.arange(30) // 10)  # imports are not timed
    start = time.perf_counter()
    result = lnltk.audit(source, batch=checks)
    audit = time.perf_counter() - start
    result.review.loc[result.review["next"].notna(), "decision"] = "keep"
    start = time.perf_counter()
    result.learn()
    learn = time.perf_counter() - start
    return {"lnltk.audit: s": audit, "learn: s": learn, "learn over audit": learn / audit}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--presses", type=int, default=100)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "audit")
        row = {
            "the audit command: s": run_module("lnltk", "audit", flags.source, "-o", folder).seconds
        }
        row |= page_times(folder, flags.presses)
    row |= learning_times(flags.source, flags.presses)
    shown = Table()
    for name, value in row.items():
        shown.add({"Measure": name, "Value": value})


if __name__ == "__main__":
    main()

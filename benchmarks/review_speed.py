"""How quickly the review page answers, in Chromium, beside the time of the audit itself."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, Response, sync_playwright

import lnltk
from benchmarks.common import Table, flipped, run_module

# Presses a key at a steady pace, and does not wait for the server in between. Gives the times from
# each press to the frame that shows the next row, and to the server's word that it is on disk.
PRESSES = """async ([count, pause]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
    const row = () => document.querySelector(".subject")?.dataset.id;
    const [starts, shown, saved] = [[], [], []];
    let learning = 0;
    (await import("./link.js")).events.addEventListener("sent", () => {
        saved.push(performance.now() - starts[saved.length]);
    });
    while (starts.length < count) {
        await sleep(pause);
        const first = row();
        const key = starts.length % 5 ? "k" : "1";
        learning += document.body.classList.contains("learning");
        starts.push(performance.now());
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        do await frame(); while (!row() || row() === first);
        shown.push(performance.now() - starts.at(-1));
    }
    while (saved.length < count) await sleep(50);
    return [shown, saved, learning];
}"""
PAUSE_MS = 200  # quicker than anyone reads


def write_synthetic(path: Path, rows: int) -> None:
    """Ten classes in 32 columns, with a fifth of the labels wrong."""
    rng = np.random.default_rng(0)
    truth = rng.integers(10, size=rows)
    features = 3 * np.eye(10, 32)[truth] + rng.normal(size=(rows, 32))
    np.savez(path, x_train=features.astype(np.float32), y_train=flipped(truth, 0.2, rng))


def grid_times(page: Page) -> dict[str, float]:
    page.click('nav [href="#browse"]')
    page.wait_for_selector("#cards .card", timeout=120_000)
    changes = {
        "next page": lambda: page.keyboard.press("n"),
        "by class": lambda: page.select_option("[name=label]", index=1),
        "by pair": lambda: page.select_option("[name=suggested]", index=2),
        "by reason": lambda: page.select_option("[name=reason]", "looks like"),
        "by text": lambda: page.fill("[name=text]", "12"),
    }

    def is_new_page(response: Response) -> bool:
        return response.url.endswith("/grid") and '"keys":null' in (
            response.request.post_data or ""
        )

    times = {}
    for name, change in changes.items():
        start = time.perf_counter()
        with page.expect_response(is_new_page) as asked:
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
            shown, saved, learning = page.evaluate(PRESSES, [presses, PAUSE_MS])
            return {
                "start: s": started,
                "next row: median ms": float(np.median(shown)),
                "next row: worst ms": float(max(shown)),
                "presses while it was learning": learning,
                "saved: median ms": float(np.median(saved)),
                "saved: worst ms": float(max(saved)),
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
    parser.add_argument(
        "source", type=Path, nargs="?", help="or an audit's folder, which is copied"
    )
    parser.add_argument("--rows", type=int, default=500_000, help="to make up, without a source")
    parser.add_argument("--presses", type=int, default=100)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, folder, row = flags.source, Path(scratch, "audit"), {}
        if source is None:
            write_synthetic(source := Path(scratch, "rows.npz"), flags.rows)
        if is_audited := (source / "audit.json").exists():
            shutil.copytree(source, folder)
        else:
            row["the audit command: s"] = run_module("lnltk", "audit", source, "-o", folder).seconds
        row |= page_times(folder, flags.presses)
        if flags.source and not is_audited:
            row |= learning_times(source, flags.presses)
    shown = Table()
    for name, value in row.items():
        shown.add({"Measure": name, "Value": value})


if __name__ == "__main__":
    main()

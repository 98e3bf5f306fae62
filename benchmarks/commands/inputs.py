"""Made-up inputs for every command, and a stand-in for a language model."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import flipped

_CLASSES = 6
_GRID = """
seeds = {seeds}
methods = ["ce", "gce"]
settings = {{ epochs = 2 }}
sources.own.path = "clean.h5"
noise.sym40 = {{ noise = "symmetric", rate = 0.4 }}
table.metrics = ["label_accuracy"]
"""


def write_inputs(folder: Path, is_large: bool, table: Path | None) -> dict[str, str]:
    """Return the names of the source, and of the new rows: ten of a table, or all the features."""
    rng = np.random.default_rng(0)
    words = rng.choice(__doc__.split(), (2000 if is_large else 100, 30))
    texts = {
        "text": [" ".join(each) for each in words],
        "label": rng.choice(["a", "b"], len(words)),
    }
    pd.DataFrame(texts).to_csv(folder / "texts.csv", index=False)
    (folder / "methods.toml").write_text(_GRID.format(seeds=1 if is_large else 2))
    truth = rng.integers(_CLASSES, size=55_000 if is_large else 3000)
    rows = rng.standard_normal((len(truth), 384 if is_large else 20), np.float32)
    rows[np.arange(len(truth)), truth] += 4
    labels = flipped(truth, 0.2, rng)
    if is_large:
        test = {"x_test": rows[50_000:], "y_test": truth[50_000:]}
        np.savez(folder / "source.npz", x_train=rows[:50_000], y_train=labels[:50_000], **test)
        return {"source": "source.npz", "new": "source.npz", "copy": "copy.npz"}
    made_up = pd.DataFrame(rows.round(3)).add_prefix("x").assign(label=labels)
    frame = pd.read_csv(table, dtype=str) if table else made_up
    frame.to_csv(folder / "source.csv", index=False)
    frame.head(10).to_csv(folder / "new.csv", index=False)
    return {"source": "source.csv", "new": "new.csv", "copy": "copy.csv"}


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        message = {"role": "assistant", "content": '{"label": "a"}'}
        body = json.dumps({"choices": [{"index": 0, "finish_reason": "stop", "message": message}]})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def language_model() -> Iterator[str]:
    """The address of one on this machine that answers at once."""
    with _Server(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()

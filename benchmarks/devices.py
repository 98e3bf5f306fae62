"""An audit of 50,000 x 384 features on the CPU and on a GPU: its time, and how far they agree.

python -m benchmarks.devices
"""

import logging
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch

import lnltk
from benchmarks.common import Table, f1
from benchmarks.millions import labelled, write_features


def main() -> None:
    logging.getLogger("lnltk").setLevel(logging.ERROR)
    truth, labels = labelled(50_000)
    with tempfile.TemporaryDirectory() as folder:
        write_features(path := Path(folder, "rows.npz"), truth, labels)
        features = np.load(path)["x_train"]
    table, on_cpu = Table(), None
    for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
        lnltk.audit(features[:6000], labels[:6000], device=device)  # imports, and loads kernels
        start = time.perf_counter()
        flagged = lnltk.audit(features, labels, device=device).flagged
        seconds, on_cpu = time.perf_counter() - start, flagged if on_cpu is None else on_cpu
        table.add(
            {
                "Device": device,
                "Seconds": seconds,
                "F1": f1(flagged, labels != truth),
                "Flags unlike the CPU's": int((flagged != on_cpu).sum()),
                "Waits for the GPU": waits(features, labels) if device == "cuda" else 0,
            }
        )
    print(f"\n{torch.get_num_threads()} threads. The seconds leave out the model and the files.")


def waits(features: np.ndarray, labels: np.ndarray) -> int:
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        lnltk.audit(features, labels, device="cuda")
        torch.cuda.set_sync_debug_mode("default")
    return sum("synchronizing" in str(each.message) for each in caught)


if __name__ == "__main__":
    main()

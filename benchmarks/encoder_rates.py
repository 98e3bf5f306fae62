"""How many texts and images each encoder embeds in a second, and how far that is from float32.

    python -m benchmarks.encoder_rates --device cuda [--texts news.csv reviews.csv]

A rate includes tokenising or decoding, and the chunks' way to disk. It leaves out loading the
encoder. On a GPU the image network is untrained, which takes as long and needs no download.
"""

import argparse
import io
import logging
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import timm
from PIL import Image

from benchmarks.common import Table
from lnltk.artifacts import Blobs
from lnltk.features import embedding, encoders
from lnltk.features.chunks import Chunks
from lnltk.features.devices import kind_of, resolved_device
from lnltk.features.image_runner import batch_rows, planned_image_encoder
from lnltk.features.jobs import Job, embed_column
from lnltk.features.runtime import cache

_COMPARED_ROWS = 8


def rates(device: str, tables: Sequence[Path] = ()) -> list[Mapping[str, Any]]:
    device, table = resolved_device(device), Table()
    scale = 1 if device == "cpu" else 100
    plans = embedding.text_plan(encoders.DEFAULT_TEXT_ENCODER), embedding.second_text_plan()
    for plan in plans:
        encoder = encoders.planned_text_encoder(plan, device)
        step = embedding._TEXTS_PER_CHUNK[kind_of(device)][1]
        for name, texts in _texts(tables, 120_000 * scale):
            figures = _measured(encoder, Job(plan, True), texts, device, step)
            table.add({"Encoder": plan["text_encoder"], "Inputs": name} | figures)
    for side, size in ((32, 168), (480, 224)):
        plan = {"encoder": encoders.DEFAULT_IMAGE_ENCODER, "size": size}
        step = batch_rows(size, kind_of(device)) * embedding._BATCHES_PER_CHUNK
        with mock.patch.object(timm, "create_model", _creator(is_trained=device == "cpu")):
            encoder, photos = planned_image_encoder(plan, device), _photos(side, 80 * scale)
            figures = _measured(encoder, Job(plan, False), photos, device, step)
        table.add({"Encoder": plan["encoder"], "Inputs": f"JPEG, {side} to {size} px"} | figures)
    return table.rows


def _measured(encoder: Any, job: Job, inputs: list[bytes], device: str, step: int) -> dict:
    def embedded(some: list[bytes]) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            chunks = Chunks(device, Path(folder))
            return embed_column(encoder, job.plan, Blobs.of(some), chunks, {}, step)

    embedded(inputs[: len(inputs) // 10])  # loads the kernels
    start, start_cpu = time.perf_counter(), time.process_time()
    fast = embedded(inputs)[:_COMPARED_ROWS]
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    here = _exact(job, inputs[:_COMPARED_ROWS], device)
    with mock.patch.object(cache, "folder_for", return_value=None):  # torch's own, unconverted
        on_cpu = _exact(job, inputs[:_COMPARED_ROWS], "cpu")
    return {
        "Rows a second": round(len(inputs) / seconds),
        "Rows a CPU second": round(len(inputs) / cpu_seconds),
        "Error of an audit's": f"{np.linalg.norm(fast - on_cpu) / np.linalg.norm(on_cpu):.1e}",
        "Error of a prediction's": f"{np.linalg.norm(here - on_cpu) / np.linalg.norm(on_cpu):.1e}",
    }


def _exact(job: Job, inputs: list[bytes], device: str) -> np.ndarray:
    if job.is_text:
        encoder = encoders.planned_text_encoder(job.plan, device, exact=True)
        return encoder.encode([each.decode() for each in inputs])
    runner = planned_image_encoder(job.plan, device, exact=True)
    return runner.encode(Blobs.of(inputs), range(len(inputs)))


def _creator(is_trained: bool) -> Any:
    """On a CPU the weights are the real ones, since their conversion is cached."""
    import torch

    create = timm.create_model

    def seeded(name: str, pretrained: bool, **options: Any) -> Any:
        torch.manual_seed(0)
        return create(name, pretrained=is_trained, **options)

    return seeded


def _texts(tables: Sequence[Path], characters: int) -> Iterator[tuple[str, list[bytes]]]:
    """Each set is repeated up to that many characters, and numbered so that none is skipped."""
    sets = {each.stem: pd.read_csv(each)["text"].tolist() for each in tables}
    if not sets:
        words, rng = __doc__.lower().split()[:14], np.random.default_rng(0)
        for length in (40, 250):
            counts = rng.integers(length // 2, 3 * length // 2, 500)
            sets[f"{length} words"] = [" ".join(rng.choice(words, each)) for each in counts]
    for name, texts in sets.items():
        count = round(characters / np.mean([len(each) for each in texts]))
        yield name, [f"{row} {texts[row % len(texts)]}".encode() for row in range(count)]


def _photos(side: int, count: int) -> list[bytes]:
    """Blurred noise. A decoder ignores the number that ends each file."""
    files = []
    for seed in range(_COMPARED_ROWS):
        noise = np.random.default_rng(seed).integers(256, size=(side // 4, side // 3, 3))
        image = Image.fromarray(noise.astype(np.uint8)).resize((4 * side // 3, side))
        image.save(file := io.BytesIO(), "JPEG")
        files.append(file.getvalue())
    return [files[row % len(files)] + str(row).encode() for row in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--texts", nargs="+", type=Path, default=[], help="with a column `text`")
    flags = parser.parse_args()
    logging.disable(logging.INFO)
    rates(flags.device, flags.texts)


if __name__ == "__main__":
    main()

"""What is done for millions of rows, with the thresholds lowered to a few hundred."""

import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import lnltk
from lnltk import limits, progress
from lnltk.artifacts import Dataset, container, spool
from lnltk.artifacts.precision import in_half_precision
from lnltk.auditing import cells
from lnltk.auditing.decisions import export
from lnltk.errors import InputError
from lnltk.features import columns
from lnltk.posterior import parts
from lnltk.similarity import graph
from lnltk.sources import SourceOptions
from lnltk.sources.arrays import from_arrays
from lnltk.sources.tables import grid, parquet, text_file
from lnltk.stages.ingest import read_dataset
from tests.posterior.estimates import CPU


@pytest.fixture
def lower(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def thresholds():
        monkeypatch.setattr(spool, "LARGE_BYTES", 1000)
        monkeypatch.setattr(spool, "_SPAN_BYTES", 20_000)
        monkeypatch.setattr(container, "_BLOCK_BYTES", 20_000)
        monkeypatch.setattr(text_file, "_BLOCK_BYTES", 3000)
        monkeypatch.setattr(cells, "_BLOCK_ROWS", 64)
        monkeypatch.setattr(grid, "_BLOCK_ROWS", 64)
        monkeypatch.setattr(columns, "_BLOCK_VALUES", 500)
        monkeypatch.setattr(export, "MOST_KEPT_LINES", 10)
        monkeypatch.setattr(export, "_BLOCK_LINES", 70)

    return thresholds


@pytest.fixture
def in_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1)
    monkeypatch.setattr(parts, "LEAST_ROWS", 600)
    monkeypatch.setattr(parts, "LEAST_ROWS_PER_CLASS", 30)


def embedding(sizes, width=130):
    """Features, labels of which a tenth of the first two classes' are swapped, and the truth."""
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(range(len(sizes)), sizes))
    x = rng.normal(size=(len(truth), width)) + rng.normal(size=(len(sizes), width))[truth]
    return x.astype(np.float32), truth ^ ((rng.random(len(truth)) < 0.1) & (truth < 2)), truth


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_table_on_disk_is_read_as_one_in_memory(lower, encoding):
    rng, count = np.random.default_rng(0), 300
    table = pd.DataFrame({"size": rng.normal(size=count), "label": rng.choice(["a", "b"], count)})
    table["serial"] = 1e15 + rng.integers(1000, size=count)
    table["town"] = [*rng.choice(["Bonn", " Lyon", "two\nlines", ""], count - 3), *["Besançon"] * 3]
    table["blank"] = ""
    table.to_csv("rows.csv", index=False, encoding=encoding)
    lnltk.ingest("rows.csv", "held.h5")
    lower()
    lnltk.ingest("rows.csv", "spooled.h5")
    assert Path("held.h5").read_bytes() == Path("spooled.h5").read_bytes()


def test_a_parquet_file_on_disk_is_read_as_one_in_memory(lower, monkeypatch, mixed):
    table = pa.Table.from_pandas(mixed.astype({"city": "category"}).assign(label=[0, 1] * 60))
    table = table.append_column("vector", [[[row / 7, 1.0 + row % 5] for row in range(120)]])
    table = table.append_column("gaps", [[None if row % 3 else row * row for row in range(120)]])
    about = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["sad", "glad"]}}}}
    table = table.replace_schema_metadata({"huggingface": json.dumps(about)})
    pq.write_table(table, "rows.parquet", row_group_size=50)
    lnltk.ingest("rows.parquet", "held.h5")
    lower()
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 2000)
    lnltk.ingest("rows.parquet", "spooled.h5")
    assert Path("held.h5").read_bytes() == Path("spooled.h5").read_bytes()
    before = pa.total_allocated_bytes()
    read = parquet.read(Path("rows.parquet"), SourceOptions())
    assert pa.total_allocated_bytes() <= before
    assert read.class_names == {"label": ["sad", "glad"]}


def test_the_review_page_gets_a_large_table_s_cells_as_they_were(lower):
    lower()
    table = pd.DataFrame({"size": np.arange(300) / 7, "town": ["Bonn", "", "Besançon"] * 100})
    dataset = read_dataset(table.assign(label=["a", "b"] * 150), SourceOptions())
    cells.write_cells(Path("cells.arrow"), dataset)
    assert cells.read_cells(Path("cells.arrow")) == dataset.excerpt


def test_a_large_embedding_is_halved_and_keeps_its_decisions_and_its_digits(lower):
    x, y, truth = embedding([150, 150])
    np.savez("rows.npz", x_train=x, y_train=y)
    lnltk.audit("rows.npz", out="audit")
    review = pd.read_csv("audit/review.csv", keep_default_na=False)
    dropped = review["id"][len(review) - 1]
    review.loc[len(review) - 1, "decision"] = "drop"
    review.to_csv("audit/review.csv", index=False)

    lower()
    assert lnltk.audit("rows.npz", out="audit").summary["decisions_kept"] == 1
    assert Dataset.load("audit/data.h5").features.dtype == np.float16
    assert sorted(pd.read_csv("audit/review.csv")["id"]) == list(range(300))
    lnltk.apply("rows.npz", "audit/review.csv", "copy.npz", flagged="accept")
    with np.load("copy.npz") as copy:
        assert np.array_equal(copy["x_train"], np.delete(x, dropped, 0))
        assert np.array_equal(copy["y_train"], np.delete(truth, dropped))


@pytest.mark.parametrize(
    "change",
    [
        lambda column: 1000 + column / 10,
        lambda column: np.where(np.arange(len(column)) == 2999, 7e4, column),
        lambda column: np.where(np.arange(len(column)) % 10, 100 + column / 100, 6e4),
        lambda column: column * 1e-9,
        lambda column: np.round(column * 3000),
    ],
    ids=["finely spaced", "one overflow", "fine beside huge", "tiny", "codes"],
)
def test_a_column_that_half_precision_would_spoil_keeps_its_digits(lower, change):
    lower()
    x = embedding([3000])[0]
    x[:, 1] = 0.1
    assert in_half_precision(x, {}).dtype == np.float16
    x[:, 0] = change(x[:, 0])
    assert in_half_precision(x, {}) is x


def test_parts_find_the_errors_and_share_their_axes(lower, in_parts):
    x, y, truth = embedding([600, 600])
    x[1], y[1], truth[1] = x[0], y[0], truth[0]
    lower()
    result = lnltk.audit(x, y)
    details = result._audit.training.details
    assert (result.flagged != (y != truth)).sum() <= 3
    assert details.duplicate_groups[0] == details.duplicate_groups[1]
    assert len(set(details.duplicate_groups)) == len(y) - 1
    centres = np.array([details.positions[truth == each].mean(0) for each in range(2)], float)
    nearest = np.linalg.norm(details.positions[:, None] - centres, axis=2).argmin(1)
    assert (nearest == truth).mean() > 0.99


def test_a_class_that_is_too_rare_for_one_part_is_learnt_from_all_of_them(in_parts):
    x, y, truth = embedding([600, 600, 8])
    dataset = from_arrays({"x_train": x, "y_train": y}, "test data")
    found = parts.estimate_in_parts(dataset.inputs(dataset.train_rows), dataset.annotation, 0, CPU)
    assert not found.too_few.any()
    assert (found.predicted[truth == 2] == 2).sum() >= 6


def test_held_out_rows_are_judged_with_a_sample_of_very_many_training_rows(in_parts, monkeypatch):
    x, y, truth = embedding([700, 700])
    dataset = from_arrays({"x_train": x, "y_train": y}, "test data")
    sizes, estimate = [], parts.estimate
    monkeypatch.setattr(
        parts,
        "estimate",
        lambda rows, *a, **k: sizes.append(len(rows.rows)) or estimate(rows, *a, **k),
    )
    judged, settled = (
        dataset.annotation.take(np.arange(1200, 1400)),
        np.eye(2, dtype="f4")[truth[:1200]],
    )
    found = parts.estimate_in_parts(
        dataset.inputs(dataset.train_rows), judged, 0, CPU, settled=settled
    )
    assert sizes == [pytest.approx(800, abs=60)]
    assert (found.flagged.numpy() != (y != truth)[1200:]).sum() <= 2


def test_parts_of_votes_rate_every_annotator(in_parts):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=1200)
    is_right = rng.random((1200, 4)) < [0.9, 0.8, 0.7, 0.4]
    result = lnltk.audit(
        {"votes_train": np.where(is_right, truth[:, None], rng.integers(3, size=(1200, 4)))}
    )
    quality = result._audit.training.details.annotator_quality
    assert quality == pytest.approx([0.93, 0.87, 0.8, 0.6], abs=0.05)


def test_near_copies_are_found_among_more_centres_than_are_compared(monkeypatch):
    monkeypatch.setattr(graph, "CELL_ROWS", 30)
    monkeypatch.setattr(graph, "MOST_COMPARED_CENTRES", 50)
    generator = torch.Generator().manual_seed(0)
    points = torch.randn(3000, 8, generator=generator).repeat(2, 1)
    points += 0.01 * torch.randn(points.shape, generator=generator)
    nearest = graph.neighbour_graph(points, 3, generator)[1][:, 0]
    assert (nearest == torch.arange(6000).roll(3000)).float().mean() > 0.995


def test_rows_that_cannot_fit_in_memory_are_refused_before_the_work(monkeypatch):
    monkeypatch.setattr(limits, "machine_bytes", lambda: 10_000)
    with pytest.raises(InputError, match="GB of memory"):
        lnltk.audit(*embedding([50, 50])[:2])


def test_a_log_gets_the_time_left_of_the_outermost_long_step(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with caplog.at_level(logging.INFO, "lnltk"), progress.progress_bar("Outer", 10) as advance:
        for _ in progress.tracked("Inner", range(3)):
            now[0] += 20
        advance()
    assert caplog.messages == ["Outer: 10%, about 9 min left."]

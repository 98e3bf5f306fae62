"""Devices and systems that this machine lacks, each simulated."""

import errno
import os
import re
import struct
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.nn import functional

from lnltk import InputError
from lnltk.settings import Settings
from lnltk.training import devices
from tests.data import stripes, trained
from tests.reviews import quick_audit
from tests.tables import photos, read_text

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("absent", [None, "triton", "compiler", "headers"])
def test_auto_compiles_only_where_it_can(monkeypatch, tmp_path, absent):
    (tmp_path / ("other.h" if absent == "headers" else "Python.h")).touch()
    monkeypatch.setattr("sysconfig.get_path", lambda name: tmp_path)
    monkeypatch.setattr("torch.utils._triton.has_triton", lambda: absent != "triton")
    monkeypatch.setattr("shutil.which", lambda name: None if absent == "compiler" else name)
    chosen = devices.arithmetic(Settings(arch="cnn", precision="float32"), torch.device("cuda"))
    assert chosen["compiled"] == (absent is None)


def test_a_gpu_that_torch_was_not_built_for(monkeypatch):
    for name, value in {"is_available": True, "device_count": 1, "set_device": None}.items():
        monkeypatch.setattr(torch.cuda, name, MagicMock(return_value=value))
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    monkeypatch.setattr(torch, "ones", launch := MagicMock())
    assert devices.choose_device("auto").type == "cuda"
    launch.side_effect = RuntimeError("CUDA error: no kernel image is available for execution")
    assert devices.choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match="does not support the GPU"):
        devices.choose_device("cuda")


@pytest.fixture
def _apple(monkeypatch):
    """Every tensor is on mps until `cpu()` copies it, and mps lacks what it does in torch 2.11."""

    class OnHost(torch.Tensor):
        def to(self, *arguments, **options):
            return super().to(*arguments, **options).as_subclass(torch.Tensor)

    def lacking(module, name, fails):
        real = getattr(module, name)

        def checked(tensor, *arguments):
            if tensor.is_mps and fails(tensor, *arguments):
                raise NotImplementedError(name)
            return real(tensor, *arguments)

        monkeypatch.setattr(module, name, checked)

    def to_host(tensor):
        return tensor.as_subclass(OnHost) if tensor.requires_grad or tensor.ndim == 4 else tensor

    monkeypatch.setattr(torch.Tensor, "is_mps", property(lambda own: not isinstance(own, OnHost)))
    monkeypatch.setattr(torch.Tensor, "cpu", to_host)
    lacking(functional, "adaptive_avg_pool2d", lambda maps, side: maps.shape[2] % side)
    lacking(torch, "_sample_dirichlet", lambda concentration: concentration.requires_grad)


@pytest.mark.usefixtures("_apple")
@pytest.mark.parametrize("method", ["ce", "valen"])
def test_apples_gpus(method):
    session = trained(stripes(side=20), method, epochs=2, precision="float32")
    assert np.isfinite(session.history[-1]["loss"])


def test_a_grid_on_windows(tmp_path):
    """It has no `fcntl`, may forbid symbolic links, and gives a pipe a narrow code page."""
    code = """
import os, sys
sys.modules["fcntl"] = None
def forbidden(*_, **__): raise OSError(22, "A required privilege is not held by the client")
os.symlink = forbidden
from lnltk.cli import main
main()
"""

    def run(words):
        command, variables = (
            [sys.executable, "-c", code, *words.split()],
            {"PYTHONIOENCODING": "cp1252"},
        )
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables).decode()

    np.savez(tmp_path / "d.npz", **stripes())
    grid = 'sources = ["d.npz"]\nmethods.ce.label = "普通"\nsettings.epochs = 1'
    (tmp_path / "g.toml").write_text(grid, "utf-8")
    run("grid g.toml -o out --run")
    assert re.search(r"普通 +\| \d+\.\d\d", run("table out"))
    np.savez(tmp_path / "d.npz", **stripes(seed=1))
    assert "1 stale" in run("table out")


def test_the_lower_bounds_have_what_the_code_uses():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounds = {
        name: tuple(map(int, least.split(".")))
        for name, least in (each.split(">=") for each in needs)
    }
    assert bounds["pillow"] >= (11, 3)  # AVIF
    assert bounds["pandas"] >= (2, 2, 2)  # NumPy 2
    assert bounds["h5py"] >= (3, 15)  # before that, groups hold the time of writing


@pytest.mark.parametrize("command", ["ingest photos -o d.h5", "audit photos -o audit"])
def test_a_full_temporary_folder(lnltk, monkeypatch, command):
    photos("photos")
    spool = MagicMock()
    spool.__enter__().writelines.side_effect = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: spool)
    assert "TMPDIR" in lnltk(command, status=1).err


def write_xlsb(path, rows):
    """A chart sheet, and then a sheet of texts, in the records of [MS-XLSB]."""

    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    cells = b""
    for number, row in enumerate(rows):
        cells += record(0, struct.pack("<I13x", number))
        cells += b"".join(
            record(6, struct.pack("<I4x", at) + text(cell)) for at, cell in enumerate(row)
        )
    size = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1))
    kinds = ("chartsheet", "worksheet")
    sheets = b"".join(
        record(156, struct.pack("<2I", 0, at) + text(kind) * 2) for at, kind in enumerate(kinds, 1)
    )
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = (
        f'<Relationship Id="{kind}" Type="{schema}/{kind}" Target="{kind}s/sheet1.bin"/>'
        for kind in kinds
    )
    with zipfile.ZipFile(path, "w") as package:
        package.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="book" Type="{schema}/officeDocument" '
            'Target="xl/workbook.bin"/></Relationships>',
        )
        package.writestr(
            "xl/_rels/workbook.bin.rels", f"<Relationships>{''.join(links)}</Relationships>"
        )
        package.writestr(
            "xl/workbook.bin", record(131) + record(143) + sheets + record(144) + record(132)
        )
        package.writestr("xl/chartsheets/sheet1.bin", record(129) + record(130))
        package.writestr(
            "xl/worksheets/sheet1.bin",
            record(129) + size + record(145) + cells + record(146) + record(130),
        )


def test_a_binary_workbook_with_a_chart_sheet(lnltk, refused):
    write_xlsb(
        "t.xlsb", [["size", "label"], *([f"{row * 7 % 11}.5", "ab"[row % 2]] for row in range(30))]
    )
    quick_audit("t.xlsb", "a")
    assert len(read_text("audit/review.csv")) == 30
    assert "chart" in refused("apply t.xlsb audit/review.csv --flagged accept -o copy.xlsx")

"""Results are as private as their sources, an audit's files are safe, and errors name causes."""

import os
import signal
import stat
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from lnltk import files
from lnltk.artifacts import Checkpoint, Dataset
from lnltk.deploy.new_rows import read_new_rows
from lnltk.features import embedding, image_runner
from lnltk.features.encoders import ImageEncoder
from lnltk.sources import SourceOptions
from lnltk.stages import session, train
from tests.tables import photos, table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")

AUDIT = "audit t.csv --id id -o out"
TRAIN = "train data.h5 --method ce --epochs 2"


@pytest.fixture
def source(lnltk):
    earlier = os.umask(0o022)
    table((15, 15, 15))[0].to_csv("t.csv", index=False)
    yield Path("t.csv")
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def open_to_others():
    """What is in the working folder and has permissions for the group or for others."""
    return [str(path) for path in Path().rglob("*") if mode(path) & 0o77]


def test_an_audit_and_its_copy_are_as_private_as_the_source(lnltk, source):
    source.chmod(0o600)
    lnltk("audit t.csv --id id -o new/out")
    lnltk("apply t.csv new/out/review.csv --flagged accept -o fixed.csv")
    assert mode("fixed.changes.csv") == mode("new/out/review.csv") == 0o600
    assert open_to_others() == []


def test_privacy_follows_the_stages_and_covers_drafts(lnltk, source, monkeypatch):
    seen, sync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: seen.extend(open_to_others()) or sync(file))
    source.chmod(0o400)
    lnltk("ingest t.csv --id id -o data.h5")
    lnltk(f"{TRAIN} -o runs/model.h5")
    lnltk("predict runs/model.h5 t.csv -o predicted.parquet")
    lnltk("export runs/model.h5 -o weights.safetensors")
    lnltk("evaluate data.h5 runs/model.h5 -o metrics.json")
    assert seen == open_to_others() == []
    assert mode("metrics.json") == 0o600


def test_a_public_source_follows_the_umask_but_widens_no_file(lnltk, source):
    lnltk("ingest t.csv -o data.h5")
    assert mode("data.h5") == 0o644
    Path("data.h5").chmod(0o600)
    lnltk("ingest t.csv -o data.h5")
    assert mode("data.h5") == 0o600


def test_a_private_file_of_votes_counts(lnltk, source):
    table((15, 15, 15))[0].drop(columns="label").to_csv("t.csv", index=False)
    votes = table((15, 15, 15))[0].assign(who="a")[["id", "who", "label"]]
    votes.to_csv("votes.csv", index=False)
    Path("votes.csv").chmod(0o640)
    lnltk("ingest t.csv --id id --votes votes.csv -o data.h5")
    assert mode("data.h5") == 0o640


@pytest.mark.parametrize("private", ["photos", "photos/red", "photos/red/1.png"])
def test_a_private_part_of_an_image_folder_counts(lnltk, source, private):
    photos("photos", 2)
    Path(private).chmod(0o700)
    lnltk("ingest photos -o data.h5")
    assert mode("data.h5") == 0o600


def test_a_folders_copy_is_private_throughout(source):
    source.chmod(0o600)
    with files.derived_from(source), files.new_folder("copy") as draft:
        (draft / "inner").mkdir()
        (draft / "inner" / "file").touch()
    assert open_to_others() == []


def test_the_groups_bits_go_only_to_the_sources_group(source):
    other = next((group for group in os.getgroups() if group != os.getegid()), os.getegid() + 1)
    try:
        os.chown(source, -1, other)
    except PermissionError:
        pytest.skip("this user is in only one group")
    source.chmod(0o640)
    with files.derived_from(source):
        files.write_text("copy", "")
    assert (mode("copy"), Path("copy").stat().st_gid) == (0o640, other)


def test_each_thread_has_its_own_sources(source):
    def carried(sources):
        files.write_text("unrelated", "")
        with files.derived_from(sources):
            files.create_file(Path("related"))

    source.chmod(0o600)
    with files.derived_from(source) as sources:
        thread = threading.Thread(target=carried, args=[sources])
        thread.start()
        thread.join()
    assert (mode("unrelated"), mode("related")) == (0o644, 0o600)


def press_ctrl_c_at(patch, owner, name, call):
    function, calls = getattr(owner, name), []

    def interrupted(*arguments, **keywords):
        calls.append(None)
        if len(calls) == call:
            signal.raise_signal(signal.SIGINT)
        return function(*arguments, **keywords)

    patch.setattr(owner, name, interrupted)
    longer = partial(train.train_on_posterior, settings={"epochs": 3})
    patch.setattr(train, "train_on_posterior", longer)


@pytest.mark.parametrize("moment", [(ImageEncoder, "encode", 3), (session, "train_epoch", 2)])
def test_ctrl_c_keeps_the_embedding_and_says_so(lnltk, embedded, monkeypatch, moment):
    photos("photos")
    monkeypatch.setattr(image_runner, "_BATCH_PIXELS", {"cpu": 5 * 28**2})
    monkeypatch.setattr(embedding, "_BATCHES_PER_CHUNK", 1)
    with monkeypatch.context() as patch:
        press_ctrl_c_at(patch, *moment)
        said = lnltk("audit photos -o out --size 28", status=130).err
    assert "no results" in said and "embedding so far is kept" in said
    lnltk("audit photos -o out --size 28")
    assert sum(embedded) == 25
    assert not list(Path("out").glob(".*"))


def test_ctrl_c_claims_nothing_that_is_not_kept(lnltk, source, monkeypatch):
    press_ctrl_c_at(monkeypatch, session, "train_epoch", 2)
    said = lnltk(AUDIT, status=130).err
    assert "no results" in said and "kept" not in said and "saved" not in said
    assert not Path("out").exists()


def test_a_second_audit_is_told_of_the_first_until_that_is_killed(lnltk, refused, source):
    first = (
        "from pathlib import Path; from lnltk.auditing.lock import exclusive_folder\n"
        "with exclusive_folder(Path('out')): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", first], **pipes) as running:
        running.stdout.readline()
        for _ in range(2):
            assert "Another audit is running in out" in refused(AUDIT)
        running.kill()
    lnltk(AUDIT)


def test_no_command_writes_over_an_audits_files(lnltk, refused, source):
    lnltk(AUDIT)
    Path("link.csv").symlink_to("out/review.csv")
    Path("folder").symlink_to("out")
    Path("decided.csv").write_bytes(Path("out/review.csv").read_bytes())
    for command in (
        "predict out/model.h5 t.csv -o out/review.csv",
        "predict out/model.h5 t.csv -o link.csv",
        "apply t.csv decided.csv --id id -o folder/review.csv",
        "export out/mask.h5 -o out/../out/review.csv",
        "evaluate out/data.h5 out/model.h5 -o out/summary.json",
        "ingest t.csv -o out/decisions.sqlite",
        "ingest t.csv -o out/model.h5",
        "train out/data.h5 -o out/mask.h5",
    ):
        assert "belongs to the audit" in refused(command), command
    Path("out/review.csv").rename("moved.csv")
    Path("out/review.csv").symlink_to("../moved.csv")
    assert "belongs to the audit" in refused("predict out/model.h5 t.csv -o link.csv")
    lnltk("predict out/model.h5 t.csv -o out/predictions.csv")
    lnltk("predict out/model.h5 t.csv -o review.csv")


@pytest.fixture
def personal(lnltk):
    """A table with ids, addresses, a cell that a note quotes, and telling extremes."""
    rng, rows = np.random.default_rng(0), np.arange(220)
    frame = pd.DataFrame(
        {
            "id": [f"secret-case-{row}" for row in rows],
            "owner": [f"secret{row % 7}@example.org" for row in rows],
            "sender": [f"secret{row % 110}@example.org" for row in rows],
            "salary": np.exp(10 + rng.normal(size=len(rows))).round(2).astype(object),
            "fine": np.where(rows == 5, 731.27, 0),
            "bonus": np.where(rows < 100, 912.53, np.nan),
            "note": [f"secretword {' '.join(rng.choice(list('abcdef'), 4))}" for _ in rows],
            "label": np.where(rows % 7 < 3, "yes", "no"),
        }
    )
    frame.loc[:1, "salary"] = "secret stray cell"
    frame.to_csv("t.csv", index=False)
    lnltk("ingest t.csv --id id --role sender=category --role bonus=number -o data.h5")
    return frame


def numbers_in(tree):
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from numbers_in(child)
    elif isinstance(tree, float):
        yield tree


def test_a_model_holds_no_cell_of_its_rows(lnltk, personal):
    lnltk("warmup data.h5 --epochs 4 --until 2 -o model.h5")
    lnltk("detect data.h5 --model model.h5 -o mask.h5")
    lnltk("enhance data.h5 --model model.h5 --mask mask.h5 -o enhanced.h5")
    lnltk("export model.h5 -o weights.safetensors")
    assert b"secret stray cell" in Path("data.h5").read_bytes()
    for name in ("model.h5", "enhanced.h5", "weights.safetensors"):
        assert b"secret" not in Path(name).read_bytes()

    columns = Checkpoint.load("model.h5").preprocessing["columns"]
    stored = list(numbers_in(columns))
    for low, high in (each["range"] for each in columns if "range" in each):
        stored += [low + (high - low) / 3, high - (high - low) / 3]  # once the extremes
    cells = np.array([*personal["salary"][2:], 731.27, 912.53])
    assert np.abs(cells[:, None] - stored).min() > 0.005


def test_a_model_encodes_raw_rows_as_its_dataset_did(lnltk, personal):
    lnltk(f"{TRAIN} -o model.h5")
    new = pd.concat([personal, personal[:1].assign(owner="new", sender="new")])
    model, dataset = Checkpoint.load("model.h5"), Dataset.load("data.h5")
    ours, exact = (
        read_new_rows(new, each.preprocessing, SourceOptions()).features
        for each in (model, dataset)
    )
    np.testing.assert_array_equal(exact[:-1], dataset.features)
    is_fine = (exact != 0).sum(axis=0) == 1
    np.testing.assert_array_equal(ours[:, ~is_fine], exact[:, ~is_fine])
    np.testing.assert_allclose(ours, exact, rtol=0.005)  # the one fine is its column's spread
    assert "warning" not in lnltk("predict model.h5 t.csv -o predicted.csv").err
    lnltk("predict model.h5 data.h5 -o predicted.csv")


def test_a_batch_size_that_cannot_work_is_named(lnltk, source):
    command = "train t.csv --method dividemix --epochs 2 --set warmup_epochs=1 -o model.h5 --set"
    for size in (0, 10**11):
        assert f"batch_size={size}" in lnltk(f"{command} batch_size={size}", status=2).err


def test_only_commands_with_a_batch_size_advise_a_smaller_one(lnltk, source, monkeypatch):
    lnltk("ingest t.csv -o data.h5")
    lnltk(f"{TRAIN} -o model.h5")
    monkeypatch.setattr(torch.nn.Linear, "forward", lambda *_: torch.empty(2**58))
    monkeypatch.setattr("lnltk.deploy.head.DenseHead.__call__", lambda *_: np.empty(2**58))
    for command in (f"{TRAIN} -o other.h5", "predict model.h5 t.csv -o p.csv", AUDIT):
        said = lnltk(command, status=1).err
        assert "Out of memory" in said
        assert ("batch_size" in said) == command.startswith("train")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_a_memory_limit_is_named_when_torch_cannot_load(source):
    # The limit is set once the lighter libraries are in, as their sizes vary between machines.
    limited = (
        "import resource, lnltk.cli, lnltk.sources.tables.reader\n"
        "size = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (size + 2**27, size + 2**27))\n"
        "lnltk.cli.main(['train', 't.csv', '-o', 'model.h5'])"
    )
    done = subprocess.run([sys.executable, "-c", limited], capture_output=True, text=True)
    assert done.returncode == 1
    assert "ulimit -v" in done.stderr.partition("error: Out of memory while loading")[2]
    assert "Traceback" not in done.stderr and "batch_size" not in done.stderr


@pytest.mark.parametrize("command", ["", "audit", "review", "predict", "corrupt"])
def test_help_shows_plain_switches(lnltk, command):
    shown = lnltk(f"{command} --help").out
    assert "--help" in shown and "bool" not in shown.lower()


def test_predict_is_allowed_the_encoders_that_it_is_given(lnltk, refused, embedded):
    photos("photos", 3)
    encoder = "vit_tiny_patch16_224.augreg_in21k"
    lnltk(f"embed photos --encoder {encoder} --size 32 -o data.h5")
    lnltk(f"{TRAIN} -o model.h5")
    predict = "predict model.h5 photos -o predicted.csv"
    assert "was not trained on the features of other" in refused(f"{predict} --text-encoder other")
    lnltk(f"{predict} --encoder {encoder}")

"""An audit loses no decision and overwrites nothing of the user's, whatever goes wrong."""

from pathlib import Path

import pytest

from lnltk import RunError
from lnltk.auditing import request
from lnltk.stages import train
from tests.tables import photos, read_text, table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")

AUDIT = "audit t.csv --id id -o out"


@pytest.fixture
def source(lnltk):
    frame = table((15, 15, 15))[0]
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def no_work(monkeypatch):
    def forbid():
        monkeypatch.setattr(request, "read_dataset", lambda *_, **__: pytest.fail("work began"))

    return forbid


def type_in(row, column, text):
    review = read_text("out/review.csv")
    review.loc[row, column] = text
    review.to_csv("out/review.csv", index=False, sep=",")
    return review["id"][row]


def fail(*_, **__):
    raise RunError("The loss is not finite.")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_decisions_outlive_audits_of_a_changed_source(lnltk, source, monkeypatch):
    lnltk(AUDIT)
    typed = {type_in(0, "decision", "drop"): "drop", type_in(1, "decision", "keep"): "keep"}
    source[::-1].to_csv("t.csv", index=False)
    assert "2 decisions" in lnltk(AUDIT).out

    learn = train.train_on_posterior

    def meanwhile(*arguments):
        typed[type_in(40, "decision", "drop")] = "drop"
        return learn(*arguments)

    lnltk(AUDIT)
    monkeypatch.setattr(train, "train_on_posterior", meanwhile)
    lnltk(AUDIT)
    review = read_text("out/review.csv").query("decision != ''")
    assert dict(review[["id", "decision"]].values) == typed
    lnltk("apply t.csv out/review.csv -o fixed.csv")
    assert len(read_text("fixed.csv")) == 43


def test_a_class_typed_over_the_suggestion_is_carried(lnltk, source):
    lnltk(AUDIT)
    first = read_text("out/review.csv").iloc[0]
    (third,) = {"cat", "dog", "fox"} - {first["label"], first["suggested"]}
    type_in(0, "suggested", third)
    type_in(0, "decision", "accept")
    lnltk(AUDIT)
    lnltk("apply t.csv out/review.csv -o fixed.csv")
    assert read_text("fixed.changes.csv")["new_label"].tolist() == [third]


def test_a_failed_audit_changes_nothing(lnltk, source, monkeypatch):
    lnltk(AUDIT)
    before = contents("out")

    monkeypatch.setattr(train, "train_on_posterior", fail)
    source[5:].to_csv("t.csv", index=False)
    lnltk(AUDIT, status=1)
    lnltk("audit t.csv -o new/deep", status=1)
    assert contents("out") == before
    assert not Path("new").exists()


def test_a_failed_audit_need_not_embed_again(lnltk, embedded, monkeypatch):
    photos("photos")
    with monkeypatch.context() as patch:
        patch.setattr(train, "train_on_posterior", fail)
        for _ in range(2):
            lnltk("audit photos -o out --size 28", status=1)
    assert [path.name[:12] for path in Path("out").iterdir()] == [".audit-draft"]
    lnltk("audit photos -o out --size 28")
    assert sum(embedded) == 25
    assert not list(Path("out").glob(".*"))


def test_an_audit_recovers_from_one_that_stopped_halfway(lnltk, source, monkeypatch):
    lnltk(AUDIT)
    rename = Path.replace

    def locked(self, target):
        if Path(target) == Path("out/model.h5"):
            raise PermissionError(13, "Permission denied")
        return rename(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        assert "could not be replaced" in lnltk(f"{AUDIT} --seed 1", status=1).err
    Path("out/.audit-draft-left").mkdir()
    lnltk(f"{AUDIT} --seed 2")
    lnltk("evaluate out/data.h5 out/model.h5")
    assert not list(Path("out").glob(".*"))


@pytest.mark.parametrize(
    "name", ["review.csv", "report.html", "summary.json", "model.h5", "features.h5", "audit.json"]
)
def test_a_file_of_the_users_own_is_not_overwritten(refused, source, no_work, name):
    Path(name).write_text("title,stars\nmine,5\n")
    no_work()
    assert f"{name} " in refused("audit t.csv -o .")


def test_results_may_lie_beside_the_source_but_are_no_source(lnltk, refused, source, no_work):
    lnltk("audit t.csv --id id -o .")
    lnltk("train data.h5 -o model.h5 --method ce --epochs 1")
    no_work()
    for own in ("review.csv", "data.h5"):
        assert "both an input and the output" in refused(f"audit {own} -o .")
    assert "model.h5 is not as an audit left it" in refused("audit t.csv --id id -o .")


@pytest.mark.parametrize("out", ["photos", "photos/out", "photos/red/0.png"])
def test_results_stay_out_of_the_image_folder(refused, no_work, out):
    photos("photos", 1)
    no_work()
    assert out in refused(f"audit photos -o {out}")

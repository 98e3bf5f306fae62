"""Groups and columns that would hide wrong labels, and what the verdict says of them."""

import re

import numpy as np
import pandas as pd
import pytest

from lnltk import audit, ingest
from lnltk.artifacts import Dataset
from lnltk.posterior.pipeline import estimate
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_dataset
from tests.posterior.estimates import CPU
from tests.tables import table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")


def f1(result, wrong):
    return 2 * (result.flagged & wrong).sum() / (result.flagged.sum() + wrong.sum())


def patients(column, names):
    """Sixty of them, with ten rows each and one label. Nine have the wrong one."""
    frame, truth = table((300, 300), noise=0, gap=4.0)
    frame = frame.drop(columns="id").iloc[np.argsort(truth, kind="stable")]
    patient = np.arange(600) // 10
    wrong = patient % 7 == 0
    labels = np.where((frame["label"] == "cat") ^ wrong, "cat", "dog")
    order = np.random.default_rng(0).permutation(600)
    return frame.assign(label=labels, **{column: names[patient]}).iloc[order], wrong[order]


def role_of(column, frame):
    return dict(read_dataset(frame, SourceOptions()).preprocessing["roles"])[column]


def subjects(*, is_adjacent, signature):
    """Eighty values with 2 to 20 rows each. A fifth of them look like the other class."""
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(80), rng.integers(2, 21, 80))
    subject = subject if is_adjacent else rng.permutation(subject)
    labels = rng.integers(2, size=80)
    centres = signature * rng.normal(size=(80, 6))
    centres[:, 0] += 4 * (labels ^ (rng.random(80) < 0.2))
    frame = pd.DataFrame(centres[subject] + rng.normal(size=(len(subject), 6))).add_prefix("x")
    return frame.assign(code=rng.permutation(1000)[subject], label=labels[subject])


def test_mislabelled_patients_are_found_whatever_their_column_is_called():
    frame, wrong = patients("patient_id", np.array([f"P{n}" for n in range(60)]))
    result = audit(frame)
    assert f1(result, wrong) > 0.8
    assert "60 groups of patient_id" in repr(result)
    assert len(result.predict(frame.drop(columns=["patient_id", "label"]))) == 600
    renamed = audit(patients("device", 100 + 3 * np.arange(60))[0])
    assert (renamed.p_wrong == result.p_wrong).all()


@pytest.mark.parametrize("column", ["code", "patient_id"])
@pytest.mark.parametrize(
    ("is_adjacent", "signature", "role"),
    [(True, 1, "group"), (True, 0, "category"), (False, 1, "category")],
)
def test_uneven_groups_need_adjacent_rows_that_are_alike(column, is_adjacent, signature, role):
    frame = subjects(is_adjacent=is_adjacent, signature=signature)
    assert role_of(column, frame.rename(columns={"code": column})) == role


def test_a_measurement_is_no_group():
    frame = table((300, 300))[0].drop(columns="id").assign(age=np.arange(600) // 10)
    assert role_of("age", frame.assign(label=frame["age"] > 35)) == "number"
    frame["income"] = np.random.default_rng(0).permutation(10**5)[:600]
    assert role_of("income", pd.concat([frame] * 3)) == "number"


def test_a_column_that_may_be_a_group_or_a_cause_gives_both_results():
    frame = subjects(is_adjacent=False, signature=1)
    dataset = read_dataset(frame, SourceOptions())
    found = estimate(dataset.inputs(dataset.train_rows), dataset.train_annotation, 0, CPU)
    assert (found.leaking_columns, int(found.flagged.sum())) == (("code",), 0)
    grouped = audit(frame, group="code").flagged
    assert grouped.sum() > 50
    assert found.flagged_without == pytest.approx(grouped.sum(), rel=0.2)
    assert (audit(frame.drop(columns="code"), groups=frame["code"]).flagged == grouped).all()
    told = str(audit(frame))
    without = re.search(r"Without it, (\d+) labels .* With it, 0 are.* group=.* role=", told)
    assert int(without[1]) == pytest.approx(grouped.sum(), rel=0.2)


def test_a_split_keeps_groups_whole(tmp_path):
    frame, _ = patients("ward", np.arange(60))
    frame.loc[frame.groupby("ward").head(2).index, "label"] = None
    ingest(frame, tmp_path / "d.h5", group="ward", test_fraction=0.21, val_fraction=0.1)
    splits = Dataset.load(tmp_path / "d.h5").splits
    assert np.bincount(splits).tolist() == [410, 60, 130]
    assert (pd.Series(splits).groupby(frame["ward"].to_numpy()).nunique() == 1).all()


def test_stated_groups_add_to_those_that_are_found(tmp_path):
    frame, _ = patients("patient", np.arange(60))
    ingest(frame, tmp_path / "d.h5", groups=np.where(frame["patient"] < 3, 0, -1))
    assert len(np.unique(Dataset.load(tmp_path / "d.h5").groups)) == 58


@pytest.mark.parametrize("kind", ["date", "shuffled date", "seconds"])
def test_the_time_of_an_export_in_label_order_is_left_out(kind):
    frame, truth = table((100,) * 3, noise=0.15)
    frame = frame.assign(truth=truth).sort_values("label")
    seconds = 1_700_000_000 + np.cumsum(np.random.default_rng(0).integers(5, 90, 300))
    frame["exported"] = seconds if kind == "seconds" else pd.to_datetime(seconds, unit="s")
    frame = frame.sample(frac=1, random_state=0) if kind == "shuffled date" else frame
    result = audit(frame, id="id", truth="truth")
    assert result.summary["f1"] > 0.9
    assert "wrong ones too: exported" in repr(result)
    kept = audit(frame, id="id", role={"exported": "number" if kind == "seconds" else "date"})
    assert "exported gives the label away" in repr(kept)


def test_a_column_made_from_the_label_never_gets_a_clean_bill():
    frame, truth = table((100,) * 3, noise=0.1)
    frame["shelf"] = frame["label"].str[0] + np.random.default_rng(0).choice(["1", "2"], 300)
    result = audit(frame, id="id")
    assert result.verdict.outcome == "unknown"
    assert "shelf gives the label away. Without it, " in repr(result)
    assert (frame["label"] != truth)[result.review.index[:30]].sum() >= 28


def test_right_labels_that_a_category_of_many_values_sets_are_left_alone(monkeypatch):
    monkeypatch.undo()  # this one needs the whole training
    rng = np.random.default_rng(0)
    vendor, classes = rng.integers(300, size=2400), rng.integers(3, size=300)
    looks = np.where(rng.random(300) < 0.15, (classes + 1) % 3, classes)
    frame = pd.DataFrame(rng.normal(size=(2400, 3)) + 4 * np.eye(3)[looks[vendor]]).add_prefix("x")
    frame = frame.assign(vendor=[f"v{each}" for each in vendor], label=classes[vendor])
    result = audit(frame, test_fraction=0.1)
    assert result.summary["flagged"] <= 10
    assert result.summary["test_accuracy"] > 0.93

"""Auditing a source again after rows have been added to it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lnltk import audit
from lnltk.artifacts import UNKNOWN, Dataset, Split
from lnltk.sources.arrays import from_arrays
from lnltk.sources.splits import draw_splits
from tests.auditing.test_loop import answer_in_file, summary
from tests.data import blobs
from tests.tables import photos, table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")


def test_no_row_changes_its_split(lnltk):
    def splits(frame, more=""):
        frame.to_csv("t.csv", index=False)
        lnltk(f"audit t.csv -o out --test-fraction 0.2 --val-fraction 0.1 {more}".strip())
        return pd.Series(Dataset.load("out/data.h5").splits, frame["id"])

    frame, _ = table()
    before = splits(frame[:70])
    changed = frame[10:].sample(frac=1, random_state=0).assign(note="added")
    changed.loc[10:19, "label"] = "cat"
    after = splits(changed, "--id id")
    assert (after[before.index[10:]] == before[10:]).all()
    assert after.drop(before.index[10:]).value_counts().tolist() == [35, 10, 5]
    edited = changed.assign(x0=changed["x0"] + 1)
    assert (splits(edited, "--id id") == after).all()
    assert (splits(edited, "--id id --seed 1") != after).any()


@pytest.mark.parametrize("group_size", [1, 4])
def test_rows_that_arrive_in_turn_keep_the_fraction_and_their_groups(group_size):
    whole = from_arrays(blobs((50,) * 4, test_rows=0), "rows")
    whole.groups = np.arange(200) // group_size
    splits = draw_splits(whole.take(np.arange(20)), 0, 0.2, 0)
    for count in range(22, 201, 2):
        earlier = np.append(splits, [UNKNOWN] * 2)
        splits = draw_splits(whole.take(np.arange(count)), 0, 0.2, 0, earlier)
        assert (splits[:-2] == earlier[:-2]).all()
    assert 36 <= (splits == Split.TEST).sum() <= 44
    assert not np.ptp(splits.reshape(-1, group_size), axis=1).any()


def test_only_new_images_are_embedded_and_other_columns_are_scaled_anew(lnltk, embedded):
    photos("photos")
    files = sorted(Path("photos").glob("*/*"), key=lambda path: path.name)
    sizes = np.random.default_rng(0).normal(size=len(files)) ** 3
    frame = pd.DataFrame({"file": files, "size": sizes, "label": [f.parent.name for f in files]})
    frame[:8].to_csv("t.csv", index=False)
    lnltk("audit t.csv -o out --size 28")
    embedded.clear()
    frame[::-1].to_csv("t.csv", index=False)
    lnltk("audit t.csv -o out --size 28")
    assert sum(embedded) == len(files) - 8
    lnltk("embed out/data.h5 -o whole.h5 --size 28")
    grown, whole = Dataset.load("out/features.h5"), Dataset.load("whole.h5")
    np.testing.assert_allclose(grown.features, whole.features, atol=1e-4)


def test_checks_go_on_measuring_the_earlier_rows_and_say_nothing_of_added_ones(lnltk):
    frame, truth = table((50, 50, 50), noise=0)
    truth, command = pd.Series(truth, frame["id"]), "audit t.csv --id id -o out --batch 40"
    frame.loc[100:, "label"] = "cat"
    frame[:100].to_csv("t.csv", index=False)
    lnltk(command)
    answer_in_file(truth)

    frame.to_csv("t.csv", index=False)
    said = lnltk(command + " --fail-above 0.2", status=3)
    grown, words = summary(), " ".join(said.out.split())
    assert "about 0% of the earlier labels" in words and "unknown for 50 added rows" in words
    assert (grown["drawn"], grown["unmeasured_rows"]) == (40, 50)
    assert grown["noise_rate_low"] == 0 and 1 / 3 < grown["noise_rate_high"] < 0.45

    answer_in_file(truth, most=20)
    lnltk(command)
    measured, rate = summary(), (frame["label"] != truth.to_numpy()).mean()
    assert (measured["drawn"], measured["unmeasured_rows"]) == (60, 0)
    assert 0.1 < measured["noise_rate_low"] < rate < measured["noise_rate_high"] < 0.35


def test_a_grown_result_keeps_its_measurement_in_another_folder(tmp_path):
    frame, truth = table()
    first = audit(frame[:70], id="id", batch=10)
    first.learn({row: truth[row] for row in first.next_rows}).save(tmp_path / "one")
    grown = audit(frame, id="id", batch=10, out=tmp_path / "one")
    grown = grown.learn({row: truth[row] for row in grown.next_rows})
    assert grown.save(tmp_path / "two").noise_rate == grown.noise_rate

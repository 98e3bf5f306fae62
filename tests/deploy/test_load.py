import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lnltk as package
from lnltk.deploy.calibration import calibration_error
from tests.encoders import texts_about


def overlapping(count, seed):
    """Two classes, which no model can tell apart more than three times in four."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, size=count)
    rows = rng.normal(size=(count, 20)) + 0.3 * classes[:, None]
    return pd.DataFrame(rows).add_prefix("x").assign(kind=np.array(["cat", "dog"])[classes])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    overlapping(400, 0).to_csv(folder / "t.csv", index=False)
    package.ingest(folder / "t.csv", folder / "t.h5", label="kind", test_fraction=0.1)
    package.train(folder / "t.h5", folder / "m.h5", settings={"epochs": 40})
    return folder


def test_texts_one_or_many_and_from_threads(lnltk, tiny_text_encoder):
    rng, topics = np.random.default_rng(0), np.arange(200) % 2
    frame = pd.DataFrame({"ticket": texts_about(topics, rng), "label": topics})
    package.embed(frame, "e.h5", encoder=tiny_text_encoder)
    package.train("e.h5", "m.h5", settings={"epochs": 3})
    model = package.load("m.h5", text_encoder=tiny_text_encoder)
    texts = [*texts_about(topics[:40], rng), "new.csv", " w3\n", None]
    pd.DataFrame({"ticket": texts, "other": 1}).to_csv("new.csv", index=False)
    many = model.predict(texts, all_classes=True)
    assert list(many)[2:] == ["probability", "probability_0", "probability_1", "off_topic_score"]
    assert_frame_equal(many, model.predict(Path("new.csv"), all_classes=True))
    once = package.predict("m.h5", "new.csv", all_classes=True, text_encoder=tiny_text_encoder)
    assert_frame_equal(many, once, atol=1e-4)
    with ThreadPoolExecutor(8) as threads:
        each = pd.concat(threads.map(model.predict, texts[:-1]), ignore_index=True)
    assert_frame_equal(each.iloc[:, 1:], many[each.columns[1:]][:-1], atol=1e-4)
    assert list(model.predict([])) == list(each)
    for number in ([12.0], {"ticket": 12.0}, [{"ticket": 12.0}, {"ticket": "w3"}]):
        assert_frame_equal(model.predict(number)[:1], model.predict("12"), atol=1e-4)

    assert (many["off_topic_score"][:40] > 0.5).mean() <= 0.1
    unseen = model.predict(texts_about([7] * 40, rng))
    assert unseen["off_topic_score"].median() > 0.5


def test_a_tables_rows_in_any_form(folder):
    model, rows = package.load(folder / "m.h5"), overlapping(3, 1)
    expected = package.predict(folder / "m.h5", rows)
    for many in (rows, rows.to_dict("records"), rows.to_dict("list")):
        assert_frame_equal(model.predict(many), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(rows), expected)
    for one in (rows.iloc[0], rows.iloc[0].to_dict()):
        assert_frame_equal(model.predict(one), expected[:1])
    with pytest.raises(package.InputError, match="needs the columns x1, x2"):
        model.predict({"x0": 1})


def test_probabilities_are_calibrated(folder):
    model, rows = package.load(folder / "m.h5"), overlapping(3000, 1)

    def error():
        found = model.predict(rows)
        return calibration_error(
            found["probability"].values, (found["label"] == rows["kind"]).values
        )

    calibrated, model.checkpoint.calibration = error(), None
    assert calibrated < 0.06 and error() > 2 * calibrated


def test_a_tables_model_starts_without_torch(folder):
    program = "import lnltk, sys; lnltk.predict('m.h5', 't.csv'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)


def test_evaluate_takes_new_rows(lnltk, refused, folder):
    model, rows = folder / "m.h5", overlapping(100, 1)
    is_right = package.predict(model, rows)["label"] == rows["kind"]
    answers = rows["kind"].str.upper().mask(rows.index < 10).mask(rows.index >= 95, "fox")
    rows.assign(kind=answers, checked=rows["kind"]).to_csv("new.csv", index=False)
    scores = lnltk("evaluate", "new.csv", model).json
    assert (scores["test_rows"], scores["test_accuracy"]) == (90, is_right[10:95].sum() / 90)
    assert scores["test_accuracy_low"] < scores["test_accuracy"] < scores["test_accuracy_high"]
    checked = lnltk("evaluate", "new.csv", model, "--label", "checked").json
    assert checked["test_accuracy"] == is_right.mean()

    dogs = rows[rows["kind"] == "dog"]
    assert package.evaluate(dogs, model)["test_accuracy"] == is_right[dogs.index].mean()
    rows.assign(kind=rows["kind"].str[0]).to_csv("other.csv", index=False)
    assert "the model has cat, dog" in refused("evaluate", "other.csv", model)


def test_evaluate_leaves_out_the_rows_that_the_model_learnt(folder):
    raw, stored = (package.evaluate(folder / each, folder / "m.h5") for each in ("t.csv", "t.h5"))
    assert (raw["test_rows"], raw["test_accuracy"]) == (40, stored["test_accuracy"])
    # The features give them away where the labels have changed.
    corrected = pd.read_csv(folder / "t.csv").assign(kind=["cat", "dog"] * 200)
    assert package.evaluate(corrected, folder / "m.h5")["test_rows"] == 40


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_evaluate_knows_the_training_rows_of_a_released_model(version):
    folder = Path(__file__).parents[1] / "fixtures" / version / "audited"
    model, own = folder / "audit/model.h5", pd.read_csv(folder / "source.csv", dtype={"id": str})
    new = own[:7].assign(id=list("abcdefg"), x0=own["x0"][:7] + 0.1)
    assert package.evaluate(pd.concat([new, own[::-1]]), model)["test_rows"] == 7
    assert package.evaluate(own.assign(x0=own["x0"] + 0.1), model)["test_rows"] == len(own)
    with pytest.raises(package.InputError, match="no labelled row that the model was not trained"):
        package.evaluate(own[::-1], model)
